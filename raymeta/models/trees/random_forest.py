"""scikit-learn's random forests, with the limits that suit a table's length."""

from typing import Any, Self

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from raymeta.models.outcome_scale import OutcomeScale
from raymeta.models.trees.binned import ROWS_PER_TREE, forest_leaf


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
    return {
        "min_samples_leaf": forest_leaf(rows),
        "max_samples": ROWS_PER_TREE if rows > ROWS_PER_TREE else None,
    }
