"""A score together with each row's influence on it, from which every interval and test follows.

A row's influence is about what leaving it out would take from the score. Influences add, so a difference of
two models, a mean over classes and a mean over sites are estimates too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple, Self

import numpy as np


class Scale(Enum):
    """The range of a score, which shapes its interval."""

    CALLS = auto()  # 0 to 1: a share of right or wrong calls
    SHARE = auto()  # 0 to 1: any other
    CORRELATION = auto()  # -1 to 1, of calls
    ERROR = auto()  # from 0 up
    LOSS = auto()  # an error that cannot pass 1
    EXPLAINED = auto()  # one less an error, as R² is


@dataclass(frozen=True)
class Estimate:
    """One score, or several along a first axis. A score that the rows cannot define is NaN."""

    value: np.ndarray  # (...)
    influence: np.ndarray  # (..., rows)
    weights: np.ndarray  # (..., rows) how much each row counts; their sum is a site's say among others
    scale: Scale = Scale.SHARE
    step: float = 0.5  # a large difference between two models, in the score of one patient
    lower_is_better: bool = False  # of a share
    chance: float = 0.5  # what guessing scores, as a share of the range
    most_trials: float = np.inf  # a small subgroup's folds may hold fewer pairs than patients
    unseen: float = 0.0  # what an error too rare to have been seen would add to an error

    def __getitem__(self, index: int | np.ndarray) -> Self:
        return replace(
            self, value=self.value[index], influence=self.influence[index], weights=self.weights[index]
        )

    def less(self, other: "Estimate") -> Self:
        """The paired difference from another model's score on the same rows."""
        return replace(self, value=self.value - other.value, influence=self.influence - other.influence)

    def average(self, shares: np.ndarray) -> Self:
        """The mean of the scores along the first axis, by `shares` that sum to 1."""
        counted = shares > 0
        parts, shares = self[counted], shares[counted]
        weights = as_counts(shares @ as_shares(parts.weights))
        return replace(self, value=shares @ parts.value, influence=shares @ parts.influence, weights=weights)


def divide(top: np.ndarray, bottom: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    result = np.full(np.broadcast(top, bottom).shape, otherwise, dtype=float)
    return np.divide(top, bottom, out=result, where=bottom > 0)


def as_shares(weights: np.ndarray) -> np.ndarray:
    """(..., rows) weights that sum to 1, unless they are all 0."""
    return weights * divide(np.array(1), weights.sum(axis=-1, keepdims=True), 0)


def as_counts(weights: np.ndarray) -> np.ndarray:
    """(..., rows) weights whose sum is the number of equal ones that would be as precise (Kish 1965)."""
    total, squares = weights.sum(axis=-1, keepdims=True), (weights**2).sum(axis=-1, keepdims=True)
    return weights * divide(total, squares, 0)


def ratio_of_sums(top: np.ndarray, bottom: np.ndarray, otherwise: float = np.nan) -> Estimate:
    """Both are (..., rows). Most metrics are such a ratio: sensitivity is that of hits and members."""
    bottom = np.asarray(bottom, dtype=float)
    total = bottom.sum(axis=-1)
    value = divide(top.sum(axis=-1), total, otherwise)
    influence = divide(top - value[..., None] * bottom, total[..., None], 0)
    return Estimate(value, influence, bottom)


def mean_of(terms: np.ndarray) -> Estimate:
    """The mean of (..., rows) terms."""
    return ratio_of_sums(terms, np.ones(terms.shape))


class Pairs(NamedTuple):
    """For each row (rows,), the weight of the comparable pairs that it is in, and of the concordant ones."""

    concordant: np.ndarray
    comparable: np.ndarray

    @property
    def share(self) -> float:
        total = self.comparable.sum()
        return float(self.concordant.sum() / total) if total else np.nan


def concordant_share(folds: np.ndarray, pairs_among: Callable[[np.ndarray], Pairs]) -> Estimate:
    """An AUC or a C. Each of the `folds` (rows,) has its own model, so it is the mean of the folds' shares.

    Only if no fold has a comparable pair, as when each holds one patient, are all rows ranked together.
    """
    concordant, comparable = np.zeros((2, len(folds)))
    ends = 0.0  # of all pairs
    for rows in rows_by_code(folds):
        pairs = pairs_among(rows)
        total = pairs.comparable.sum()
        if total:
            concordant[rows], comparable[rows] = pairs.concordant / total, pairs.comparable / total
            ends += total
    if not ends:
        concordant, comparable = pairs_among(np.arange(len(folds)))
        ends = comparable.sum()
    share = ratio_of_sums(concordant, comparable)
    # A row that leaves takes both ends of its pairs. Pairs share rows, so each is worth half a trial at most.
    return replace(
        share, influence=2 * share.influence, weights=as_counts(share.weights), most_trials=ends / 4
    )


def stacked(estimates: Sequence[Estimate]) -> Estimate:
    """Scores of the same rows, along one first axis."""
    return replace(
        estimates[0],
        value=np.hstack([each.value for each in estimates]),
        influence=np.vstack([each.influence for each in estimates]),
        weights=np.vstack([each.weights for each in estimates]),
        most_trials=max(each.most_trials for each in estimates),
    )


def over_repeats(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of a score over repeats of the folds. They score the same rows, so no row counts twice."""
    if len(estimates) == 1:
        return estimates[0]
    return replace(
        estimates[0],
        value=np.mean([each.value for each in estimates], axis=0),
        influence=np.mean([each.influence for each in estimates], axis=0),
        weights=np.mean([each.weights for each in estimates], axis=0),
    )


def rows_by_code(codes: np.ndarray) -> list[np.ndarray]:
    """The rows that have each of the distinct `codes` (rows,)."""
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def within(sites: np.ndarray, measure: Callable[[np.ndarray], Estimate]) -> Estimate:
    """The mean of `measure(rows)` over the `sites` (rows,), each counting by its weights.

    A score that no site defines, as where each holds one class, is that of all rows.
    """
    members = rows_by_code(sites)
    pooled = _pooled([measure(rows) for rows in members], members)
    undefined = np.isnan(pooled.value)
    if not undefined.any():
        return pooled
    whole = measure(np.arange(len(sites)))
    return replace(
        pooled,
        value=np.where(undefined, whole.value, pooled.value),
        influence=np.where(undefined[..., None], whole.influence, pooled.influence),
        weights=np.where(undefined[..., None], whole.weights, pooled.weights),
        most_trials=whole.most_trials,
    )


def _pooled(estimates: Sequence[Estimate], members: Sequence[np.ndarray]) -> Estimate:
    values = np.array([each.value for each in estimates])
    sizes = np.array([each.weights.sum(axis=-1) for each in estimates]) * ~np.isnan(values)
    values, total = np.nan_to_num(values), sizes.sum(axis=0)
    mean = divide((sizes * values).sum(axis=0), total)
    influence, weights = np.zeros((2, *mean.shape, sum(map(len, members))))
    for estimate, rows, value, size in zip(estimates, members, values, sizes, strict=True):
        weights[..., rows] = estimate.weights * (size > 0)[..., None]
        # A site's influences sum to 0 about its own score. The second term is how far that is from the rest.
        apart = weights[..., rows] * (value - mean)[..., None]
        influence[..., rows] = divide(size[..., None] * estimate.influence + apart, total[..., None], 0)
    most_trials = sum(each.most_trials for each in estimates)
    return replace(estimates[0], value=mean, influence=influence, weights=weights, most_trials=most_trials)
