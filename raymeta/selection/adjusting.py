"""Puts candidates on an equal footing: beside covariates, within sites, and from tables of different sizes.

X holds standardised columns, and `values` and `weights` are those of a target's response.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from raymeta.moments import row_chunks, within_sites
from raymeta.selection.orders import relevance

COLLINEAR = 1e-6  # a direction among the covariates with less of their spread is rounding
LEADERS = 10  # the strongest columns, which stand for those that compete for the panel
LEAST_EVIDENCE = 4.0  # a chi-square
NEGLIGIBLE = 2.0  # the head start of a table with about three times the columns


def take_out_covariates(
    X: np.ndarray, values: np.ndarray, weights: np.ndarray, free: Sequence[int], batch: np.ndarray | None
) -> np.ndarray:
    """Leave of X's other columns, in place, what the columns `free` do not explain. Return that of `values`.

    A feature then ranks by what it adds (Frisch and Waugh 1933), and a covariate's proxy has nothing left.
    With the sites of `batch` (rows,), those other columns have been centred within them already.
    """
    if batch is not None:
        within = within_sites(values, weights, batch)
        # If each site has one outcome, all features would tie, and the first by name would seem a sure panel.
        values = within if np.abs(within).max() > COLLINEAR * np.ptp(values) else values
    if not free:
        return values
    covariates = X[:, list(free)]
    if batch is not None:  # a proxy of age now follows only the age within its site
        covariates = np.hstack([covariates, within_sites(covariates, weights, batch)])
    centred = covariates - np.average(covariates, axis=0, weights=weights)
    roots = np.sqrt(weights)
    regression = np.linalg.pinv(centred * roots[:, None], rtol=COLLINEAR) * roots
    slopes = regression.astype(X.dtype) @ X
    slopes[:, list(free)] = 0
    for rows in row_chunks(X):
        X[rows] -= centred[rows].astype(X.dtype) @ slopes
    return values - centred @ (regression @ values)


def evidence_factors(
    X: np.ndarray, values: np.ndarray, weights: np.ndarray, origins: np.ndarray
) -> np.ndarray:
    """(columns,): a factor for each table, which takes from its columns the head start of its size.

    The best of 20,000 columns of noise looks stronger than a real marker among ten. A head start counts for
    less the stronger the leading columns are, and tables of about one size have none.
    """
    freedom = max(1, values.shape[1] - 1)
    effective_rows = weights.sum() ** 2 / (weights @ weights)
    chi_squares = effective_rows * freedom * relevance(X, values, weights)

    is_candidate = origins >= 0
    sizes = np.bincount(origins[is_candidate])[origins[is_candidate]]
    by_chance = chdtri(freedom, LEADERS / 2 / (sizes + LEADERS / 2))  # of a middling leader, among noise
    head_starts = np.maximum(by_chance - by_chance.min() - NEGLIGIBLE, 0)
    leading = np.sort(chi_squares[is_candidate] - head_starts)[-LEADERS:]
    evidence = max(leading.mean(), LEAST_EVIDENCE)

    factors = np.ones(len(origins), X.dtype)
    factors[is_candidate] = np.sqrt(evidence / (evidence + head_starts))
    return factors
