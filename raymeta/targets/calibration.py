"""From a classifier's scores to probabilities that mean what they say, and from those to a class."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

FLOOR = 1e-12  # only keeps the logarithm finite
SHARPNESS_BOUNDS = (1e-3, 20.0)
OFFSET_SPREAD = 0.15  # of the Gaussian prior on each class's offset: a few dozen rows barely move it


@dataclass(frozen=True)
class Calibration:
    """probability ∝ share * (raw / prior) ** sharpness * exp(offset). Each array has one entry a class.

    `prior` is what the classifier says when it knows nothing: equal for all classes if it was trained on
    balanced ones. Scores without information get a sharpness near 0, which leaves the class shares.
    """

    shares: np.ndarray
    prior: np.ndarray
    sharpness: float
    offsets: np.ndarray
    positive: int | None = None
    threshold: float | None = None

    @classmethod
    def fit(
        cls,
        raw: np.ndarray,
        labels: np.ndarray,
        *,
        shares: np.ndarray,
        balanced: bool,
        positive: int | None = None,
        sensitivity: float | None = None,
    ) -> Self:
        """Fit to probabilities (n, classes) for rows that were neither trained on nor resampled."""
        classes = len(shares)
        prior = np.full(classes, 1 / classes) if balanced else shares
        evidence = _evidence(raw, prior)
        # Platt's softened targets: a clean sweep of n rows does not prove an error rate below about 1/n.
        doubt = 1 / (np.bincount(labels, minlength=classes)[labels, None] + 2.0)
        targets = np.where(np.eye(classes, dtype=bool)[labels], 1 - doubt, doubt / (classes - 1))

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            sharpness, offsets = parameters[0], parameters[1:]
            logs = log_softmax(sharpness * evidence + offsets + np.log(shares), axis=1)
            excess, pull = np.exp(logs) - targets, offsets / OFFSET_SPREAD**2
            gradient = np.append(np.vdot(excess, evidence), excess.sum(axis=0) + pull)
            return pull @ offsets / 2 - np.vdot(targets, logs), gradient

        bounds = [SHARPNESS_BOUNDS, *[(None, None)] * classes]
        best = minimize(loss, np.append(1.0, np.zeros(classes)), jac=True, bounds=bounds).x
        fitted = cls(shares, prior, float(best[0]), best[1:])
        if sensitivity is None or positive is None:
            return fitted
        threshold = _threshold(fitted.apply(raw[labels == positive])[:, positive], sensitivity)
        return cls(shares, prior, fitted.sharpness, fitted.offsets, positive, threshold)

    def apply(self, raw: np.ndarray) -> np.ndarray:
        """(n, classes) calibrated probabilities."""
        return softmax(
            self.sharpness * _evidence(raw, self.prior) + self.offsets + np.log(self.shares), axis=1
        )

    def predict(self, raw: np.ndarray) -> np.ndarray:
        """(n, classes + 1): the probabilities, then the class that they call."""
        probabilities = self.apply(raw)
        return np.column_stack([probabilities, self.decide(probabilities)])

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """(n,) classes: by the threshold if there is one, else the largest probability over class share."""
        if self.threshold is None or self.positive is None:
            return (probabilities / self.shares).argmax(axis=1)
        return np.where(probabilities[:, self.positive] >= self.threshold, self.positive, 1 - self.positive)


def _evidence(raw: np.ndarray, prior: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(np.asarray(raw, dtype=float), FLOOR) / prior)


def _threshold(positives: np.ndarray, sensitivity: float) -> float:
    """A new positive falls below the k-th lowest of m with probability k / (m + 1)."""
    rank = int((1 - sensitivity) * (len(positives) + 1) + 1e-9)
    return float(np.sort(positives)[max(rank, 1) - 1])
