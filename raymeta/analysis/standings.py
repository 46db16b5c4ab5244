"""A comparison's finding, in plain sentences."""

from collections.abc import Sequence

import pandas as pd

from raymeta.analysis.case import Case, titles
from raymeta.analysis.comparison import Comparison
from raymeta.analysis.pairwise import runs_needed
from raymeta.analysis.ranks import ALPHA
from raymeta.analysis.resampled import corrected_t_test
from raymeta.wording import counted, in_words

NAMES_SHOWN = 4


def finding(comparison: Comparison, cases: Sequence[Case], reference: str) -> str:
    """Who leads, and whether the lead is more than chance."""
    if len(comparison.ranks) == 1:
        return f"Only {reference} took part, so there is nothing to compare it with."
    ranked = comparison.ranks.dropna(subset="mean_rank").set_index("optimizer")["mean_rank"]
    leaders = list(ranked.index[ranked == ranked.min()])
    subject = f"{few_names(leaders)} {'has' if len(leaders) == 1 else 'share'} the best mean"
    if len(cases) == 1:
        leader = comparison.summary.set_index("optimizer").loc[leaders[0]]
        opening = f"On {titles(cases)[0]}, {subject} {cases[0].measure}, {leader['mean']:.4g}."
        if leader.get("feasible", 1) == 0:
            opening = f"On {titles(cases)[0]}, no run found a feasible point."
        elif comparison.summary.get("feasible", pd.Series(1)).min() < 1:
            opening = (
                f"On {titles(cases)[0]}, the lead goes to {few_names(leaders)}, "
                f"with {leader['feasible']:.0%} of runs feasible and a mean "
                f"{cases[0].measure} of {leader['mean']:.4g} in those."
            )
        return f"{opening} {_reference_standing(comparison, reference)}"
    opening = f"Over {len(cases)} problems, {subject} rank, {ranked.min():.2f} of {len(ranked)}"
    _, _, p, difference = comparison.ranking
    if p is None or difference is None:
        return f"{opening}."
    if p >= ALPHA:
        return (
            f"{opening}, but these problems are too few, or the results too mixed, to order the optimizers."
        )
    close = list(ranked.index[(ranked > ranked.min()) & (ranked < ranked.min() + difference)])
    return f"{opening}, but no clear lead over {few_names(close)}." if close else f"{opening}, a clear lead."


def cautions(comparison: Comparison, cases: Sequence[Case], reference: str, runs: int) -> list[str]:
    """What a reader could take amiss."""
    notes = []
    rivals = len(comparison.ranks) - 1
    if rivals and any(case.test_share is None for case in cases) and runs < runs_needed(rivals):
        notes.append(
            f"With {counted(runs, 'run')} the signed-rank test cannot show a difference, so every outcome is "
            f"a tie. Against {counted(rivals, 'rival')} it needs {runs_needed(rivals)} runs or more."
        )
    elif unbeaten := int(comparison.tests.query("optimizer == 'random'")["outcome"].ne("win").sum()):
        where = f" on {unbeaten} of the {len(cases)} problems" if len(cases) > 1 else ""
        notes.append(f"{reference} is not clearly better than random search{where}.")
    return notes


def against_baselines(case: Case, runs: pd.DataFrame, baselines: pd.DataFrame) -> list[str]:
    """A sentence, unless the best optimizer on this task is clearly better than the best baseline."""
    leader, scores = max(
        case.rows(runs).groupby("optimizer", sort=False)[case.column], key=lambda each: each[1].mean()
    )
    baseline, plain = max(
        baselines.groupby("model", sort=False)[case.column], key=lambda each: each[1].mean()
    )
    test = corrected_t_test(scores.to_numpy() - plain.to_numpy(), case.test_share or 0)
    if test.low > 0:
        return []
    standing = "is clearly worse than" if test.high < 0 else "is not clearly different from"
    return [
        f"On {case.problem}, the best optimizer ({leader}, {scores.mean():.3f}) {standing} the baseline "
        f"{baseline} ({plain.mean():.3f}), which needs no search."
    ]


def _reference_standing(comparison: Comparison, reference: str) -> str:
    rivals = comparison.tests.groupby("outcome")["optimizer"].agg(list)
    phrases = {
        "win": "clearly better than",
        "loss": "clearly worse than",
        "tie": "not clearly different from",
    }
    parts = [f"{phrase} {few_names(rivals[key])}" for key, phrase in phrases.items() if key in rivals]
    return f"The reference, {reference}, is {'; '.join(parts)}."


def few_names(names: Sequence[str]) -> str:
    return in_words(names, limit=NAMES_SHOWN)
