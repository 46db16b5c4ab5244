"""How closely values follow an outcome, and whether chance explains it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, xlogy

BY_CHANCE = 0.001
# The errors that a copy of the classes may make, as a share of those made by always guessing the commonest.
COPY_ERRORS = 0.1


class Clue(NamedTuple):
    """Features that give an outcome away."""

    columns: list[int]
    evidence: str


def ranks_of(values: np.ndarray) -> np.ndarray:
    """The ranks from 1 along the first axis. Ties share their mean, and NaN stays NaN."""
    return pd.DataFrame(values).rank().to_numpy().reshape(values.shape)


def rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Spearman's, over the rows that have both; 0 if either is constant there."""
    both = ~np.isnan(first) & ~np.isnan(second)
    x, y = (ranks_of(each[both]) - (both.sum() + 1) / 2 for each in (first, second))
    spread = np.sqrt((x @ x) * (y @ y))
    return float(x @ y / spread) if spread else 0.0


def area_under_curve(values: np.ndarray, marked: np.ndarray) -> float:
    """The chance that a `marked` row has a larger value than another row. Gaps are skipped."""
    filled = ~np.isnan(values)
    ranks, marked = ranks_of(values[filled]), marked[filled]
    count = int(marked.sum())
    if count in (0, len(marked)):
        return 0.5
    return float((ranks[marked].mean() - (count + 1) / 2) / (len(marked) - count))


def standard_ranks(values: np.ndarray) -> np.ndarray:
    """(n, p) ranks with mean 0 and variance 1 in each column. A gap, or a constant column, is 0."""
    middle = (np.count_nonzero(~np.isnan(values), axis=0) + 1) / 2
    scores = ranks_of(values) - middle
    scores[np.isnan(scores)] = 0
    return scores / np.maximum(np.sqrt((scores**2).mean(axis=0)), 1e-12)


def is_significant(correlation: float, rows: int, level: float = BY_CHANCE) -> bool:
    """Whether a rank correlation is unlikely by chance, by the normal approximation."""
    return bool(chdtrc(1, (rows - 1) * correlation**2) < level)


def could_be_duration(values: np.ndarray) -> bool:
    """Whether `values` run from about zero upwards, as follow-up does and age or blood pressure do not."""
    values = values[~np.isnan(values)]
    if len(np.unique(values)) < 4:
        return False
    low, median = np.quantile(values, [0.01, 0.5])
    return bool(-0.1 * median <= low <= 0.3 * median)  # a difference of rounded ages may dip below zero


def crosstab(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(1 + levels, classes) counts. The first row is for missing values."""
    codes = pd.factorize(values)[0] + 1
    classes = labels.max() + 1
    return np.bincount(codes * classes + labels, minlength=(codes.max() + 1) * classes).reshape(-1, classes)


def count_errors(counts: np.ndarray) -> int:
    """Rows outside the commonest class of their level. A level with one row predicts the commonest of all."""
    alone = counts.sum(axis=1) == 1
    commonest = counts.sum(axis=0).argmax()
    right = np.where(alone, counts[:, commonest], counts.max(axis=1))
    return int(counts.sum() - right.sum())


def gives_classes(
    counts: np.ndarray, errors: int, share: float = COPY_ERRORS, level: float = BY_CHANCE
) -> bool:
    """Whether the (levels, classes) `counts` show few `errors`, and too few for chance (a G-test)."""
    total, by_class, by_level = counts.sum(), counts.sum(axis=0), counts.sum(axis=1)
    if errors > max(1, share * (total - by_class.max())):
        return False
    expected = np.maximum(np.outer(by_level, by_class), 1) / total
    g = 2 * xlogy(counts, counts / expected).sum()
    freedom = (np.count_nonzero(by_level) - 1) * (np.count_nonzero(by_class) - 1)
    return bool(freedom > 0 and chdtrc(freedom, g) < level)
