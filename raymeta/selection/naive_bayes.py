"""The cross-validated balanced error of naive Bayes, for a population of masks at once.

`folds` (rows,) numbers each row's fold; a row of fold -1 is only ever trained on.
"""

import numpy as np

from raymeta.moments import row_chunks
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
        values = data.columns.standardized()
        classes, columns = data.columns.shifts.shape
        held = folds >= 0
        self.labels = data.y[held]
        costs = np.zeros((classes, len(self.labels), columns))  # twice the negative log-likelihoods
        self.unseen = np.zeros((classes, len(self.labels)))  # infinite where a row's fold lacks the class
        for fold in range(folds.max() + 1):
            rows = folds[held] == fold
            tested = values[folds == fold]
            for label in range(classes):
                train = values[(folds != fold) & (data.y == label)]
                if len(train):
                    variances = train.var(axis=0) + VARIANCE_FLOOR
                    costs[label, rows] = (tested - train.mean(axis=0)) ** 2 / variances + np.log(variances)
                else:
                    self.unseen[label, rows] = np.inf
        # Only differences between classes matter, which halves the work for two.
        self.costs = (costs[1:] - costs[0]).reshape(-1, columns).T

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        """Masks (n, columns) -> losses (n,)."""
        return np.concatenate([self._losses(masks[some]) for some in row_chunks(masks, self.unseen.size)])

    def _losses(self, masks: np.ndarray) -> np.ndarray:
        costs = np.tile(self.unseen, (len(masks), 1, 1))
        costs[:, 1:] += (masks.astype(float) @ self.costs).reshape(len(masks), -1, len(self.labels))
        return balanced_error(costs.argmin(axis=1), self.labels)
