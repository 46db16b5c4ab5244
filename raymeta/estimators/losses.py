"""The outcome's own loss of any estimator's predictions, fold by fold."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from raymeta.data.outcome_arrays import as_survival, is_survival
from raymeta.models.risk_sets import RiskSets
from raymeta.networks.folds import ClassWeight, class_weights

PROBABILITY_FLOOR = 1e-4  # else one zero from a forest or from neighbours would outweigh all other rows
LOG_SHARPNESS_BOUNDS = (-5.0, 5.0)

Arrays = Sequence[np.ndarray]  # one for each fold


class LogLoss:
    """Of the folds' (rows, classes) log odds, weighted by class and by row."""

    def __init__(
        self, odds: Arrays, labels: Arrays, weights: Arrays, classes: np.ndarray, class_weight: ClassWeight
    ) -> None:
        self._odds = np.concatenate(odds)
        self._codes = np.searchsorted(classes, np.concatenate(labels))
        self._weights = class_weights(class_weight, labels, classes)[self._codes] * np.concatenate(weights)
        self._folds = np.repeat(np.arange(len(labels)), [len(y) for y in labels])

    def __call__(self, log_sharpness: float = 0.0) -> np.ndarray:
        """(folds,) mean losses."""
        probabilities = softmax(self._odds * math.exp(log_sharpness), axis=1)
        of_truth = probabilities[np.arange(len(probabilities)), self._codes]
        losses = -np.log(np.maximum(of_truth, PROBABILITY_FLOOR))
        return np.bincount(self._folds, losses * self._weights) / np.bincount(self._folds, self._weights)

    def best_log_sharpness(self) -> float:
        """A margin's scale is arbitrary, and must not rank the candidates."""
        return minimize_scalar(lambda each: self(each).mean(), bounds=LOG_SHARPNESS_BOUNDS).x


def prediction_losses(predictions: Arrays, outcomes: Arrays, weights: Arrays, scale: float) -> np.ndarray:
    """Minus the log partial likelihood of a row, or half the squared error in units of `scale`."""

    def of_rows(predicted: np.ndarray, y: np.ndarray) -> np.ndarray:
        if is_survival(y):
            return RiskSets(as_survival(y, need_events=False)).losses(predicted)
        return ((predicted - y) / scale) ** 2 / 2

    folds = zip(predictions, outcomes, weights, strict=True)
    return np.array([np.average(of_rows(each, y), weights=weight) for each, y, weight in folds])
