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

    def rows(self, table: "pd.DataFrame") -> "pd.DataFrame":
        return table[(table["problem"] == self.problem) & (table["dim"] == self.dim)]

    def losses(self, runs: "pd.DataFrame") -> dict[str, np.ndarray]:
        """Each optimizer's results in the order of its runs, signed so that lower is better."""
        sign = -1 if self.higher_is_better else 1
        results = self.rows(runs).groupby("optimizer", sort=False)[self.column]
        return {str(name): sign * each.to_numpy(float) for name, each in results}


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
