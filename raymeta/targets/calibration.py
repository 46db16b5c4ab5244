"""From what a model says to predictions that mean what they say, for each kind of outcome.

A calibration is fitted to rows that the model was not trained on. It is saved field by field.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from raymeta.models.cox import ridge_coefficients
from raymeta.models.risk_sets import RiskSets, survival_chances

FLOOR = 1e-12  # only keeps the logarithm finite
SHARPNESS_BOUNDS = (1e-3, 20.0)
OFFSET_SPREAD = 0.15  # of the Gaussian prior on each class's offset: a few dozen rows barely move it

LARGEST_SLOPE = 2.0
SLOPE_SPREAD = 0.5  # of the Gaussian prior around a slope of 1

LEAST_RISK_SLOPE = 1e-3  # keeps the order of the scores
RISK_SLOPE_PENALTY = 1.0  # a standard deviation of the score seldom does more than treble the hazard


@dataclass(frozen=True)
class ClassCalibration:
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
    floor: float = FLOOR  # a lower raw counts as this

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
        keep_slope: bool = False,
    ) -> Self:
        """Fit to probabilities (n, classes) for rows that were neither trained on nor resampled."""
        classes = len(shares)
        prior = np.full(classes, 1 / classes) if balanced else shares
        floor = _floor(raw)
        evidence = _evidence(raw, prior, floor)
        # Platt's softened targets: a clean sweep of n rows does not prove an error rate below about 1/n.
        doubt = 1 / (np.bincount(labels, minlength=classes)[labels, None] + 2.0)
        targets = np.where(np.eye(classes, dtype=bool)[labels], 1 - doubt, doubt / (classes - 1))

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            sharpness, offsets = parameters[0], parameters[1:]
            logs = log_softmax(sharpness * evidence + offsets + np.log(shares), axis=1)
            excess = np.exp(logs) - targets
            pull = offsets / OFFSET_SPREAD**2
            gradient = np.append(np.vdot(excess, evidence), excess.sum(axis=0) + pull)
            return pull @ offsets / 2 - np.vdot(targets, logs), gradient

        bounds = [(1, 1) if keep_slope else SHARPNESS_BOUNDS, *[(None, None)] * classes]
        best = minimize(loss, np.append(1.0, np.zeros(classes)), jac=True, bounds=bounds).x
        fitted = cls(shares, prior, float(best[0]), best[1:], floor=floor)
        if sensitivity is None or positive is None:
            return fitted
        threshold = _threshold(fitted.apply(raw[labels == positive])[:, positive], sensitivity)
        return replace(fitted, positive=positive, threshold=threshold)

    def apply(self, raw: np.ndarray) -> np.ndarray:
        """(n, classes) calibrated probabilities."""
        logits = self.sharpness * _evidence(raw, self.prior, self.floor) + self.offsets + np.log(self.shares)
        return softmax(logits, axis=1)

    def predict(self, raw: np.ndarray) -> np.ndarray:
        """(n, classes + 1): the probabilities, then the class that they call."""
        probabilities = self.apply(raw)
        return np.column_stack([probabilities, self.decide(probabilities)])

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """(n,) classes: by the threshold if there is one, else the largest probability over class share."""
        if self.threshold is None or self.positive is None:
            return (probabilities / self.shares).argmax(axis=1)
        return np.where(probabilities[:, self.positive] >= self.threshold, self.positive, 1 - self.positive)


def _floor(raw: np.ndarray) -> float:
    """No vote among a few neighbours is a third of the least vote. As a certainty it would dwarf the rest."""
    return FLOOR if raw.all() else max(FLOOR, float(raw[raw > 0].min()) / 3)


def _evidence(raw: np.ndarray, prior: np.ndarray, floor: float) -> np.ndarray:
    return np.log(np.maximum(np.asarray(raw, dtype=float), floor) / prior)


def _threshold(positives: np.ndarray, sensitivity: float) -> float:
    """A new positive falls below the k-th lowest of m with probability k / (m + 1)."""
    rank = int((1 - sensitivity) * (len(positives) + 1) + 1e-9)
    return float(np.sort(positives)[max(rank, 1) - 1])


@dataclass(frozen=True)
class NumberCalibration:
    """prediction = mean + slope (raw - mean). A model that knows nothing gets a slope near 0."""

    mean: float
    slope: float

    @classmethod
    def fit(cls, raw: np.ndarray, y: np.ndarray, mean: float) -> Self:
        """The posterior mean of the slope, with the model's own errors as the noise."""
        predicted, observed = raw[:, 0] - mean, y - mean
        prior_weight = np.mean((observed - predicted) ** 2) / SLOPE_SPREAD**2
        total_weight = predicted @ predicted + prior_weight
        slope = (predicted @ observed + prior_weight) / total_weight if total_weight else 1.0
        return cls(float(mean), float(np.clip(slope, 0, LARGEST_SLOPE)))

    def predict(self, raw: np.ndarray) -> np.ndarray:
        return self.mean + self.slope * (raw - self.mean)


@dataclass(frozen=True)
class RiskCalibration:
    """risk = slope (raw - centre), and the chance of no event by a horizon is exp(-hazard exp(risk)).

    Scores without information get a slope near 0, which leaves the survival curve of all rows.
    """

    slope: float
    centre: float
    hazards: np.ndarray  # (horizons,) cumulative
    cut: float  # a risk above it is high

    @classmethod
    def fit(
        cls, raw: np.ndarray, y: np.ndarray, horizons: Sequence[float], *, keep_slope: bool = False
    ) -> Self:
        sets = RiskSets(y)
        slope = 1.0 if keep_slope else risk_slope(raw, sets)
        centre = float(raw.mean())
        risks = slope * (raw[:, 0] - centre)
        hazards = sets.baseline(risks).at(np.array(horizons))
        return cls(slope, centre, hazards, cut=float(np.median(risks)))

    def predict(self, raw: np.ndarray) -> np.ndarray:
        risks = self.slope * (raw[:, 0] - self.centre)
        return np.column_stack([risks, risks > self.cut, survival_chances(risks, self.hazards)])


def risk_slope(raw: np.ndarray, sets: RiskSets) -> float:
    """The coefficient of a Cox regression on the scores `raw` (rows, 1)."""
    spread = raw.std()
    if not spread > 0:
        return 1.0
    standardized = (raw - raw.mean()) / spread
    slope = ridge_coefficients(standardized, sets, [RISK_SLOPE_PENALTY])[0, 0] / spread
    return float(max(LEAST_RISK_SLOPE, slope))
