"""Filters rank features without a classifier.

Each takes the training set and how many features are wanted, and returns column numbers, best first: more
than are wanted if that is free, and fewer only if it has a rule of its own for stopping.
"""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.special import stdtr

from raymeta.analysis.fdr import benjamini_hochberg
from raymeta.analysis.limma import moderated_t
from raymeta.errors import UserError, check_count, check_number
from raymeta.models.columns import descending, first_appearances
from raymeta.selection.arguments import check_suits, look_up
from raymeta.selection.greedy import cfs, mrmr, preconditioned
from raymeta.selection.training_set import TrainingSet
from raymeta.targets import task_of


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
