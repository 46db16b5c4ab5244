"""Tests of a reference optimizer against each rival. Lower is better."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from raymeta.analysis.ranks import ALPHA
from raymeta.analysis.resampled import corrected_t_test
from raymeta.analysis.wilcoxon import rank_sum, signed_rank

CONTROL = "random"  # takes part in every comparison, unasked
TEST_NAMES = {
    "signed_rank": "Wilcoxon signed-rank test",
    "rank_sum": "Wilcoxon rank-sum test",
    "corrected_t": "corrected resampled t-test",
}


class Pair(NamedTuple):
    """The losses of the reference and of one rival on one case."""

    reference: np.ndarray
    rival: np.ndarray
    is_paired: bool = True  # whether they had the same seeds, run by run

    @property
    def lead(self) -> np.ndarray:
        """Paired differences. Two runs that both found nothing finite are level."""
        differ = self.rival != self.reference
        return np.subtract(self.rival, self.reference, out=np.zeros(len(differ)), where=differ)


class Evidence(NamedTuple):
    p: float
    direction: float  # positive where the reference is the better


def against_reference(
    reference: np.ndarray, rivals: Mapping[str, np.ndarray], test_share: float | None = None
) -> pd.DataFrame:
    """`compare_pairs` for rivals whose runs are all paired with the reference's."""
    return compare_pairs({name: Pair(reference, rival) for name, rival in rivals.items()}, test_share)


def compare_pairs(pairs: Mapping[str, Pair], test_share: float | None = None) -> pd.DataFrame:
    """A row a rival. Effects are positive, and outcomes are "win", where the reference is the better.

    With `test_share` the runs are resplits of one data set. They are not independent, so the corrected
    resampled t-test replaces Wilcoxon's two. Holm's family is this call's comparisons, test by test.
    """
    table = _wilcoxon_tests(list(pairs.values())) if test_share is None else _t_tests(pairs, test_share)
    table.insert(0, "optimizer", list(pairs))
    table["cohens_d"] = [cohens_d(pair.reference, pair.rival) for pair in pairs.values()]
    table["cliffs_delta"] = [cliffs_delta(pair.reference, pair.rival) for pair in pairs.values()]
    return table


def _wilcoxon_tests(pairs: Sequence[Pair]) -> pd.DataFrame:
    """The signed-rank test decides. Where runs are not paired, the rank-sum test takes its place."""
    rank_sums = [_rank_sum(pair) for pair in pairs]
    deciding = [
        Evidence(*signed_rank(pair.lead)) if pair.is_paired else unpaired
        for pair, unpaired in zip(pairs, rank_sums, strict=True)
    ]
    decided = _adjusted(deciding)
    is_paired = pd.Series([pair.is_paired for pair in pairs])
    signed_ranks = decided.where(is_paired, axis=0).add_prefix("signed_rank_")
    table = pd.concat(
        [decided["outcome"], signed_ranks, _adjusted(rank_sums).add_prefix("rank_sum_")], axis=1
    )
    if not is_paired.all():
        table.insert(1, "outcome_holm", decided["holm"])
    return table


def _t_tests(pairs: Mapping[str, Pair], test_share: float) -> pd.DataFrame:
    tests = [corrected_t_test(pair.lead, test_share) for pair in pairs.values()]
    decided = _adjusted([Evidence(test.p, test.mean) for test in tests])
    leads = pd.DataFrame([(t.mean, t.low, t.high) for t in tests], columns=["lead", "lead_low", "lead_high"])
    return pd.concat([decided["outcome"], leads, decided.add_prefix("corrected_t_")], axis=1)


def _rank_sum(pair: Pair) -> Evidence:
    return Evidence(rank_sum(pair.reference, pair.rival), cliffs_delta(pair.reference, pair.rival))


def _adjusted(family: Sequence[Evidence]) -> pd.DataFrame:
    p, direction = np.transpose(family)
    return pd.DataFrame({"p": p, "holm": holm(p), "outcome": _outcomes(holm(p), direction)})


def over_instances(instances: Sequence[Mapping[str, Pair]], test_share: float | None) -> dict[str, str]:
    """The outcome against each rival on one problem, from the pairs on each of its instances."""
    by_rival: dict[str, list[Pair]] = {}
    for pairs in instances:
        for rival, pair in pairs.items():
            by_rival.setdefault(rival, []).append(pair)
    decided = _adjusted([_pooled(pairs, test_share) for pairs in by_rival.values()])
    return dict(zip(by_rival, decided["outcome"], strict=True))


def _pooled(pairs: Sequence[Pair], test_share: float | None) -> Evidence:
    if test_share is not None:  # the tasks on one table share their splits
        test = corrected_t_test(np.mean([pair.lead for pair in pairs], axis=0), test_share)
        return Evidence(test.p, test.mean)
    if all(pair.is_paired for pair in pairs):  # instances differ in scale, so each ranks its own leads
        signed = [np.sign(pair.lead) * rankdata(np.abs(pair.lead)) for pair in pairs]
        return Evidence(*signed_rank(np.concatenate(signed)))
    # Stouffer's method
    scores = [-np.sign(direction) * ndtri(max(p, 1e-300) / 2) for p, direction in map(_rank_sum, pairs)]
    z = sum(scores) / np.sqrt(len(scores))
    return Evidence(2 * ndtr(-abs(z)), z)


def over_problems(problem_tests: pd.DataFrame) -> pd.DataFrame:
    """The signed-rank test over problems, by rival. `problem_tests` has a row for each problem and rival.

    What it ranks is Cliff's delta, since the problems' own values have no common unit. Holm's family is the
    rivals that were asked for: that random search was added must not weaken a finding about them.
    A rival that met the reference on one problem has that problem's outcome.
    """
    rivals = problem_tests.groupby("optimizer", sort=False)
    # Rounded, so that equal deltas of either sign tie.
    results = [signed_rank(deltas.to_numpy().round(12)) for _, deltas in rivals["cliffs_delta"]]
    p, direction = np.reshape(results, (-1, 2)).T
    table = rivals[["cliffs_delta"]].mean()
    adjusted, asked_for = p.copy(), table.index != CONTROL
    adjusted[asked_for] = holm(p[asked_for])
    several = rivals.size() > 1
    table["signed_rank_p"] = np.where(several, p, np.nan)
    table["signed_rank_holm"] = np.where(several, adjusted, np.nan)
    table["outcome"] = np.where(several, _outcomes(adjusted, direction), rivals["outcome"].first())
    return table


def _outcomes(p: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return np.where(p < ALPHA, np.where(direction > 0, "win", "loss"), "tie")


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. statsmodels gives the same, but collects all garbage on each call."""
    order = np.argsort(p)
    stepped = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(stepped, 1)[np.argsort(order)]


def pairs_needed(rivals: int) -> int:
    """The fewest runs or problems with which the signed-rank test can pass Holm's: its least p is 2 / 2^n."""
    return int(np.log2(2 * rivals / ALPHA)) + 1


def cohens_d(reference: np.ndarray, rival: np.ndarray) -> float:
    """The difference of the means over the pooled deviation; infinite for two constants that differ."""
    both = np.concatenate([reference, rival])
    if (both == both[0]).all():
        return 0.0
    if len(both) < 3 or not np.isfinite(both).all():
        return np.nan
    scale = np.abs(both).max()  # errors such as 1e-200 would vanish when squared
    ours, theirs = reference / scale, rival / scale
    squares = sum(len(each) * np.var(each - each[0]) for each in (ours, theirs))
    spread = np.sqrt(squares / (len(both) - 2))
    gap = theirs.mean() - ours.mean()
    return float(gap / spread) if spread else float(np.copysign(np.inf, gap))


def cliffs_delta(reference: np.ndarray, rival: np.ndarray) -> float:
    """The share of all pairs of runs that the reference wins, minus the share it loses."""
    ordered = np.sort(reference)
    wins, not_losses = (np.searchsorted(ordered, rival, side).sum() for side in ("left", "right"))
    return float((wins + not_losses) / (len(reference) * len(rival)) - 1)
