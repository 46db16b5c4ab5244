"""The rows that a selection may look at, as the least-squares problem that filters and fitnesses share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from raymeta.data.splits import assign_folds, subsample
from raymeta.errors import UserError, check_count
from raymeta.models.columns import ALL_ROWS, Columns
from raymeta.targets import TARGETS, Target
from raymeta.targets.base import SelectionDefaults


@dataclass(frozen=True)
class TrainingSet:
    """Finite `values` (rows, columns), and an outcome of any kind."""

    values: np.ndarray
    sources: np.ndarray  # (columns,) the feature of each column: a one-hot feature has several
    paired: np.ndarray  # (columns,) whether each is known to help in a pair
    target: Target
    y: np.ndarray
    strata: np.ndarray  # (rows,) codes. If the outcome has classes, these are they
    groups: np.ndarray  # (rows,) codes
    weights: np.ndarray  # (rows,), with mean 1
    residuals: np.ndarray  # (rows, outputs), times the root of each row's weight. Their squares sum to 1
    factors: np.ndarray | None = None  # (columns,) by which the standardised columns are multiplied

    @classmethod
    def of(
        cls,
        X: np.ndarray,
        y: np.ndarray,
        groups: np.ndarray | None = None,
        sources: np.ndarray | None = None,
        task: str = "classification",
    ) -> Self:
        """Check the arrays against each other, and turn classes and groups into codes."""
        X = np.asarray(X)
        rows, columns = X.shape
        groups = np.arange(rows) if groups is None else np.asarray(groups)
        sources = np.arange(columns) if sources is None else np.asarray(sources)
        if np.shape(y) != (rows,) or groups.shape != (rows,):
            raise UserError(f"Give one label, and one group if any, for each of the {rows:,} rows.")
        if sources.shape != (columns,) or sources.dtype.kind not in "iu" or sources.min() < 0:
            raise UserError(f"`sources` must give a feature number for each of the {columns:,} columns.")
        target, y = TARGETS[task].of_array(y)
        weights = target.weights(y)
        residuals = target.residuals(y) * np.sqrt(weights)[:, None]
        if np.ptp(residuals) == 0:
            raise UserError("The outcome is the same in every row, so no feature can predict it.")
        return cls(
            values=X,
            sources=sources,
            paired=np.zeros(columns, dtype=bool),
            target=target,
            y=y,
            strata=target.strata(y),
            groups=_codes(groups),
            weights=weights,
            residuals=residuals / np.linalg.norm(residuals),
        )

    @property
    def defaults(self) -> SelectionDefaults:
        return self.target.selection_defaults(len(self.sources))

    @cached_property
    def columns(self) -> Columns:
        return Columns.of(self.values, self.strata)

    @cached_property
    def explained(self) -> np.ndarray:
        """(columns,): the share of each one's variance that goes with the outcome."""
        return self.target.explained(self.columns, self.residuals)

    def weighted(self, rows: np.ndarray | slice = ALL_ROWS, dtype: type = np.float64) -> np.ndarray:
        """Standardised values, centred and weighted as `residuals` are."""
        values = self.columns.standardized(rows, dtype)
        if self.target.has_classes:  # they count equally, and other outcomes' rows do
            values -= self.columns.shifts.mean(axis=0).astype(dtype)
            values *= np.sqrt(self.weights[rows, None]).astype(dtype)
        if self.factors is not None:
            values *= self.factors.astype(dtype)
        return values

    def with_columns(self, columns: np.ndarray) -> Self:
        """The same rows with only these columns."""
        return replace(
            self,
            values=self.values.take(columns, axis=1),
            sources=self.sources[columns],
            paired=self.paired[columns],
            factors=None if self.factors is None else self.factors[columns],
        )

    def with_factors(self, factors: np.ndarray) -> Self:
        """The same set, in which a column with a smaller factor is penalised more."""
        factors = np.asarray(factors, float)
        if factors.shape != self.sources.shape or not (np.isfinite(factors) & (factors > 0)).all():
            raise UserError(
                f"`factors` must give a number above 0 for each of the {len(self.sources):,} columns."
            )
        return replace(self, factors=factors)

    def with_pairs(self, pairs: np.ndarray) -> Self:
        """The same set with these columns marked."""
        return replace(self, paired=np.isin(np.arange(len(self.sources)), pairs))

    def with_at_most(self, rows: int, seed: int) -> Self:
        """About so many rows, in whole groups and from every stratum."""
        if len(self.y) <= rows:
            return self
        chosen = subsample(self.strata, self.groups, rows, seed)
        return self.of(
            self.values[chosen], self.y[chosen], self.groups[chosen], self.sources, self.target.task
        )

    def folds(self, folds: int | np.ndarray, seed: int) -> np.ndarray:
        """Each row's fold, stratified and grouped. An array stands as it is; -1 in it is never held out."""
        if np.ndim(folds) == 0:
            check_count("folds", folds, 2)
            count = min(int(folds), self.groups.max() + 1)
            return _codes(assign_folds(self.strata, self.groups, count, seed))
        given = np.asarray(folds)
        if given.shape != self.y.shape or given.max() < 0 or given.min() == given.max():
            raise UserError(
                "An array of folds needs a number for each row, and rows to train and to test on."
            )
        return np.where(given < 0, -1, np.searchsorted(np.unique(given[given >= 0]), given))


def _codes(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]
