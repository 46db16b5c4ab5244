"""What predictions are worth in use: their predictive values and net benefit."""

from collections.abc import Mapping

import numpy as np

from raymeta.analysis.estimates import divide
from raymeta.analysis.intervals import Score, score_of


def predictive_values(
    sensitivity: Mapping[str, float], specificity: Mapping[str, float], prevalence: float
) -> tuple[Score, Score]:
    """The positive and negative predictive value at a `prevalence`, by Bayes' rule.

    Both rise with sensitivity and with specificity, so the ends of those intervals bound them.
    """
    found, cleared = (
        np.array([each[key] for key in ("mean", "low", "high")], dtype=float)
        for each in (sensitivity, specificity)
    )
    hits, rejections = found * prevalence, cleared * (1 - prevalence)
    positive = divide(hits, hits + (1 - cleared) * (1 - prevalence))
    negative = divide(rejections, rejections + (1 - found) * prevalence)
    return score_of(*positive), score_of(*negative)


def net_benefit(
    probability: np.ndarray, case: np.ndarray, thresholds: np.ndarray, weights: np.ndarray | float = 1
) -> np.ndarray:
    """For each threshold: true positives a patient, less false positives times the threshold's odds.

    This is the decision curve of Vickers and Elkin (2006). `weights` (rows,) make up for censoring.
    """
    passed = np.searchsorted(thresholds, probability, "right")  # how many of the ascending thresholds
    true, false = (
        np.cumsum(np.bincount(passed, side * 1.0 * weights, len(thresholds) + 1)[::-1])[::-1][1:]
        for side in (case, ~case)
    )
    return (true - false * thresholds / (1 - thresholds)) / len(case)
