"""The tables of a comparison, from its rows of runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from raymeta.analysis.case import Case, families, titles
from raymeta.analysis.pairwise import TEST_NAMES, against_reference, over_instances, over_problems
from raymeta.analysis.ranks import Ranking, rank_over_problems

OUTCOMES = {"win": "wins", "tie": "ties", "loss": "losses"}
MARKS = {"win": " +", "tie": " =", "loss": " -"}


@dataclass(frozen=True)
class Comparison:
    summary: pd.DataFrame  # a row for each case and optimizer
    tests: pd.DataFrame  # a row for each case and rival of the reference
    ranks: pd.DataFrame  # a row an optimizer, best first, with the reference's test against it over problems
    means: pd.DataFrame  # the table of a paper: cases by optimizers
    ranking: Ranking


def compare_runs(runs: pd.DataFrame, cases: Sequence[Case], reference: str) -> Comparison:
    """Every optimizer needs the same runs, in the same order, on each case that it takes part in."""
    summary = pd.concat([_labelled(_describe(case, runs), case) for case in cases], ignore_index=True)
    if "feasible" in summary:
        summary.insert(4, "feasible", summary.pop("feasible"))

    tested = [case for case in cases if _has_rivals(case, runs, reference)]
    no_tests = pd.DataFrame(columns=["problem", "dim", "optimizer", "outcome", "cliffs_delta"])
    by_case = [_labelled(_test(case, runs, reference), case) for case in tested]
    tests = pd.concat(by_case or [no_tests], ignore_index=True)
    by_family = [_test_family(family, runs, tests, reference) for family in families(tested)]
    problem_tests = pd.concat(by_family or [no_tests], ignore_index=True)

    problem_ranks = _ranks_by_problem(summary, cases)
    ranking = rank_over_problems(problem_ranks.to_numpy().T)
    ranks = pd.DataFrame({"mean_rank": ranking.mean_ranks}, index=problem_ranks.index)
    return Comparison(
        summary, tests, _standings(ranks, problem_tests, runs), _means(summary, tests, cases), ranking
    )


def deciding_test(cases: Sequence[Case]) -> str:
    """The name of the test, or tests, behind the outcomes."""
    used = {"signed_rank" if case.test_share is None else "corrected_t" for case in cases}
    return " and the ".join(name for key, name in TEST_NAMES.items() if key in used)


def _labelled(table: pd.DataFrame, case: Case) -> pd.DataFrame:
    return table.assign(problem=case.problem, dim=case.dim)[["problem", "dim", *table.columns]]


def _violations(case: Case, runs: pd.DataFrame) -> np.ndarray:
    """(optimizers, runs), in the order of `Case.losses`."""
    rows = case.rows(runs)
    if not case.constrained:
        return np.zeros(len(rows)).reshape(rows["optimizer"].nunique(), -1)
    return np.array([each for _, each in rows.groupby("optimizer", sort=False)["violation"]], float)


# Each case's statistics


def _describe(case: Case, runs: pd.DataFrame) -> pd.DataFrame:
    """Statistics of the feasible runs. Ranks go by their share, then by their mean or else the violation."""
    losses, violations = case.losses(runs), _violations(case, runs)
    sign = -1 if case.higher_is_better else 1
    feasible = [each[violation == 0] for each, violation in zip(losses.values(), violations, strict=True)]
    statistics = pd.DataFrame([_statistics(sign * np.sort(each)) for each in feasible])
    table = pd.DataFrame({"optimizer": list(losses), "measure": case.measure, **statistics})

    shares = (violations == 0).mean(axis=1)
    mean_violations = np.sort(violations, axis=1).mean(axis=1)
    by_result = pd.Series(np.where(shares > 0, sign * table["mean"], mean_violations)).rank(
        na_option="bottom"
    )
    table["rank"] = rankdata(by_result - len(table) * rankdata(shares, "dense"))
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


# The reference against its rivals


def _has_rivals(case: Case, runs: pd.DataFrame, reference: str) -> bool:
    return {reference} < set(case.rows(runs)["optimizer"])


def _samples(case: Case, runs: pd.DataFrame) -> dict[str, np.ndarray]:
    """The losses to test. An infeasible run is worse than any feasible one, and than a less violating one."""
    losses, violations = case.losses(runs), _violations(case, runs)
    infeasible = violations > 0
    if not infeasible.any():
        return losses
    results = np.array(list(losses.values()))
    finite = results[~infeasible & np.isfinite(results)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 1)
    results = (results - low) / (high - low or 1)  # the feasible lie in [0, 1], and the rest above 2
    results[infeasible] = 2 + rankdata(violations[infeasible]) / infeasible.sum()
    return dict(zip(losses, results, strict=True))


def _test(case: Case, runs: pd.DataFrame, reference: str) -> pd.DataFrame:
    samples = _samples(case, runs)
    has_infeasible = dict(zip(samples, (_violations(case, runs) > 0).any(axis=1), strict=True))
    table = against_reference(samples.pop(reference), samples, case.test_share)
    lacks_values = table["optimizer"].map(has_infeasible) | has_infeasible[reference]
    table.loc[lacks_values, "cohens_d"] = np.nan
    return table


def _test_family(family: list[Case], runs: pd.DataFrame, tests: pd.DataFrame, reference: str) -> pd.DataFrame:
    """One row for each rival on one problem, however many cases that has."""
    rows = pd.concat([case.rows(tests) for case in family])
    if len(family) == 1:
        return rows
    outcomes = over_instances([_samples(case, runs) for case in family], reference, family[0].test_share)
    table = rows.groupby("optimizer", sort=False)[["cliffs_delta"]].mean().assign(outcome=pd.Series(outcomes))
    if family[0].test_share is None:
        table["rank_sum_outcome"] = table["outcome"]  # a rank sum cannot pool runs of different scales
    return table.reset_index()


# Over all problems


def _ranks_by_problem(summary: pd.DataFrame, cases: Sequence[Case]) -> pd.DataFrame:
    """(optimizers, problems): the mean rank over each problem's cases, of those that took part in all."""
    columns = []
    for family in families(cases):
        ranks = [case.rows(summary).set_index("optimizer")["rank"] for case in family]
        columns.append(pd.concat(ranks, axis=1, join="inner").mean(axis=1))
    return pd.concat(columns, axis=1, join="inner")


def _standings(ranks: pd.DataFrame, problem_tests: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Mean ranks, the reference's wins, ties and losses, median times, and the test over problems."""
    table = ranks.reindex(runs["optimizer"].unique()).rename_axis("optimizer")
    rivals = problem_tests["optimizer"].to_numpy()
    for prefix, column in (("reference", "outcome"), ("rank_sum_reference", "rank_sum_outcome")):
        if column in problem_tests:
            for outcome, plural in OUTCOMES.items():
                counts = (problem_tests[column] == outcome).groupby(rivals).sum()
                table[f"{prefix}_{plural}"] = counts.astype("Int64")
    if "feasible" in runs:
        table.insert(1, "feasible", runs["feasible"].astype(float).groupby(runs["optimizer"]).mean())
    for unit, steps in (("run", 1), ("iteration", runs["iterations"]), ("evaluation", runs["evaluations"])):
        seconds = runs["seconds"] / np.maximum(steps, 1)
        table[f"seconds_per_{unit}"] = seconds.groupby(runs["optimizer"]).median()
    table = table.join(over_problems(problem_tests))
    return table.sort_values("mean_rank", kind="stable").reset_index()


# The table of a paper


def _means(summary: pd.DataFrame, tests: pd.DataFrame, cases: Sequence[Case]) -> pd.DataFrame:
    """Cells such as "1203 (45), median 1190 +", where the mark is the reference's win, tie or loss."""
    rows = []
    for case, title in zip(cases, titles(cases), strict=True):
        row, marks = {"problem": title}, marks_of(case, tests)
        for name, result in case.rows(summary).set_index("optimizer").iterrows():
            cell = result_cell(result, "mean", digits=4, with_deviation=True)
            if tested_statistic(case) == "median" and result.get("feasible", 1) != 0:
                cell += f", median {compact(result['median'])}"
            row[name] = cell + marks.get(name, "")
        rows.append(row)
    return pd.DataFrame(rows)


def marks_of(case: Case, tests: pd.DataFrame) -> pd.Series:
    """By rival: whether the reference wins (+), ties (=) or loses (-)."""
    return case.rows(tests).set_index("optimizer")["outcome"].map(MARKS)


def tested_statistic(case: Case) -> str:
    """The column of the summary that a mark belongs beside. A test of ranks can go against the means."""
    return "median" if case.test_share is None else "mean"


def result_cell(result: pd.Series, statistic: str, digits: int, with_deviation: bool = False) -> str:
    """A row of the summary in brief. The share of feasible runs follows in brackets, unless it is all."""
    share = result.get("feasible", 1)
    if share == 0:
        return "infeasible"
    cell = compact(result[statistic], digits)
    if with_deviation and not np.isnan(result["std"]):
        cell += f" ({compact(result['std'], 2)})"
    if share < 1:
        cell += f" [{min(share, 0.99):.0%}]"
    return cell


def compact(number: float, digits: int = 4) -> str:
    """`digits` significant digits, or a whole number where that is shorter than an exponent."""
    return f"{number:.0f}" if 10 ** (digits - 1) <= abs(number) < 1e6 else f"{number:.{digits}g}"
