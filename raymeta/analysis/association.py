"""Each feature's own association with the outcome, for many features at once. Each test counts patients."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import ndtr, ndtri, stdtr
from scipy.stats import rankdata

from raymeta.analysis.estimates import as_counts, divide
from raymeta.analysis.fdr import benjamini_hochberg
from raymeta.analysis.intervals import normal_interval
from raymeta.analysis.limma import Contrasts, centred_within, complete_blocks, moderated_t
from raymeta.analysis.survival import (
    above_median,
    cox,
    hazard_ratios,
    kaplan_meier,
    log_rank,
    risk_sets,
    standardised,
)
from raymeta.data.outcome_arrays import survival_array
from raymeta.models.cox import effects
from raymeta.models.risk_sets import RiskSets, StratifiedRiskSets

_CELLS_AT_ONCE = 1_000_000
_NOT_NORMAL = 9.2  # Jarque and Bera's statistic at p = 0.01


def with_classes(
    values: np.ndarray,
    labels: np.ndarray,
    covariates: np.ndarray,
    patients: np.ndarray,
    within: bool = False,
    *,
    sites: np.ndarray | None = None,
    pairs: Sequence[tuple[int, int]] | None = None,
) -> Contrasts:
    """limma on the mean of each patient's samples of a class, beside `covariates` (n, terms) and `sites`.

    `within` adds a term for each patient.
    """
    terms = np.hstack([covariates, _site_terms(sites, len(labels))])
    cells = patients * (labels.max() + 1) + labels
    _, first, codes = np.unique(cells, return_index=True, return_inverse=True)
    if len(first) < len(labels):
        values, terms = _means_by(codes, values), _means_by(codes, terms)
        labels, patients = labels[first], patients[first]
    return moderated_t(values, labels, patients=patients if within else None, covariates=terms, pairs=pairs)


def with_number(
    values: np.ndarray,
    y: np.ndarray,
    covariates: np.ndarray,
    patients: np.ndarray,
    within: bool = False,
    *,
    sites: np.ndarray | None = None,
) -> np.ndarray:
    """(3, features): the correlation of each column of `values` with `y`, its t and its p. NaN: no estimate.

    `covariates` (n, terms) and `sites` make it a partial correlation, and so does `within`, by a term for
    each patient.
    """
    found = np.full((3, values.shape[1]), np.nan)
    terms = np.hstack([covariates, _site_terms(sites, len(y))])
    for rows, columns in complete_blocks(values):
        codes = np.unique(patients[rows], return_inverse=True)[1]
        absorbed = codes if within else np.zeros_like(codes)
        block = np.column_stack([y[rows], values[:, columns][rows]]).astype(float)
        residuals, rank = _unit_residuals(block, terms[rows], absorbed)
        df = len(codes) - (absorbed.max() + 1) - rank - 1
        if df < 1 or not codes.any():
            continue
        outcome, features = residuals[:, :1], residuals[:, 1:]
        tests = _correlation_test(outcome, features, codes, df)
        # The t test is exact if either side is normal. If neither is, one patient who is extreme in both
        # makes a correlation, so the outcome's normal scores must bear it out.
        if _is_far_from_normal(outcome)[0]:
            scores = ndtri(rankdata(outcome.round(12), axis=0) / (len(outcome) + 1))
            ranked = _correlation_test(_unit_residuals(scores, terms[rows], absorbed)[0], features, codes, df)
            doubtful = _is_far_from_normal(features) & (ranked[2] > tests[2])
            tests[1:, doubtful] = ranked[1:, doubtful]
        found[:, columns] = tests
    return found


def with_survival(
    values: np.ndarray, y: np.ndarray, covariates: np.ndarray, *, sites: np.ndarray | None = None
) -> np.ndarray:
    """(3, features): each column's log hazard ratio for a standard deviation, its z and its p.

    Each column gets a Cox regression of its own, beside the `covariates` (n, terms) and within `sites`. A row
    is a patient. NaN: no estimate.
    """
    found = np.full((2, values.shape[1]), np.nan)
    for rows, columns in complete_blocks(values):
        if not y["event"][rows].any() or len(y[rows]) <= 2:
            continue
        sets = risk_sets(y[rows], None if sites is None else sites[rows])
        terms, numbers = standardised(covariates[rows]), np.arange(values.shape[1])[columns]
        width = max(1, _CELLS_AT_ONCE // (len(sets.event) * (1 + len(terms))))
        for some in np.split(numbers, range(width, len(numbers), width)):
            found[:, some] = _cox_tests(sets, standardised(values[:, some][rows]), terms)
    return np.vstack([found, 2 * ndtr(-np.abs(found[1]))])


def survival_tables(
    features: pd.DataFrame,
    time: np.ndarray,
    event: np.ndarray,
    covariates: np.ndarray | None = None,
    sites: np.ndarray | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tests of each column of `features` (a row a patient), and its curves above and below the median.

    Hazard ratios are for one standard deviation. `covariates` (n, terms) add the adjusted model, which leaves
    out the patients who lack one. With `sites` (n,), the medians and the tests are within sites.
    """
    sites = np.zeros(len(time), dtype=int) if sites is None else sites
    y = survival_array(event, time)
    tests, curves = [], []
    for name, column in features.items():
        known = np.flatnonzero(column.notna())
        row = {"feature": name, "patients": len(known), "events": int(event[known].sum())}
        if column.nunique() > 1:
            values = column.to_numpy(dtype=float)
            high = above_median(values[known], sites[known])
            row["median"] = np.median(values[known])
            row["log_rank_p"] = log_rank(time[known], event[known], high, sites[known])
            scaled = (values / values[known].std(ddof=1))[:, None]
            row |= _hazard_ratio(y, scaled, sites)
            if covariates is not None:
                adjusted = _hazard_ratio(y, np.hstack([scaled, covariates]), sites)
                row |= {f"adjusted_{key}": value for key, value in adjusted.items()}
            for group, rows in (("low", known[~high]), ("high", known[high])):
                curves.append(kaplan_meier(time[rows], event[rows]).assign(feature=name, group=group))
        tests.append(row)
    table = pd.DataFrame(tests)
    for name in [name for name in table if name.endswith("_p")]:
        table.insert(table.columns.get_loc(name) + 1, name[:-1] + "fdr", benjamini_hochberg(table[name]))
    columns = ["feature", "group", "time", "at_risk", "events", "censored", "survival"]
    return table, pd.concat(curves, ignore_index=True)[columns] if curves else pd.DataFrame(columns=columns)


def _hazard_ratio(y: np.ndarray, terms: np.ndarray, sites: np.ndarray) -> dict[str, float]:
    """That of the first of `terms`, among the patients who have them all."""
    complete = ~np.isnan(terms).any(axis=1)
    y, terms, sites = y[complete], terms[complete], sites[complete]
    coefficient, error, p = cox(y["time"], y["event"], terms, sites)
    if not np.isnan(p):
        p = with_survival(terms[:, :1], y, terms[:, 1:], sites=sites)[2, 0]
    ratio, low, high = hazard_ratios(normal_interval(coefficient, error))
    return {"hazard_ratio": ratio, "low": low, "high": high, "cox_p": p}


def _cox_tests(sets: RiskSets | StratifiedRiskSets, features: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """(2, features): the coefficient and z of each of the standardised `features`, beside the `terms`."""
    shared = np.broadcast_to(terms, (len(features), *terms.shape))
    fitted = effects(sets, np.concatenate([features[:, None], shared], axis=1))
    coefficients = fitted.coefficients[:, 0]
    wald = coefficients / fitted.errors[:, 0]
    # One patient with an extreme value and an early event makes Wald's z large, but not the likelihood ratio.
    others = terms if len(terms) else np.zeros_like(features[:1])
    ratio = np.sqrt(2 * np.maximum(effects(sets, others[None]).losses - fitted.losses, 0))
    z = np.where(_is_far_from_normal(features.T), np.clip(wald, -ratio, ratio), wald)
    return np.array([coefficients, z])


def _site_terms(sites: np.ndarray | None, rows: int) -> np.ndarray:
    """(rows, terms): an indicator of each site but the first."""
    return np.empty((rows, 0)) if sites is None else (sites[:, None] == np.unique(sites)[1:]).astype(float)


def _sums_by(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    return csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ values


def _means_by(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(codes, columns), over the values that are not missing."""
    known = ~np.isnan(values)
    return divide(_sums_by(codes, np.where(known, values, 0)), _sums_by(codes, known))


def _unit_residuals(block: np.ndarray, terms: np.ndarray, absorbed: np.ndarray) -> tuple[np.ndarray, int]:
    """What `terms` and the means within `absorbed` leave of each column, at length 1; and the terms' rank.

    A column of which nothing is left is NaN.
    """
    spread = np.linalg.norm(block - block.mean(axis=0), axis=0) * (np.ptp(block, axis=0) > 0)
    sizes = np.linalg.norm(terms - terms.mean(axis=0), axis=0)
    block, terms = centred_within(block, absorbed), divide(centred_within(terms, absorbed), sizes, 0)
    basis, singular, _ = np.linalg.svd(terms, full_matrices=False)
    basis = basis[:, singular > 1e-9]
    block -= basis @ (basis.T @ block)
    lengths = np.linalg.norm(block, axis=0)
    return block / np.where((spread > 0) & (lengths > 1e-7 * spread), lengths, np.nan), basis.shape[1]


def _correlation_test(
    outcome: np.ndarray, features: np.ndarray, patients: np.ndarray, df: float
) -> np.ndarray:
    """(3, features), from unit residuals. With repeated patients, the largest of three variances counts."""
    products = outcome * features
    correlation = np.clip(products.sum(axis=0), -1, 1)
    variance = (1 - correlation**2) / df
    if patients.max() + 1 < len(patients):
        by_patient = _variances_by_patient(outcome - correlation * features, features, patients)
        variance = np.maximum(variance, np.maximum(*by_patient))
        df = min(df, max(as_counts(np.bincount(patients)).sum() - 1, 1))
    with np.errstate(divide="ignore"):
        t = correlation / np.sqrt(variance)
    return np.array([correlation, t, 2 * stdtr(df, -np.abs(t))])


def _variances_by_patient(
    residuals: np.ndarray, features: np.ndarray, patients: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of the slopes on `features` of length 1: the jackknife's, and Moulton's for equally correlated samples.

    The first assumes nothing, but is so noisy that among many features some get a far too small one.
    """
    leverage = _sums_by(patients, features**2)
    moves = _sums_by(patients, residuals * features) / np.maximum(1 - leverage, 1e-9)
    sizes, squares = np.bincount(patients), (residuals**2).sum(axis=0)
    covariance = ((_sums_by(patients, residuals) ** 2).sum(axis=0) - squares) / (sizes @ (sizes - 1))
    moulton = squares / sizes.sum() + covariance * ((_sums_by(patients, features) ** 2).sum(axis=0) - 1)
    effective = as_counts(sizes).sum()
    return (moves**2).sum(axis=0), moulton * effective / max(effective - 2, 1)


def _is_far_from_normal(centred: np.ndarray) -> np.ndarray:
    """(columns,): whether they are skewed or have long tails."""
    squares = centred**2
    variance = squares.mean(axis=0)
    skewness = divide((squares * centred).mean(axis=0), variance**1.5, 0)
    kurtosis = divide((squares**2).mean(axis=0), variance**2, 0)
    return len(centred) / 6 * (skewness**2 + np.maximum(kurtosis - 3, 0) ** 2 / 4) > _NOT_NORMAL
