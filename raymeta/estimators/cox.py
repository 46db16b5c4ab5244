"""Ridge Cox regression as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from raymeta.errors import check_number
from raymeta.estimators.survival_mixin import SurvivalMixin, checked_times
from raymeta.models.cox import ridge_coefficients
from raymeta.models.risk_sets import BaselineHazard, RiskSets

DTYPES = [np.float64, np.float32]


class CoxRegression(SurvivalMixin, BaseEstimator):
    """Proportional hazards with a ridge penalty, and Efron's handling of ties. Columns may outnumber rows.

    `y` is a structured array of a boolean event and a time, as from `survival_array` or scikit-survival.

    Parameters
    ----------
    alpha : float, default=1.0
        The fit minimises alpha |coef|² / 2 less the log partial likelihood. Columns are not scaled.

    Attributes
    ----------
    coef_ : ndarray of shape (columns,)
        The log hazard ratios.
    offset_ : float
        The training rows' mean of `X @ coef_`, which `predict` subtracts.
    event_times_ : ndarray
        The times at which the baseline hazard steps.
    cumulative_hazard_ : ndarray
        The baseline at those times, for a risk score of 0.

    Examples
    --------
    >>> import numpy as np
    >>> from raymeta import survival_array
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 2))
    >>> y = survival_array(np.ones(2000), rng.exponential(np.exp(-X[:, 0])))
    >>> CoxRegression().fit(X, y).coef_.round().tolist() == [1, 0]
    True
    """

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def fit(self, X: Any, y: Any) -> Self:
        check_number("alpha", self.alpha, 0)
        X, y = self._checked_survival(X, y, dtype=DTYPES)
        mean = X.mean(axis=0, dtype=float)
        centred, sets = X - mean.astype(X.dtype), RiskSets(y)
        self.coef_ = ridge_coefficients(centred, sets, [self.alpha])[0]
        self.offset_ = float(mean @ self.coef_)
        self.event_times_, self.cumulative_hazard_ = sets.baseline(centred @ self.coef_)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's risk score: its log hazard ratio to the average training row."""
        check_is_fitted(self, "coef_")
        return validate_data(self, X, reset=False, dtype=DTYPES) @ self.coef_ - self.offset_

    def predict_survival(self, X: Any, times: Any) -> np.ndarray:
        """The chance of no event up to and including each of `times`, in shape (rows, times)."""
        risks = self.predict(X)
        return BaselineHazard(self.event_times_, self.cumulative_hazard_).survival(
            risks, checked_times(times)
        )
