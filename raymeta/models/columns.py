"""A table's columns on one scale, without a copy of it, and orders of columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from raymeta.moments import row_chunks

ALL_ROWS = slice(None)


def descending(scores: np.ndarray) -> np.ndarray:
    """Column numbers by falling score, along the last axis. Of equals, the first leads."""
    return np.argsort(-scores, kind="stable")


def first_appearances(values: np.ndarray) -> np.ndarray:
    """`values` without repeats, in their order."""
    _, places = np.unique(values, return_index=True)
    return values[np.sort(places)]


@dataclass(frozen=True)
class Columns:
    """Finite `values` (rows, columns) with the moments of each column, overall and in each stratum."""

    values: np.ndarray
    means: np.ndarray  # (columns,)
    deviations: np.ndarray  # (columns,), 0 for a constant column
    counts: np.ndarray  # (strata,) rows
    shifts: np.ndarray  # (strata, columns): the stratum's mean less the overall one, in deviations

    @classmethod
    def of(cls, values: np.ndarray, strata: np.ndarray) -> Self:
        """One pass in double precision, a few rows at a time. `strata` (rows,) are codes without a gap."""
        rows, columns = values.shape
        counts = np.bincount(strata)
        indicators = np.eye(len(counts))[strata]
        # Measuring from the first row avoids cancellation, and leaves a constant column exactly zero.
        origin = values[0].astype(float)
        sums, squares = np.zeros((len(counts), columns)), np.zeros(columns)
        for part in row_chunks(values):
            chunk = values[part] - origin
            sums += indicators[part].T @ chunk
            squares += np.einsum("ij,ij->j", chunk, chunk)
        means = sums.sum(axis=0) / rows
        deviations = np.sqrt(np.maximum(squares / rows - means**2, 0))
        shifts = (sums / counts[:, None] - means) / np.where(deviations > 0, deviations, np.inf)
        return cls(values, origin + means, deviations, counts, shifts)

    @property
    def varies(self) -> np.ndarray:
        """(columns,): whether each has more than one value."""
        return self.deviations > 0

    def standardized(self, rows: np.ndarray | slice = ALL_ROWS, dtype: type = np.float64) -> np.ndarray:
        """Some rows' values, scaled so that each whole column has mean 0 and variance 1, or 0 if constant."""
        precision = np.result_type(self.values, dtype)
        values = self.values[rows] - self.means.astype(precision)
        values *= (1 / np.where(self.varies, self.deviations, np.inf)).astype(precision)
        return values.astype(dtype, copy=False)

    def variance_between_strata(self) -> np.ndarray:
        """(columns,): the share of each one's variance, which orders them as the F statistic does."""
        return np.minimum(self.counts @ self.shifts**2 / len(self.values), 1)

    def variance_along(self, direction: np.ndarray) -> np.ndarray:
        """(columns,): each one's squared correlation with a centred `direction` (rows,) of length 1."""
        products = sum(direction[part] @ self.standardized(part) for part in row_chunks(self.values))
        return np.minimum(np.square(products) / len(self.values), 1)

    def features_in(self, order: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The features of an `order` of columns, each where its first column stands.

        Constant columns are left out. If there are no others, the table's first feature stands for all.
        """
        varying = order[self.varies[order]]
        return first_appearances(sources[varying]) if len(varying) else sources[:1]
