"""A default `fit` of numbers and of survival: its scores beside the rivals', its time, and its arithmetic.

python -m benchmarks.outcomes quality|peers [--tables NAME...] [--seeds N...] [--processes N]
python -m benchmarks.outcomes agreement|time|growth
"""

import argparse
import json
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1

import raymeta
from benchmarks.harness import DATA, Row, run_command, run_peer, timed
from benchmarks.small_table import SMALL
from raymeta.analysis.intervals import Sampling
from raymeta.analysis.survival_metrics import AtHorizon, concordance, pairs_of, uno_weights
from raymeta.data import DataOptions, load_dataset
from raymeta.data.dataset import Dataset
from raymeta.engine.runner import run_plan
from raymeta.models.newton import lasso_path
from raymeta.models.risk_sets import RiskSets
from raymeta.procedure.baselines import BaselineRun
from raymeta.procedure.folds import CrossValidation, FoldTables, StudyData, assemble, outer_folds
from raymeta.procedure.learning import learn
from raymeta.targets import Target, target_of

WIDE_SURVIVAL, TALL_SURVIVAL = ["dbcd", "nsbcd", "gse7390"], ["whas500", "flchain"]
WIDE_NUMBERS = ["riboflavin", "labor_proteomics", "gasoline"]
TABLES = ["flchain", "parkinsons", "friedman", *WIDE_SURVIVAL, "whas500", *WIDE_NUMBERS]  # slowest first
SURVIVAL, NUMBER = {"time": "time", "event": "event"}, {"target": "y"}
QUICK_ROWS = 80


def simulated_survival(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 10))).add_prefix("x")
    return table.assign(time=rng.exponential(np.exp(table.x0 - table.x1)), event=rng.random(rows) < 0.5)


def source(name: str, seed: int) -> tuple[Any, dict[str, str]]:
    if name == SMALL:
        return simulated_survival(QUICK_ROWS), SURVIVAL
    if name == "friedman":
        X, y = make_friedman1(1000, 200, noise=1, random_state=seed)
        return pd.DataFrame(X).add_prefix("x").assign(y=y), NUMBER
    if name in WIDE_SURVIVAL + TALL_SURVIVAL:
        return DATA / f"survival/{name}.csv.gz", SURVIVAL
    return DATA / f"regression/{name}.csv.gz", NUMBER


def study(name: str, seed: int) -> tuple[Dataset, StudyData, Target, np.ndarray]:
    """A table as `fit` reads it, and the fold of each row."""
    data, outcome = source(name, seed)
    dataset = load_dataset(data, DataOptions(**outcome), canonical=True)
    rows, target = StudyData.of(dataset), target_of(dataset)
    return dataset, rows, target, CrossValidation(5, seed=seed).assign(rows, target)


def one_fit(name: str, seed: int) -> dict[str, float]:
    """The outer folds of a `fit`, with its ridge and lasso, which are tuned and calibrated as raymeta is."""
    dataset, rows, target, numbers = study(name, seed)
    tables, folds = FoldTables(rows), outer_folds(rows, target, numbers, seed)[1:]
    methods = {"raymeta": raymeta.Method()}
    learned = [run_plan(learn(methods, target, tables.of(fold.outer), fold))["raymeta"] for fold in folds]
    said = {"raymeta": [each.predictions for each in learned]}
    linear = {name.removesuffix("-cox"): target.baselines()[name] for name in target.linear_baselines}
    by_fold = [run_plan(BaselineRun(linear, target, tables, 20).plan(fold)) for fold in folds]
    said |= {model: [each[model] for each in by_fold] for model in linear}
    predictions = {model: assemble(numbers, each) for model, each in said.items()}
    scorer = target.scorer(dataset.y, Sampling.of(dataset.groups, numbers))
    row = {model: scorer.value(target.primary, each) for model, each in predictions.items()}
    return row | {"features": np.mean([np.size(each.panel) for each in learned])}


def peers(name: str, seed: int) -> dict[str, float]:
    """The 20-feature lasso and the forest of scikit-learn or scikit-survival, on the same folds."""
    _, rows, target, numbers = study(name, seed)
    folds, arrays = outer_folds(rows, target, numbers, seed)[1:], {}
    for number, fold in enumerate(folds):
        _, X, X_held = rows.prepare_split(fold.outer)
        inner = sum(place * np.isin(fold.outer.train, each.valid) for place, each in enumerate(fold.inner))
        parts = X, rows.y[fold.outer.train], inner, X_held, rows.y[fold.outer.valid]
        arrays |= {f"{number}-{place}": part for place, part in enumerate(parts)}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(file := Path(folder) / "folds.npz", **arrays)
        return run_peer("scikit-survival", "outcome_rivals", file=file)


def logged(work: Callable[[str, int], dict[str, float]], name: str, seed: int) -> dict[str, Any]:
    row = {"table": name, "seed": seed} | work(name, seed)
    print(json.dumps(row), file=sys.stderr, flush=True)
    return row


def scores(work: Any, tables: Sequence[str], seeds: Sequence[int], processes: int) -> pd.DataFrame:
    """Harrell's C or R squared of each model, as the mean over seeds."""
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        rows = list(pool.map(logged, *zip(*product([work], tables, seeds), strict=True)))
    means = pd.DataFrame(rows).drop(columns="seed").groupby("table", sort=False).mean()
    for name, members in (("wide survival", WIDE_SURVIVAL), ("wide numbers", WIDE_NUMBERS)):
        if set(members) <= set(tables):
            means.loc[name] = means.loc[members].mean()
    return means


def arithmetic(table: pd.DataFrame, horizon: float) -> tuple[dict[str, Callable[[], Any]], dict[str, Any]]:
    """Our metrics and fits by name, and the arrays from which scikit-survival computes the same.

    Ties are broken, since its lasso and its weights treat them otherwise.
    """
    y = raymeta.survival_array(table.pop("event"), table.pop("time"))
    X = table.fillna(table.median()).to_numpy(float)
    X, penalty = (X - X.mean(axis=0)) / X.std(axis=0), 10.0
    y["time"] += np.random.default_rng(0).random(len(y)) / 4
    model, shares = raymeta.CoxRegression(penalty).fit(X, y), np.geomspace(1, 0.01, 20)
    risks, chances = model.predict(X).round(2), model.predict_survival(X, horizon)[:, 0]
    lasso = shares * np.abs(RiskSets(y).residuals() @ X).max()
    ours: dict[str, Callable[[], Any]] = {
        "Harrell's C": lambda: concordance(y, risks),
        "Uno's C": lambda: pairs_of(y, risks, uno_weights(y, horizon)).share,
        "AUC": lambda: AtHorizon.of(y, horizon).pairs(risks).share,
        "Brier score": lambda: AtHorizon.of(y, horizon).squared_errors(chances).mean(),
        "Ridge Cox": lambda: model.fit(X, y).coef_,
        "Survival chances": lambda: model.fit(X, y).predict_survival(X, horizon)[:, 0],
        "Lasso Cox": lambda: list(lasso_path(X, RiskSets(y), shares))[-1],
    }
    given = {"risks": risks, "chances": chances, "horizon": horizon, "penalty": penalty, "lasso": lasso}
    return ours, given | {"X": X, "y": y}


def agreement() -> Iterator[Row]:
    """Our values against scikit-survival's."""
    ours, arrays = arithmetic(pd.read_csv(DATA / "survival/flchain.csv.gz"), horizon=2000.5)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(file := Path(folder) / "arrays.npz", **arrays)
        values = run_peer("scikit-survival", "survival_values", file=file)
    for name, theirs in values.items():
        gap = np.abs(ours[name]() - np.array(theirs["value"])).max()
        start = time.process_time()
        ours[name]()
        seconds, peer = time.process_time() - start, ("scikit-survival", theirs["seconds"])
        yield Row(f"{name}, flchain", seconds, "CPU s", *peer, quality=f"differs by {gap:.0e}")


def wall_times() -> Iterator[Row]:
    for name, most in (("dbcd", 90), ("riboflavin", 30)):
        file, outcome = source(name, 0)
        options = [f"--{option}={column}" for option, column in outcome.items()]
        with tempfile.TemporaryDirectory() as out:
            seconds, memory = run_command(["fit", file, *options, "--out", out])
        yield Row(f"`fit`, {name}", seconds, target=f"at most {most}", quality=f"{memory:.1f} GB")


def growth(rows: int = 3000) -> Iterator[Row]:
    """CPU time and traced memory of a survival fit at ten times the rows."""

    def cost(rows: int) -> np.ndarray:
        table = simulated_survival(rows)
        with tempfile.TemporaryDirectory() as out:
            tracemalloc.start()
            start = time.process_time()
            raymeta.fit(table, **SURVIVAL, out=out, workers=1)
            spent = time.process_time() - start, tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
        return np.array(spent)

    _, few, many = cost(100), cost(rows), cost(10 * rows)  # the first pays for the imports
    for what, unit, before, after in zip(("time", "memory"), ("s", "MB"), few, many, strict=True):
        work, values = f"Survival `fit`, {what} at {10 * rows:,} rows", f"{before:.0f} to {after:.0f} {unit}"
        yield Row(work, after / before, f"times that at {rows:,}", target="about 10", quality=values)


def quick_rows() -> Iterator[Row]:
    ours, _ = arithmetic(simulated_survival(QUICK_ROWS), horizon=1.0)
    for name, function in ours.items():
        yield Row(f"{name}, {SMALL}", timed(function)[0])
    found = one_fit(SMALL, 0)
    yield Row(f"`fit`, {SMALL}", found["raymeta"], "C", quality=f"lasso {found['lasso']:.3f}")


def measure(quick: bool) -> Iterator[Row]:
    if quick:
        yield from quick_rows()
        return
    yield from agreement()
    means = pd.concat([scores(work, TABLES, range(3), 2) for work in (one_fit, peers)], axis=1)
    for name, row in means.drop(columns="features").iterrows():
        rivals = ", ".join(f"{model} {score:.3f}" for model, score in row.drop("raymeta").dropna().items())
        target = "0.02 above the lasso" * name.startswith("wide")
        yield Row(f"`fit`, {name}", row["raymeta"], "C or R²", target=target, quality=rivals)
    yield from wall_times()
    yield from growth()


def main() -> None:
    others = {"agreement": agreement, "time": wall_times, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["quality", "peers", *others])
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--processes", type=int, default=2)
    options = vars(parser.parse_args())
    if (work := options.pop("work")) not in others:
        print(scores(one_fit if work == "quality" else peers, **options).round(3).to_string())
    else:
        for row in others[work]():
            print(" | ".join(row.cells()), flush=True)


if __name__ == "__main__":
    main()
