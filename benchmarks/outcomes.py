"""A default `fit` of numbers and of survival: its scores beside the rivals', its time, and its arithmetic.

python -m benchmarks.outcomes quality [--tables NAME...] [--seeds N...] [--processes N] [--forest]
python -m benchmarks.outcomes agreement|time|growth
"""

import argparse
import json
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
from benchmarks.harness import DATA, Row, run_command, run_peer
from raymeta.analysis.penalised_cox import lasso_path
from raymeta.analysis.risk_sets import RiskSets
from raymeta.analysis.survival_metrics import AtHorizon, concordance, pairs_of, uno_weights

WIDE_SURVIVAL, TALL_SURVIVAL = ["dbcd", "nsbcd", "gse7390"], ["whas500", "flchain"]
WIDE_NUMBERS = ["riboflavin", "labor_proteomics", "gasoline"]
TABLES = ["flchain", "parkinsons", "friedman", *WIDE_SURVIVAL, "whas500", *WIDE_NUMBERS]  # slowest first
SURVIVAL, NUMBER = {"time": "time", "event": "event"}, {"target": "y"}


def source(name: str, seed: int) -> tuple[Any, dict[str, str]]:
    if name == "friedman":
        X, y = make_friedman1(1000, 200, noise=1, random_state=seed)
        return pd.DataFrame(X).add_prefix("x").assign(y=y), NUMBER
    if name in WIDE_SURVIVAL + TALL_SURVIVAL:
        return DATA / f"survival/{name}.csv.gz", SURVIVAL
    return DATA / f"regression/{name}.csv.gz", NUMBER


def with_scikit_survival(work: str, **arrays: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(file := Path(folder) / "arrays.npz", **arrays)
        return run_peer("scikit-survival", "survival_values", work=work, file=file)


def arrays_of(file: Path) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_csv(file)
    y = raymeta.survival_array(table.pop("event"), table.pop("time"))
    return table.fillna(table.median()).to_numpy(float), y


def one_fit(name: str, seed: int, forest: bool) -> dict[str, Any]:
    (data, outcome), start = source(name, seed), time.process_time()
    with tempfile.TemporaryDirectory() as out:
        result = raymeta.fit(data, **outcome, seed=seed, out=out, workers=1)
        summary, folds = result.summary, result.predictions["fold"].to_numpy()
    metric = "c_index" if outcome is SURVIVAL else "r2"
    row = {model.removesuffix("-cox"): each[metric]["mean"] for model, each in summary["scores"].items()}
    row |= {"features": summary["panel_sizes"]["raymeta"], "cpu_seconds": time.process_time() - start}
    if forest and outcome is SURVIVAL:
        X, y = arrays_of(data)
        row["random-forest"] = with_scikit_survival("forest", X=X, y=y, folds=folds)
    print(json.dumps({"table": name, "seed": seed} | row), flush=True)
    return {"table": name} | row


def quality(tables: Sequence[str], seeds: Sequence[int], processes: int, forest: bool) -> pd.DataFrame:
    """Harrell's C or R squared of each model, as the mean over seeds. `forest` adds scikit-survival's."""
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        rows = list(pool.map(one_fit, *zip(*product(tables, seeds, [forest]), strict=True)))
    means = pd.DataFrame(rows).groupby("table", sort=False).mean()
    for name, members in (("wide survival", WIDE_SURVIVAL), ("wide numbers", WIDE_NUMBERS)):
        if set(members) <= set(tables):
            means.loc[name] = means.loc[members].mean()
    return means.drop(columns=["mean", "kaplan-meier"], errors="ignore")


def agreement() -> Iterator[Row]:
    """Our values against scikit-survival's, whose lasso and censoring weights treat ties otherwise."""
    X, y = arrays_of(DATA / "survival/flchain.csv.gz")
    X, horizon, penalty = (X - X.mean(axis=0)) / X.std(axis=0), 2000.5, 10.0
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
        "Lasso Cox": lambda: list(lasso_path(X, y, shares))[-1],
    }
    given = {"risks": risks, "chances": chances, "horizon": horizon, "penalty": penalty, "lasso": lasso}
    for name, theirs in with_scikit_survival("values", X=X, y=y, **given).items():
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
        rng = np.random.default_rng(0)
        table = pd.DataFrame(rng.normal(size=(rows, 10))).add_prefix("x")
        table = table.assign(time=rng.exponential(np.exp(table.x0 - table.x1)), event=rng.random(rows) < 0.5)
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


def measure(quick: bool) -> Iterator[Row]:
    yield from agreement()
    if quick:
        return
    means = quality(TABLES, range(3), 2, forest=True)
    for name, (ours, lasso, ridge, forest) in means[
        ["raymeta", "lasso", "ridge", "random-forest"]
    ].iterrows():
        rivals = f"lasso {lasso:.3f}, ridge {ridge:.3f}, forest {forest:.3f}"
        target = "0.02 above the lasso" * name.startswith("wide")
        yield Row(f"`fit`, {name}", ours, "C or R²", target=target, quality=rivals)
    yield from wall_times()
    yield from growth()


def main() -> None:
    others = {"agreement": agreement, "time": wall_times, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["quality", *others])
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--forest", action="store_true", help="add scikit-survival's forest")
    options = vars(parser.parse_args())
    if (work := options.pop("work")) == "quality":
        print(quality(**options).round(3).to_string())
    else:
        for row in others[work]():
            print(" | ".join(row.cells()), flush=True)


if __name__ == "__main__":
    main()
