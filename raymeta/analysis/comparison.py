"""The tables of a comparison, from its rows of runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from raymeta.analysis.case import Case, Reported, Sample, families, titles
from raymeta.analysis.pairwise import TEST_NAMES, Pair, compare_pairs, over_instances, over_problems
from raymeta.analysis.ranks import Ranking, rank_over_problems

OUTCOMES = {"win": "wins", "tie": "ties", "loss": "losses"}
MARKS = {"win": " +", "tie": " =", "loss": " -"}
STATISTICS = ("mean", "std", "median", "best", "worst")


@dataclass(frozen=True)
class Comparison:
    summary: pd.DataFrame  # a row for each case and optimizer
    tests: pd.DataFrame  # a row for each case and rival of the reference that has runs
    ranks: pd.DataFrame  # a row an optimizer, best first, with the reference's test against it over problems
    means: pd.DataFrame  # the table of a paper: cases by optimizers
    ranking: Ranking


def compare_runs(
    runs: pd.DataFrame, cases: Sequence[Case], reference: str, reported: Sequence[Reported] = ()
) -> Comparison:
    """`reported` holds the optimizers of which only statistics are known. Their means are ranked."""
    samples = {case: case.samples(runs) for case in cases}
    described = [_describe(case, samples[case], runs, reported, reference) for case in cases]
    summary = pd.concat(described, ignore_index=True)
    if "feasible" in summary:
        summary.insert(4, "feasible", summary.pop("feasible"))

    tested = [case for case in cases if {reference} < set(samples[case])]
    pairs = {case: _pairs(samples[case], reference) for case in tested}
    no_tests = pd.DataFrame(columns=["problem", "dim", "optimizer", "outcome", "cliffs_delta"])
    by_case = [_test(case, pairs[case], samples[case], reference) for case in tested]
    tests = pd.concat(by_case or [no_tests], ignore_index=True)
    by_family = [_test_family(family, pairs, tests) for family in families(tested)]
    problem_tests = pd.concat(by_family or [no_tests], ignore_index=True)

    problem_ranks = _ranks_by_problem(summary, cases)
    ranking = rank_over_problems(problem_ranks.to_numpy().T)
    mean_ranks = pd.Series(ranking.mean_ranks, problem_ranks.index).reindex(summary["optimizer"].unique())
    ranks = _standings(mean_ranks, problem_tests, runs)
    ranks = ranks.join(_over_problems(problem_tests, problem_ranks, reference, reported))
    ranks = ranks.sort_values("mean_rank", kind="stable").reset_index()
    return Comparison(summary, tests, ranks, _means(summary, tests, cases), ranking)


def deciding_test(cases: Sequence[Case]) -> str:
    """The name of the test, or tests, behind the outcomes."""
    used = {"signed_rank" if case.test_share is None else "corrected_t" for case in cases}
    return " and the ".join(name for key, name in TEST_NAMES.items() if key in used)


def _labelled(table: pd.DataFrame, case: Case) -> pd.DataFrame:
    return table.assign(problem=case.problem, dim=case.dim)[["problem", "dim", *table.columns]]


# Each case's statistics


def _describe(
    case: Case, samples: dict[str, Sample], runs: pd.DataFrame, reported: Sequence[Reported], reference: str
) -> pd.DataFrame:
    """Statistics of the feasible runs, and the rank."""
    rows = {}
    for name, sample in samples.items():
        is_feasible = sample.violations == 0
        rows[name] = _statistics(case.sign * np.sort(sample.losses[is_feasible])) | {
            "feasible": is_feasible.mean(),
            "violation": np.sort(sample.violations).mean(),
            "rounding": sample.rounding.mean(),
        }
    for each in reported:
        if (each.problem, each.dim) == (case.problem, case.dim):
            rows[each.optimizer] = each._asdict() | {"feasible": 1.0}
    known = pd.DataFrame.from_dict(rows, orient="index")

    table = known[list(STATISTICS)].copy()
    table.insert(0, "measure", case.measure)
    table["rank"] = _ranks(known, case.sign, reference)
    table["seconds"] = case.rows(runs).groupby("optimizer")["seconds"].median()
    if case.constrained:
        table["feasible"] = known["feasible"][list(samples)]
    return _labelled(table.rename_axis("optimizer").reset_index(), case)


def _ranks(known: pd.DataFrame, sign: int, reference: str) -> np.ndarray:
    """Ranks go by the share of feasible runs, then by their mean or else by the violation."""
    means = known["mean"].copy()
    exact = means[known["rounding"] == 0]
    for name in known.index[known["rounding"] > 0]:
        # 3.00E+02 neither beats 300.004 nor loses to it.
        level = exact[(exact - means[name]).abs() <= known["rounding"][name]]
        if len(level):
            means[name] = level.get(reference, level.iloc[0])
    results = (sign * means).where(known["feasible"] > 0, known["violation"])
    return rankdata(results.rank(na_option="bottom") - len(known) * rankdata(known["feasible"], "dense"))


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


def _pairs(samples: dict[str, Sample], reference: str) -> dict[str, Pair]:
    samples = _with_infeasible_last(samples)
    ours = samples[reference]
    return {
        name: Pair(_as_rounded(ours.losses, theirs), theirs.losses, ours.is_paired_with(theirs))
        for name, theirs in samples.items()
        if name != reference
    }


def _with_infeasible_last(samples: dict[str, Sample]) -> dict[str, Sample]:
    """An infeasible run is worse than any feasible one, and than a less violating one."""
    losses = np.concatenate([each.losses for each in samples.values()])
    violations = np.concatenate([each.violations for each in samples.values()])
    infeasible = violations > 0
    if not infeasible.any():
        return samples
    finite = losses[~infeasible & np.isfinite(losses)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 1)
    span = high - low or 1
    losses = (losses - low) / span  # the feasible lie in [0, 1], and the rest above 2
    losses[infeasible] = 2 + rankdata(violations[infeasible]) / infeasible.sum()
    ends = np.cumsum([len(each.losses) for each in samples.values()])
    return {
        name: sample._replace(losses=scaled, rounding=sample.rounding / span)
        for (name, sample), scaled in zip(samples.items(), np.split(losses, ends[:-1]), strict=True)
    }


def _as_rounded(losses: np.ndarray, rival: Sample) -> np.ndarray:
    """A loss that would be printed as one of the rival's becomes that, so that rounding decides no test."""
    if not rival.rounding.any():
        return losses
    gaps = np.abs(losses[:, None] - rival.losses)
    nearest = gaps.argmin(axis=1)
    return np.where(gaps.min(axis=1) <= rival.rounding[nearest], rival.losses[nearest], losses)


def _test(case: Case, pairs: dict[str, Pair], samples: dict[str, Sample], reference: str) -> pd.DataFrame:
    table = compare_pairs(pairs, case.test_share)
    has_infeasible = {name: (sample.violations > 0).any() for name, sample in samples.items()}
    lacks_values = table["optimizer"].map(has_infeasible) | has_infeasible[reference]
    table.loc[lacks_values, "cohens_d"] = np.nan
    return _labelled(table, case)


def _test_family(family: list[Case], pairs: dict[Case, dict[str, Pair]], tests: pd.DataFrame) -> pd.DataFrame:
    """One row for each rival on one problem, however many cases that has."""
    rows = pd.concat([case.rows(tests) for case in family])
    if len(family) == 1:
        return rows
    outcomes = over_instances([pairs[case] for case in family], family[0].test_share)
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


def _standings(mean_ranks: pd.Series, problem_tests: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Mean ranks, the reference's wins, ties and losses, and median times."""
    table = mean_ranks.to_frame("mean_rank").rename_axis("optimizer")
    rivals = problem_tests["optimizer"].to_numpy()
    for prefix, column in (("reference", "outcome"), ("rank_sum_reference", "rank_sum_outcome")):
        if column in problem_tests:
            for outcome, plural in OUTCOMES.items():
                counts = (problem_tests[column] == outcome).groupby(rivals).sum()
                table[f"{prefix}_{plural}"] = counts.astype("Int64")
    if "feasible" in runs:
        table.insert(1, "feasible", runs["feasible"].astype(float).groupby(runs["optimizer"]).mean())
    for unit, steps in (("run", 1), ("iteration", runs["iterations"]), ("evaluation", runs["evaluations"])):
        seconds = runs["seconds"] / np.maximum(np.asarray(steps, float), 1)
        table[f"seconds_per_{unit}"] = seconds.groupby(runs["optimizer"]).median()
    return table


def _over_problems(
    problem_tests: pd.DataFrame, problem_ranks: pd.DataFrame, reference: str, reported: Sequence[Reported]
) -> pd.DataFrame:
    """Without a rival's runs, a problem only shows whose mean is better. That makes it the sign test."""
    names = list(dict.fromkeys(each.optimizer for each in reported))
    signs = []
    if reference in problem_ranks.index:
        for name in names:
            is_behind = np.sign(problem_ranks.loc[name] - problem_ranks.loc[reference])
            signs.append(pd.DataFrame({"optimizer": name, "cliffs_delta": is_behind.to_numpy()}))
    table = over_problems(pd.concat([problem_tests, *signs]).astype({"cliffs_delta": float}))
    table.loc[table.index.isin(names), "cliffs_delta"] = np.nan
    return table


# The table of a paper


def _means(summary: pd.DataFrame, tests: pd.DataFrame, cases: Sequence[Case]) -> pd.DataFrame:
    """Cells such as "1203 (45), median 1190 +", where the mark is the reference's win, tie or loss."""
    rows = []
    for case, title in zip(cases, titles(cases), strict=True):
        row, marks = {"problem": title}, marks_of(case, tests)
        for name, result in case.rows(summary).set_index("optimizer").iterrows():
            cell = result_cell(result, "mean", digits=4, with_deviation=True)
            if tested_statistic(case) == "median" and pd.notna(result["median"]):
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
