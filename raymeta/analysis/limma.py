"""Differential expression by limma's moderated t (Smyth 2004), over all pairs of classes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import digamma, polygamma, stdtr

from raymeta.analysis.fdr import benjamini_hochberg

_CELLS_AT_ONCE = 2_000_000
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Contrasts:
    """`log_fc` and `t` are (pairs, features): a pair's first class minus its second. NaN: no estimate."""

    pairs: list[tuple[int, int]]
    log_fc: np.ndarray
    t: np.ndarray
    df: np.ndarray  # (features,) the residual's and the prior's together
    prior_df: float
    prior_variance: float

    def table(self, classes: Sequence[str], features: Sequence[str]) -> pd.DataFrame:
        """A row for each pair and feature, with Benjamini-Hochberg adjustment within each pair."""
        p = 2 * stdtr(self.df, -np.abs(self.t))
        names = np.array(
            [f"{classes[first]}-{classes[second]}" for first, second in self.pairs], dtype=object
        )
        return pd.DataFrame(
            {
                "contrast": np.repeat(names, len(features)),
                "feature": np.tile(np.array(features, dtype=object), len(names)),
                "log_fc": self.log_fc.ravel(),
                "t": self.t.ravel(),
                "p": p.ravel(),
                "p_adjusted": np.concatenate([benjamini_hochberg(row) for row in p]),
            }
        )


def moderated_t(
    values: np.ndarray,
    labels: np.ndarray,
    *,
    patients: np.ndarray | None = None,
    covariates: np.ndarray | None = None,
    pairs: Sequence[tuple[int, int]] | None = None,
) -> Contrasts:
    """Test each column of `values` (n, features; NaN is missing) between the classes in `labels` (n,).

    `patients` (n,) adds a fixed term for each patient, `covariates` (n, terms) a linear term for each column.
    `pairs` of labels default to all, the lower label first.
    """
    classes = np.unique(labels)
    pairs = list(combinations(classes.tolist(), 2) if pairs is None else pairs)
    design = (labels[:, None] == classes).astype(float)
    contrasts = np.array([(classes == first) * 1.0 - (classes == second) for first, second in pairs])
    if covariates is not None:
        spread = covariates.std(axis=0)
        design = np.hstack([design, (covariates - covariates.mean(axis=0)) / np.where(spread > 0, spread, 1)])
        contrasts = np.pad(contrasts, ((0, 0), (0, covariates.shape[1])))

    log_fc, unscaled = np.full((2, len(pairs), values.shape[1]), np.nan)
    squares, df = np.zeros((2, values.shape[1]))
    for rows, columns in complete_blocks(values):
        terms, block = design[rows], values[:, columns][rows].astype(float)
        absorbed = np.zeros(len(terms), dtype=int) if patients is None else patients[rows]
        log_fc[:, columns], unscaled[:, columns], squares[columns], df[columns] = _least_squares(
            terms, block, absorbed, contrasts
        )

    fitted = df > 0
    prior_df, prior_variance = _prior(squares[fitted] / df[fitted], df[fitted])
    with np.errstate(divide="ignore", invalid="ignore"):
        shrunk = (
            prior_variance if np.isinf(prior_df) else (prior_df * prior_variance + squares) / (prior_df + df)
        )
        t = log_fc / np.sqrt(unscaled * shrunk)
    return Contrasts(pairs, log_fc, t, np.minimum(df + prior_df, df.sum()), prior_df, prior_variance)


def complete_blocks(values: np.ndarray) -> Iterator[tuple[np.ndarray | slice, np.ndarray | slice]]:
    """Rows and columns of blocks that lack no value, together holding every value."""
    missing = np.isnan(values)
    width = max(1, _CELLS_AT_ONCE // len(values))
    if not missing.any():
        yield from ((slice(None), slice(start, start + width)) for start in range(0, values.shape[1], width))
        return
    alike = defaultdict(list)
    for column, pattern in enumerate(np.packbits(missing, axis=0).T):
        alike[pattern.tobytes()].append(column)
    for columns in alike.values():
        rows = ~missing[:, columns[0]]
        if rows.any():
            yield from (
                (rows, np.array(columns[start : start + width])) for start in range(0, len(columns), width)
            )


def _least_squares(
    design: np.ndarray, values: np.ndarray, absorbed: np.ndarray, contrasts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Estimates (pairs, columns), their variances over the residual's (pairs, 1), residual squares and df.

    A term for each level of `absorbed` is fitted by centring within it (Frisch-Waugh), so that thousands of
    patients need no columns in the design.
    """
    levels, codes = np.unique(absorbed, return_inverse=True)
    design, values = centred_within(design, codes), centred_within(values, codes)
    basis, lengths, directions = np.linalg.svd(design, full_matrices=False)
    rank = np.count_nonzero(lengths > _TOLERANCE * max(lengths[0], 1))
    basis, lengths, directions = basis[:, :rank], lengths[:rank], directions[:rank]
    inside = contrasts @ directions.T
    estimable = np.abs(inside @ directions - contrasts).max(axis=1, keepdims=True) < 1e3 * _TOLERANCE
    weights, projected = inside / lengths, basis.T @ values
    values -= basis @ projected
    return (
        np.where(estimable, weights @ projected, np.nan),
        np.where(estimable, (weights**2).sum(axis=1, keepdims=True), np.nan),
        np.einsum("ij,ij->j", values, values),
        len(design) - len(levels) - int(rank),
    )


def centred_within(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """`values` (n, columns) less the mean of the rows with the same of the `codes` (n,), from 0."""
    levels = codes.max() + 1
    if levels == 1:
        return values - values.mean(axis=0)
    sums = np.zeros((levels, values.shape[1]))
    np.add.at(sums, codes, values)
    return values - (sums / np.bincount(codes)[:, None])[codes]


def _prior(variances: np.ndarray, df: np.ndarray) -> tuple[float, float]:
    """Degrees of freedom and scale of the variances' prior, from the moments of their logs (section 6.2)."""
    if len(variances) < 2:
        return 0.0, float(variances.sum())
    # limma's floor for constant features
    variances = np.maximum(variances, 1e-5 * (np.median(variances) or 1))
    logs = np.log(variances) - digamma(df / 2) + np.log(df / 2)
    levels, counts = np.unique(df, return_counts=True)
    excess = logs.var(ddof=1) - np.average(polygamma(1, levels / 2), weights=counts)
    if excess <= 0:
        return np.inf, float(variances.mean())
    half = _inverse_trigamma(excess)
    return 2 * half, float(np.exp(logs.mean() + digamma(half) - np.log(half)))


def _inverse_trigamma(value: float) -> float:
    """Newton's method on 1 / trigamma, which is nearly straight (the paper's appendix)."""
    root = 0.5 + 1 / value
    for _ in range(50):
        trigamma = polygamma(1, root)
        step = trigamma * (1 - trigamma / value) / polygamma(2, root)
        root += step
        if abs(step) < 1e-10 * root:
            break
    return float(root)
