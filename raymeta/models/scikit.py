"""Working with scikit-learn's estimators: looking inside them, seeding them and reading their scores."""

import copy
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import Ridge


class RidgeRegressor(Ridge):
    """Fitted in double precision, since scikit-learn rounds the outcome to the precision of the columns."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return super().fit(np.asarray(X, float), y, sample_weight)


def estimators_in(value: Any) -> Iterator[Any]:
    """An estimator and all that it holds, fitted or not."""
    if isinstance(value, BaseEstimator):
        yield value
        value = list(vars(value).values())
    if isinstance(value, list | tuple):
        for each in value:
            yield from estimators_in(each)


def seeded(estimator: Any, seed: int) -> Any:
    """An unfitted copy, in which every `random_state` that was not set is `seed`."""
    parameters = estimator.get_params()
    unset = [name for name, value in parameters.items() if name.endswith("random_state") and value is None]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed))


def log_odds(classifier: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """(rows, classes) scores whose softmax is the probabilities; -inf for a class that it never saw."""
    if hasattr(classifier, "predict_proba"):
        with np.errstate(divide="ignore"):
            seen = np.log(classifier.predict_proba(X))
    else:
        margins = _with_margins_by_class(classifier).decision_function(X)
        seen = margins if margins.ndim == 2 else np.column_stack([np.zeros(len(margins)), margins])
    scores = np.full((len(seen), len(classes)), -np.inf)
    scores[:, np.searchsorted(classes, classifier.classes_)] = seen
    return scores


def class_probabilities(classifier: Any, X: np.ndarray, classes: int) -> np.ndarray:
    """(rows, classes) for classes numbered from 0, also from a classifier that has only margins."""
    return softmax(log_odds(classifier, X, np.arange(classes)).astype(float), axis=1)


def _with_margins_by_class(classifier: Any) -> Any:
    """The classifier, or a copy of it if it holds a support vector machine whose margins are by pair."""
    if all(getattr(each, "decision_function_shape", None) != "ovo" for each in estimators_in(classifier)):
        return classifier
    classifier = copy.deepcopy(classifier)
    for each in estimators_in(classifier):
        if hasattr(each, "decision_function_shape"):
            each.decision_function_shape = "ovr"
    return classifier
