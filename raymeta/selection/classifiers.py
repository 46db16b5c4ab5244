"""The cross-validated balanced error of classifiers, for a population of masks at once.

`folds` (rows,) numbers each row's fold; a row of fold -1 is only ever trained on.
"""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit, cross_val_score

from raymeta.selection.batches import in_batches
from raymeta.selection.training_set import TrainingSet

VARIANCE_FLOOR = 1e-9  # as in scikit-learn's GaussianNB


def balanced_error(predicted: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Predictions (n, rows) -> one less the mean recall of the classes present, (n,)."""
    counts = np.bincount(labels)
    wrong = (predicted != labels) @ np.eye(len(counts))[labels]  # whole numbers, so that equal errors tie
    return (wrong[:, counts > 0] / counts[counts > 0]).mean(axis=1)


class NaiveBayes:
    """Gaussian, with equal priors. Log-likelihoods add over columns, so all masks are one matrix product."""

    def __init__(self, data: TrainingSet, folds: np.ndarray) -> None:
        values, held = data.standardised(), folds >= 0
        self.labels = data.labels[held]
        shape = (len(data.counts), len(self.labels))
        costs = np.zeros((*shape, values.shape[1]))  # twice the negative log-likelihoods
        self.unseen = np.zeros(shape)
        for fold in range(folds.max() + 1):
            rows, tested = folds[held] == fold, values[folds == fold]
            for label in range(len(data.counts)):
                train = values[(folds != fold) & (data.labels == label)]
                if len(train):
                    variances = train.var(axis=0) + VARIANCE_FLOOR
                    costs[label, rows] = (tested - train.mean(axis=0)) ** 2 / variances + np.log(variances)
                else:
                    self.unseen[label, rows] = np.inf
        # Only differences between classes matter, which halves the work for two.
        self.costs = (costs[1:] - costs[0]).reshape(-1, values.shape[1]).T

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        """Masks (n, columns) -> losses (n,)."""
        return in_batches(self._losses, masks, self.unseen.size)

    def _losses(self, masks: np.ndarray) -> np.ndarray:
        costs = np.tile(self.unseen, (len(masks), 1, 1))
        costs[:, 1:] += (masks.astype(float) @ self.costs).reshape(len(masks), -1, len(self.labels))
        return balanced_error(costs.argmin(axis=1), self.labels)


class CrossValidated:
    """One less the mean score over the folds of any scikit-learn estimator, which is fitted for each mask."""

    def __init__(self, data: TrainingSet, folds: np.ndarray, estimator: Any, scoring: Any, seed: int) -> None:
        self.values, self.labels = data.standardised(), data.y
        self.splits, self.scoring = PredefinedSplit(folds), scoring
        unseeded = [
            name
            for name, value in estimator.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        self.estimator = clone(estimator).set_params(**dict.fromkeys(unseeded, seed))

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        """Masks (n, columns) -> losses (n,)."""
        return np.array([self.loss(mask) for mask in masks])

    def loss(self, mask: np.ndarray) -> float:
        scores = cross_val_score(
            self.estimator,
            self.values[:, mask],
            self.labels,
            cv=self.splits,
            scoring=self.scoring,
            error_score="raise",
        )
        return 1 - scores.mean()
