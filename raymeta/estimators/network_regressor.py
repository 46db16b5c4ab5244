"""A small dense network as a scikit-learn regressor."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import validate_data

from raymeta.estimators.network_base import INPUT, BaseNetwork
from raymeta.networks.heads import NumberHead


class NetworkRegressor(RegressorMixin, BaseNetwork):
    """A dense network, or an ensemble of them, that predicts a number.

    It has the parameters and attributes of `NetworkClassifier`, except `class_weight` and `classes_`. With no
    hidden layer the model is ridge regression.

    The outcome is standardised inside, so the same settings suit any unit. Losses are half the mean squared
    error on that scale: predicting the mean has a loss of 0.5.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(500, 5, random_state=0)
    >>> NetworkRegressor(random_state=0).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.85
    True
    """

    def head_for(self, y: np.ndarray, held_out: np.ndarray | None = None) -> NumberHead:
        return NumberHead.of(y)

    def _checked(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        return validate_data(self, X, y, y_numeric=True, **INPUT)

    def predict(self, X: Any) -> np.ndarray:
        """A number for each row, in the outcome's unit, averaged over the members."""
        return self._mean_over_members(X)
