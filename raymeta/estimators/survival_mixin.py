"""What estimators for right-censored survival share."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_consistent_length, validate_data

from raymeta.analysis.survival_metrics import concordance
from raymeta.data.outcome_arrays import as_survival
from raymeta.errors import UserError


class SurvivalMixin:
    """`y` is a structured array of event and time, and `predict` gives a risk score: higher is sooner."""

    predict: Any

    def _checked_survival(self, X: Any, y: Any, **checks: Any) -> tuple[Any, np.ndarray]:
        y = as_survival(y)
        check_consistent_length(X, y)
        return validate_data(self, X, **checks), y

    def score(self, X: Any, y: Any) -> float:
        """Harrell's C."""
        return concordance(as_survival(y, need_events=False), self.predict(X))


def checked_times(times: Any) -> np.ndarray:
    times = np.atleast_1d(np.asarray(times, float))
    if times.ndim != 1 or not (times >= 0).all():
        raise UserError("times must be a number of 0 or more, or a list of such numbers.")
    return times
