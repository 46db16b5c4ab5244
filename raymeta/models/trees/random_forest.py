"""Breiman's random forest: scikit-learn's, or on long tables the same forest on binned values.

scikit-learn sorts a node's rows for each column that it tries, which would take most of a study's time.
"""

from typing import Any, Self

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from raymeta.models.outcome_scale import OutcomeScale
from raymeta.models.trees import grow_binned_tree
from raymeta.models.trees.growing import BINS

LONG_ROWS = 2_000
ROWS_PER_TREE = 20_000


class ForestRegressor(RandomForestRegressor):
    """Grown on the standardised outcome, since scikit-learn splits no node with a variance below 2e-16."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        y = np.asarray(y, float)
        scale = OutcomeScale.of(y)
        self.outcome_scale_ = tuple(scale)  # plain numbers, which load without trusting a further class
        return super().fit(X, scale.standardize(y), sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        return OutcomeScale(*self.outcome_scale_).restore(super().predict(X))


def forest_classifier(seed: int, rows: int) -> RandomForestClassifier:
    """An unfitted forest for about so many rows, in which the classes count equally."""
    return RandomForestClassifier(class_weight="balanced", random_state=seed, **_limits(rows))


def forest_regressor(seed: int, rows: int) -> ForestRegressor:
    """An unfitted forest for about so many rows."""
    return ForestRegressor(max_features=1 / 3, random_state=seed, **_limits(rows))


def _limits(rows: int) -> dict[str, int | None]:
    """On many rows, fully grown trees give poor probabilities and a model of gigabytes."""
    return {
        "min_samples_leaf": min(10, 1 + rows // 1000),
        "max_samples": ROWS_PER_TREE if rows > ROWS_PER_TREE else None,
    }


def is_long(X: np.ndarray) -> bool:
    """Whether binning every column costs much less than the sorting that it saves."""
    return len(X) > max(LONG_ROWS, X.shape[1])


def binned_predictions(
    forest: Any, X: np.ndarray, values: np.ndarray, weights: np.ndarray, X_new: np.ndarray
) -> np.ndarray:
    """(new rows, outputs): what scikit-learn's unfitted `forest` would predict, with cuts only between bins.

    `values` (rows, outputs) are standardised numbers or one-hot classes. As in scikit-learn, `weights` are
    the odds of being drawn.
    """
    rows, columns = X.shape
    tried = int(columns**0.5) if forest.max_features == "sqrt" else forest.max_features
    bins = np.empty((columns, rows), np.uint8)
    new_bins = np.empty(X_new.shape, np.float32)
    for column in range(columns):
        edges = _edges(X[:, column])
        bins[column] = edges.searchsorted(X[:, column])
        new_bins[:, column] = edges.searchsorted(X_new[:, column])

    rng = np.random.default_rng(forest.random_state)
    total = np.zeros((len(X_new), values.shape[1]))
    for seed in rng.integers(2**31, size=forest.n_estimators).tolist():
        times_drawn = rng.multinomial(forest.max_samples or rows, weights / weights.sum())
        tree = grow_binned_tree(
            bins, values, times_drawn, tried=tried, leaf=forest.min_samples_leaf, seed=seed
        )
        total += tree.predict(new_bins)
    return total / forest.n_estimators


def _edges(values: np.ndarray) -> np.ndarray:
    """Midway between a column's distinct values, or between some of them if they are too many.

    Then the bins' edges are spaced evenly by rows, by distinct values and by size, a third each. The last two
    keep the detail of a column that is mostly one value, or that has a long tail.
    """
    distinct, counts = np.unique(values.astype(float), return_counts=True)
    below = np.arange(len(distinct) - 1)  # the place of the value below each edge
    if len(distinct) > BINS:
        shares = np.linspace(0, 1, BINS // 3, endpoint=False)
        scales = counts.cumsum(), np.arange(len(distinct)), distinct
        places = [each.searchsorted(each[0] + shares * (each[-1] - each[0]), "right") - 1 for each in scales]
        below = np.unique(np.clip(places, 0, len(below) - 1))
    return (distinct[below] + distinct[below + 1]) / 2
