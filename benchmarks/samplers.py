"""The gp sampler beside Optuna's TPE and GPSampler and SMAC, on 38 precomputed tuning tasks.

A searcher's *score* after n trials is the share of pairs of seeds in which its best loss beats that of 100
trials of TPE, ties counting a half, averaged over the tasks. It is *level* once that reaches one half. The
sampler's constants were chosen on every other task; the rest are held out.

The peers take hours, so their runs are kept in RAYMETA_CACHE (~/.cache/raymeta).
"""

import json
import math
import os
import time
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import DATA, Row, run_peer
from benchmarks.peers import tuning_runs
from raymeta.search.gp import GPSampler
from raymeta.search.trial import Trial
from raymeta.spaces import Categorical, Integer, Real, SettingsSpace

CACHE = Path(os.environ.get("RAYMETA_CACHE", Path.home() / ".cache" / "raymeta")) / "tuning-peers.jsonl"
SEEDS = {"gp": 10, "TPESampler": 10, "GPSampler": 3, "SMAC": 1}

Curves = dict[str, np.ndarray]  # for each task, the best loss so far (seeds, trials)


def settings_space(space: dict[str, Any], seed: int) -> SettingsSpace:
    """A setting that others depend on becomes a choice among dicts, one for each of its values."""

    def dimension(each: dict[str, Any]) -> Real | Categorical:
        if each["type"] == "categorical":
            return Categorical(each["values"])
        return (Integer if each["type"] == "int" else Real)(each["low"], each["high"], each["log"])

    conditional = {name: each for name, each in space.items() if "only_if" in each}
    dimensions = {name: dimension(each) for name, each in space.items() if name not in conditional}
    for parent in {name for each in conditional.values() for name in each["only_if"]}:
        choices = [{parent: value} for value in space[parent]["values"]]
        for choice in choices:
            choice |= {
                n: dimension(each) for n, each in conditional.items() if tuning_runs.applies(each, choice)
            }
        dimensions[parent] = Categorical(choices)
    return SettingsSpace(dimensions, seed=seed)


class Ours:
    def __init__(self, space: dict[str, Any], seed: int) -> None:
        self.sampler, self.asked = GPSampler(settings_space(space, seed), seed=seed), 0

    def ask(self) -> tuple[Trial, dict[str, Any]]:
        trial = self.sampler.ask(self.asked)
        self.asked += 1
        config = {}
        for name, value in trial.parameters.items():
            config |= value if isinstance(value, dict) else {name: value}
        return trial, config

    def tell(self, trial: Trial, loss: float) -> None:
        self.sampler.tell(trial.finish(loss))


@cache
def _kept() -> dict[tuple[Any, ...], list[float]]:
    runs = map(json.loads, CACHE.read_text().splitlines()) if CACHE.exists() else []
    return {(run["searcher"], run["mode"], run["task"], run["seed"]): run["losses"] for run in runs}


@cache
def losses(searcher: str, mode: int, task: str, seed: int) -> list[float]:
    if (searcher, mode, task, seed) in _kept():
        return _kept()[searcher, mode, task, seed]
    case = {"mode": mode, "task": task, "seed": seed}
    if searcher == "gp":
        return tuning_runs.measured_run(Ours, str(DATA), **case)["losses"]
    if searcher == "SMAC":
        run = run_peer("smac", "tuning_runs", searcher=searcher, data=DATA, **case)
    else:
        run = tuning_runs.measured_run(partial(tuning_runs.peer, searcher), str(DATA), **case)
    CACHE.parent.mkdir(parents=True, exist_ok=True)
    with CACHE.open("a") as file:
        print(json.dumps({"searcher": searcher} | case | run), file=file)
    return run["losses"]


def curves(searcher: str, mode: int, tasks: list[str]) -> Curves:
    seeds = range(SEEDS[searcher])
    return {t: np.minimum.accumulate([losses(searcher, mode, t, s) for s in seeds], axis=1) for t in tasks}


def wins(ours: Curves, theirs: Curves, steps: slice = slice(None)) -> np.ndarray:
    """The share of pairs of seeds that `ours` wins at each step, against those steps of `theirs`."""
    pairs = [(ours[task][:, None], theirs[task][None, :, steps]) for task in ours]
    return np.mean([((a < b) + (a == b) / 2).mean(axis=(0, 1)) for a, b in pairs], axis=0)


def level(ours: Curves, theirs: Curves) -> tuple[float, str]:
    """The step at which `ours` is level with the end of `theirs`, and its score at its own end."""
    scores = wins(ours, theirs, slice(-1, None))
    return np.argmax(scores >= 0.5) + 1 if scores.max() >= 0.5 else math.inf, f"final score {scores[-1]:.2f}"


def tuning_rows(title: str, tasks: list[str]) -> Iterator[Row]:
    for workers, target in ((1, 33), (16, 40)):
        trials, score = level(*(curves(name, workers, tasks) for name in ("gp", "TPESampler")))
        yield Row(
            f"{title}: level with TPE, {workers} workers", trials, "trials", "TPE", 100, f"{target}", score
        )
    ours, tpe = (curves(name, 1, tasks) for name in ("gp", "TPESampler"))
    for name in ("GPSampler", "SMAC"):
        theirs = curves(name, 1, tasks)
        shares = ", ".join(f"{share:.2f}" for share in wins(ours, theirs)[[24, 49, 99]])
        work = f"{title}: level with TPE, beside {name} ({SEEDS[name]} seeds)"
        quality = f"gp wins {shares} at 25, 50, 100 trials"
        yield Row(work, level(ours, tpe)[0], "trials", name, level(theirs, tpe)[0], quality=quality)


def cost_rows(quick: bool) -> Iterator[Row]:
    """The last 100 trials are timed. Those before them are random."""
    cases = [(110, 5, "")] if quick else [(100, 8, "5 ms"), (100, 50, ""), (2000, 50, "50 ms")]
    for trials, dim, target in cases:
        kinds = [
            Real(0, 1),
            Real(1e-3, 1, log=True),
            Integer(0, 9),
            Real(-1, 1),
            Categorical(["a", "bb", "ccc"]),
        ]
        space = SettingsSpace({n: kinds[n % 5] for n in range(dim)}, seed=0)
        sampler = GPSampler(space, seed=0)
        earlier = space.from_units(np.random.default_rng(0).random((trials - 100, dim)))
        for number in range(trials):
            if number == len(earlier):
                start = time.process_time()
            trial = Trial(number, earlier[number]) if number < len(earlier) else sampler.ask(number)
            values = [len(v) if isinstance(v, str) else v for v in trial.parameters.values()]
            sampler.tell(trial.finish(sum((v - 0.3) ** 2 / (1 + n) for n, v in enumerate(values))))
        work = f"Its own cost a trial: {dim} settings, up to {trials} trials"
        yield Row(work, (time.process_time() - start) * 10, "ms", target=target)


def measure(quick: bool) -> Iterator[Row]:
    yield from cost_rows(quick)
    if quick or not (DATA / "tuning").exists():
        return
    tasks = list(tuning_runs.load(str(DATA))["TASKS"]["tasks"])
    groups = {"All tasks": tasks, "Tuned on": tasks[0::2], "Held out": tasks[1::2]}
    for task in tasks:
        groups.setdefault(task.split("/")[0], []).append(task)
    for title, group in groups.items():
        yield from tuning_rows(title, group)
