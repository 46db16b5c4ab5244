"""MetaSearchCV on a GPU, beside another release: python -m benchmarks.cuda_search [--release DIR]

The network is 100-64-64-1, with 5 folds of 20,000 synthetic rows, 10 epochs and batches of 256. The clock
covers all of `fit`, without the refit. Some of the GPU's candidates are trained again on the CPU.
"""

import argparse
import os
import time
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.harness import run_peer
from benchmarks.peers import network_search
from raymeta.estimators.network_training import StackedFolds, train_folds
from raymeta.networks.folds import Fold

CHECKED = 5  # candidates, from the best to the worst


def show(name: str, run: dict) -> float:
    losses = [loss for _, loss in run["trials"]]
    each = 1e3 * run["seconds"] / len(losses)
    cells = (
        f"{len(losses)} | {run['epochs']:.1f} | {run['seconds']:.2f} s | {each:.1f} ms | {min(losses):.4f}"
    )
    print(f"| {name} | {cells} |", flush=True)
    return each


def check_on_cpu(run: dict, rows: int) -> None:
    X, y = network_search.table(rows)
    folds = [Fold(X[a], y[a], X[b], y[b]) for a, b in network_search.CV.split(X, y)]
    stacked, ranked = StackedFolds.of(folds, network_search.network("cpu"), None), run["trials"][:]
    ranked.sort(key=lambda trial: trial[1])
    for rank in np.linspace(0, len(ranked) - 1, CHECKED).astype(int):
        settings, loss = ranked[rank]
        network, start = network_search.network("cpu").set_params(**settings), time.perf_counter()
        alone = train_folds(network, stacked, seed=network.random_state).loss
        spent = f"{time.perf_counter() - start:.2f} s for {network.epochs} epochs"
        print(f"Rank {rank + 1}: loss {loss:.5f}, and alone on one core {alone:.5f} ({spent})", flush=True)


def main(release: str | None, **options) -> None:
    print("| Search | Candidates | Epochs each | In all | A candidate | Best loss |\n" + "|---" * 6 + "|")
    ours = show("This release", run := network_search.main(**options))
    if release:
        with mock.patch.dict(os.environ, PYTHONPATH=str(Path(release).resolve())):
            theirs = show(release, run_peer(None, "network_search", **options))
        print(f"\nA candidate takes {theirs / ours:.1f} times as long there.", flush=True)
    check_on_cpu(run, options["rows"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", help="a folder that holds another release's raymeta package")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--evaluations", type=int, default=60)
    main(**vars(parser.parse_args()))
