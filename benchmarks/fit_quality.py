"""The held-out balanced accuracy of a default `fit`, beside its baselines on the same folds.

python -m benchmarks.fit_quality [FEATURES [FIRST_SEED]] prints the table for three seeds.
"""

import sys
import tempfile
from collections.abc import Iterator

import pandas as pd

import raymeta
from benchmarks.harness import DATA, Row
from benchmarks.panel_quality import FIVE, SIX
from benchmarks.tables import FILES
from raymeta.engine.ray_connection import connected_ray


def one_fit(name: str, size: int, seed: int) -> dict[str, float]:
    file, options = FILES[name]
    with tempfile.TemporaryDirectory() as out:
        summary = raymeta.fit(DATA / file, **options, max_features=size, seed=seed, out=out).summary
    scores = {model: each["balanced_accuracy"]["mean"] for model, each in summary["scores"].items()}
    return scores | {"stability": summary["stability"], "features": summary["panel_sizes"]["raymeta"]}


def table(size: int, seeds: range) -> pd.DataFrame:
    with connected_ray():
        runs = {name: pd.DataFrame([one_fit(name, size, seed) for seed in seeds]) for name in [*SIX, "WDBC"]}
    means = pd.DataFrame({name: each.mean() for name, each in runs.items()})
    return means.assign(Five=means[FIVE].mean(axis=1), Six=means[SIX].mean(axis=1))


def measure(quick: bool) -> Iterator[Row]:
    if quick:  # panel_quality has a quick form
        return
    means, unit = table(20, range(3)), "balanced accuracy"
    for name, least in {"BRCA": 0.73, "WDBC": 0.96, "Arcene": 0.78}.items():
        yield Row(f"`fit`, {name}", means[name]["raymeta"], unit, target=f"at least {least}")
    yield Row("`fit`, five tables", means.Five["raymeta"], unit, "logistic", means.Five["logistic"], "level")


def main(size: str = "20", first: str = "0") -> None:
    print(table(int(size), range(int(first), int(first) + 3)).round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
