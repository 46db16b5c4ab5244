"""Tuning a network: CPU seconds until the validation loss that 100 trials of Optuna end with.

Optuna on hand-tuned PyTorch shows the whole gain, and Optuna on raymeta's trainer the search's part of it.
All search one space on the same folds, with one worker, and imports are off the clocks. Optuna's clock stops
at the trial that found its final loss, not at its last trial. Ours adds the reruns that choose the winner.
For other tables or seeds: python -m benchmarks.tuning --help
"""

import argparse
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import astuple
from statistics import mean, median
from typing import NamedTuple
from unittest import mock

import numpy as np
from scipy.stats import sem
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, run_peer
from benchmarks.network_tables import TABLES, saved, splits
from raymeta import MetaSearchCV, NetworkClassifier
from raymeta.engine.runner import run_plan
from raymeta.estimators.network_settings import default_space
from raymeta.estimators.objective import Objective
from raymeta.networks.folds import Fold

NETWORK = NetworkClassifier(standardize=False)
PEERS = [  # name, trainer, whether it prunes, target
    ("Optuna with pruning, on hand-tuned PyTorch", "pytorch", True, 10),
    ("Optuna with pruning, on our trainer", "raymeta", True, 2),
    ("Optuna without pruning, on our trainer", "raymeta", False, 2),
]
EVALUATIONS, SEARCHES = 200, 3  # a search that misses the loss is followed by another; then it is a miss
REFITS = 10


class Reached(NamedTuple):
    seconds: float  # had the search ended with this candidate
    loss: float
    settings: dict


def ours(folds: list[Fold], space: dict, seed: int, target: float, evaluations: int) -> list[Reached]:
    """Every candidate of the searches that it takes to reach `target`."""
    score, ends, reached = Objective.score, [], []

    def timed_score(objective: Objective, candidates: list, *limits):
        scores = score(objective, candidates, *limits)
        ends.extend([time.process_time()] * len(candidates))
        return scores

    start = time.process_time()
    with mock.patch.object(Objective, "score", timed_score):
        for number in range(SEARCHES):
            ends.clear()
            search = MetaSearchCV(NETWORK, space, evaluations=evaluations, random_state=1000 * seed + number)
            trials = run_plan(search.plan_trials(folds))
            reruns = time.process_time() - ends[len(trials) - 1]
            pairs = zip(trials, ends, strict=False)
            reached += [Reached(end - start + reruns, each.loss, each.refit_settings) for each, end in pairs]
            if min(each.loss for each in trials) <= target:
                break
    return reached


def held_out_loss(settings: dict, outer: Fold) -> float:
    """The mean log loss of REFITS networks with these settings, on rows that the search never saw."""
    networks = (NetworkClassifier(standardize=False, **settings | {"random_state": n}) for n in range(REFITS))
    fitted = (each.fit(outer.X_train, outer.y_train) for each in networks)
    return mean(log_loss(outer.y_valid, each.predict_proba(outer.X_valid)) for each in fitted)


def theirs(inner: list[list[Fold]], space: dict, **options) -> list[dict]:
    ranges = {name: astuple(each) for name, each in space.items()}
    training = {"epochs": NETWORK.epochs, "patience": NETWORK.patience}
    with ExitStack() as files:
        paths = [files.enter_context(saved(folds)) for folds in inner]
        return run_peer(None, "optuna_tuning", folds=paths, space=ranges, **training, **options)


def compared(runs: list[list[Reached]], peer: list[dict], outers: list[Fold]) -> tuple[float, float, str]:
    """The median seconds of both, and what they found. A +- is the standard error of the difference."""
    seconds, losses = [], []
    for run, found, outer in zip(runs, peer, outers, strict=False):
        first = next((each for each in run if each.loss <= found["loss"]), None)
        seconds.append(first.seconds if first else math.inf)
        chosen = first or min(run, key=lambda each: each.loss)
        losses.append([held_out_loss(each, outer) for each in (chosen.settings, found["settings"])])
    by_seed = ", ".join(f"{a:.2f}/{b['found']:.2f}" for a, b in zip(seconds, peer, strict=True))
    our_loss, their_loss = np.transpose(losses)
    quality = (
        f"seconds by seed {by_seed}; held-out loss {our_loss.mean():.4f} +- {sem(our_loss - their_loss):.4f} "
        f"against {their_loss.mean():.4f}; all its trials took {median(b['seconds'] for b in peer):.1f} s"
    )
    return median(seconds), median(each["found"] for each in peer), quality


def race(
    table: str,
    seeds: int,
    pytorch_seeds: int,
    trials: int = 100,
    rivals: list[tuple] = PEERS,
    evaluations: int = EVALUATIONS,
) -> Iterator[Row]:
    outers, inner = map(list, zip(*(splits(table, seed) for seed in range(seeds)), strict=True))
    space = default_space(*outers[0].X_train.shape)
    peers = [
        theirs(
            inner[: pytorch_seeds if trainer == "pytorch" else seeds],
            space,
            trainer=trainer,
            prune=prune,
            trials=trials,
        )
        for _, trainer, prune, _ in rivals
    ]
    with threadpool_limits(1):
        ours(inner[0], space, 0, math.inf, evaluations=12)  # imports and compiles
        runs = [
            ours(
                folds, space, seed, min(each[seed]["loss"] for each in peers if seed < len(each)), evaluations
            )
            for seed, folds in enumerate(inner)
        ]
        for (name, *_, target), peer in zip(rivals, peers, strict=True):
            seconds, found, quality = compared(runs, peer, outers)
            work = f"Tune a network on {table} to the peer's final loss, median of {len(peer)} seeds"
            yield Row(work, seconds, "CPU s", name, found, target, quality)


def measure(quick: bool) -> Iterator[Row]:
    if quick:
        yield from race("small", 2, 0, trials=2, rivals=PEERS[1:2], evaluations=12)
        return
    for table in ("brca", "wdbc", "brca-208"):
        yield from race(table, 11, 5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    parser.add_argument("--seeds", type=int, default=11)
    parser.add_argument("--pytorch-seeds", type=int, default=5)
    parser.add_argument("--trials", type=int, default=100)
    options = parser.parse_args()
    for name in options.tables:
        for row in race(name, options.seeds, min(options.pytorch_seeds, options.seeds), options.trials):
            print("|", " | ".join(row.cells()), "|", flush=True)
