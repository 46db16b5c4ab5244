"""Searches that stop trials early, on recorded learning curves, beside Optuna and Syne Tune.

The peer is Optuna's TPE with ASHA, for the steps of 20 whole trainings. A search's *score* is the share of
pairs of seeds in which its lowest loss beats the peer's last, ties counting a half, averaged over a family's
tasks. The figure is the share of the peer's steps after which that reaches one half. raymeta's constants were
chosen on every other task of each family; the rest are held out.

The peers' runs are kept in RAYMETA_CACHE (~/.cache/raymeta).
For a part, name a scheduler, its simulated workers and the most tasks of a family:
python -m benchmarks.curves raymeta 16 4
"""

import json
import math
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

from benchmarks.harness import DATA, Row, run_peer
from benchmarks.peers import curve_runs
from benchmarks.peers.curve_runs import TRAININGS, Asha, Config, Run, Table, lowest_of, simulate
from raymeta import Integer, Real, Search, Trial

CACHE = Path(os.environ.get("RAYMETA_CACHE", Path.home() / ".cache" / "raymeta")) / "curve-peers.jsonl"
PEER, SYNE_TUNE = "TPE with ASHA", "Syne Tune's ASHA with CQR"
SEEDS = {"raymeta": 10, PEER: 10, "gp with ASHA": 5, "TPE with Hyperband": 3, SYNE_TUNE: 1}
MOST_SEEDS_WITH_WORKERS = 5
SHARES = (0.25, 0.5, 1.0)  # of the budget. Runs get a larger one only if their family is not yet level
MOMENTS = np.arange(1, 401) / 400  # at which runs are scored, as shares of the budget


class Ours:
    def __init__(self, task: Any, seed: int) -> None:
        self.search = Search(space_of(task), steps=task.steps, seed=seed)

    def ask(self) -> tuple[Trial, Config]:
        trial = self.search.ask()
        return trial, trial.parameters

    def report(self, trial: Trial, curve: list[float]) -> bool:
        return self.search.report(trial, curve[-1])

    def tell(self, trial: Trial, curve: list[float]) -> None:
        self.search.tell(trial)


class GpWithAsha(Ours):
    """As under Tune's scheduler: gp sees no curves."""

    def __init__(self, task: Any, seed: int) -> None:
        self.search = Search(space_of(task), "gp", evaluations=TRAININGS * task.steps, seed=seed)
        self._asha, self._steps = Asha(), task.steps

    def report(self, trial: Trial, curve: list[float]) -> bool:
        return self._asha.goes_on(curve)

    def tell(self, trial: Trial, curve: list[float]) -> None:
        trial.fidelity = len(curve)
        self.search.tell(trial, lowest_of(curve), pruned=len(curve) < self._steps)


OWN = {"raymeta": Ours, "gp with ASHA": GpWithAsha}
OPTUNAS = {PEER: curve_runs.TpeWithAsha, "TPE with Hyperband": curve_runs.TpeWithHyperband}


def space_of(task: Any) -> dict[str, Real]:
    kinds = {"int": Integer, "float": Real}
    return {name: kinds[e["type"]](e["low"], e["high"], e["log"]) for name, e in task.space.items()}


@cache
def _kept() -> dict[tuple[Any, ...], Run]:
    rows = map(json.loads, CACHE.read_text().splitlines()) if CACHE.exists() else []
    return {(r["scheduler"], r["task"], r["seed"], r["workers"]): Run(r["records"], r["spent"]) for r in rows}


def run(scheduler: str, name: str, seed: int, workers: int, share: float) -> Run:
    """A run of at least this share of the budget, unless it has beaten every run of the peer sooner."""
    task, key = curve_runs.load_tasks(str(DATA))[name], (scheduler, name, seed, workers)
    if key in _kept() and _kept()[key].spent >= share * TRAININGS * task.steps:
        return _kept()[key]
    enough = -math.inf if scheduler == PEER else min(peers_losses(name, workers))
    options = {"seed": seed, "workers": workers, "share": share, "enough": enough}
    if scheduler == SYNE_TUNE:
        made = Run(*run_peer("syne-tune", "curve_runs", data=DATA, task=name, **options))
    elif scheduler in OPTUNAS:
        made = simulate(OPTUNAS[scheduler](task, seed), task, **options | {"share": 1})
    else:
        made = simulate(OWN[scheduler](task, seed), task, **options)
    _kept()[key] = made
    if scheduler not in OWN:
        case = {"scheduler": scheduler, "task": name, "seed": seed, "workers": workers}
        CACHE.parent.mkdir(parents=True, exist_ok=True)
        with CACHE.open("a") as file:
            print(json.dumps(case | made._asdict()), file=file)
    return made


def seeds_of(scheduler: str, workers: int) -> range:
    return range(SEEDS[scheduler] if workers == 1 else min(SEEDS[scheduler], MOST_SEEDS_WITH_WORKERS))


def peers_losses(name: str, workers: int) -> list[float]:
    return [run(PEER, name, seed, workers, 1).records[-1][1] for seed in seeds_of(PEER, workers)]


def scores(made: Run, steps: int, theirs: list[float]) -> np.ndarray:
    """At each moment, the share of the peer's runs that this one beats."""
    spent, losses = np.array([(0, math.inf), *made.records]).T
    lowest = losses[spent.searchsorted(MOMENTS * TRAININGS * steps + 1e-9) - 1, None]
    return ((lowest < theirs) + (lowest == theirs) / 2).mean(axis=1)


def level(scheduler: str, names: list[str], workers: int) -> float:
    """The share of the budget after which it is level with the peer on these tasks, if ever."""
    tasks = curve_runs.load_tasks(str(DATA))
    for share in SHARES:
        each = [
            scores(run(scheduler, name, seed, workers, share), tasks[name].steps, peers_losses(name, workers))
            for name in names
            for seed in seeds_of(scheduler, workers)
        ]
        is_level = (np.mean(each, axis=0) >= 0.5) & (share >= MOMENTS)
        if is_level.any():
            return MOMENTS[is_level.argmax()]
    return math.inf


def rows(scheduler: str, workers: int, most_tasks: int | None = None) -> Iterator[Row]:
    families: dict[str, list[str]] = {}
    for name in curve_runs.load_tasks(str(DATA)):
        families.setdefault(name.split("/")[0], []).append(name)
    parts = {"all tasks": slice(None), "tuned on": slice(0, None, 2), "held out": slice(1, None, 2)}
    if most_tasks is not None:
        parts = {f"the first {most_tasks} of each family": slice(most_tasks)}
    for title, part in parts.items():
        levels = {family: level(scheduler, names[part], workers) for family, names in families.items()}
        mean = geometric_mean(share for family, share in levels.items() if family != "rl")
        by_family = ", ".join(f"{family} {share:.2f}" for family, share in levels.items())
        work = f"{scheduler}, {workers} workers, {title}: level with {PEER}"
        target = 0.18 if (scheduler, workers, most_tasks) == ("raymeta", 1, None) else ""
        yield Row(work, mean, "of its steps", target=target, quality=by_family)


def planted_rows() -> Iterator[Row]:
    """The steps that it takes to find one of the best 2% of 500 made-up trainings."""
    settings = np.random.default_rng(0).random((500, 3))
    ends = np.square(settings - 0.3).sum(axis=1, keepdims=True)
    task, good = Table(settings, ends + (1 + settings[:, :1]) / np.arange(1, 31)), 0.02
    enough = np.quantile([min(task.curve(dict(zip(task.space, row, strict=True)))) for row in settings], good)
    ours, theirs = (
        np.median([simulate(kind(task, seed), task, seed, 1, 1, enough).records[-1][0] for seed in range(3)])
        for kind in OWN.values()
    )
    yield Row("Find a good training among planted curves", ours, "steps", "gp with ASHA", theirs)


def measure(quick: bool) -> Iterator[Row]:
    if quick or not (DATA / "curves").exists():
        yield from planted_rows()
        return
    for scheduler in OWN:
        yield from rows(scheduler, 1)
    # The slower peers run on some of the tasks.
    for scheduler, most_tasks in (("TPE with Hyperband", 4), (SYNE_TUNE, 1)):
        yield from rows(scheduler, 1, most_tasks)
        yield from rows("raymeta", 1, most_tasks)
    yield from rows("raymeta", 16, 4)


if __name__ == "__main__":
    for row in rows(sys.argv[1], *map(int, sys.argv[2:])):
        print("|", " | ".join(row.cells()), "|", flush=True)
