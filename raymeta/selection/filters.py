"""Filters rank features without a classifier.

Each takes the training set and how many features are wanted, and returns column numbers, best first: more
than are wanted if that is free, and fewer only if it has a rule of its own for stopping.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import stdtr

from raymeta.analysis.fdr import benjamini_hochberg
from raymeta.analysis.limma import moderated_t
from raymeta.errors import UserError, check_count, check_number
from raymeta.models.columns import descending, first_appearances
from raymeta.models.linear import is_wide, smaller_gram
from raymeta.selection.arguments import check_suits, look_up
from raymeta.selection.training_set import TrainingSet
from raymeta.targets import task_of

MAX_STEPS = 500  # further columns follow in the order of their scores at that step
SHORTLIST = 10_000  # the most relevant columns, among which `preconditioned` takes its steps
COPY_CORRELATION = 0.9999


def f_test(data: TrainingSet, count: int) -> np.ndarray:
    """By the F statistic of a one-way analysis of variance, or of a straight line through the residuals."""
    return descending(data.explained)


def class_f_test(data: TrainingSet, count: int) -> np.ndarray:
    """Each class in turn takes its best column by the F statistic against all other classes."""
    return _in_turn(np.abs(data.columns.shifts))


def pearson(data: TrainingSet, count: int) -> np.ndarray:
    """By the size of the correlation with the class number, so classes are taken to be ordered."""
    if not data.target.has_classes:
        return f_test(data, count)
    counts = data.columns.counts
    covariances = (np.arange(len(counts)) * counts) @ data.columns.shifts
    return descending(np.abs(covariances))


def variance(data: TrainingSet, count: int) -> np.ndarray:
    """By variance, ignoring the labels."""
    return descending(data.columns.deviations)


def limma(
    data: TrainingSet,
    count: int,
    *,
    adjusted_p: float = 0.05,
    log_fold_change: float = 1.0,
    min_variance: float = 0.0,
) -> np.ndarray:
    """The columns that pass both thresholds for some pair of classes. Pairs take turns, by moderated t.

    Columns that vary less than `min_variance` are not tested, and do not count in the adjustment.
    """
    check_number("adjusted_p", adjusted_p, 0, 1)
    check_number("log_fold_change", log_fold_change, 0)
    check_number("min_variance", min_variance, 0)
    tested = np.flatnonzero(data.columns.deviations**2 >= min_variance)
    if not len(tested):
        raise UserError(f"No feature has a variance of {min_variance} or more. Lower min_variance.")
    contrasts = moderated_t(data.values.take(tested, axis=1), data.y)
    strengths = np.abs(np.nan_to_num(contrasts.t))
    p = np.array([benjamini_hochberg(row) for row in 2 * stdtr(contrasts.df, -strengths)])
    passed = (p < adjusted_p) & (np.abs(contrasts.log_fc) > log_fold_change)
    if not passed.any():
        warnings.warn(
            "No feature passes limma's thresholds, so only the strongest is kept. Relax adjusted_p or "
            "log_fold_change, and give log values that are not standardised.",
            stacklevel=2,
        )
        return tested[descending(strengths.max(axis=0))[:1]]
    kept = passed.any(axis=0)
    return tested[kept][_in_turn(strengths[:, kept])]


def _in_turn(scores: np.ndarray) -> np.ndarray:
    """Scores (voters, columns) -> every voter's first choice, then every voter's second, and so on."""
    return first_appearances(descending(scores).T.ravel())


# These take one column at a time, weighing its relevance against the columns already taken.


def mrmr(data: TrainingSet, count: int) -> np.ndarray:
    """The F statistic over the mean size of the correlations with those taken (Ding and Peng's quotient)."""
    values = data.columns.standardized(dtype=np.float32)
    relevance = data.explained / np.maximum(1 - data.explained, 1e-12)
    redundancy = np.zeros(len(relevance))
    scores = relevance
    order = _Order(data.sources, data.columns.varies)
    while order.wants(count):
        column = order.take(scores)
        redundancy += np.maximum(np.abs(values[:, column] @ values) / len(values), 1e-3)
        scores = relevance / redundancy
    return order.completed(scores)


def cfs(data: TrainingSet, count: int) -> np.ndarray:
    """Hall's correlation-based selection: add the column that most raises the merit, until none does.

    The merit is the summed correlation with the class over the root of the summed correlation matrix.
    """
    values = data.columns.standardized(dtype=np.float32)
    relevance = np.sqrt(data.explained)
    overlaps = np.zeros(len(relevance))  # each column's summed correlation with those taken
    order = _Order(data.sources, np.ones(len(relevance), dtype=bool))
    with_class = among_taken = 0.0
    merit = -np.inf
    while order.wants(count):
        merits = (with_class + relevance) / np.sqrt(among_taken + 1 + 2 * overlaps)
        if merits[order.open].max() <= merit + 1e-6:
            break
        column = order.take(merits)
        merit = merits[column]
        with_class += relevance[column]
        among_taken += 1 + 2 * overlaps[column]
        overlaps += np.abs(values[:, column] @ values) / len(values)
    return np.array(order.taken)


def preconditioned(
    data: TrainingSet, count: int, *, smoothing: float | None = None, penalty: float | None = None
) -> np.ndarray:
    """Forward selection by ridge regression, on labels smoothed by a ridge regression on every column.

    Smoothing (Paul, Bair, Hastie and Tibshirani's preconditioning) removes the part of the labels that only
    chance correlations explain. The penalty makes the choice lean to relevance with few rows, and to what a
    column adds with many. A copy of a column already taken is left out.
    """
    smoothing = data.defaults.smoothing if smoothing is None else smoothing
    penalty = data.defaults.penalty if penalty is None else penalty
    check_number("smoothing", smoothing, 1e-6)
    check_number("penalty", penalty, 1e-6)
    values = data.weighted(dtype=np.float32)
    gram, solution = _ridge(values, data.residuals.astype(np.float32), smoothing)
    # Each column's products with ridge's fitted values, (outputs, columns).
    products = (gram @ solution).T.astype(np.float32) @ values if is_wide(values) else (gram @ solution).T
    if len(data.sources) <= SHORTLIST:
        return _forward(values, products, penalty, count, _Order(data.sources, data.columns.varies))
    shortlist, rest = np.split(descending((products**2).sum(axis=0)), [SHORTLIST])
    order = _Order(data.sources[shortlist], data.columns.varies[shortlist])
    places = _forward(values.take(shortlist, axis=1), products[:, shortlist], penalty, count, order)
    return np.concatenate([shortlist[places], rest])


def smoothed(data: TrainingSet, smoothing: float | None) -> TrainingSet:
    """The same set, whose residuals are those that `preconditioned` selects for."""
    values = data.weighted(dtype=np.float32)
    gram, solution = _ridge(values, data.residuals, smoothing or data.defaults.smoothing)
    fitted = (gram if is_wide(values) else values) @ solution
    return replace(data, residuals=fitted / np.linalg.norm(fitted))


def _ridge(values: np.ndarray, residuals: np.ndarray, smoothing: float) -> tuple[np.ndarray, np.ndarray]:
    """The smaller Gram matrix, and ridge's weights: of the rows if the table is wide, else the columns."""
    gram = smaller_gram(values)
    penalised = gram + smoothing * values.shape[1] * np.eye(len(gram))
    return gram, np.linalg.solve(penalised, residuals if is_wide(values) else values.T @ residuals)


def _forward(
    values: np.ndarray, products: np.ndarray, penalty: float, count: int, order: "_Order"
) -> np.ndarray:
    """A pivoted Cholesky factorisation of X'X + penalty I, whose pivots most reduce the penalised error."""
    squares = np.einsum("ij,ij->j", values, values)
    pivots = squares + np.float32(penalty)
    factor = np.empty((min(count, MAX_STEPS), len(squares)), dtype=np.float32)
    gains = (products**2).sum(axis=0) / pivots
    while order.wants(count):
        step = len(order.taken)
        column = order.take(gains)
        overlaps = values[:, column] @ values
        root = np.sqrt(pivots[column])
        order.open &= overlaps**2 < COPY_CORRELATION**2 * squares[column] * squares
        factor[step] = (overlaps - factor[:step, column] @ factor[:step]) / root
        products = products - np.outer(products[:, column] / root, factor[step])
        pivots = np.maximum(pivots - factor[step] ** 2, penalty)
        gains = (products**2).sum(axis=0) / pivots
    return order.completed(gains)


class _Order:
    """The columns taken so far. Taking one closes the other columns of its feature."""

    def __init__(self, sources: np.ndarray, usable: np.ndarray) -> None:
        self.sources = sources
        self.open = usable.copy()
        self.taken: list[int] = []

    def wants(self, count: int) -> bool:
        return len(self.taken) < min(count, MAX_STEPS) and bool(self.open.any())

    def take(self, scores: np.ndarray) -> int:
        column = int(np.where(self.open, scores, -np.inf).argmax())
        self.taken.append(column)
        self.open &= self.sources != self.sources[column]
        return column

    def completed(self, scores: np.ndarray) -> np.ndarray:
        """Those taken, then those still open by `scores`."""
        rest = np.flatnonzero(self.open)
        return np.concatenate([np.array(self.taken, dtype=int), rest[descending(scores[rest])]])


FILTERS: dict[str, Callable[..., np.ndarray]] = {
    "preconditioned": preconditioned,
    "f-test": f_test,
    "class-f-test": class_f_test,
    "mrmr": mrmr,
    "pearson": pearson,
    "cfs": cfs,
    "variance": variance,
    "limma": limma,
}


def ranked(
    data: TrainingSet, method: str | None, count: int, parameters: Mapping[str, Any] | None = None
) -> np.ndarray:
    """Up to `count` features, best first. A feature ranks as its best column does.

    With no `method` they stay in order. Constant columns are left out, unless there are no others.
    """
    check_suits(method, data.target.has_classes)
    if method is None:
        order = np.arange(len(data.sources))
    else:
        order = look_up("filter", method, FILTERS, parameters)(data, count)
    return data.columns.features_in(order, data.sources)[:count]


def rank_features(
    X: np.ndarray,
    y: np.ndarray,
    *,
    method: str,
    count: int,
    sources: np.ndarray | None = None,
    task: str = "auto",
    **parameters: Any,
) -> np.ndarray:
    """Rank features by a filter, without a search.

    Parameters
    ----------
    X : ndarray of shape (rows, columns)
        The values, with none missing.
    y : ndarray of shape (rows,)
        Classes, numbers or survival.
    method : str
        One of the filters of `PanelSelector`.
    count : int
        The most features to return.
    sources : ndarray of shape (columns,), optional
        Each column's feature, where a feature has several columns.
    task : str, default="auto"
        As in `PanelSelector`.
    **parameters
        The filter's own.

    Returns
    -------
    ndarray of int
        The features' numbers, best first.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> rank_features(*load_iris(return_X_y=True), method="f-test", count=2).tolist()
    [2, 3]
    """
    check_count("count", count, 1)
    data = TrainingSet.of(X, y, sources=sources, task=task_of(y, task))
    if not np.isfinite(data.columns.deviations).all():
        raise UserError("X holds missing or infinite values. Impute them before ranking features.")
    return ranked(data, method, count, parameters)
