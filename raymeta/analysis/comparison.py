"""The tables of a comparison, from its rows of runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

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
        if len(losses) > 1 and reference in losses:
            tests.append(_labelled(_test(losses, case, runs, reference), case))
    summary = pd.concat(summaries, ignore_index=True)
    if "feasible" in summary:
        summary.insert(4, "feasible", summary.pop("feasible"))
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


def _violations(case: Case, runs: pd.DataFrame) -> np.ndarray:
    """(optimizers, runs), in the order of `Case.losses`."""
    rows = case.rows(runs)
    violations = rows["violation"] if case.constrained else pd.Series(0.0, rows.index)
    return np.array([each for _, each in violations.groupby(rows["optimizer"], sort=False)], float)


def _test(losses: dict[str, np.ndarray], case: Case, runs: pd.DataFrame, reference: str) -> pd.DataFrame:
    """An infeasible run is worse than any feasible one, and than a less violating one."""
    results, violations = np.array(list(losses.values())), _violations(case, runs)
    if (broken := violations > 0).any():
        finite = results[~broken & np.isfinite(results)]
        low, high = (finite.min(), finite.max()) if len(finite) else (0, 1)
        results = (results - low) / (high - low or 1)
        results[broken] = 2 + rankdata(violations[broken]) / broken.sum()
    samples = dict(zip(losses, results, strict=True))
    table = against_reference(samples.pop(reference), samples, case.test_share)
    partly = dict(zip(losses, map(np.any, broken), strict=True))
    table.loc[table["optimizer"].map(partly) | partly[reference], "cohens_d"] = np.nan  # it needs values
    return table


def _describe(losses: dict[str, np.ndarray], case: Case, runs: pd.DataFrame) -> pd.DataFrame:
    """Statistics of the feasible runs. Ranks go by their share, then by their mean or else the violation."""
    violations, sign = _violations(case, runs), -1 if case.higher_is_better else 1
    feasible = [each[violation == 0] for each, violation in zip(losses.values(), violations, strict=True)]
    statistics = pd.DataFrame([_statistics(sign * np.sort(each)) for each in feasible])
    table = pd.DataFrame({"optimizer": list(losses), "measure": case.measure, **statistics})
    shares = (violations == 0).mean(axis=1)
    within = np.where(shares > 0, sign * table["mean"], np.sort(violations, axis=1).mean(axis=1))
    table["rank"] = rankdata(
        pd.Series(within).rank(na_option="bottom") - len(table) * rankdata(shares, "dense")
    )
    table["seconds"] = case.rows(runs).groupby("optimizer", sort=False)["seconds"].median().to_numpy()
    return table.assign(feasible=shares) if case.constrained else table


def _statistics(results: np.ndarray) -> dict[str, float]:
    """The results come best first, so that equal samples have equal means, to the bit."""
    results = results if len(results) else np.array([np.nan])
    with np.errstate(invalid="ignore", over="ignore"):
        return {
            "mean": results.mean(),
            "std": _deviation(results),
            "median": np.median(results),
            "best": results[0],
            "worst": results[-1],
        }


def _deviation(results: np.ndarray) -> float:
    """The sample deviation. Scaled, as errors such as 1e-200 would vanish when squared."""
    if len(results) < 2:
        return np.nan
    offsets = results - results[0]
    scale = max(np.abs(offsets).max(), np.finfo(float).tiny)
    return scale * (offsets / scale).std(ddof=1)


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
    if "feasible" in runs:
        table.insert(1, "feasible", runs["feasible"].astype(float).groupby(runs["optimizer"]).mean())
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
        results = case.rows(summary).set_index("optimizer")
        cells = {name: mean_cell(each, 4, True) + marks.get(name, "") for name, each in results.iterrows()}
        rows.append({"problem": title} | cells)
    return pd.DataFrame(rows)


def mean_cell(result: pd.Series, digits: int, with_deviation: bool = False) -> str:
    """A row of the summary in brief. The share of feasible runs follows in brackets, unless it is all."""
    share = result.get("feasible", 1)
    if share == 0:
        return "infeasible"
    deviation = f" ({compact(result['std'], 2)})" if with_deviation and not np.isnan(result["std"]) else ""
    return compact(result["mean"], digits) + deviation + (f" [{min(share, 0.99):.0%}]" if share < 1 else "")


def compact(number: float, digits: int = 4) -> str:
    """`digits` significant digits, or a whole number where that is shorter than an exponent."""
    return f"{number:.0f}" if 10 ** (digits - 1) <= abs(number) < 1e6 else f"{number:.{digits}g}"


def deciding_test(cases: Sequence[Case]) -> str:
    """The name of the test, or tests, behind the outcomes."""
    used = {"signed_rank" if case.test_share is None else "corrected_t" for case in cases}
    return " and the ".join(name for key, name in TEST_NAMES.items() if key in used)
