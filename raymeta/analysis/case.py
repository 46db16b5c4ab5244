"""What a comparison ranks optimizers on."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


class Case(NamedTuple):
    """One problem in one dimension, and how its runs are judged."""

    problem: str
    dim: int
    column: str  # of the runs
    measure: str  # what that column is, in words
    higher_is_better: bool = False
    optimum: float | None = None
    test_share: float | None = None  # set where the runs are resplits of one data set
    constrained: bool = False  # then the runs have the columns `feasible` and `violation`
    objectives: Sequence[str] = ()  # their names, if there are several
    family: str = ""  # the function of which this is an instance, or its table; by default the problem

    @property
    def sign(self) -> int:
        """Turns a result into a loss, and back."""
        return -1 if self.higher_is_better else 1

    @property
    def label(self) -> str:
        return f"{self.problem} (D={self.dim})"

    def rows(self, table: "pd.DataFrame") -> "pd.DataFrame":
        return table[(table["problem"] == self.problem) & (table["dim"] == self.dim)]

    def samples(self, runs: "pd.DataFrame") -> dict[str, "Sample"]:
        """Each optimizer's runs, in their order."""
        samples = {}
        for name, rows in self.rows(runs).groupby("optimizer", sort=False):
            zeros = np.zeros(len(rows))
            samples[str(name)] = Sample(
                losses=self.sign * rows[self.column].to_numpy(float),
                violations=rows["violation"].to_numpy(float) if self.constrained else zeros,
                seeds=rows["seed"].to_numpy(float, na_value=np.nan),
                rounding=rows["rounding"].fillna(0).to_numpy(float) if "rounding" in rows else zeros,
            )
        return samples


class Sample(NamedTuple):
    """One optimizer's runs on one case. Each array has an entry for each run."""

    losses: np.ndarray  # signed so that lower is better
    violations: np.ndarray
    seeds: np.ndarray  # NaN where unknown
    rounding: np.ndarray  # how far the true loss may lie from one that was read from a table

    def is_paired_with(self, other: "Sample") -> bool:
        return np.array_equal(self.seeds, other.seeds)


class Reported(NamedTuple):
    """What a paper says of one optimizer on one case, without giving the runs."""

    optimizer: str
    problem: str
    dim: int
    mean: float
    rounding: float  # of the mean
    std: float = np.nan
    median: float = np.nan
    best: float = np.nan
    worst: float = np.nan


def families(cases: Sequence[Case]) -> list[list[Case]]:
    """The cases that count as one problem: a function's instances and dimensions, or a table's tasks."""
    by_name: dict[str, list[Case]] = {}
    for case in cases:
        by_name.setdefault(case.family or case.problem, []).append(case)
    return list(by_name.values())


def titles(cases: Sequence[Case]) -> list[str]:
    """A name for each case, with its dimension where a problem comes in several."""
    names = [case.problem for case in cases]
    return [
        f"{case.problem}, D={case.dim}" if names.count(case.problem) > 1 else case.problem for case in cases
    ]
