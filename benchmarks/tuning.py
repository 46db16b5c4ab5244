"""Tuning a network: wall time until the validation loss that 100 trials of a peer end with.

Both sides search one space on the same folds and cores. Start-up (imports, Ray) is off both clocks, and
the peer's clock stops at the trial that found its final loss, not at its last trial.
For other tables, seeds or peers: python -m benchmarks.tuning --help
"""

import argparse
import math
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from statistics import mean, median

from benchmarks.harness import Row, run_peer
from benchmarks.network_tables import LOOPS, TABLES, saved, splits
from benchmarks.tuning_optimizers import held_out_loss
from raymeta import MetaSearchCV, NetworkClassifier, optimizers
from raymeta.engine.plan import Shared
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


def ours(space: dict, folds: list[Fold], target: float, seed: int) -> tuple[float, dict]:
    """Seconds until `target` (infinite if missed), and the best settings."""
    data, trials = Shared(folds), []

    def run(seed: int, network: NetworkClassifier, **options) -> list:
        plan = MetaSearchCV(network, space, random_state=seed, **options).plan_trials(list, data)
        return run_plan(plan, workers=CORES)

    with connected_ray(CORES):
        run(seed, NetworkClassifier(epochs=1), optimizer="random", evaluations=16 * CORES)  # imports
        start = time.perf_counter()
        for attempt in range(SEARCHES):
            trials += run(
                SEARCHES * seed + attempt, NETWORK, optimizer=until(target), evaluations=EVALUATIONS
            )
            if (best := best_trials(trials, 1)[0]).loss <= target:
                return time.perf_counter() - start, best.refit_settings
    return math.inf, best.refit_settings


def race(table: str, seeds: int, peers: Sequence[str], loop: str, trials: int = 100) -> Iterator[Row]:
    for peer in peers:
        runs = []
        for seed in range(seeds):
            outer, folds = splits(table, seed)
            space = default_space(*outer.X_train.shape)
            with saved(folds) as path:
                theirs = run_peer(
                    None,
                    "optuna_tuning",
                    tuner=peer,
                    folds=path,
                    trials=trials,
                    workers=CORES,
                    seed=seed,
                    loop=loop,
                    space={name: astuple(each) for name, each in space.items()},
                    epochs=NETWORK.epochs,
                    patience=NETWORK.patience,
                )
            seconds, settings = ours(space, folds, theirs["loss"], seed)
            held_out = [
                held_out_loss([each], outer)
                for each in (settings, theirs["settings"] | {"random_state": seed})
            ]
            runs.append((seconds, theirs["found"], theirs["seconds"], *held_out))
        seconds, found, total, our_loss, their_loss = zip(*runs, strict=True)
        yield Row(
            f"Tune a network on {table} to the peer's final loss, median of {seeds} seeds",
            median(seconds),
            peer=f"{PEERS[peer]}, {LOOPS[loop]}",
            theirs=median(found),
            target=10 if loop == "plain" else "",
            quality=f"reached in {sum(map(math.isfinite, seconds))} of {seeds}; "
            f"held-out loss {mean(our_loss):.3f} against {mean(their_loss):.3f}; "
            f"the peer's {trials} trials took {median(total):.0f} s in all",
        )


def measure(quick: bool) -> Iterator[Row]:
    if quick:
        yield from race("brca", 1, ["optuna"], "plain", trials=30)
        return
    for table in ("brca", "wdbc", "brfss"):
        yield from race(table, 5, list(PEERS), "plain")
        yield from race(table, 5, ["optuna"], "sliced")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--loop", choices=LOOPS, default="plain")
    options = parser.parse_args()
    for name in options.tables:
        for row in race(name, options.seeds, options.peers, options.loop, options.trials):
            print("|", " | ".join(row.cells()), "|", flush=True)
