"""Each feature's own association with the outcome, for many features at once. Each test counts patients."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr, stdtr

from raymeta.analysis.estimates import as_counts, divide
from raymeta.analysis.limma import Contrasts, centred_within, complete_blocks, moderated_t
from raymeta.analysis.survival import risk_sets, standardised
from raymeta.models import cox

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
        if df >= 1 and codes.any():
            found[:, columns] = _correlation_test(residuals[:, :1], residuals[:, 1:], codes, df, rank)
    return found


def with_survival(
    values: np.ndarray, y: np.ndarray, covariates: np.ndarray, *, sites: np.ndarray | None = None
) -> np.ndarray:
    """(3, features): each column's log hazard ratio for a standard deviation, Wald's z and its p.

    Each column gets a Cox regression of its own, beside the `covariates` (n, terms) and within `sites`. A row
    is a patient. NaN: no estimate.
    """
    found = np.full((2, values.shape[1]), np.nan)
    for rows, columns in complete_blocks(values):
        if not y["event"][rows].any() or len(y[rows]) <= 2:
            continue
        sets, terms = (
            risk_sets(y[rows], None if sites is None else sites[rows]),
            standardised(covariates[rows]),
        )
        numbers = np.arange(values.shape[1])[columns]
        width = max(1, _CELLS_AT_ONCE // (len(sets.event) * (1 + len(terms))))
        for some in np.split(numbers, range(width, len(numbers), width)):
            own = standardised(values[:, some][rows])[:, None]
            shared = np.broadcast_to(terms, (len(own), *terms.shape))
            fitted = cox.effects(sets, np.concatenate([own, shared], axis=1))
            found[:, some] = fitted.coefficients[:, 0], fitted.errors[:, 0]
    z = found[0] / found[1]
    return np.array([found[0], z, 2 * ndtr(-np.abs(z))])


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
    outcome: np.ndarray, features: np.ndarray, patients: np.ndarray, df: float, rank: int
) -> np.ndarray:
    """(3, features), from unit residuals. The variance is the largest of those that apply."""
    rows, count = len(patients), patients.max() + 1
    products = outcome * features
    correlation = np.clip(products.sum(axis=0), -1, 1)
    variance = (1 - correlation**2) / df
    if count < rows:  # the cluster-robust variance, with Stata's correction
        by_patient = _sums_by(patients, products - correlation * features**2)
        robust = (by_patient**2).sum(axis=0) * count / (count - 1) * (rows - 1) / (rows - rank - 2)
        effective = as_counts(np.bincount(patients)).sum()
        variance, df = np.maximum(variance, robust), min(df, max(effective - 1, 1))
    # The t test is exact if either side is normal. If neither is, one patient who is extreme in both makes a
    # correlation. The variance of the products about 0 shows that, where the residuals' would hide it.
    doubtful = _is_far_from_normal(outcome) & _is_far_from_normal(features)
    about_zero = (_sums_by(patients, products[:, doubtful]) ** 2).sum(axis=0)
    variance[doubtful] = np.maximum(variance[doubtful], about_zero)
    with np.errstate(divide="ignore"):
        t = correlation / np.sqrt(variance)
    return np.array([correlation, t, 2 * stdtr(df, -np.abs(t))])


def _is_far_from_normal(residuals: np.ndarray) -> np.ndarray:
    """(columns,), for centred columns of length 1: whether they are skewed or have long tails."""
    rows, squares = len(residuals), residuals**2
    skewness, kurtosis = np.sqrt(rows) * (squares * residuals).sum(axis=0), rows * (squares**2).sum(axis=0)
    return rows / 6 * (skewness**2 + np.maximum(kurtosis - 3, 0) ** 2 / 4) > _NOT_NORMAL
