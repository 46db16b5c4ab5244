"""A comparison's finding, in plain sentences."""

from collections.abc import Sequence

import pandas as pd

from raymeta.analysis.case import Case, families, titles
from raymeta.analysis.comparison import Comparison, tested_statistic
from raymeta.analysis.pairwise import CONTROL, pairs_needed
from raymeta.analysis.resampled import corrected_t_test
from raymeta.wording import counted, in_words

NAMES_SHOWN = 4
PHRASES = {"win": "clearly better than", "loss": "clearly worse than", "tie": "not clearly different from"}


def finding(comparison: Comparison, cases: Sequence[Case], reference: str) -> str:
    """Who leads, and whether the reference's lead or lag is more than chance."""
    if len(comparison.ranks) == 1:
        return f"Only {reference} took part, so there is nothing to compare it with."
    standings = comparison.ranks.set_index("optimizer")
    ranks, outcomes = standings["mean_rank"].dropna(), standings["outcome"].dropna()
    leaders = list(ranks.index[ranks == ranks.min()])
    if len(cases) == 1:
        opening = _lead_on_one_case(comparison.summary, cases[0], leaders)
        return f"{opening} {_standing(reference, outcomes)}"

    lead = f"{_have(leaders)} the best mean rank, {ranks.min():.2f} of {len(ranks)}"
    problems = len(families(cases))
    if problems == 1:
        opening = f"On one problem ({few_names(titles(cases))}), {lead}."
        return f"{opening} {_standing(reference, outcomes)}"
    opening = f"Over {problems} problems, {lead}"
    if problems < pairs_needed(1):
        return f"{opening}, but it takes {pairs_needed(1)} problems or more to show a lead beyond them."
    if leaders != [reference] or (outcomes == "loss").any():
        return f"{opening}. {_standing(reference, outcomes)}"
    close = list(outcomes.index[outcomes == "tie"])
    if close:
        return f"{opening}, but no clear lead over {few_names(close)}."
    return f"{opening}, a clear lead."


def cautions(comparison: Comparison, cases: Sequence[Case], reference: str, runs: int) -> list[str]:
    """What a reader could take amiss."""
    notes = []
    rivals = comparison.ranks.set_index("optimizer").drop(reference)
    problems = len(families(cases))
    uses_ranks = any(case.test_share is None for case in cases)
    tested = comparison.tests["optimizer"].nunique()
    runs_needed = pairs_needed(tested) if tested and uses_ranks else 0
    if runs < runs_needed:
        notes.append(
            f"With {counted(runs, 'run')} the signed-rank test cannot show a difference, so its marks are "
            f"ties. Against {counted(tested, 'rival')} it needs {runs_needed} runs or more."
        )
    elif CONTROL in rivals.index:
        unbeaten = int(rivals.loc[CONTROL, ["reference_ties", "reference_losses"]].sum())
        where = f" on {unbeaten} of the {problems} problems" if problems > 1 else ""
        if unbeaten:
            notes.append(f"{reference} is not clearly better than random search{where}.")

    named = len(rivals.drop(CONTROL, errors="ignore"))
    if named and pairs_needed(1) <= problems < pairs_needed(named):
        notes.append(
            f"Against {named} rivals, the test over problems needs {pairs_needed(named)} problems or more "
            "to show a difference."
        )
    if 1 < problems < len(cases):
        notes.append(
            f"The {len(cases)} rows of results count as {problems} problems: a function's instances and "
            "dimensions count once, and so do the tasks on one table."
        )
    return notes


def against_baselines(case: Case, runs: pd.DataFrame, baselines: pd.DataFrame) -> list[str]:
    """A sentence, unless the best optimizer on this task is clearly better than the best baseline."""
    leader, scores = _highest_mean(case.rows(runs), "optimizer", case.column)
    baseline, plain = _highest_mean(baselines, "model", case.column)
    test = corrected_t_test(scores.to_numpy() - plain.to_numpy(), case.test_share or 0)
    if test.low > 0:
        return []
    standing = PHRASES["loss" if test.high < 0 else "tie"]
    return [
        f"On {case.problem}, the best optimizer ({leader}, {scores.mean():.3f}) is {standing} the baseline "
        f"{baseline} ({plain.mean():.3f}), which needs no search."
    ]


def few_names(names: Sequence[str]) -> str:
    return in_words(names, limit=NAMES_SHOWN)


def _highest_mean(table: pd.DataFrame, by: str, column: str) -> tuple[str, pd.Series]:
    return max(table.groupby(by, sort=False)[column], key=lambda group: group[1].mean())


def _have(names: Sequence[str]) -> str:
    return f"{few_names(names)} {'has' if len(names) == 1 else 'share'}"


def _lead_on_one_case(summary: pd.DataFrame, case: Case, leaders: list[str]) -> str:
    results = summary.set_index("optimizer")
    leader = results.loc[leaders[0]]
    if case.constrained and leader["feasible"] == 0:
        return f"On {case.problem}, no run found a feasible point."
    if case.constrained and results["feasible"].min() < 1 and pd.notna(leader["feasible"]):
        return (
            f"On {case.problem}, the lead goes to {few_names(leaders)}, with {leader['feasible']:.0%} of "
            f"runs feasible and a mean {case.measure} of {leader['mean']:.4g} in those."
        )
    lead = f"On {case.problem}, {_have(leaders)} the best mean {case.measure}, {leader['mean']:.4g}"
    tested = results[tested_statistic(case)]
    best = tested.max() if case.higher_is_better else tested.min()
    holders = list(tested.index[tested == best])
    if holders and not set(holders) & set(leaders):  # so that the tests below do not seem to contradict it
        return f"{lead}, but {_have(holders)} the best median, {best:.4g}."
    return f"{lead}."


def _standing(reference: str, outcomes: pd.Series) -> str:
    parts = []
    for outcome, phrase in PHRASES.items():
        rivals = list(outcomes.index[outcomes == outcome])
        if rivals:
            parts.append(f"{phrase} {few_names(rivals)}")
    if not parts:
        return f"The reference, {reference}, had no rival."
    return f"The reference, {reference}, is {'; '.join(parts)}."
