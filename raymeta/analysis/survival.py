"""Kaplan-Meier curves, the log-rank test and Cox regression, for right-censored times."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from raymeta.analysis.estimates import divide, rows_by_code
from raymeta.data.outcome_arrays import SURVIVAL
from raymeta.models.cox import effects
from raymeta.models.risk_sets import RiskSets, StratifiedRiskSets


def kaplan_meier(time: np.ndarray, event: np.ndarray, design_effect: float = 1.0) -> pd.DataFrame:
    """A row for each distinct `time` (n,): at_risk, events, censored, survival and Greenwood's error.

    The variance is multiplied by the `design_effect`, for rows that are not independent.
    """
    times, at, leaving = np.unique(time, return_inverse=True, return_counts=True)
    events, at_risk = np.bincount(at[event], minlength=len(times)), np.cumsum(leaving[::-1])[::-1]
    survival = np.cumprod(1 - events / at_risk)
    with np.errstate(divide="ignore", invalid="ignore"):  # once nobody is left, there is no error
        error = survival * np.sqrt(design_effect * np.cumsum(events / at_risk / (at_risk - events)))
    counts = {"at_risk": at_risk, "events": events, "censored": leaving - events}
    return pd.DataFrame({"time": times, **counts, "survival": survival, "error": error})


def log_rank(
    time: np.ndarray,
    event: np.ndarray,
    group: np.ndarray,
    sites: np.ndarray | None = None,
    design_effect: float = 1.0,
) -> float:
    """The p-value for equal survival inside and outside the mask `group` (n,); NaN if nothing can differ.

    Only rows of one of the `sites` (n,) are compared. The variance is multiplied by the `design_effect`.
    """
    excess = variance = 0.0
    for rows in [np.arange(len(time))] if sites is None else rows_by_code(sites):
        at = np.unique(time[rows], return_inverse=True)[1]
        events = np.bincount(at, event[rows])
        at_risk, in_group = (np.bincount(at, each)[::-1].cumsum()[::-1] for each in (None, group[rows]))
        share = in_group / at_risk
        excess += np.sum(event[rows] & group[rows]) - events @ share
        variance += (events * share * (1 - share)) @ divide(at_risk - events, at_risk - 1, 0)
    return float(2 * ndtr(-abs(excess) / np.sqrt(variance * design_effect))) if variance > 0 else np.nan


def above_median(values: np.ndarray, sites: np.ndarray | None = None) -> np.ndarray:
    """(n,) whether each value is above its site's median, or at it if that is the largest."""
    high = np.empty(len(values), dtype=bool)
    for rows in [np.arange(len(values))] if sites is None else rows_by_code(sites):
        own, median = values[rows], np.median(values[rows])
        high[rows] = own > median if median < own.max() else (own == median) & (own > own.min())
    return high


def cox(
    time: np.ndarray, event: np.ndarray, terms: np.ndarray, sites: np.ndarray | None = None
) -> tuple[float, float, float]:
    """The first coefficient of a Cox regression on `terms` (n, terms), its error and Wald's p-value.

    All are NaN if the data give it no finite estimate. Ties follow Efron. Each of the `sites` (n,) has a
    baseline hazard of its own.
    """
    if not (event.any() and np.ptp(terms[:, 0])):
        return np.nan, np.nan, np.nan
    sets = risk_sets(np.rec.fromarrays([event, time], dtype=SURVIVAL), sites)
    fitted = effects(sets, standardised(terms)[None])
    spread = terms[:, 0].std(ddof=1)
    coefficient, error = fitted.coefficients[0, 0] / spread, fitted.errors[0, 0] / spread
    return coefficient, error, 2 * ndtr(-abs(coefficient / error))


def risk_sets(y: np.ndarray, sites: np.ndarray | None) -> RiskSets | StratifiedRiskSets:
    return RiskSets(y) if sites is None or not np.ptp(sites) else StratifiedRiskSets(y, sites)


def hazard_ratios(logs: np.ndarray) -> np.ndarray:
    """From their logarithms, without overflow."""
    return np.exp(np.clip(logs, -700, 700))


def standardised(values: np.ndarray) -> np.ndarray:
    """(columns, rows). A constant column is 0."""
    spread = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0, ddof=1, dtype=float), np.inf)
    return ((values - values.mean(axis=0, dtype=float)) / spread).T
