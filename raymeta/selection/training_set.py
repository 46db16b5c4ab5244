"""The rows that a selection may look at, and the statistics that filters and fitnesses share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.linalg import helmert

from raymeta.data.outcome_arrays import as_survival, is_survival, strata_of
from raymeta.data.splits import assign_folds, subsample
from raymeta.errors import UserError, check_count, unknown_name
from raymeta.models.risk_sets import RiskSets
from raymeta.moments import row_chunks

TASKS = ("classification", "regression", "survival")
FEW_CODES = 10


def task_of(y: np.ndarray, task: str = "auto") -> str:
    """The kind of outcome that `y` is, unless `task` says so."""
    if task not in ("auto", *TASKS):
        raise unknown_name("task", task, ("auto", *TASKS))
    if is_survival(y):
        if task not in ("auto", "survival"):
            raise UserError(
                f"y is a structured array, as for survival, but task is {task!r}. Leave task out."
            )
        return "survival"
    y = np.asarray(y)
    if task == "classification" and y.dtype.kind == "f" and (y % 1).any():
        raise UserError("y is continuous, so it holds no classes. Leave task out.")
    if task != "auto" or y.dtype.kind not in "iuf":
        return "classification" if task == "auto" else task
    values = np.unique(y)
    if (values % 1).any() or len(values) > max(FEW_CODES, len(y) / 2):
        return "regression"
    if len(values) <= FEW_CODES or (values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1):
        return "classification"
    raise UserError(
        f"y holds {len(values)} different whole numbers. Say whether they are a quantity, with "
        "task='regression', or codes for classes, with task='classification'."
    )


def descending(scores: np.ndarray) -> np.ndarray:
    """Column numbers by falling score, along the last axis. Of equals, the first leads."""
    return np.argsort(-scores, kind="stable")


def first_appearances(values: np.ndarray) -> np.ndarray:
    """`values` without repeats, in their order."""
    return values[np.sort(np.unique(values, return_index=True)[1])]


class Moments(NamedTuple):
    """Statistics of each column, in the column's own unit."""

    mean: np.ndarray  # (columns,)
    deviation: np.ndarray  # (columns,), 0 for a constant column
    shifts: np.ndarray  # (classes, columns): class mean minus mean, in deviations


@dataclass(frozen=True)
class TrainingSet:
    """Finite `values` (rows, columns), with class codes and group codes (rows,).

    `sources` (columns,) numbers the feature that each column belongs to: a one-hot feature has several.
    `paired` (columns,) marks the columns that are known to help in pairs.
    """

    has_classes: ClassVar[bool] = True

    values: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    sources: np.ndarray
    paired: np.ndarray

    @classmethod
    def of(
        cls,
        X: np.ndarray,
        y: np.ndarray,
        groups: np.ndarray | None = None,
        sources: np.ndarray | None = None,
        task: str = "classification",
    ) -> "TrainingSet":
        """Check the arrays against each other, and turn labels and groups into codes."""
        X = np.asarray(X)
        rows, columns = X.shape
        groups = np.arange(rows) if groups is None else np.asarray(groups)
        sources = np.arange(columns) if sources is None else np.asarray(sources)
        if np.shape(y) != (rows,) or groups.shape != (rows,):
            raise UserError(f"Give one label, and one group if any, for each of the {rows:,} rows.")
        if sources.shape != (columns,) or sources.dtype.kind not in "iu" or sources.min() < 0:
            raise UserError(f"`sources` must give a feature number for each of the {columns:,} columns.")
        shared = _codes(groups), sources, np.zeros(columns, dtype=bool)
        if task != "classification":
            y = as_survival(y) if task == "survival" else np.asarray(y, float)
            residuals = RiskSets(y).residuals() if task == "survival" else y - y.mean()
            if np.ptp(residuals) == 0:
                raise UserError("The outcome is the same in every row, so no feature can predict it.")
            return ResidualSet(X, strata_of(y), *shared, y, residuals)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise UserError("The labels hold one class. Selecting features needs at least two.")
        return cls(X, labels, *shared)

    @property
    def y(self) -> np.ndarray:
        """The outcome, for an estimator."""
        return self.labels

    @cached_property
    def counts(self) -> np.ndarray:
        """Rows in each class."""
        return np.bincount(self.labels)

    @cached_property
    def indicators(self) -> np.ndarray:
        """One-hot labels (rows, classes)."""
        return np.eye(len(self.counts))[self.labels]

    @cached_property
    def weights(self) -> np.ndarray:
        """Row weights with mean 1 that make the classes count equally."""
        return (len(self.labels) / len(self.counts) / self.counts)[self.labels]

    @cached_property
    def targets(self) -> np.ndarray:
        """One-hot labels, centred and rotated into (rows, classes - 1), rows scaled by root weights.

        Their sum of squares is 1.
        """
        targets = helmert(len(self.counts)).T[self.labels] * np.sqrt(self.weights)[:, None]
        return targets / np.linalg.norm(targets)

    @cached_property
    def moments(self) -> Moments:
        """One pass in double precision, a few rows at a time, so that the table is never copied."""
        rows, columns = self.values.shape
        # Measuring from the first row avoids cancellation, and leaves a constant column exactly zero.
        origin = self.values[0].astype(float)
        sums, squares = np.zeros((len(self.counts), columns)), np.zeros(columns)
        for part in row_chunks(self.values):
            chunk = self.values[part] - origin
            sums += self.indicators[part].T @ chunk
            squares += np.einsum("ij,ij->j", chunk, chunk)
        mean = sums.sum(axis=0) / rows
        deviation = np.sqrt(np.maximum(squares / rows - mean**2, 0))
        shifts = (sums / self.counts[:, None] - mean) / np.where(deviation > 0, deviation, np.inf)
        return Moments(origin + mean, deviation, shifts)

    @cached_property
    def explained(self) -> np.ndarray:
        """The share of each column's variance that lies between the classes."""
        return np.minimum(self.counts @ self.moments.shifts**2 / len(self.labels), 1)

    def standardised(self, rows: np.ndarray | slice = slice(None), dtype: type = np.float64) -> np.ndarray:
        """Some rows' values, scaled so that each whole column has mean 0 and variance 1 (or 0)."""
        mean, deviation, _ = self.moments
        precision = np.result_type(self.values, dtype)
        values = self.values[rows] - mean.astype(precision)
        values *= (1 / np.where(deviation > 0, deviation, np.inf)).astype(precision)
        return values.astype(dtype, copy=False)

    def balanced(self, rows: np.ndarray | slice = slice(None), dtype: type = np.float64) -> np.ndarray:
        """Standardised values for class-balanced least squares: centred and scaled as `targets` are."""
        values = self.standardised(rows, dtype)
        values -= self.moments.shifts.mean(axis=0).astype(dtype)
        values *= np.sqrt(self.weights[rows, None]).astype(dtype)
        return values

    def with_columns(self, columns: np.ndarray) -> "TrainingSet":
        """The same rows with only these columns."""
        values = self.values.take(columns, axis=1)
        return replace(self, values=values, sources=self.sources[columns], paired=self.paired[columns])

    def with_pairs(self, pairs: np.ndarray) -> "TrainingSet":
        """The same set with these columns marked."""
        return replace(self, paired=np.isin(np.arange(len(self.sources)), pairs))

    def with_at_most(self, rows: int, seed: int) -> "TrainingSet":
        """About so many rows, in whole groups and of every class."""
        if len(self.labels) <= rows:
            return self
        chosen = subsample(self.labels, self.groups, rows, seed)
        return self.of(self.values[chosen], self.labels[chosen], self.groups[chosen], self.sources)

    def folds(self, folds: int | np.ndarray, seed: int) -> np.ndarray:
        """Each row's fold, stratified and grouped. An array stands as it is; -1 in it is never held out."""
        if np.ndim(folds) == 0:
            check_count("folds", folds, 2)
            drawn = assign_folds(self.labels, self.groups, min(int(folds), self.groups.max() + 1), seed)
            return _codes(drawn)
        given = np.asarray(folds)
        if given.shape != self.labels.shape or given.max() < 0 or given.min() == given.max():
            raise UserError(
                "An array of folds needs a number for each row, and rows to train and to test on."
            )
        return np.where(given < 0, -1, np.searchsorted(np.unique(given[given >= 0]), given))


@dataclass(frozen=True)
class ResidualSet(TrainingSet):
    """For an outcome without classes: `residuals` (rows,) are what a model without features leaves of it.

    Those of survival are martingale residuals, whose product with a column is the score of Cox's test.
    `labels` are the strata of the folds.
    """

    has_classes: ClassVar[bool] = False

    outcome: np.ndarray
    residuals: np.ndarray

    @property
    def y(self) -> np.ndarray:
        return self.outcome

    @cached_property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.labels))

    @cached_property
    def targets(self) -> np.ndarray:
        return self.residuals[:, None] / np.linalg.norm(self.residuals)

    @cached_property
    def explained(self) -> np.ndarray:
        """Each column's squared correlation with the residuals."""
        products = sum(self.targets[part, 0] @ self.standardised(part) for part in row_chunks(self.values))
        return np.minimum(np.square(products) / len(self.labels), 1)

    def balanced(self, rows: np.ndarray | slice = slice(None), dtype: type = np.float64) -> np.ndarray:
        return self.standardised(rows, dtype)


def _codes(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]
