"""Mean 0 and variance 1, with missing values at the mean."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from raymeta.moments import column_moments, row_chunks
from raymeta.preprocessing.step import Samples, Step, Term


@dataclass(frozen=True)
class Standardize(Step, name="standardize"):
    """A column that was constant in training is 0 for every row."""

    mean: np.ndarray
    factor: np.ndarray  # 1 over the spread

    @classmethod
    def fit(cls, samples: Samples) -> Self:
        mean, spread = column_moments(samples.values)
        factor = 1 / np.where(spread > 1e-30, spread, np.inf)
        return cls(mean.astype(np.float32), factor.astype(np.float32))

    def apply(self, samples: Samples) -> Samples:
        for rows in row_chunks(samples.values):
            chunk = samples.values[rows]
            chunk -= self.mean
            chunk *= self.factor
            chunk[np.isnan(chunk)] = 0
        return samples

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(np.array(state["mean"], np.float32), np.array(state["factor"], np.float32))

    @property
    def spread(self) -> np.ndarray:
        """(columns,): the factors that restore each column's own unit."""
        return np.divide(1, self.factor, out=np.zeros_like(self.factor), where=self.factor > 0)

    def in_inputs(self, terms: list[Term]) -> list[Term]:
        intercept, *values = terms
        slopes = np.array([term.coefficients for term in values]) * self.factor[:, None]
        at_mean = slopes * self.mean[:, None]
        result = [replace(intercept, coefficients=intercept.coefficients - at_mean.sum(axis=0))]
        for column, slope in enumerate(slopes):
            result += [Term("value", slope, column), Term("missing", at_mean[column], column)]
        return result
