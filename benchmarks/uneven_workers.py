"""Sixteen workers and trials of uneven length: a real Tuner beside OptunaSearch, and `minimize`.

Trials sleep, so the workers are logical. Starting their processes takes cores, so use an idle machine.
`python -m benchmarks.uneven_workers [--quick]` runs the Tuners alone, with any release of raymeta.
"""

import math
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from typing import Any, NamedTuple

import numpy as np
import optuna
import ray
from ray import tune
from ray.tune.search import Searcher
from ray.tune.search.optuna import OptunaSearch

import raymeta
from benchmarks.harness import Row, timed
from raymeta.tune import MetaSearch, connected_ray

WORKERS, SIGMA = 16, 0.8
SPACE = {"x": tune.uniform(-5, 5), "y": tune.uniform(-5, 5), "rate": tune.loguniform(1e-5, 1)}
SEARCHERS: dict[str, Callable[[int], Searcher]] = {
    "OptunaSearch": lambda seed: OptunaSearch(seed=seed),
    "MetaSearch()": lambda seed: MetaSearch(seed=seed),
    'MetaSearch("gmvo", asynchronous=True)': lambda seed: MetaSearch("gmvo", asynchronous=True, seed=seed),
    'MetaSearch("gmvo", population=16)': lambda seed: MetaSearch("gmvo", population=WORKERS, seed=seed),
}


class Run(NamedTuple):
    seconds: float
    processes: float  # that ran a trial
    loss: float


def lengths(count: int, seed: int, mean: float) -> np.ndarray:
    return mean * np.random.default_rng(seed).lognormal(-(SIGMA**2) / 2, SIGMA, count)


def tuned(searcher: Searcher, seconds: np.ndarray, concurrency: int | None) -> Run:
    """Trial n sleeps `seconds[n]` for any searcher."""

    def trainable(config: dict[str, Any]) -> dict[str, Any]:
        time.sleep(seconds[int(tune.get_context().get_trial_name())])
        loss = (config["x"] - 1) ** 2 + (config["y"] + 2) ** 2 + (math.log10(config["rate"]) + 3) ** 2
        return {"loss": loss, "process": os.getpid()}

    names: dict[str, str] = {}
    options = tune.TuneConfig(
        search_alg=searcher,
        num_samples=len(seconds),
        metric="loss",
        mode="min",
        reuse_actors=True,
        max_concurrent_trials=concurrency,
        trial_name_creator=lambda trial: names.setdefault(trial.trial_id, str(len(names))),
    )
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        storage = tune.RunConfig(storage_path=folder, verbose=0)
        tuner = tune.Tuner(trainable, param_space=SPACE, tune_config=options, run_config=storage)
        wall, results = timed(tuner.fit)
        metrics = [result.metrics for result in results]
    return Run(wall, len({each["process"] for each in metrics}), min(each["loss"] for each in metrics))


def tuner_rows(names: list[str], trials: int, seeds: int, concurrency: int | None) -> Iterator[Row]:
    """The first of the names is the peer. The searchers take turns, so a drift in load meets them all."""
    runs: dict[str, list[Run]] = {name: [] for name in names}
    for seed in range(seeds):
        for name in names:
            runs[name].append(tuned(SEARCHERS[name](seed), lengths(trials, seed, mean=1), concurrency))
    theirs = summary(runs[names[0]])
    for name in names[1:]:
        ours = summary(runs[name])
        yield Row(
            f"{name}, max_concurrent_trials={concurrency}: {trials} trials of about 1 s "
            f"on {WORKERS} workers, mean of {seeds}",
            ours.seconds,
            peer=names[0],
            theirs=theirs.seconds,
            target="" if "population" in name else 1,
            quality=f"at most {ours.processes:.0f} processes ({theirs.processes:.0f}), "
            f"loss {ours.loss:.2g} ({theirs.loss:.2g})",
        )


def summary(runs: list[Run]) -> Run:
    seconds, processes, losses = np.transpose(runs)
    return Run(seconds.mean(), processes.max(), np.median(losses))


def minimize_rows(evaluations: int, mean: float) -> Iterator[Row]:
    def sleepy(x: np.ndarray) -> float:
        time.sleep(lengths(1, abs(hash(tuple(x))), mean)[0])
        return float(((x - 1) ** 2).sum())

    box = [(-5, 5)] * 4
    raymeta.minimize(sleepy, box, "random", evaluations=2 * WORKERS, population=2 * WORKERS, workers=WORKERS)
    for optimizer, asynchronous in (("auto", False), ("auto", True), ("de", False), ("de", True)):
        start = time.perf_counter()
        options = {"evaluations": evaluations, "asynchronous": asynchronous, "workers": WORKERS}
        result = raymeta.minimize(sleepy, box, optimizer, **options)
        busy = sum(trial.seconds for trial in result.history) / (time.perf_counter() - start) / WORKERS
        work = (
            f"minimize, {optimizer}, asynchronous={asynchronous}: workers busy in {evaluations} uneven calls"
        )
        yield Row(work, 100 * busy, "%", quality=f"best value {result.fun:.2g}")


def searcher_rows(quick: bool) -> Iterator[Row]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    tuned(OptunaSearch(), np.zeros(2), None)  # pays for the imports, and for the first use of the Ray
    names = list(SEARCHERS)[:2] if quick else list(SEARCHERS)
    for concurrency in (None, WORKERS):
        yield from tuner_rows(names, trials=100, seeds=1 if quick else 3, concurrency=concurrency)


def measure(quick: bool) -> Iterator[Row]:
    with connected_ray(workers=WORKERS):
        assert ray.cluster_resources()["CPU"] == WORKERS
        yield from searcher_rows(quick)
        for evaluations in (100,) if quick else (100, 300):
            yield from minimize_rows(evaluations, mean=0.5 if quick else 1)


if __name__ == "__main__":
    with connected_ray(workers=WORKERS):
        for row in searcher_rows(quick="--quick" in sys.argv):
            print("|", " | ".join(row.cells()), "|", flush=True)
