"""Friedman's test, with problems as blocks, and Nemenyi's critical difference."""

from typing import NamedTuple

import numpy as np
from scipy import stats

ALPHA = 0.05


class Ranking(NamedTuple):
    mean_ranks: np.ndarray  # (optimizers,), 1 is best
    test: str | None  # None where there is nothing to test: one problem, or one optimizer
    p: float | None
    critical_difference: float | None


def rank_over_problems(losses: np.ndarray) -> Ranking:
    """Rank the optimizers by `losses` (problems, optimizers). Ties share their mean rank."""
    problems, optimizers = losses.shape
    ranks = stats.rankdata(losses, axis=1)
    if problems < 2 or optimizers < 2:
        return Ranking(ranks.mean(axis=0), None, None, None)
    if (ranks == ranks[:, :1]).all():
        p = 1.0
    elif optimizers == 2:  # Friedman's test for two is the sign test, which is exact
        p = stats.binomtest(int((ranks[:, 0] == 1).sum()), int((ranks[:, 0] != 1.5).sum())).pvalue
    else:
        p = stats.friedmanchisquare(*ranks.T).pvalue
    test = "the sign test" if optimizers == 2 else "Friedman's test"
    return Ranking(ranks.mean(axis=0), test, float(p), critical_difference(optimizers, problems))


def critical_difference(optimizers: int, problems: int) -> float:
    """The least gap between two mean ranks that Nemenyi's test calls significant (Demšar 2006)."""
    quantile = stats.studentized_range.ppf(1 - ALPHA, optimizers, np.inf)
    return float(quantile * np.sqrt(optimizers * (optimizers + 1) / (12 * problems)))
