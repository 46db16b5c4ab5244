"""95% intervals for scores of held-out predictions."""

import numpy as np
from scipy.special import ndtri

from raymeta.analysis.resampled import CONFIDENCE, corrected_error, t_quantile

Z = float(ndtri((1 + CONFIDENCE) / 2))


def entry(mean: float, low: float, high: float) -> dict[str, float | None]:
    """A score for JSON, with None for what the rows cannot define."""
    values = {"mean": mean, "low": low, "high": high}
    return {key: float(value) if np.isfinite([mean, value]).all() else None for key, value in values.items()}


def normal_interval(mean: float, error: float) -> np.ndarray:
    """The mean, and the low and high end of Wald's interval."""
    return mean + Z * error * np.array([0, -1, 1])


def wilson(share: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's score interval of a proportion. No trials give 0 to 1."""
    centre = share * trials + Z**2 / 2
    reach = Z * np.sqrt(trials * share * (1 - share) + Z**2 / 4)
    return (centre - reach) / (trials + Z**2), (centre + reach) / (trials + Z**2)


def pseudovalues(whole: np.ndarray, without: np.ndarray) -> np.ndarray:
    """Each fold's own score (folds, ...), by the jackknife: from the scores with and without it.

    For accuracy on equal folds this is the fold's accuracy. Unlike a score of the fold's rows alone, it
    exists when the fold lacks a class.
    """
    return whole + (len(without) - 1) * np.where(np.isnan(without), 0, whole - without)


def interval(
    mean: np.ndarray,
    folds: np.ndarray,
    *,
    test_share: float,
    patients: np.ndarray,
    lowest: float | np.ndarray = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Covers both the corrected t interval of `folds` (splits, ...) and Wilson's, within `lowest` to 1."""
    reach = t_quantile(len(folds)) * corrected_error(folds, test_share) if len(folds) > 1 else 0
    low, high = wilson(np.clip((mean - lowest) / (1 - lowest), 0, 1), patients)
    low, high = lowest + low * (1 - lowest), lowest + high * (1 - lowest)
    low, high = np.minimum(low, mean - reach), np.maximum(high, mean + reach)
    return np.clip(low, lowest, 1), np.clip(high, lowest, 1)
