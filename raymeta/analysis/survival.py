"""Kaplan-Meier curves, the log-rank test and Cox regression, for right-censored times."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtr

from raymeta.analysis.fdr import benjamini_hochberg
from raymeta.analysis.intervals import normal_interval
from raymeta.data.outcome_arrays import SURVIVAL
from raymeta.models.risk_sets import RiskSets

_NEWTON_STEPS = 50


def kaplan_meier(time: np.ndarray, event: np.ndarray) -> pd.DataFrame:
    """A row for each distinct `time` (n,): at_risk, events, censored, survival and Greenwood's error."""
    times, at, leaving = np.unique(time, return_inverse=True, return_counts=True)
    events, at_risk = np.bincount(at[event], minlength=len(times)), np.cumsum(leaving[::-1])[::-1]
    survival = np.cumprod(1 - events / at_risk)
    with np.errstate(divide="ignore", invalid="ignore"):  # once nobody is left, there is no error
        error = survival * np.sqrt(np.cumsum(events / at_risk / (at_risk - events)))
    counts = {"at_risk": at_risk, "events": events, "censored": leaving - events}
    return pd.DataFrame({"time": times, **counts, "survival": survival, "error": error})


def log_rank(time: np.ndarray, event: np.ndarray, group: np.ndarray) -> float:
    """The p-value for equal survival inside and outside the mask `group` (n,); NaN if nothing can differ."""
    if group.all() or not group.any():
        return np.nan
    samples = (stats.CensoredData.right_censored(time[rows], ~event[rows]) for rows in (group, ~group))
    with np.errstate(divide="ignore", invalid="ignore"):
        test = stats.logrank(*samples)
    return float(test.pvalue) if np.isfinite(test.statistic) else np.nan


def cox(time: np.ndarray, event: np.ndarray, terms: np.ndarray) -> tuple[float, float, float]:
    """The first coefficient of a Cox regression on `terms` (n, terms), its error and Wald's p-value.

    All are NaN if the data give it no finite estimate. Ties follow Efron.
    """
    if not (event.any() and np.ptp(terms[:, 0])):
        return np.nan, np.nan, np.nan
    sets = RiskSets(np.rec.fromarrays([event, time], dtype=SURVIVAL))
    coefficient, error = first_effects(sets, standardised(terms)[None])[:, 0] / terms[:, 0].std(ddof=1)
    return coefficient, error, 2 * ndtr(-abs(coefficient / error))


def standardised(values: np.ndarray) -> np.ndarray:
    """(columns, rows). A constant column is 0."""
    spread = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0, ddof=1, dtype=float), np.inf)
    return ((values - values.mean(axis=0, dtype=float)) / spread).T


def first_effects(sets: RiskSets, terms: np.ndarray) -> np.ndarray:
    """(2, models): the first coefficient and its error, for standardised `terms` (models, width, rows).

    Newton's method with step halving, on all the models at once. statsmodels' PHReg gives the same values,
    but takes 40 to 200 times as long for one model.
    """
    found, active = np.full((2, len(terms)), np.nan), np.arange(len(terms))
    best, step, lowest = np.zeros(terms.shape[:2]), np.zeros(terms.shape[:2]), np.full(len(terms), np.inf)
    for _ in range(_NEWTON_STEPS):
        scores = ((best + step)[:, None] @ terms)[:, 0]
        loss, expected = sets.expected(scores)
        information = sets.information(terms, scores)
        covariance = np.linalg.pinv(information, rtol=1e-10, hermitian=True)
        newton = (covariance @ terms @ (sets.event - expected)[..., None])[..., 0]
        better = loss <= lowest + 1e-9
        best, lowest = best + better[:, None] * step, np.where(better, loss, lowest)
        reach = np.maximum(1, np.abs(newton).max(axis=1, keepdims=True))
        step = np.where(better[:, None], newton / reach, step / 2)
        done = (
            better
            & (np.abs(newton[:, 0]) < 1e-7)
            & ((information @ newton[..., None]) ** 2 < 1e-10).all((1, 2))
        )
        # A feature that repeats a covariate has no estimate, nor has one that orders the events perfectly.
        known = done & (np.abs((covariance @ information)[:, 0, 0] - 1) < 1e-3) & (covariance[:, 0, 0] < 1e6)
        found[:, active[known]] = best[known, 0], np.sqrt(covariance[known, 0, 0])
        active, terms, best, step, lowest = (each[~done] for each in (active, terms, best, step, lowest))
        if not len(active):
            break
    return found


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
    coefficient, error, p = cox(time[complete], event[complete], terms[complete])
    ratios = np.exp(np.clip(normal_interval(coefficient, error), -700, 700))
    return {
        prefix + key: value
        for key, value in zip(("hazard_ratio", "low", "high", "cox_p"), (*ratios, p), strict=True)
    }
