"""Sixteen workers and trials of uneven length: a real Tuner beside OptunaSearch, and `minimize`.

Trials sleep, so the workers are logical. Starting their processes takes cores, so use an idle machine.
"""

import math
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from typing import Any

import numpy as np
import optuna
import ray
from ray import tune
from ray.tune.search import Searcher
from ray.tune.search.optuna import OptunaSearch

import raymeta
from benchmarks.harness import Row, timed
from raymeta.engine.ray_internals import internal
from raymeta.tune import MetaSearch, connected_ray

WORKERS, SIGMA = 16, 0.8
SPACE = {"x": tune.uniform(-5, 5), "y": tune.uniform(-5, 5), "rate": tune.loguniform(1e-5, 1)}
SEARCHERS: dict[str, Callable[[int], Searcher]] = {
    "MetaSearch()": lambda seed: MetaSearch(seed=seed),
    'MetaSearch("gmvo", asynchronous=True)': lambda seed: MetaSearch("gmvo", asynchronous=True, seed=seed),
    'MetaSearch("gmvo", population=16)': lambda seed: MetaSearch("gmvo", population=WORKERS, seed=seed),
}


def lengths(count: int, seed: int, mean: float) -> np.ndarray:
    return mean * np.random.default_rng(seed).lognormal(-(SIGMA**2) / 2, SIGMA, count)


def tuned(searcher: Searcher, seconds: np.ndarray) -> tuple[float, int, float]:
    """The time, the processes started and the best loss. Trial n sleeps `seconds[n]` for any searcher."""

    def trainable(config: dict[str, Any]) -> dict[str, Any]:
        time.sleep(seconds[int(tune.get_context().get_trial_name())])
        loss = (config["x"] - 1) ** 2 + (config["y"] + 2) ** 2 + (math.log10(config["rate"]) + 3) ** 2
        return {"loss": loss}

    actors = internal("_private.state", "actors")
    names: dict[str, str] = {}
    earlier = len(actors())
    options = tune.TuneConfig(
        search_alg=searcher,
        num_samples=len(seconds),
        metric="loss",
        mode="min",
        reuse_actors=True,
        max_concurrent_trials=WORKERS,  # without it, Tune starts OptunaSearch's actors one by one
        trial_name_creator=lambda trial: names.setdefault(trial.trial_id, str(len(names))),
    )
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        storage = tune.RunConfig(storage_path=folder, verbose=0)
        wall, results = timed(
            tune.Tuner(trainable, param_space=SPACE, tune_config=options, run_config=storage).fit
        )
        metrics = [result.metrics for result in results]
    return wall, len(actors()) - earlier, min(each["loss"] for each in metrics)


def tuner_rows(trials: int, seeds: int, mean: float) -> Iterator[Row]:
    searchers = {"OptunaSearch": lambda seed: OptunaSearch(seed=seed), **SEARCHERS}
    tuned(searchers["OptunaSearch"](0), np.zeros(WORKERS))  # uses up the workers that Ray starts ahead
    runs = np.array(
        [[tuned(make(s), lengths(trials, s, mean)) for make in searchers.values()] for s in range(seeds)]
    )
    walls, processes, losses = (
        runs[..., 0].mean(axis=0),
        runs[..., 1].max(axis=0),
        np.median(runs[..., 2], axis=0),
    )
    for place, name in enumerate(SEARCHERS, 1):
        yield Row(
            f"{name}: {trials} trials of about {mean:g} s on {WORKERS} workers, mean of {seeds}",
            walls[place],
            peer="OptunaSearch",
            theirs=walls[0],
            target="" if "population" in name else 1,
            quality=f"at most {processes[place]:.0f} processes ({processes[0]:.0f}), "
            f"loss {losses[place]:.2g} ({losses[0]:.2g})",
        )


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


def measure(quick: bool) -> Iterator[Row]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with connected_ray(workers=WORKERS):
        assert ray.cluster_resources()["CPU"] == WORKERS
        yield from tuner_rows(100, seeds=1 if quick else 3, mean=1)
        for evaluations in (100,) if quick else (100, 300):
            yield from minimize_rows(evaluations, mean=0.5 if quick else 1)
