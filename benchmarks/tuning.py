"""Tuning a network: wall time until the validation loss that 100 trials of a peer end with.

Both sides search one space on the same folds. Start-up (imports, Ray) is off both clocks, and
the peer's clock stops at the trial that found its final loss, not at its last trial. Ours stops after the
finals that choose the winner.
For other tables, seeds or peers: python -m benchmarks.tuning --help
"""

import argparse
import math
import os
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import astuple
from itertools import count, product
from statistics import mean, median
from typing import NamedTuple

import numpy as np
from scipy.stats import sem
from sklearn.metrics import log_loss

from benchmarks.harness import Row, run_peer
from benchmarks.network_tables import LOOPS, TABLES, saved, splits
from raymeta import MetaSearchCV, NetworkClassifier, optimizers
from raymeta.engine.plan import Plan, gather
from raymeta.engine.ray_connection import connected_ray
from raymeta.engine.runner import run_plan
from raymeta.estimators.network_classifier import default_space
from raymeta.estimators.search_cv import best_trials
from raymeta.networks.folds import Fold

NETWORK = NetworkClassifier(standardize=False)
PEERS = {"optuna": "Optuna with pruning", "tune": "Tune + Optuna + ASHA"}
EVALUATIONS = 200  # of one search; after a miss, others start for as long as the peer ran
REFITS = 10
CORES = len(os.sched_getaffinity(0))


def until(target: float) -> type[optimizers.Optimizer]:
    """The default optimizer, ending with the generation that reaches `target`."""

    class Stopping(optimizers.resolve(MetaSearchCV(NETWORK).optimizer).cls):
        def tell(self, values):
            super().tell(values)
            self.done |= self.best_value <= target

    return Stopping


def held_out_loss(settings: dict, outer: Fold) -> float:
    """The mean log loss of REFITS networks with these settings, on rows that the search never saw."""
    networks = (NetworkClassifier(standardize=False, **settings | {"random_state": n}) for n in range(REFITS))
    fitted = (each.fit(outer.X_train, outer.y_train) for each in networks)
    return mean(log_loss(outer.y_valid, each.predict_proba(outer.X_valid)) for each in fitted)


class Run(NamedTuple):
    seconds: float  # until the peer's final loss; infinite if it was missed
    trials: int
    held_out: float
    held_out_unstopped: float  # had the first search run to its end


def ours(outer: Fold, folds: list[Fold], peer: dict, seed: int, workers: int) -> Run:
    space, trials, seconds = default_space(*outer.X_train.shape), [], math.inf

    def search(seed: int, network: NetworkClassifier, **options) -> Plan[list]:
        return MetaSearchCV(network, space, random_state=seed, **options).plan_trials(folds)

    with connected_ray(workers) if workers > 1 else nullcontext():
        imports = (search(seed, NetworkClassifier(epochs=2), evaluations=16) for _ in range(4 * workers))
        run_plan(gather(imports), workers=workers)
        start, seeds = time.perf_counter(), count(1000 * seed)
        while time.perf_counter() - start < peer["seconds"]:
            plan = search(next(seeds), NETWORK, optimizer=until(peer["loss"]), evaluations=EVALUATIONS)
            trials += run_plan(plan, workers=workers)
            if min(trial.loss for trial in trials) <= peer["loss"]:
                seconds = time.perf_counter() - start
                break
        whole = run_plan(search(1000 * seed, NETWORK, evaluations=EVALUATIONS), workers=workers)
    held_out = (held_out_loss(best_trials(each, 1)[0].refit_settings, outer) for each in (trials, whole))
    return Run(seconds, len(trials), *held_out)


def theirs(outer: Fold, folds: list[Fold], seed: int, **options) -> dict:
    space = {name: astuple(each) for name, each in default_space(*outer.X_train.shape).items()}
    training = {"epochs": NETWORK.epochs, "patience": NETWORK.patience}
    with saved(folds) as path:
        run = run_peer(
            None, "optuna_tuning", folds=path, space=space, workers=CORES, seed=seed, **training, **options
        )
    return run | {"held_out": held_out_loss(run["settings"], outer)}


def race(table: str, seeds: int, peer: str, loop: str, trials: int = 100, workers: int = CORES) -> Row:
    """The peer always has every core. A +- is the standard error of the difference from it."""
    cases = [splits(table, seed) for seed in range(seeds)]
    peers = [theirs(*case, seed, tuner=peer, loop=loop, trials=trials) for seed, case in enumerate(cases)]
    found, total, their_loss = ([run[key] for run in peers] for key in ("found", "seconds", "held_out"))
    runs = [ours(*case, peers[seed], seed, workers) for seed, case in enumerate(cases)]
    seconds, tried, *our_losses = zip(*runs, strict=True)
    by_seed = ", ".join(f"{a:.2f}/{b:.1f}" for a, b in zip(seconds, found, strict=True))
    stopped, unstopped = (
        f"{mean(each):.4f} +- {sem(np.subtract(each, their_loss)):.4f}" for each in our_losses
    )
    return Row(
        f"Tune a network on {table} to the peer's final loss, workers={workers}, median of {seeds} seeds",
        median(seconds),
        peer=f"{PEERS[peer]}, {LOOPS[loop]}",
        theirs=median(found),
        target=10 if loop == "plain" else "",
        quality=f"seconds by seed {by_seed}; {median(tried):.0f} candidates; "
        f"held-out loss {stopped}, unstopped {unstopped}, against {mean(their_loss):.4f}; "
        f"the peer's {trials} trials took {median(total):.0f} s in all",
    )


def measure(quick: bool) -> Iterator[Row]:
    if quick:
        yield race("brca", 3, "optuna", "plain", trials=20, workers=1)
        return
    for table in ("brca", "wdbc", "brfss"):
        for peer, loop in (("optuna", "plain"), ("tune", "plain"), ("optuna", "sliced")):
            yield race(table, 5, peer, loop)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--loop", choices=LOOPS, default="plain")
    options = parser.parse_args()
    for name, tuner in product(options.tables, options.peers):
        print(
            "|",
            " | ".join(race(name, options.seeds, tuner, options.loop, options.trials).cells()),
            "|",
            flush=True,
        )
