"""Each feature's own association with a number or with survival, for many features at once."""

import numpy as np
from scipy.special import ndtr, stdtr

from raymeta.analysis.limma import centred_within, complete_blocks
from raymeta.analysis.survival import first_effects, standardised
from raymeta.models.risk_sets import RiskSets

_CELLS_AT_ONCE = 1_000_000


def with_number(
    values: np.ndarray, y: np.ndarray, covariates: np.ndarray, patients: np.ndarray, within: bool
) -> np.ndarray:
    """(3, features): the correlation of each column of `values` with `y`, its t and its p. NaN: no estimate.

    `covariates` (n, terms) make it a partial correlation, and so does `within`, by a term for each patient.
    Where patients gave several rows, the error is the larger of the usual and the cluster-robust one.
    """
    found = np.full((3, values.shape[1]), np.nan)
    for rows, columns in complete_blocks(values):
        codes = np.unique(patients[rows], return_inverse=True)[1]
        count, size = codes.max() + 1, len(codes)
        absorbed = (codes, count) if within else (codes * 0, 1)
        block = np.column_stack([y[rows], values[:, columns][rows]]).astype(float)
        spread = np.linalg.norm(block - block.mean(axis=0), axis=0) * (np.ptp(block, axis=0) > 0)
        block, terms = centred_within(block, *absorbed), centred_within(covariates[rows], *absorbed)
        effects, _, rank, _ = np.linalg.lstsq(terms / (np.linalg.norm(terms, axis=0) + 1e-300), block)
        block -= terms / (np.linalg.norm(terms, axis=0) + 1e-300) @ effects
        lengths, df = np.linalg.norm(block, axis=0), size - absorbed[1] - rank - 1
        if df < 1 or count < 2:
            continue
        block /= np.where((spread > 0) & (lengths > 1e-7 * spread), lengths, np.nan)
        outcome, features = block[:, :1], block[:, 1:]
        correlation = np.clip((outcome * features).sum(axis=0), -1, 1)
        variance = (1 - correlation**2) / df
        if count < size:
            by_patient = np.zeros((count, features.shape[1]))
            np.add.at(by_patient, codes, features * (outcome - correlation * features))
            robust = (by_patient**2).sum(axis=0) * count / (count - 1) * (size - 1) / (size - rank - 2)
            variance, df = np.maximum(variance, robust), min(df, count - 1)
        with np.errstate(divide="ignore"):
            t = correlation / np.sqrt(variance)
        found[:, columns] = correlation, t, 2 * stdtr(df, -np.abs(t))
    return found


def with_survival(values: np.ndarray, y: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """(3, features): each column's log hazard ratio for a standard deviation, Wald's z and its p.

    Each column gets a Cox regression of its own, beside the `covariates` (n, terms). NaN: no estimate.
    """
    found = np.full((2, values.shape[1]), np.nan)
    for rows, columns in complete_blocks(values):
        if y["event"][rows].any() and len(y[rows]) > 2:
            sets, terms = RiskSets(y[rows]), standardised(covariates[rows])
            numbers = np.arange(values.shape[1])[columns]
            width = max(1, _CELLS_AT_ONCE // (len(sets.event) * (1 + len(terms))))
            for some in np.split(numbers, range(width, len(numbers), width)):
                own = standardised(values[:, some][rows])[:, None]
                shared = np.broadcast_to(terms, (len(own), *terms.shape))
                found[:, some] = first_effects(sets, np.concatenate([own, shared], axis=1))
    z = found[0] / found[1]
    return np.array([found[0], z, 2 * ndtr(-np.abs(z))])
