"""Two-sided p-values of Wilcoxon's tests that stay exact with ties and zeros.

There SciPy turns to a normal approximation, which calls four wins among 26 ties significant.
"""

import math

import numpy as np
from scipy import stats

EXACT_PAIRS, EXACT_RUNS = 200, 60  # beyond these sizes, counting takes long


def signed_rank(lead: np.ndarray) -> tuple[float, float]:
    """For paired differences: the p-value, and the signed sum of ranks. Zeros are dropped."""
    decided = lead[lead != 0]
    ranks = stats.rankdata(np.abs(decided))
    signed = np.copysign(ranks, decided)
    if len(decided) > EXACT_PAIRS:
        return float(stats.wilcoxon(signed).pvalue), float(signed.sum())
    smaller = round(ranks.sum() - abs(signed.sum()))  # twice the smaller side's sum: ranks may be halves
    chance = np.zeros(smaller + 1)  # of each doubled sum, if every sign is a fair coin
    chance[0] = 1
    for rank in (2 * ranks).astype(int):
        chance[rank:] += chance[:-rank].copy()
        chance /= 2
    return min(1.0, 2 * float(chance.sum())), float(signed.sum())


def rank_sum(first: np.ndarray, second: np.ndarray) -> float:
    """The p-value for two independent samples."""
    ranks = (2 * stats.rankdata(np.concatenate([first, second]))).astype(
        int
    )  # doubled, as they may be halves
    count, total = len(first), len(ranks)
    levels = np.unique(ranks)
    if len(levels) == 1:
        return 1.0
    if len(levels) == total or total > 2 * EXACT_RUNS:
        return float(stats.mannwhitneyu(ranks[:count], ranks[count:]).pvalue)
    if ranks[:count].mean() > total + 1:  # turn the order round, so that the lower tail is the one to count
        ranks = 2 * (total + 1) - ranks
    ways = np.zeros((count + 1, ranks[:count].sum() + 1))  # to draw so many of the ranks, with each sum
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] += ways[:-1, :-rank].copy()
    return min(1.0, 2 * float(ways[count].sum()) / math.comb(total, count))
