"""Tests of a reference optimizer against each rival. Runs are paired, and lower is better."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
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


def against_reference(
    reference: np.ndarray, rivals: Mapping[str, np.ndarray], test_share: float | None = None
) -> pd.DataFrame:
    """A row a rival. Effects are positive, and outcomes are "win", where the reference is the better.

    With `test_share` the runs are resplits of one data set. They are not independent, so the corrected
    resampled t-test replaces Wilcoxon's two. Holm's family is this call's comparisons, test by test.
    """
    table = pd.DataFrame({"optimizer": list(rivals)})
    leads = [_lead(reference, rival) for rival in rivals.values()]
    deltas = [cliffs_delta(reference, rival) for rival in rivals.values()]
    if test_share is None:
        rank_sums = [rank_sum(reference, rival) for rival in rivals.values()]
        results = {
            "signed_rank": [signed_rank(lead) for lead in leads],
            "rank_sum": list(zip(rank_sums, deltas, strict=True)),
        }
    else:
        tests = [corrected_t_test(lead, test_share) for lead in leads]
        results = {"corrected_t": [(test.p, test.mean) for test in tests]}
        table[["lead", "lead_low", "lead_high"]] = [(test.mean, test.low, test.high) for test in tests]
    for name, pairs in results.items():
        p, direction = np.transpose(pairs)
        table[f"{name}_p"], table[f"{name}_holm"] = p, holm(p)
        table[f"{name}_outcome"] = _outcomes(holm(p), direction)
    table.insert(1, "outcome", table[f"{next(iter(results))}_outcome"])
    table["cohens_d"] = [cohens_d(reference, rival) for rival in rivals.values()]
    table["cliffs_delta"] = deltas
    return table


def over_instances(
    instances: Sequence[Mapping[str, np.ndarray]], reference: str, test_share: float | None
) -> dict[str, str]:
    """The outcome against each rival on one problem, from the losses on each of its instances."""
    leads: dict[str, list[np.ndarray]] = {}
    for losses in instances:
        for rival in [name for name in losses if name != reference]:
            leads.setdefault(rival, []).append(_lead(losses[reference], losses[rival]))
    if test_share is None:  # instances differ in scale, so each ranks its own leads
        signed = [[np.sign(lead) * rankdata(np.abs(lead)) for lead in each] for each in leads.values()]
        results = [signed_rank(np.concatenate(each)) for each in signed]
    else:  # the tasks on one table share their splits
        tests = [corrected_t_test(np.mean(each, axis=0), test_share) for each in leads.values()]
        results = [(test.p, test.mean) for test in tests]
    p, direction = np.transpose(results)
    return dict(zip(leads, _outcomes(holm(p), direction).tolist(), strict=True))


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
    both = np.stack([reference, rival])
    if (both == both[0, 0]).all():
        return 0.0
    if len(reference) < 2 or not np.isfinite(both).all():
        return np.nan
    both = both / np.abs(both).max()  # errors such as 1e-200 would vanish when squared
    spread = np.sqrt((both - both[:, :1]).var(axis=1, ddof=1).mean())
    gap = both[1].mean() - both[0].mean()
    return float(gap / spread) if spread else float(np.copysign(np.inf, gap))


def cliffs_delta(reference: np.ndarray, rival: np.ndarray) -> float:
    """The share of all pairs of runs that the reference wins, minus the share it loses."""
    ordered = np.sort(reference)
    wins, not_losses = (np.searchsorted(ordered, rival, side).sum() for side in ("left", "right"))
    return float((wins + not_losses) / (len(reference) * len(rival)) - 1)


def _lead(reference: np.ndarray, rival: np.ndarray) -> np.ndarray:
    """Paired differences. Two runs that both found nothing finite are level."""
    return np.subtract(rival, reference, out=np.zeros(len(rival)), where=rival != reference)
