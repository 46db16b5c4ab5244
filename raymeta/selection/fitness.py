"""The fitnesses of panels. Each maps masks over columns, (n, columns), to losses, (n,): lower is better."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit, cross_val_score

from raymeta.errors import UserError, check_count, check_number
from raymeta.models.scikit import seeded
from raymeta.plugins import load_object
from raymeta.selection.arguments import look_up
from raymeta.selection.naive_bayes import NaiveBayes
from raymeta.selection.ridge import RidgeFolds, RidgeLeaveOut
from raymeta.selection.training_set import TrainingSet

Fitness = Callable[[np.ndarray], np.ndarray]
Folds = int | np.ndarray

FOLDS = 5
PAIR_PENALTY = 1.0
# Past either of these, leaving out folds is faster, unless their Gram matrices would be too large.
MAX_LEAVE_OUT_ROWS = 500
MAX_LEAVE_OUT_GROUP = 20
MAX_GRAM_COLUMNS = 2_000
# Longer tables are sampled.
MAX_BAYES_ROWS = 5_000
MAX_NEIGHBOR_ROWS = 1_000


def ridge(data: TrainingSet, seed: int, *, penalty: float = 200.0, folds: Folds | None = None) -> Fitness:
    """Leaves out one group at a time, or with many rows or large groups one fold at a time.

    A strong penalty keeps the search from fitting noise, but would hide what pairs say only together.
    """
    check_number("penalty", penalty, 1e-6)
    penalties = np.where(data.paired, min(penalty, PAIR_PENALTY), penalty)
    is_tall = len(data.y) > MAX_LEAVE_OUT_ROWS or np.bincount(data.groups).max() > MAX_LEAVE_OUT_GROUP
    folds_pay = is_tall and len(penalties) <= MAX_GRAM_COLUMNS
    if folds is None and not folds_pay:
        return RidgeLeaveOut(data, penalties)
    return RidgeFolds(data, penalties, data.folds(FOLDS if folds is None else folds, seed))


def naive_bayes(data: TrainingSet, seed: int, *, folds: Folds = FOLDS) -> Fitness:
    """Gaussian naive Bayes's balanced error."""
    data = data if np.ndim(folds) else data.with_at_most(MAX_BAYES_ROWS, seed)
    return NaiveBayes(data, data.folds(folds, seed))


def knn(data: TrainingSet, seed: int, *, neighbors: int = 5, folds: Folds = FOLDS) -> Fitness:
    """The balanced error of k nearest neighbours."""
    from raymeta.selection.neighbors import NearestNeighbors  # numba is slow to load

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


class CrossValidated:
    """One less the mean score over the folds of a scikit-learn estimator, which is fitted for each mask.

    The score is by default balanced accuracy, or without classes the estimator's own.
    """

    def __init__(
        self, estimator: Any, data: TrainingSet, seed: int, *, scoring: Any = None, folds: Folds = FOLDS
    ) -> None:
        self.estimator = seeded(estimator, seed)
        self.values = data.columns.standardized()
        self.y = data.y
        self.splits = PredefinedSplit(data.folds(folds, seed))
        self.scoring = "balanced_accuracy" if scoring is None and data.target.has_classes else scoring

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        score = partial(cross_val_score, y=self.y, cv=self.splits, scoring=self.scoring, error_score="raise")
        return np.array([1 - score(self.estimator, self.values[:, mask]).mean() for mask in masks])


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
    return look_up("fitness", "estimator", {"estimator": partial(CrossValidated, fitness)}, parameters)


def own_function(fitness: Any, parameters: Mapping[str, Any] | None = None) -> Callable[..., Any] | None:
    """The checked function that `fitness` is, or names as "module:name"; None for any other fitness."""
    if isinstance(fitness, str) and ":" in fitness:
        fitness = load_object(fitness)
    if not callable(fitness) or hasattr(fitness, "fit"):
        return None
    function = partial(fitness, **(parameters or {}))
    try:
        inspect.signature(function).bind("X", "y", "mask", **_groups_if_wanted(function, None))
    except (TypeError, ValueError) as error:
        raise UserError(
            f"A fitness function must be callable as fitness(X, y, mask, **fitness_params): {error}."
        ) from None
    return function


class UserFitness:
    """Masks (n, columns) over some `columns` of X to the function's losses (n,)."""

    def __init__(
        self, function: Callable[..., Any], X: np.ndarray, y: np.ndarray, groups: Any, columns: np.ndarray
    ) -> None:
        self._function = partial(function, **_groups_if_wanted(function, groups))
        self._X, self._y, self._columns = X, y, columns

    def __call__(self, masks: np.ndarray) -> Any:
        X, y = self._X.view(), self._y.view()
        X.flags.writeable = y.flags.writeable = False  # every panel must meet the same data
        whole = np.zeros((len(masks), X.shape[1]), bool)
        whole[:, self._columns] = masks
        return [self._function(X, y, mask) for mask in whole]


def _groups_if_wanted(function: Callable[..., Any], groups: Any) -> dict[str, Any]:
    return {"groups": groups} if "groups" in inspect.signature(function).parameters else {}
