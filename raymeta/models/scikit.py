"""scikit-learn's regressors, where their own results depend on the outcome's unit or offset."""

from typing import Any, Self

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

from raymeta.models.outcome_scale import OutcomeScale


class ForestRegressor(RandomForestRegressor):
    """Grown on the standardised outcome, since scikit-learn splits no node with a variance below 2e-16."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        y = np.asarray(y, float)
        scale = OutcomeScale.of(y)
        self.outcome_scale_ = tuple(scale)  # plain numbers, which load without trusting a further class
        return super().fit(X, scale.standardize(y), sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        return OutcomeScale(*self.outcome_scale_).restore(super().predict(X))


class RidgeRegressor(Ridge):
    """Fitted in double precision, since scikit-learn rounds the outcome to the precision of the columns."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return super().fit(np.asarray(X, float), y, sample_weight)
