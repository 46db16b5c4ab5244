"""Puts candidates on an equal footing: beside covariates, and from tables of different sizes.

X holds standardised columns, and `values` and `weights` are those of a target's response.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from raymeta.models.columns import descending
from raymeta.moments import row_chunks
from raymeta.selection.orders import relevance

COLLINEAR = 1e-6  # a direction among the covariates with less of their spread is rounding
LEAST_EVIDENCE = 0.1  # the share of a column's that always counts, so that noise keeps its order
MODE = "rank"


def take_out_covariates(
    X: np.ndarray, values: np.ndarray, weights: np.ndarray, free: Sequence[int]
) -> np.ndarray:
    """Leave of X's other columns, in place, what the columns `free` do not explain. Return that of `values`.

    A feature then ranks by what it adds (Frisch and Waugh 1933), and a covariate's proxy has nothing left.
    """
    if not free:
        return values
    covariates = X[:, list(free)]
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
    """(columns,): factors that leave each column the evidence that it has beyond chance in its own table.

    The best of 20,000 columns of noise looks stronger than a real marker among ten. So each column's
    chi-square loses what noise would have at the same rank of the same table.
    """
    freedom = max(1, values.shape[1] - 1)
    effective_rows = weights.sum() ** 2 / (weights @ weights)
    squares = effective_rows * freedom * relevance(X, values, weights)
    factors = np.ones(len(origins), X.dtype)
    if MODE == "none":
        return factors
    for origin in np.unique(origins):
        columns = np.flatnonzero(origins == origin)
        columns = columns[descending(squares[columns])]
        by_chance = chdtri(freedom, np.arange(1, len(columns) + 1) / (len(columns) + 1))
        if MODE == "size":
            by_chance = chdtri(freedom, 1 / (1 + len(columns) / 10))
        own = np.maximum(squares[columns], 1e-12)
        evidence = np.minimum.accumulate(np.maximum(own - by_chance, LEAST_EVIDENCE * own))
        factors[columns] = (evidence / own) ** (0.5 if MODE != "soft" else 0.25)
    return factors
