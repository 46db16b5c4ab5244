"""Whether predictions mean what they say: the calibration's intercept and slope.

The intercept is taken with the slope held at 1, so it tells whether predictions are too high or too low.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, log_expit, logit

from raymeta.analysis.estimates import rows_by_code
from raymeta.analysis.intervals import Score, StandardError, normal_interval, score_of, undefined
from raymeta.analysis.limma import centred_within
from raymeta.analysis.survival import cox
from raymeta.models.risk_sets import RiskSets

_CERTAIN = 1e-7  # probabilities nearer to 0 or 1 count as this near
_LEAST_FREEDOM = 0.1  # one less a leverage, which is only a bound where rows are not independent
_LARGEST_SHIFT = 60  # of a log odds or log hazard: it takes any probability to about 0 or 1


def logistic_intercept(probability: np.ndarray, member: np.ndarray, patients: float) -> Score:
    """What the predicted log odds lack, if the mean probability is to be the share of `member` (rows,).

    Its error is Wald's, or White's where the probabilities are too sure, for the `patients` behind the rows.
    """
    odds = _log_odds(probability)
    intercept = _shift_to(member.mean(), lambda shift: expit(odds + shift).mean())
    if np.isnan(intercept):
        return undefined()
    fitted = expit(odds + intercept)
    information = fitted @ (1 - fitted)
    variance = max(information, np.sum((member - fitted) ** 2)) / information**2
    return score_of(*normal_interval(intercept, np.sqrt(variance * len(member) / patients)))


def hazard_intercept(survival: np.ndarray, observed_risk: Score) -> Score:
    """What the predicted log hazards lack, if the mean `survival` (rows,) is to be that observed."""
    survival = np.clip(survival, _CERTAIN, 1 - _CERTAIN)
    risks = np.array([observed_risk["mean"], observed_risk["low"], observed_risk["high"]], dtype=float)
    return score_of(
        *(_shift_to(risk, lambda shift: 1 - np.mean(survival ** np.exp(shift))) for risk in risks)
    )


def _shift_to(share: float, mean_risk: Callable[[float], float]) -> float:
    """NaN if no finite shift reaches the `share`."""
    if not 0 < share < 1:
        return np.nan
    return brentq(lambda shift: mean_risk(shift) - share, -_LARGEST_SHIFT, _LARGEST_SHIFT)


def _log_odds(probability: np.ndarray) -> np.ndarray:
    return logit(np.clip(probability, _CERTAIN, 1 - _CERTAIN))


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
    odds, member = _log_odds(probability[rows]), member[rows]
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

    Its error is the usual one or White's (HC3), whichever is larger, for the `patients` behind the rows.
    """
    sites = np.zeros(len(observed), dtype=int) if sites is None else sites
    said, seen = centred_within(np.column_stack([predicted, observed]), sites).T
    if patients < 3 or np.ptp(said) <= 1e-12 * np.abs(predicted).max():
        return undefined()
    squares = said @ said
    slope = said @ seen / squares
    residuals, copies = seen - slope * said, len(said) / patients
    leverage = 1 / patients + copies * said**2 / squares
    usual = residuals @ residuals / squares / (patients - 2)
    robust = copies * np.sum((said * residuals / np.maximum(1 - leverage, _LEAST_FREEDOM)) ** 2) / squares**2
    error = np.sqrt(max(usual, robust))
    reach = StandardError(error, patients - 2).reach()
    return score_of(slope, slope - reach, slope + reach)


def cox_slope(risks: np.ndarray, y: np.ndarray, patients: float, sites: np.ndarray | None = None) -> Score:
    """The coefficient of the `risks` (rows,) in a Cox regression within `sites`.

    Its error is Wald's or Lin and Wei's, whichever is larger, for the `patients` behind the rows.
    """
    slope, error, _ = cox(y["time"], y["event"], risks[:, None].astype(float), sites)
    if np.isnan(slope):
        return undefined()
    # A row's score residual is the derivative in the slope of its own loss and of the events it expects.
    step, squares = 1e-4 * error, 0.0
    for rows in [np.arange(len(y))] if sites is None else rows_by_code(sites):
        if y["event"][rows].any():
            sets, scores = RiskSets(y[rows]), np.outer([slope - step, slope + step], risks[rows])
            below, above = sets.losses(scores) + sets.expected(scores)[1]
            squares += np.sum(((above - below) / (2 * step)) ** 2)
    error = max(error, np.sqrt(squares) * error**2)
    return score_of(*normal_interval(slope, error * np.sqrt(len(y) / patients)))
