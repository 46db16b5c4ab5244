"""A default `fit` beside the lasso, a forest and gradient boosting on the same folds, and its honesty.

python -m benchmarks.fit_quality [PART...] [--seeds N...] [--tables NAME...] [--processes N] [--log FILE]

Each outer fold runs as `fit` runs it, without the baselines, the final model and the report. With --log,
finished folds are kept in that file, and a second run computes only the others.
"""

import argparse
import functools
import json
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import replace
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import ONE_THREAD, Row
from benchmarks.peers import panel_rivals
from benchmarks.small_table import SMALL
from benchmarks.tables import read
from raymeta import Method
from raymeta.analysis.intervals import Sampling
from raymeta.engine.plan import Shared
from raymeta.engine.runner import run_plan
from raymeta.procedure.baselines import BaselineRun
from raymeta.procedure.folds import CrossValidation, FoldTables, OuterFold, StudyData, assemble, fold_name
from raymeta.procedure.learning import learn
from raymeta.studies.fit.permutations import shuffled
from raymeta.targets import Target, target_of
from raymeta.targets.base import BaselineData
from raymeta.targets.classes import Classes

FIVE = ["BRCA", "Colon", "ALLAML", "Prostate", "SRBCT"]
NINE = [*FIVE, "Arcene", "Madelon", "RELATHE", "Baxter"]
PARTS = {  # their tables, and who runs on them
    "panels": (NINE, ["raymeta", "lasso", "forest"]),
    "long": (["Diabetes-130", "BRFSS"], ["raymeta+boosting"]),
    "skewed": (["Skewed marker"], ["raymeta"]),
    "shuffled": (["Shuffled BRCA", "Shuffled Prostate"], ["raymeta"]),
    "coverage": (["Simulated"], ["raymeta"]),
}
SLOWEST = ["Diabetes-130", "BRFSS", "RELATHE", "Madelon"]
FOLDS, SIZE = 5, 20
SIMULATIONS_A_SEED, SIMULATED_ROWS, FRESH_ROWS = 6, 80, 2_000


class Job(NamedTuple):
    table: str
    seed: int
    fold: int
    who: str


@functools.lru_cache(maxsize=2)
def _read(name: str) -> tuple[StudyData, Target, np.ndarray]:
    dataset = read(name, canonical=True)
    return StudyData.of(dataset), target_of(dataset), dataset.patients


def study(name: str, seed: int) -> tuple[StudyData, Target, np.ndarray]:
    """A table's rows, its target and its patients."""
    if name == "Simulated":  # five markers among 200 features
        y = np.arange(SIMULATED_ROWS + FRESH_ROWS) % 2
        values = np.random.default_rng(seed).normal(size=(len(y), 200)).astype(np.float32)
        values[:, :5] += 0.9 * y[:, None]
        return StudyData(values, y, np.arange(len(y))), Classes(["a", "b"], 1), np.arange(SIMULATED_ROWS)
    data, target, patients = _read(name.removeprefix("Shuffled "))
    if name.startswith("Shuffled"):
        rows = np.arange(len(data.y))
        data = replace(data, y=shuffled(data.y, rows, 0 * rows, seed))
    return data, target, patients


def fold_numbers(data: StudyData, target: Target, rows: int, seed: int) -> np.ndarray:
    return CrossValidation(FOLDS, seed=seed).assign(
        replace(data, y=data.y[:rows], groups=data.groups[:rows]), target
    )


def run(job: Job) -> dict[str, Any]:
    """One fold's held-out predictions. A simulation's model is also scored on fresh rows."""
    data, target, patients = study(job.table, job.seed)
    held = fold_numbers(data, target, len(patients), job.seed)[0] == job.fold
    count, held = held.sum(), np.append(held, np.ones(len(data.y) - len(held), bool))
    fold = OuterFold.of(fold_name(0, job.fold), held, data, target, job.seed)
    start, record, size, predictions = time.process_time(), job._asdict(), SIZE, {}
    data = data.for_fold(fold.outer.train)
    if job.who.startswith("raymeta"):
        learned = run_plan(learn({"raymeta": Method()}, target, Shared(data), fold))["raymeta"]
        size, predictions["raymeta"] = np.size(learned.panel), learned.predictions[:count]
        record |= {"features": size, "recipe": learned.recipe._asdict()}
        if count < held.sum():
            record["truth"] = np.mean(learned.predictions[count:, -1] == data.y[len(patients) :])
    elif job.who == "lasso":
        lasso = BaselineRun({"lasso": target.baselines()["lasso"]}, target, FoldTables(data), SIZE)
        predictions |= run_plan(lasso.plan(fold))
    record["seconds"] = time.process_time() - start
    if (rival := job.who.rpartition("+")[2]) in ("forest", "boosting"):
        preprocessing, X, X_valid = data.prepare_split(fold.outer)
        training = BaselineData(X, data.y[fold.outer.train], X_valid, preprocessing.sources, size, fold.seed)
        chances = getattr(panel_rivals, rival)(training)
        predictions[rival] = np.column_stack([chances, chances.argmax(axis=1)])
    return record | {"predictions": {name: each.round(6).tolist() for name, each in predictions.items()}}


def jobs_of(parts: Sequence[str], seeds: Sequence[int], tables: Sequence[str]) -> list[Job]:
    """Seed by seed, so that a run which is cut short covers every table; the slowest first in each."""
    jobs = []
    for place, seed in enumerate(seeds):
        for part in (part for part in parts if part != "long" or not place):  # one seed is exact enough there
            runs = (
                range(seed * SIMULATIONS_A_SEED, (seed + 1) * SIMULATIONS_A_SEED)
                if part == "coverage"
                else [seed]
            )
            for table, each, who, fold in product(PARTS[part][0], runs, PARTS[part][1], range(FOLDS)):
                if not tables or table in tables:
                    jobs.append((place, table not in SLOWEST, Job(table, each, fold, who)))
    return [job for *_, job in sorted(jobs, key=lambda each: each[:2])]


def compute(jobs: list[Job], processes: int, log: Path | None) -> list[dict[str, Any]]:
    lines = log.read_text().splitlines() if log and log.exists() else []
    done = {Job(*(each[name] for name in Job._fields)): each for each in map(json.loads, lines)}
    os.environ.update(ONE_THREAD)
    with (
        ProcessPoolExecutor(processes, get_context("spawn")) as pool,
        (log or Path(os.devnull)).open("a") as file,
    ):
        futures = {pool.submit(run, job): job for job in jobs if job not in done}
        for future in as_completed(futures):
            done[futures[future]] = future.result()
            print(json.dumps(future.result()), file=file, flush=True)
    return [done[job] for job in jobs]


def scores(records: list[dict[str, Any]]) -> pd.DataFrame:
    """A row for each table, seed and model."""
    rows = []
    for (table, seed, _), group in pd.DataFrame(records).groupby(["table", "seed", "who"], sort=False):
        (data, target, patients), folds = study(table, seed), group.sort_values("fold")
        numbers = fold_numbers(data, target, len(patients), seed)
        for model in folds["predictions"].iloc[0]:
            whole = assemble(numbers, [np.array(each[model]) for each in folds["predictions"]])
            scorer = target.scorer(data.y[: len(patients)], Sampling.of(patients, numbers))
            scored = scorer.summarize({model: whole})["scores"][model]
            accuracy, means = scored["balanced_accuracy"], folds.mean(numeric_only=True)
            chance = 1 / len(np.unique(data.y))
            truth = chance if table.startswith("Shuffled") else means.get("truth", np.nan)
            rows.append(
                {"table": table, "model": model, "accuracy": accuracy["mean"], "auc": scored["auc"]["mean"]}
                | {"features": means.get("features"), "seconds": folds["seconds"].sum()}
                | {
                    "covered": np.nan
                    if np.isnan(truth)
                    else float(accuracy["low"] <= truth <= accuracy["high"])
                }
            )
    return pd.DataFrame(rows)


def rows_of(scored: pd.DataFrame) -> Iterator[Row]:
    means = scored.groupby(["table", "model"], sort=False).mean()
    ours, accuracy = means.xs("raymeta", level="model"), means["accuracy"].unstack()
    least = {"Madelon": 0.88, "RELATHE": 0.84, "Baxter": 0.86}
    groups = {name: [name] for name in NINE} | {"the first five": FIVE, "all nine": NINE}
    for name, tables in groups.items():
        if set(tables) <= set(ours.index):
            mean, features = accuracy.loc[tables].mean(), ours.loc[tables, "features"].mean()
            goal = max(
                least.get(name, 0), mean[["lasso", "forest"]].max() + (0.02 if tables is NINE else -0.02)
            )
            target = f"{0.9 if tables is FIVE else goal:.3f}" + "; 14 features" * (tables is NINE)
            rivals = f"lasso {mean.lasso:.3f}, forest {mean.forest:.3f}; {features:.1f} features"
            yield Row(f"`fit`, {name}", mean.raymeta, "balanced accuracy", target=target, quality=rivals)
    for name, row in ours.drop(NINE, errors="ignore").iterrows():
        features = f"{row.features:.1f} features"
        if name in PARTS["long"][0]:
            rival = means.loc[(name, "boosting"), "auc"]
            quality = f"{row.auc:.4f} against gradient boosting's {rival:.4f}; {features}"
            yield Row(f"`fit`, {name}", row.auc, "AUC", target=f"{rival - 0.005:.4f}", quality=quality)
        elif name in PARTS["skewed"][0]:
            yield Row(f"`fit`, {name}", row.auc, "AUC", target="0.92; 3 features", quality=features)
        else:
            covered = f"{row.covered:.0%} of {(scored['table'] == name).sum()} intervals cover the truth"
            quality = f"AUC {row.auc:.3f}; {covered}"
            yield Row(
                f"`fit`, {name}", row.accuracy, "balanced accuracy", target="95% cover", quality=quality
            )


def measure(quick: bool) -> Iterator[Row]:
    if quick:
        jobs = [
            Job(f"Shuffled {SMALL}", 0, fold, who) for who in ("raymeta", "lasso") for fold in range(FOLDS)
        ]
        records = list(map(run, jobs))
    else:
        records = compute(jobs_of(list(PARTS), range(5), []), os.cpu_count() or 1, None)
    yield from rows_of(scores(records))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)}")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    parser.add_argument("--tables", nargs="+", default=[])
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--log", type=Path)
    options = parser.parse_args()
    jobs = jobs_of(options.parts or list(PARTS), options.seeds, options.tables)
    for row in rows_of(scores(compute(jobs, options.processes, options.log))):
        print(" | ".join(row.cells()))


if __name__ == "__main__":
    main()
