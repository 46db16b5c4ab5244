"""What a search predicts with: its best estimator, or the mean of several."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import is_classifier
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from raymeta.models.scikit import log_odds


def _has(method: str, averaged: bool) -> Callable[[Any], bool]:
    """Unless its results can be `averaged`, an ensemble does not have the method."""
    return lambda search: (
        bool(search.refit)
        and (averaged or search.ensemble == 1)
        and hasattr(getattr(search, "best_estimator_", search.estimator), method)
    )


def _delegated(method: str, averaged: bool = False) -> Any:
    """A method that the search has whenever its estimator does."""

    def call(self: "RefittedMixin", X: Any) -> Any:
        return self._mean(method, X)

    call.__name__ = method
    call.__doc__ = f"The best estimator's `{method}`{', or the mean over the ensemble' if averaged else ''}."
    return available_if(_has(method, averaged))(call)


class RefittedMixin:
    """The methods of the `estimators_` of a search."""

    estimators_: list[Any]
    classes_: np.ndarray

    predict_proba = _delegated("predict_proba", averaged=True)
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")
    score_samples = _delegated("score_samples")
    transform = _delegated("transform")
    inverse_transform = _delegated("inverse_transform")

    @available_if(_has("predict", averaged=True))
    def predict(self, X: Any) -> np.ndarray:
        """The best estimator's prediction, or the ensemble's."""
        members = self._members()
        if len(members) == 1 or not is_classifier(self):
            return self._mean("predict", X)
        first = members[0].predict(X)
        if np.ndim(first) == 2:  # each output by majority; a tie goes to the best
            labels = np.array([first, *(member.predict(X) for member in members[1:])])
            votes = (labels[:, None] == labels).sum(axis=1)
            return np.take_along_axis(labels, votes.argmax(axis=0)[None], axis=0)[0]
        return self.classes_[np.mean([self._votes(member, X) for member in members], axis=0).argmax(axis=1)]

    @available_if(_has("predict_survival", averaged=True))
    def predict_survival(self, X: Any, times: Any) -> np.ndarray:
        """(rows, times) chances of no event by each of `times`, the mean over the ensemble."""
        return self._mean("predict_survival", X, times)

    def _members(self) -> list[Any]:
        check_is_fitted(self, "estimators_")
        return self.estimators_

    def _mean(self, method: str, *arguments: Any) -> Any:
        results = [getattr(member, method)(*arguments) for member in self._members()]
        if len(results) > 1 and isinstance(results[0], list):  # an array for each output
            return [np.mean(each, axis=0) for each in zip(*results, strict=True)]
        return results[0] if len(results) == 1 else np.mean(results, axis=0)

    def _votes(self, member: Any, X: Any) -> np.ndarray:
        if hasattr(member, "predict_proba") or hasattr(member, "decision_function"):
            return softmax(log_odds(member, X, self.classes_), axis=1)
        return member.predict(X)[:, None] == self.classes_
