"""The fitnesses by name. Each maps masks over columns, (n, columns), to losses, (n,): lower is better."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from raymeta.errors import UserError, check_count, check_number
from raymeta.selection.arguments import look_up
from raymeta.selection.classifiers import CrossValidated, NaiveBayes
from raymeta.selection.ridge import RidgeFolds, RidgeLeaveOut
from raymeta.selection.training_set import TrainingSet

Fitness = Callable[[np.ndarray], np.ndarray]
Folds = int | np.ndarray

FOLDS = 5
PAIR_PENALTY = 1.0
MAX_LEAVE_OUT_ROWS = 500
MAX_LEAVE_OUT_GROUP = 20
MAX_GRAM_COLUMNS = 2_000
MAX_BAYES_ROWS = 5_000
MAX_NEIGHBOR_ROWS = 1_000


def ridge(data: TrainingSet, seed: int, *, penalty: float = 200.0, folds: Folds | None = None) -> Fitness:
    """Leaves out one group at a time, or with many rows or large groups one fold at a time.

    A strong penalty keeps the search from fitting noise, but would hide what pairs say only together.
    """
    check_number("penalty", penalty, 1e-6)
    penalties = np.where(data.paired, min(penalty, PAIR_PENALTY), penalty)
    tall = len(data.labels) > MAX_LEAVE_OUT_ROWS or np.bincount(data.groups).max() > MAX_LEAVE_OUT_GROUP
    if folds is None and not (tall and len(penalties) <= MAX_GRAM_COLUMNS):
        return RidgeLeaveOut(data, penalties)
    return RidgeFolds(data, penalties, data.folds(FOLDS if folds is None else folds, seed))


def naive_bayes(data: TrainingSet, seed: int, *, folds: Folds = FOLDS) -> Fitness:
    """Gaussian naive Bayes's balanced error."""
    data = data if np.ndim(folds) else data.with_at_most(MAX_BAYES_ROWS, seed)
    return NaiveBayes(data, data.folds(folds, seed))


def knn(data: TrainingSet, seed: int, *, neighbors: int = 5, folds: Folds = FOLDS) -> Fitness:
    """The balanced error of k nearest neighbours."""
    from raymeta.selection.neighbors import NearestNeighbors

    check_count("neighbors", neighbors, 1)
    data = data if np.ndim(folds) else data.with_at_most(MAX_NEIGHBOR_ROWS, seed)
    return NearestNeighbors(data, data.folds(folds, seed), neighbors)


def scatter_ratio(data: TrainingSet, seed: int) -> Fitness:
    """Minus the trace of the scatter between classes over that within them, on standardised columns."""
    # A constant column counts as noise, so that it is never free to add.
    scatters = np.column_stack([data.explained, np.maximum(1 - data.explained, 1e-12)])

    def losses(masks: np.ndarray) -> np.ndarray:
        between, within = (masks @ scatters).T
        return -between / within

    return losses


def cross_validated(
    estimator: Any, data: TrainingSet, seed: int, *, scoring: Any = None, folds: Folds = FOLDS
) -> Fitness:
    """One less a scikit-learn estimator's score: by default balanced accuracy, or without classes its own."""
    scoring = "balanced_accuracy" if scoring is None and data.has_classes else scoring
    return CrossValidated(data, data.folds(folds, seed), estimator, scoring, seed)


FITNESSES: dict[str, Callable[..., Fitness]] = {
    "ridge": ridge,
    "naive-bayes": naive_bayes,
    "knn": knn,
    "scatter-ratio": scatter_ratio,
}


def fitness_maker(
    fitness: Any, parameters: Mapping[str, Any] | None = None
) -> Callable[[TrainingSet, int], Fitness]:
    """Check a fitness, a name or an estimator, and give the function that sets it up on (data, seed)."""
    if isinstance(fitness, str):
        return look_up("fitness", fitness, FITNESSES, parameters)
    if isinstance(fitness, type) or not (hasattr(fitness, "fit") and hasattr(fitness, "get_params")):
        raise UserError(
            f"fitness must be a name, a function or an instance of a scikit-learn estimator, not {fitness!r}."
        )
    return look_up("fitness", "estimator", {"estimator": partial(cross_validated, fitness)}, parameters)
