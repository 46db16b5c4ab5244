"""What predictions are worth in use: their calibration slope, predictive values and net benefit."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit, log_expit, logit

from raymeta.analysis.estimates import divide
from raymeta.analysis.intervals import Score, StandardError, normal_interval, score_of, undefined
from raymeta.analysis.limma import centred_within

_CERTAIN = 1e-7  # probabilities nearer to 0 or 1 count as this near


def logistic_slope(
    probability: np.ndarray, member: np.ndarray, patients: float, sites: np.ndarray | None = None
) -> Score:
    """The coefficient of the predicted log odds in a logistic regression of `member` (rows,) on them.

    Wald's interval counts the `patients` behind the rows. Each of the `sites` (rows,) has an intercept of its
    own. There is no slope if the classes do not overlap.
    """
    design_effect, sites = len(member) / patients, np.zeros(len(member)) if sites is None else sites
    mixed = np.intersect1d(sites[member], sites[~member])
    rows = np.isin(sites, mixed)
    odds, member = logit(np.clip(probability[rows], _CERTAIN, 1 - _CERTAIN)), member[rows]
    intercepts = sites[rows, None] == mixed
    inside = [odds[site & member] for site in intercepts.T]
    outside = [odds[site & ~member] for site in intercepts.T]
    if not (_overlap(inside, outside) and _overlap(outside, inside)):
        return undefined()
    terms, sign = np.column_stack([(odds - odds.mean()) / odds.std(), intercepts]), 2 * member - 1
    point = np.zeros(terms.shape[1])
    for _ in range(100):  # Newton's method with step halving
        fitted, likelihood = expit(terms @ point), log_expit(sign * (terms @ point)).sum()
        covariance = np.linalg.pinv(terms.T * (fitted * (1 - fitted)) @ terms)
        step = covariance @ ((member - fitted) @ terms)
        while log_expit(sign * (terms @ (point + step))).sum() < likelihood - 1e-9:
            step /= 2
        point += step
        if np.abs(step).max() < 1e-8:
            break
    return score_of(*normal_interval(point[0], np.sqrt(covariance[0, 0] * design_effect)) / odds.std())


def _overlap(lower: list[np.ndarray], upper: list[np.ndarray]) -> bool:
    """Whether at some site one of `lower` lies below one of `upper`."""
    return any(first.min() < second.max() for first, second in zip(lower, upper, strict=True))


def linear_slope(
    predicted: np.ndarray, observed: np.ndarray, patients: float, sites: np.ndarray | None = None
) -> Score:
    """The least-squares slope of `observed` on `predicted`, within `sites` (rows,) numbered from 0.

    Its error is White's (HC1), for `patients` units.
    """
    sites = np.zeros(len(observed), dtype=int) if sites is None else sites
    said, seen = centred_within(np.column_stack([predicted, observed]), sites).T
    if patients < 3 or np.ptp(said) <= 1e-12 * np.abs(predicted).max():
        return undefined()
    slope = said @ seen / (said @ said)
    error = np.linalg.norm(said * (seen - slope * said)) / (said @ said) * np.sqrt(len(said) / (patients - 2))
    reach = StandardError(error, patients - 2).reach()
    return score_of(slope, slope - reach, slope + reach)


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
