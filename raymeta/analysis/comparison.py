"""The tables of a comparison, from its rows of runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raymeta.analysis.case import Case, titles
from raymeta.analysis.pairwise import TEST_NAMES, against_reference
from raymeta.analysis.ranks import Ranking, rank_over_problems

OUTCOMES = {"win": "wins", "tie": "ties", "loss": "losses"}
MARKS = {"win": " +", "tie": " =", "loss": " -"}


@dataclass(frozen=True)
class Comparison:
    summary: pd.DataFrame  # a row for each case and optimizer
    tests: pd.DataFrame  # a row for each case and rival of the reference
    ranks: pd.DataFrame  # a row an optimizer, best first
    means: pd.DataFrame  # the table of a paper: cases by optimizers
    ranking: Ranking


def compare_runs(runs: pd.DataFrame, cases: Sequence[Case], reference: str) -> Comparison:
    """Every optimizer needs the same runs, in the same order, on each case that it takes part in."""
    summaries, tests = [], []
    for case in cases:
        losses = case.losses(runs)
        summaries.append(_labelled(_describe(losses, case, runs), case))
        rivals = {name: each for name, each in losses.items() if name != reference}
        if rivals and reference in losses:
            tests.append(_labelled(against_reference(losses[reference], rivals, case.test_share), case))
    summary = pd.concat(summaries, ignore_index=True)
    all_tests = pd.concat(tests or [pd.DataFrame(columns=["problem", "dim", "optimizer", "outcome"])])
    in_every_case = pd.concat(
        [each.set_index("optimizer")["rank"] for each in summaries], axis=1, join="inner"
    )
    ranking = rank_over_problems(in_every_case.to_numpy().T)
    ranks = pd.DataFrame({"mean_rank": ranking.mean_ranks}, index=in_every_case.index)
    return Comparison(
        summary,
        all_tests.reset_index(drop=True),
        _standings(ranks, all_tests, runs),
        _means(summary, all_tests, cases),
        ranking,
    )


def _labelled(table: pd.DataFrame, case: Case) -> pd.DataFrame:
    return table.assign(problem=case.problem, dim=case.dim)[["problem", "dim", *table.columns]]


def _describe(losses: dict[str, np.ndarray], case: Case, runs: pd.DataFrame) -> pd.DataFrame:
    ordered = np.sort(list(losses.values()), axis=1)  # so that equal samples have equal means, to the bit
    results = -ordered if case.higher_is_better else ordered
    with np.errstate(invalid="ignore", over="ignore"):
        columns = {
            "mean": results.mean(axis=1),
            "std": _deviation(results),
            "median": np.median(results, axis=1),
            "best": results[:, 0],
            "worst": results[:, -1],
        }
    table = pd.DataFrame({"optimizer": list(losses), "measure": case.measure, **columns})
    table["rank"] = table["mean"].rank(ascending=not case.higher_is_better, na_option="bottom")
    table["seconds"] = case.rows(runs).groupby("optimizer", sort=False)["seconds"].median().to_numpy()
    return table


def _deviation(results: np.ndarray) -> np.ndarray:
    """Each row's sample deviation. Scaled, as errors such as 1e-200 would vanish when squared."""
    if results.shape[1] < 2:
        return np.full(len(results), np.nan)
    offsets = results - results[:, :1]
    scale = np.maximum(np.abs(offsets).max(axis=1), np.finfo(float).tiny)
    return scale * (offsets / scale[:, None]).std(axis=1, ddof=1)


def _standings(ranks: pd.DataFrame, tests: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Mean ranks, the reference's wins, ties and losses against each optimizer, and median times."""
    table = ranks.reindex(runs["optimizer"].unique()).rename_axis("optimizer")
    columns = {"reference_": "outcome"} | (
        {"rank_sum_reference_": "rank_sum_outcome"} if "rank_sum_outcome" in tests else {}
    )
    for prefix, column in columns.items():
        for outcome, plural in OUTCOMES.items():
            counts = (tests[column] == outcome).groupby(tests["optimizer"].to_numpy()).sum()
            table[prefix + plural] = counts.astype("Int64")
    for unit, steps in (("run", 1), ("iteration", runs["iterations"]), ("evaluation", runs["evaluations"])):
        table[f"seconds_per_{unit}"] = (
            (runs["seconds"] / np.maximum(steps, 1)).groupby(runs["optimizer"]).median()
        )
    return table.sort_values("mean_rank", kind="stable").reset_index()


def _means(summary: pd.DataFrame, tests: pd.DataFrame, cases: Sequence[Case]) -> pd.DataFrame:
    """Cells such as "1203 (45) +": mean, deviation, and the reference's win (+), tie (=) or loss (-)."""
    rows = []
    for case, title in zip(cases, titles(cases), strict=True):
        marks = case.rows(tests).set_index("optimizer")["outcome"].map(MARKS)
        cells = case.rows(summary)[["optimizer", "mean", "std"]].itertuples(index=False)
        row = {name: f"{compact(mean)} ({compact(std, 2)}){marks.get(name, '')}" for name, mean, std in cells}
        rows.append({"problem": title} | {name: cell.replace(" (nan)", "") for name, cell in row.items()})
    return pd.DataFrame(rows)


def compact(number: float, digits: int = 4) -> str:
    """`digits` significant digits, or a whole number where that is shorter than an exponent."""
    return f"{number:.0f}" if 10 ** (digits - 1) <= abs(number) < 1e6 else f"{number:.{digits}g}"


def deciding_test(cases: Sequence[Case]) -> str:
    """The name of the test, or tests, behind the outcomes."""
    used = {"signed_rank" if case.test_share is None else "corrected_t" for case in cases}
    return " and the ".join(name for key, name in TEST_NAMES.items() if key in used)
