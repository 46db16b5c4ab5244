"""Tuning a network: wall time until the validation loss that 100 trials of a peer end with.

Both sides search one space on the same folds. Start-up (imports, Ray) is off both clocks, and
the peer's clock stops at the trial that found its final loss, not at its last trial.
For other tables, seeds or peers: python -m benchmarks.tuning --help
"""

import argparse
import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import astuple
from itertools import product
from statistics import mean, median
from typing import NamedTuple

from sklearn.metrics import log_loss

from benchmarks.harness import Row, run_peer
from benchmarks.network_tables import LOOPS, TABLES, saved, splits
from raymeta import MetaSearchCV, NetworkClassifier, optimizers
from raymeta.engine.ray_connection import connected_ray
from raymeta.engine.runner import run_plan
from raymeta.estimators.network_classifier import default_space
from raymeta.estimators.search_cv import best_trials
from raymeta.networks.folds import Fold

NETWORK = NetworkClassifier(standardize=False)
PEERS = {"optuna": "Optuna with pruning", "tune": "Tune + Optuna + ASHA"}
EVALUATIONS = 200  # of one search; if it misses the target, another starts
SEARCHES = 5
CORES = len(os.sched_getaffinity(0))


def until(target: float) -> type[optimizers.Optimizer]:
    """The default optimizer, ending with the generation that reaches `target`."""

    class Stopping(optimizers.resolve(MetaSearchCV(NETWORK).optimizer).cls):
        def tell(self, values):
            super().tell(values)
            self.done |= self.best_value <= target

    return Stopping


def held_out_loss(settings: dict, outer: Fold) -> float:
    """The log loss of a network with these settings, on rows that the search never saw."""
    network = NetworkClassifier(standardize=False, **settings).fit(outer.X_train, outer.y_train)
    return log_loss(outer.y_valid, network.predict_proba(outer.X_valid))


class Run(NamedTuple):
    seconds: float  # until the peer's final loss; infinite if it was missed
    trials: int
    held_out: float


def ours(outer: Fold, folds: list[Fold], target: float, seed: int, workers: int) -> Run:
    space, trials, seconds = default_space(*outer.X_train.shape), [], math.inf

    def run(seed: int, network: NetworkClassifier, **options) -> list:
        plan = MetaSearchCV(network, space, random_state=seed, **options).plan_trials(folds)
        return run_plan(plan, workers=workers)

    with connected_ray(workers) if workers > 1 else nullcontext():
        run(seed, NetworkClassifier(epochs=1), evaluations=16 * workers)  # imports
        start = time.perf_counter()
        for attempt in range(SEARCHES):
            trials += run(
                SEARCHES * seed + attempt, NETWORK, optimizer=until(target), evaluations=EVALUATIONS
            )
            if (best := best_trials(trials, 1)[0]).loss <= target:
                seconds = time.perf_counter() - start
                break
    return Run(seconds, len(trials), held_out_loss(best.refit_settings, outer))


def theirs(outer: Fold, folds: list[Fold], seed: int, **options) -> dict:
    space = {name: astuple(each) for name, each in default_space(*outer.X_train.shape).items()}
    training = {"epochs": NETWORK.epochs, "patience": NETWORK.patience}
    with saved(folds) as path:
        run = run_peer(
            None, "optuna_tuning", folds=path, space=space, workers=CORES, seed=seed, **training, **options
        )
    return run | {"held_out": held_out_loss(run["settings"] | {"random_state": seed}, outer)}


def race(
    table: str, seeds: int, peer: str, loop: str, trials: int = 100, workers: Sequence[int] = (1, CORES)
) -> Iterator[Row]:
    """A row for each number of raymeta's workers. The peer always has every core."""
    cases = [splits(table, seed) for seed in range(seeds)]
    peers = [theirs(*case, seed, tuner=peer, loop=loop, trials=trials) for seed, case in enumerate(cases)]
    found, total, their_loss = ([run[key] for run in peers] for key in ("found", "seconds", "held_out"))
    for count in dict.fromkeys(workers):
        runs = [ours(*case, peers[seed]["loss"], seed, count) for seed, case in enumerate(cases)]
        seconds, tried, our_loss = zip(*runs, strict=True)
        yield Row(
            f"Tune a network on {table} to the peer's final loss, workers={count}, median of {seeds} seeds",
            median(seconds),
            peer=f"{PEERS[peer]}, {LOOPS[loop]}",
            theirs=median(found),
            target=10 if loop == "plain" else "",
            quality=f"reached in {sum(map(math.isfinite, seconds))} of {seeds}, "
            f"in {median(tried):.0f} trials; "
            f"held-out loss {mean(our_loss):.3f} against {mean(their_loss):.3f}; "
            f"the peer's {trials} trials took {median(total):.0f} s in all",
        )


def measure(quick: bool) -> Iterator[Row]:
    if quick:
        yield from race("brca", 3, "optuna", "plain", trials=20, workers=[1])
        return
    for table in ("brca", "wdbc", "brfss"):
        for peer, loop in (("optuna", "plain"), ("tune", "plain"), ("optuna", "sliced")):
            yield from race(table, 5, peer, loop)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--loop", choices=LOOPS, default="plain")
    options = parser.parse_args()
    for name, tuner in product(options.tables, options.peers):
        for row in race(name, options.seeds, tuner, options.loop, options.trials):
            print("|", " | ".join(row.cells()), "|", flush=True)
