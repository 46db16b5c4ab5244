"""A small dense network of discrete-time hazards, for right-censored survival."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from raymeta.data.outcome_arrays import as_survival
from raymeta.errors import check_count
from raymeta.estimators.network_base import INPUT, BaseNetwork
from raymeta.estimators.survival_mixin import SurvivalMixin, checked_times
from raymeta.networks.heads import HazardHead


@dataclass(eq=False, repr=False, kw_only=True)
class HazardNetwork(SurvivalMixin, BaseNetwork):
    """A dense network, or an ensemble of them, that predicts a hazard in each of a few intervals of time.

    `y` is a structured array of a boolean event and a time, as from `survival_array` or scikit-survival.
    Beside `intervals`, it has the parameters and attributes of `NetworkClassifier`, except `class_weight` and
    `classes_`.

    Parameters
    ----------
    intervals : int, optional
        Time is cut into this many intervals, each with equally many events. One makes the hazards
        proportional. By default there is one for each 40 events, and at most 8.

    Examples
    --------
    >>> import numpy as np
    >>> from raymeta import survival_array
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 3))
    >>> y = survival_array(rng.random(300) < 0.7, rng.exponential(np.exp(-2 * X[:, 0])))
    >>> model = HazardNetwork(random_state=0).fit(X[:200], y[:200])
    >>> model.score(X[200:], y[200:]) > 0.75
    True
    >>> model.predict_survival(X[200:], [1, 5]).shape
    (100, 2)
    """

    intervals: int | None = None

    def head_for(self, y: np.ndarray, held_out: np.ndarray | None = None) -> HazardHead:
        if self.intervals is not None:
            check_count("intervals", self.intervals)
        return HazardHead.of(as_survival(y), self.intervals)

    def _checked(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        return self._checked_survival(X, y, **INPUT)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's risk score: its log hazard ratio to the average row, over intervals and members."""
        return self._mean_over_members(X)

    def predict_survival(self, X: Any, times: Any) -> np.ndarray:
        """The chance of no event up to and including each of `times`, in shape (rows, times)."""
        check_is_fitted(self, "weights_")
        head, times = self.head_, checked_times(times)
        assert isinstance(head, HazardHead)
        return self._mean_over_members(X, lambda logits: head.survival(logits, times))
