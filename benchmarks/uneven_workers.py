"""Sixteen workers and trials of uneven length: a real Tuner beside OptunaSearch, and `minimize`.

Trials sleep, so the workers are logical. Starting their processes takes cores, so use an idle machine.
To time one pair of Tuners with any release, run this in that release's checkout:

    PYTHONPATH=. python -P PATH/benchmarks/uneven_workers.py [MAX_CONCURRENT_TRIALS [SEED]]
"""

import math
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import ray
from ray import tune
from ray.tune.search import Searcher

import raymeta
from benchmarks.harness import Row, timed
from raymeta.tune import MetaSearch, connected_ray

WORKERS, SIGMA = 16, 0.8
SPACE = {"x": tune.uniform(-5, 5), "y": tune.uniform(-5, 5), "rate": tune.loguniform(1e-5, 1)}


def optuna_search(seed: int) -> Searcher:
    import optuna
    from ray.tune.search.optuna import OptunaSearch

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return OptunaSearch(seed=seed)


SEARCHERS: dict[str, Callable[[int], Searcher]] = {
    "OptunaSearch": optuna_search,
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


def tuner_rows(names: list[str], trials: int, seeds: Sequence[int], concurrency: int | None) -> Iterator[Row]:
    """The first of the names is the peer. The searchers take turns, so a drift in load meets them all."""
    runs: dict[str, list[Run]] = {name: [] for name in names}
    for seed in seeds:
        for name in names:
            runs[name].append(tuned(SEARCHERS[name](seed), lengths(trials, seed, mean=1), concurrency))
    theirs = summary(runs[names[0]])
    for name in names[1:]:
        ours = summary(runs[name])
        yield Row(
            f"{name}, max_concurrent_trials={concurrency}: {trials} trials of about 1 s "
            f"on {WORKERS} workers, mean of {len(seeds)}",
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


def warm_up() -> None:
    """Pays for the imports, and for the first use of the Ray."""
    tuned(optuna_search(0), np.zeros(1), None)


def measure(quick: bool) -> Iterator[Row]:
    if quick or not find_spec("optuna"):
        with connected_ray(workers=1):
            yield Row("MetaSearch(): 4 trials on one worker", tuned(MetaSearch(), np.zeros(4), None).seconds)
        return
    with connected_ray(workers=WORKERS):
        assert ray.cluster_resources()["CPU"] == WORKERS
        warm_up()
        for concurrency in (None, WORKERS):
            yield from tuner_rows(list(SEARCHERS), trials=100, seeds=range(3), concurrency=concurrency)
        for evaluations in (100, 300):
            yield from minimize_rows(evaluations, mean=1)


if __name__ == "__main__":
    limit, seed = [*map(int, sys.argv[1:]), 0, 0][:2]
    with connected_ray(workers=WORKERS):
        warm_up()
        for row in tuner_rows(list(SEARCHERS)[:2], trials=100, seeds=[seed], concurrency=limit or None):
            print(raymeta.__version__, "|", " | ".join(row.cells()), "|", flush=True)
