"""How promising a candidate is, from what the models predict for it. All are logarithms, so they add up."""

import math

import numpy as np
from scipy.special import erfcx, log_ndtr

DIRECTIONS = 48  # along which a gain in hypervolume is measured, drawn afresh for each trial
OPTIMISM = 1.0  # standard deviations


def log_expected_improvement(mean: np.ndarray, deviation: np.ndarray, best: float) -> np.ndarray:
    """Up to a constant. It still tells candidates apart where the improvement itself underflows."""
    z = (best - mean) / deviation
    capped = np.minimum(z, 20)  # beyond which the improvement is certain, and grows as z does
    ratio = 1 + capped * math.sqrt(math.pi / 2) * erfcx(-capped / math.sqrt(2))
    return np.log(deviation * np.maximum(ratio, 1e-12) * np.maximum(z / 20, 1)) - capped * capped / 2


def log_novelty(deviation: np.ndarray, noise: float) -> np.ndarray:
    """Discounts a config about which little is unknown but its noise (Huang and others, 2006)."""
    share = deviation * deviation / (deviation * deviation + noise)
    return np.log(share / (1 + np.sqrt(1 - share)))


def log_feasibility(mean: np.ndarray, deviation: np.ndarray, limit: float) -> np.ndarray:
    return log_ndtr((limit - mean) / deviation)


class HypervolumeGain:
    """The largest expected gain in dominated volume along any of several rays from a reference point.

    The hypervolume is the mean over all rays of the front's distance, to the power of the number of
    objectives (Golovin and Zhang, 2020). So the cost does not explode with that number.
    """

    def __init__(self, front: np.ndarray, rng: np.random.Generator) -> None:
        ideal, nadir = front.min(axis=0), front.max(axis=0)
        self._span = np.maximum(nadir - ideal, 0.5)
        self._reference = nadir + 0.3 * self._span
        directions = np.abs(rng.standard_normal((front.shape[1], DIRECTIONS))) + 1e-3
        self._stretch = np.linalg.norm(directions, axis=0) / directions
        self._reached = self._reach(front).max(axis=0)

    def __call__(self, means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """For predictions (n, objectives)."""
        gains = self._reach(means - OPTIMISM * deviations) - self._reached
        smooth = np.log((gains + np.sqrt(gains * gains + 1e-6)) / 2 + 1e-300)
        return (smooth + (len(self._span) - 1) * np.log(self._reached)).max(axis=1)

    def _reach(self, values: np.ndarray) -> np.ndarray:
        """How far along each ray each point dominates, (n, DIRECTIONS)."""
        margins = (self._reference - values) / self._span
        return np.minimum.reduce([np.outer(*pair) for pair in zip(margins.T, self._stretch, strict=True)])
