"""What predictions are worth in use: their calibration slope, predictive values and net benefit."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit, log_expit, logit

from raymeta.analysis.intervals import entry, normal_interval
from raymeta.analysis.metrics import ratio
from raymeta.analysis.resampled import t_quantile

Score = dict[str, float | None]
_CERTAIN = 1e-7  # probabilities nearer to 0 or 1 count as this near
_UNDEFINED = entry(np.nan, np.nan, np.nan)


def logistic_slope(probability: np.ndarray, member: np.ndarray, patients: float) -> Score:
    """The coefficient of the predicted log odds in a logistic regression of `member` (rows,) on them.

    Wald's interval counts the `patients` behind the rows. There is no slope if the classes do not overlap.
    """
    odds = logit(np.clip(probability, _CERTAIN, 1 - _CERTAIN))
    inside, outside = odds[member], odds[~member]
    if not (len(inside) and len(outside) and inside.min() < outside.max() and outside.min() < inside.max()):
        return _UNDEFINED
    terms, sign = np.column_stack([np.ones(len(odds)), (odds - odds.mean()) / odds.std()]), 2 * member - 1
    point = np.zeros(2)
    for _ in range(100):
        fitted, likelihood = expit(terms @ point), log_expit(sign * (terms @ point)).sum()
        covariance = np.linalg.pinv(terms.T * (fitted * (1 - fitted)) @ terms)
        step = covariance @ ((member - fitted) @ terms)
        while log_expit(sign * (terms @ (point + step))).sum() < likelihood - 1e-9:
            step /= 2
        point += step
        if np.abs(step).max() < 1e-8:
            break
    error = np.sqrt(covariance[1, 1] * len(odds) / patients)
    return entry(*normal_interval(point[1], error) / odds.std())


def linear_slope(predicted: np.ndarray, observed: np.ndarray, patients: int) -> Score:
    """The least-squares slope of `observed` on `predicted`, with White's (HC1) error for `patients` units."""
    if patients < 3 or not np.ptp(predicted):
        return _UNDEFINED
    said, seen = predicted - predicted.mean(), observed - observed.mean()
    slope = said @ seen / (said @ said)
    error = np.linalg.norm(said * (seen - slope * said)) / (said @ said) * np.sqrt(len(said) / (patients - 2))
    return entry(*slope + t_quantile(patients - 1) * error * np.array([0, -1, 1]))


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
    positive = ratio(hits, hits + (1 - cleared) * (1 - prevalence))
    negative = ratio(rejections, rejections + (1 - found) * prevalence)
    return entry(*positive), entry(*negative)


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
