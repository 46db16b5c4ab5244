"""Real studies: several tables, several sites, and planted markers among proxies.

python -m benchmarks.studies [blocks|sites|planted ...] [--seeds N]

Only the outer folds of each fit run, without its baselines and its report.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import DATA, Row
from raymeta import Method
from raymeta.analysis.intervals import Sampling
from raymeta.data import DataOptions, load_dataset
from raymeta.data.dataset import Dataset
from raymeta.engine.runner import run_plan
from raymeta.procedure.folds import CrossValidation, FoldTables, OuterFold, StudyData, assemble, outer_folds
from raymeta.procedure.learning import learn
from raymeta.studies.fit.permutations import shuffled
from raymeta.targets import target_of

METHODS = {"raymeta": Method()}
SURVIVAL = {"time": "time", "event": "event"}
MARKERS = ["g60", "g61", "g62"]


def read(data: Any, **options: Any) -> Dataset:
    return load_dataset(data, DataOptions(**options), canonical=True)


def scores(dataset: Dataset, data: StudyData, seeds: Sequence[int], by_site: bool = False) -> pd.Series:
    """The means of the held-out metrics. "score" is the AUC, or else the concordance."""
    target, tables, rows = target_of(dataset), FoldTables(data), []
    for seed in seeds:
        numbers = CrossValidation(5, seed=seed, batch=dataset.batch if by_site else None).assign(data, target)
        folds = outer_folds(data, target, numbers, seed, by_site=by_site)[1:]
        learned = [run_plan(learn(METHODS, target, tables.of(each.outer), each))["raymeta"] for each in folds]
        predictions = assemble(numbers, [each.predictions for each in learned])
        scorer = target.scorer(data.y, Sampling.of(data.groups, numbers, sites=dataset.batch))
        score = scorer.value("auc" if target.has_classes else target.primary, predictions)
        rows.append({"score": score, "primary": scorer.value(target.primary, predictions)})
    return pd.DataFrame(rows).mean()


def blocks(names: Sequence[str], seeds: Sequence[int]) -> Iterator[Row]:
    """Beside each table alone, and beside all of them screened as one."""
    for name in names:
        folder = DATA / "blocks" / name
        options = {"labels": folder / "outcome.csv"} | (SURVIVAL if name == "nki70" else {"target": "label"})
        dataset = read(sorted(folder.glob("*.csv.gz")), **options)
        data = StudyData.of(dataset)
        alone = {}
        for origin, columns in dataset.origins.items():
            table = dataset.select(columns=np.array(sorted(columns)))
            alone[origin] = scores(table, StudyData.of(table), seeds).score
        merged = scores(dataset, replace(data, origins=None), seeds).score
        best = max(alone, key=alone.get)
        quality = f"merged {merged:.3f}; best alone {alone[best]:.3f} ({best})"
        yield Row(f"Tables of {name}", scores(dataset, data, seeds).score, "AUC or C", quality=quality)


def sites(names: Sequence[str], seeds: Sequence[int]) -> Iterator[Row]:
    """Each site held out in turn."""
    for name in names:
        for align in (None, "standardize"):
            dataset = read(DATA / "cohorts" / f"{name}.csv.gz", target="label", batch="cohort", align=align)
            found = scores(dataset, StudyData.of(dataset), seeds, by_site=True)
            work = f"{name}, aligned" if align else name
            yield Row(work, found.primary, "balanced accuracy", quality=f"AUC {found.score:.3f}")


def simulated(task: str, seed: int, patients: int) -> Dataset:
    """Patients at three sites. Of 300 genes, 30 follow age, 30 follow the site and three are markers."""
    rng = np.random.default_rng(seed)
    values, age, site = rng.normal(size=(patients, 300)), rng.normal(size=patients), np.arange(patients) % 3
    values[:, :30] = 0.9 * age[:, None] + 0.45 * values[:, :30]
    values[:, 30:60] += 1.5 * site[:, None]
    table = pd.DataFrame(values).add_prefix("g").assign(age=age, site=np.array(list("ABC"))[site])
    risk = 1.5 * age + (site - 1) + table[MARKERS].sum(axis=1)
    options = {"keep": "age", "batch": "site"}
    if task == "survival":
        times = rng.exponential(np.exp(-risk))
        return read(table.assign(time=np.minimum(times, 5), event=times < 5), **SURVIVAL, **options)
    y = risk + rng.logistic(size=patients)
    return read(table.assign(y=y if task == "regression" else y > 0), target="y", **options)


def planted(simulations: int, patients: int = 300) -> Iterator[Row]:
    for task in ("classification", "regression", "survival"):
        found = 0
        for seed in range(simulations):
            dataset = simulated(task, seed, patients)
            data, target = StudyData.of(dataset), target_of(dataset)
            final = OuterFold.of("final", np.zeros(len(data.y), bool), data, target, seed)
            methods = {"raymeta": Method(max_features=5)}
            panel = run_plan(learn(methods, target, FoldTables(data).whole, final))["raymeta"].panel
            found += set(MARKERS) <= {dataset.names[feature] for feature in panel}
        yield Row(f"All three markers in a panel of five, {task}", found, f"of {simulations}", target="90%")

    null = []
    for seed in range(max(1, simulations // 4)):
        dataset = simulated("classification", seed, patients)
        data = StudyData.of(dataset)
        data = replace(data, y=shuffled(data.y, data.groups, data.batch, seed))
        null.append(scores(dataset, data, [seed]).score)
    yield Row("Outcomes shuffled within sites", np.mean(null), "AUC", target="0.5")


def run(parts: Sequence[str], seeds: int) -> Iterator[Row]:
    if "planted" in parts:
        yield from planted(4 * seeds)
    if "blocks" in parts:
        yield from blocks(sorted(each.name for each in (DATA / "blocks").iterdir()), range(seeds))
    if "sites" in parts:
        yield from sites(
            sorted(each.name.split(".")[0] for each in (DATA / "cohorts").iterdir()), range(seeds)
        )


def measure(quick: bool) -> Iterator[Row]:
    yield from planted(1, patients=60) if quick else run(["planted", "blocks", "sites"], 5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["planted", "blocks", "sites"])
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    for row in run(given.parts, given.seeds):
        print(" | ".join(row.cells()), flush=True)
