"""Kaplan-Meier curves, the log-rank test and Cox regression, for right-censored times."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr

from raymeta.analysis.fdr import benjamini_hochberg
from raymeta.analysis.intervals import Z
from raymeta.analysis.risk_sets import RiskSets
from raymeta.data.outcome_arrays import SURVIVAL

_NEWTON_STEPS = 40
_LARGEST_EFFECT = 15.0  # log hazard for a standard deviation; past it, the likelihood has no maximum


class Cox(NamedTuple):
    """Each is (terms,), and NaN where the data give a term no finite estimate."""

    coefficients: np.ndarray
    errors: np.ndarray
    p: np.ndarray


def kaplan_meier(time: np.ndarray, event: np.ndarray) -> pd.DataFrame:
    """A row for each distinct `time` (n,): at_risk, events, censored, survival and its standard error."""
    from statsmodels.duration.survfunc import SurvfuncRight  # takes a second

    times, at, leaving = np.unique(time, return_inverse=True, return_counts=True)
    events, curve = np.bincount(at[event], minlength=len(times)), SurvfuncRight(time, event)
    steps = np.searchsorted(curve.surv_times, times, "right")
    return pd.DataFrame(
        {
            "time": times,
            "at_risk": np.cumsum(leaving[::-1])[::-1],
            "events": events,
            "censored": leaving - events,
            "survival": np.append(1, curve.surv_prob)[steps],
            "error": np.append(0, curve.surv_prob_se)[steps],
        }
    )


def log_rank(time: np.ndarray, event: np.ndarray, group: np.ndarray) -> float:
    """The p-value for equal survival inside and outside the mask `group` (n,); NaN if nothing can differ."""
    from statsmodels.duration.survfunc import survdiff

    if group.all() or not group.any():
        return np.nan
    try:
        return float(chdtrc(1, survdiff(time, event, group)[0]))  # its own p-value rounds to 0 early
    except np.linalg.LinAlgError:
        return np.nan


def cox(time: np.ndarray, event: np.ndarray, terms: np.ndarray) -> Cox:
    """Proportional hazards regression on `terms` (n, terms), with Efron's handling of ties and Wald tests.

    statsmodels' PHReg gives the same values, but takes 40 to 200 times as long.
    """
    coefficients, errors = np.full((2, terms.shape[1]), np.nan)
    varying = np.ptp(terms, axis=0) > 0 if event.any() else np.zeros(terms.shape[1], dtype=bool)
    if varying.any():
        y, spread = np.rec.fromarrays([event, time], dtype=SURVIVAL), terms[:, varying].std(axis=0)
        scaled = (terms[:, varying] - terms[:, varying].mean(axis=0)) / spread
        coefficients[varying], errors[varying] = _maximise(RiskSets(y), scaled) / spread
    return Cox(coefficients, errors, 2 * ndtr(-np.abs(coefficients / errors)))


def _maximise(sets: RiskSets, terms: np.ndarray) -> np.ndarray:
    """Coefficients and their errors (2, terms), by Newton's method with step halving."""
    point = np.zeros(terms.shape[1])
    likelihood, gradient, information = _derivatives(sets, terms, point)
    for _ in range(_NEWTON_STEPS):
        step = np.linalg.pinv(information, hermitian=True) @ gradient
        step /= max(1, np.abs(step).max())
        for _ in range(20):
            reached = _derivatives(sets, terms, point + step)
            if reached[0] >= likelihood - 1e-9:
                break
            step /= 2
        point, gain = point + step, reached[0] - likelihood
        likelihood, gradient, information = reached
        if gain < 1e-10:
            break
    covariance = np.linalg.pinv(information, rtol=1e-13, hermitian=True)
    # A term that repeats others, or that orders the events perfectly, has no estimate; the rest keep theirs.
    identified = np.abs(np.diag(covariance @ information) - 1) < 1e-3
    finite = identified & (np.abs(step) < 1e-3) & (np.abs(point) < _LARGEST_EFFECT)
    return np.where(finite, [point, np.sqrt(np.abs(np.diag(covariance)))], np.nan)


def _derivatives(
    sets: RiskSets, terms: np.ndarray, point: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log partial likelihood, its gradient and the information."""
    scores = terms @ point
    loss, expected = sets.expected(scores)
    return -float(loss), (sets.event - expected) @ terms, sets.information(terms.T, scores)


def survival_tables(
    features: pd.DataFrame, time: np.ndarray, event: np.ndarray, covariates: np.ndarray | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tests of each column of `features` (a row a patient), and its curves above and below the median.

    Hazard ratios are for one standard deviation. `covariates` (n, terms) add the adjusted model, which leaves
    out the patients who lack one.
    """
    tests, curves = [], []
    for name, column in features.items():
        known = column.notna().to_numpy()
        values, times, events = column.to_numpy(dtype=float)[known], time[known], event[known]
        row = {"feature": name, "patients": len(values), "events": int(events.sum())}
        if len(np.unique(values)) > 1:
            median = np.median(values)
            high = values > median if median < values.max() else values == median
            scaled = (values / values.std(ddof=1))[:, None]
            row |= {"median": median, "log_rank_p": log_rank(times, events, high)}
            row |= _hazard(times, events, scaled, "")
            if covariates is not None:
                row |= _hazard(times, events, np.hstack([scaled, covariates[known]]), "adjusted_")
            for group, inside in (("low", ~high), ("high", high)):
                curves.append(kaplan_meier(times[inside], events[inside]).assign(feature=name, group=group))
        tests.append(row)
    table = pd.DataFrame(tests)
    for name in [name for name in table if name.endswith("_p")]:
        table.insert(table.columns.get_loc(name) + 1, name[:-1] + "fdr", benjamini_hochberg(table[name]))
    columns = ["feature", "group", "time", "at_risk", "events", "censored", "survival"]
    return table, pd.concat(curves, ignore_index=True)[columns] if curves else pd.DataFrame(columns=columns)


def _hazard(time: np.ndarray, event: np.ndarray, terms: np.ndarray, prefix: str) -> dict[str, float]:
    complete = ~np.isnan(terms).any(axis=1)
    coefficient, error, p = (each[0] for each in cox(time[complete], event[complete], terms[complete]))
    ratios = np.exp(np.clip(coefficient + Z * error * np.array([0, -1, 1]), -700, 700))
    return {
        prefix + key: value
        for key, value in zip(("hazard_ratio", "low", "high", "cox_p"), (*ratios, p), strict=True)
    }
