"""Shows that a redesign changed no result: a fixed set of studies, over each outcome and interface.

    OLD/.venv/bin/python benchmarks/same_results.py record before [NAME...]
    .venv/bin/python benchmarks/same_results.py record after [NAME...]
    .venv/bin/python benchmarks/same_results.py compare before after

Only documented calls are used, so that any release can run this file. Every digit is compared.
"""

import argparse
import logging
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import raymeta

Tables = dict[str, pd.DataFrame]

FIT_TABLES = ("predictions", "baselines", "formula_predictions", "panel", "recipes", "trials", "selection")
SPACE = {
    "rate": raymeta.Real(1e-4, 1, log=True),
    "depth": raymeta.Integer(1, 6),
    "kind": raymeta.Categorical(["a", "b", "c"]),
}


def patients(outcome: str, rows: int = 90) -> pd.DataFrame:
    """Markers beside a skewed column, a column with gaps, a category and a site."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, 30))
    risk = values[:, 0] - values[:, 1] + 0.7 * values[:, 2] + rng.normal(0, 0.7, rows)
    values[:, 2] = np.exp(1.5 * values[:, 2])
    values[rng.random(rows) < 0.15, 1] = np.nan
    table = pd.DataFrame(values.round(4)).add_prefix("m")
    table["grade"] = np.where(risk + rng.normal(size=rows) > 0, "high", rng.choice(["low", "middle"], rows))
    table["site"] = rng.choice(["north", "south", "west"], rows)
    if outcome == "survival":
        months = rng.exponential(20 * np.exp(-risk)).round(2) + 0.1
        return table.assign(months=months, died=(rng.random(rows) < 0.7).astype(int))
    outcomes = {"two": np.where(risk > 0.3, "ill", "well"), "three": pd.qcut(risk, 3, list("abc"))}
    return table.assign(y=outcomes.get(outcome, risk.round(3)))


def read_counts() -> pd.DataFrame:
    rng = np.random.default_rng(1)
    ill = np.arange(60) % 2
    means = np.exp(rng.normal(3, 1.5, 120)) * rng.uniform(0.4, 2, (60, 1))
    means[:, :4] *= 1 + ill[:, None]
    return (
        pd.DataFrame(rng.poisson(means * rng.gamma(8, 1 / 8, means.shape))).add_prefix("gene").assign(y=ill)
    )


def fit(table: pd.DataFrame, **options: Any) -> Tables:
    outcome = {"time": "months", "event": "died"} if "died" in table else {"target": "y"}
    with tempfile.TemporaryDirectory() as out:
        result = raymeta.fit(table, **{"folds": 3, "workers": 1, "out": out} | outcome | options)
        tables = {name: result.read_table(f"{name}.csv") for name in FIT_TABLES if result.has(f"{name}.csv")}
        tables["new samples"] = raymeta.predict(result, table.drop(columns=[*outcome.values()])[:20])
        if result.summary["permutations"]:
            tables["permutations"] = pd.DataFrame({"score": result.summary["permutations"]["scores"]})
        tables["formula"] = result.formula.round(4)
    return tables


def compare(optimizers: str, problems: str, **options: Any) -> Tables:
    with tempfile.TemporaryDirectory() as out:
        raymeta.compare(optimizers, problems, runs=2, workers=1, diagnostics=False, out=out, **options)
        return {"runs": raymeta.open_results(out).read_table("runs.csv").drop(columns="seconds")}


def loss(settings: dict[str, Any]) -> float:
    return (np.log10(settings["rate"]) + 2) ** 2 + abs(settings["depth"] - 3) + (settings["kind"] != "b")


def minimize_settings(optimizer: str) -> Tables:
    tried = []

    def recorded(settings: dict[str, Any]) -> float:
        tried.append(dict(settings))
        return loss(settings)

    raymeta.minimize(recorded, SPACE, optimizer=optimizer, evaluations=40, seed=0, workers=1)
    return {"trials": pd.DataFrame(tried)}


def minimize_vectors() -> Tables:
    found = {}
    for optimizer in ("auto", "de", "cma-es", "gmvo"):
        result = raymeta.minimize(
            lambda x: ((x - 1) ** 2).sum(), [(-5, 5)] * 6, optimizer=optimizer, evaluations=600, seed=0
        )
        found[optimizer] = result.x
    return {"best": pd.DataFrame(found)}


def in_tune(optimizer: str) -> Tables:
    """The calls that Tune makes, without a cluster."""
    from ray import tune

    from raymeta.tune import MetaSearch

    space = {"rate": tune.loguniform(1e-4, 1), "depth": tune.randint(1, 7), "kind": tune.choice(list("abc"))}
    searcher = MetaSearch(optimizer)
    searcher.set_search_properties("loss", "min", space, num_samples=30)
    tried = []
    for number in range(30):
        tried.append(searcher.suggest(str(number)))
        searcher.on_trial_complete(str(number), {"loss": loss(tried[-1]), "done": True})
    return {"trials": pd.DataFrame(tried)}


def estimators() -> Tables:
    table = patients("two").fillna(0)
    X, y = table.filter(regex=r"^m\d").to_numpy(), table["y"].to_numpy()
    space = {"C": raymeta.Real(1e-3, 10, log=True)}
    linear = raymeta.MetaSearchCV(LogisticRegression(max_iter=500), space, evaluations=8, random_state=0)
    network = raymeta.MetaSearchCV(raymeta.NetworkClassifier(), evaluations=12, random_state=0)
    weights = raymeta.NetworkClassifier(optimizer="gmvo", evaluations=300, random_state=0)
    selector = raymeta.PanelSelector(5, random_state=0)
    return {
        "linear": pd.DataFrame(linear.fit(X, y).predict_proba(X)),
        "linear trials": pd.DataFrame(linear.cv_results_["params"]),
        "network": pd.DataFrame(network.fit(X, y).predict_proba(X)),
        "weights": pd.DataFrame(weights.fit(X, y).predict_proba(X)),
        "panel": pd.DataFrame(selector.fit(X, y).get_support()),
    }


STUDIES: dict[str, Callable[[], Tables]] = {
    "two-classes": lambda: fit(patients("two")),
    "three-classes": lambda: fit(patients("three"), keep="grade", batch="site"),
    "number": lambda: fit(patients("number")),
    "survival": lambda: fit(patients("survival"), batch="site", folds="batch"),
    "counts": lambda: fit(read_counts(), max_features=7, keep="gene9"),
    "named-model": lambda: fit(
        patients("two"), model="knn", balance="smote", filter="variance", permutations=2
    ),
    "every-feature": lambda: fit(patients("number"), model="network", max_features="all", evaluations=6),
    "compare-functions": lambda: compare("de,cma-es,gmvo", "sphere,cec2022-f1", dim=10, evaluations=1000),
    "compare-classes": lambda: compare(
        "de,gmvo", "select,tune,weights", data=patients("two"), target="y", evaluations=40, max_features=5
    ),
    "compare-survival": lambda: compare(
        "de", "select", data=patients("survival"), time="months", event="died", evaluations=40, max_features=5
    ),
    "minimize-gp": partial(minimize_settings, "gp"),
    "minimize-tpe": partial(minimize_settings, "tpe"),
    "minimize-de": partial(minimize_settings, "de"),
    "minimize-vectors": minimize_vectors,
    "tune-gp": partial(in_tune, "gp"),
    "tune-gmvo": partial(in_tune, "gmvo"),
    "estimators": estimators,
}


def record(folder: Path, names: list[str]) -> None:
    logging.getLogger("optuna").setLevel(logging.WARNING)
    for name in names or STUDIES:
        start = time.process_time()
        (folder / name).mkdir(parents=True, exist_ok=True)
        for title, table in STUDIES[name]().items():
            table.to_csv(folder / name / f"{title}.csv", index=False)
        print(f"{name}: {time.process_time() - start:.1f} processor seconds", flush=True)


def difference(before: pd.DataFrame, after: pd.DataFrame) -> str:
    """Empty if every column of `before` is in `after`, with the same cells."""
    if len(before) != len(after) or not set(before) <= set(after):
        return f"the shape was {before.shape} and is {after.shape}"
    changed = [name for name in before if not before[name].equals(after[name])]
    if not changed:
        return ""
    then, now = (each[changed].apply(pd.to_numeric, errors="coerce") for each in (before, after))
    largest = (then - now).abs().max(axis=None)
    return f"{', '.join(changed)} differ, by up to {largest:.2g}"


def compare_records(before: Path, after: Path) -> bool:
    read = partial(pd.read_csv, dtype=str)
    files = [file for file in sorted(before.glob("*/*.csv")) if (after / file.parent.name).is_dir()]
    same = 0
    for file in files:
        name = file.relative_to(before)
        found = difference(read(file), read(after / name))
        if found:
            print(f"{name}: {found}")
        else:
            same += 1
    print(f"{same} of {len(files)} tables are the same, bit for bit.")
    return same == len(files)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("rest", nargs="*", metavar="NAME or FOLDER")
    given = parser.parse_args()
    if given.action == "record":
        record(given.folder, given.rest)
    else:
        sys.exit(not compare_records(given.folder, Path(given.rest[0])))
