"""Breiman's random forest on binned values, for long tables.

scikit-learn sorts a node's rows for each column that it tries, which would take most of a study's time.
"""

from typing import Any

import numpy as np

from raymeta.models.trees import grown_by
from raymeta.models.trees.growing import BINS

LONG_ROWS = 2_000


def is_long(X: np.ndarray) -> bool:
    """Whether binning every column costs much less than the sorting that it saves."""
    return len(X) > max(LONG_ROWS, X.shape[1])


def binned_predictions(
    forest: Any, X: np.ndarray, values: np.ndarray, weights: np.ndarray, X_new: np.ndarray
) -> np.ndarray:
    """(new rows, outputs): what scikit-learn's unfitted `forest` would predict, with cuts only between bins.

    `values` (rows, outputs) are numbers or one-hot classes. As there, `weights` are the odds of being drawn.
    """
    rng, (rows, columns) = np.random.default_rng(forest.random_state), X.shape
    tried = int(columns**0.5) if forest.max_features == "sqrt" else forest.max_features
    bins, new_bins = np.empty((columns, rows), np.uint8), np.empty(X_new.shape, np.float32)
    for column in range(columns):
        edges = _edges(X[:, column])
        bins[column], new_bins[:, column] = (edges.searchsorted(each[:, column]) for each in (X, X_new))
    total = np.zeros((len(X_new), values.shape[1]))
    for seed in rng.integers(2**31, size=forest.n_estimators).tolist():
        times = rng.multinomial(forest.max_samples or rows, weights / weights.sum())
        drawn = np.flatnonzero(times)
        tree = grown_by(bins, values, times, drawn, 1, len(drawn), tried, forest.min_samples_leaf, seed)
        total += tree.forest.predict(new_bins)
    return total / forest.n_estimators


def _edges(values: np.ndarray) -> np.ndarray:
    """Midway between a column's distinct values, or between some of them if they are too many.

    Then the bins' edges are spaced evenly by rows, by distinct values and by size, a third each. The last two
    keep the detail of a column that is mostly one value, or that has a long tail.
    """
    distinct, counts = np.unique(values.astype(float), return_counts=True)
    after = np.arange(len(distinct) - 1)
    if len(distinct) > BINS:
        shares = np.linspace(0, 1, BINS // 3, endpoint=False)
        scales = counts.cumsum(), np.arange(len(distinct)), distinct
        places = [each.searchsorted(each[0] + shares * (each[-1] - each[0]), "right") - 1 for each in scales]
        after = after[np.unique(np.clip(places, 0, len(after) - 1))]
    return (distinct[after] + distinct[after + 1]) / 2
