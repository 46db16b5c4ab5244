"""Logarithms: of a whole assay, and of single skewed features."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from raymeta.moments import row_chunks
from raymeta.preprocessing.step import Samples, Step, Term

SKEWED = 1.0  # the skewness from which a feature that is never negative is logged


def take_logs(values: np.ndarray, columns: np.ndarray, *, zero_is_missing: bool = False) -> None:
    """In place: the mirrored log2(1 + x) of the `columns` (p,)."""
    for rows in row_chunks(values):
        chunk = values[rows].astype(np.float32)
        if zero_is_missing:
            chunk[chunk == 0] = np.nan
        np.copyto(values[rows], np.copysign(np.log2(1 + np.abs(chunk)), chunk), where=columns)


@dataclass(frozen=True)
class LogSkewed(Step, name="log-skewed"):
    """Skewed features become log2(x + shift). A shift is the least positive value, to one digit."""

    shifts: dict[int, float]  # by column

    @classmethod
    def fit(cls, samples: Samples) -> Self:
        shifts = {}
        for column, values in enumerate(samples.values.T):
            known = values[~np.isnan(values)].astype(float)
            if column not in samples.categorical and _is_skewed(known):
                shifts[column] = float(f"{known[known > 0].min():.1g}")
        return cls(shifts)

    def apply(self, samples: Samples) -> Samples:
        for column, shift in self.shifts.items():
            positive = np.maximum(samples.values[:, column], 0).astype(float)
            samples.values[:, column] = np.log2(positive + shift)
        return samples

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls({int(column): shift for column, shift in state["shifts"].items()})

    def in_inputs(self, terms: list[Term]) -> list[Term]:
        return [
            replace(term, kind="log2", shift=self.shifts[term.column])
            if term.kind == "value" and term.column in self.shifts
            else term
            for term in terms
        ]


def _is_skewed(values: np.ndarray) -> bool:
    if len(np.unique(values)) <= 2 or values.min() < 0:
        return False
    return bool(np.mean((values - values.mean()) ** 3) > SKEWED * values.std() ** 3)
