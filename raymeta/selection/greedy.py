"""Filters that take one column at a time, weighing its relevance against the columns already taken."""

from dataclasses import replace

import numpy as np

from raymeta.errors import check_number
from raymeta.models.columns import descending
from raymeta.models.linear import is_wide, smaller_gram
from raymeta.selection.training_set import TrainingSet

MAX_STEPS = 500  # further columns follow in the order of their scores at that step
SHORTLIST = 10_000  # the most relevant columns, among which `preconditioned` takes its steps
COPY_CORRELATION = 0.9999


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
