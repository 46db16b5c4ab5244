"""The entries of a table as runs and means of this study: checked, and as errors."""

import math
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from raymeta.analysis.case import Reported
from raymeta.analysis.standings import few_names
from raymeta.errors import UserError, listing
from raymeta.problems.bbob import BBOBProblem
from raymeta.problems.problem import SOLVED
from raymeta.studies.compare.functions import FunctionBenchmark
from raymeta.studies.compare.included.layouts import RUN, Entry
from raymeta.studies.compare.included.sources import Included, Source, refuse_budget, refuse_missing
from raymeta.studies.compare.records import Record, Run

FEWEST_DIGITS = 3  # 300 is taken for 3.00E+02, not for 3E+02
# Raw values gather just above the optima, where errors have no reason to be.
AT_OPTIMUM, NEAR_OPTIMUM, PROBLEMS_NEAR = 0.02, 1.0, 3  # two shares of the optimum, and a count


def as_included(entries: list[Entry], source: Source, benchmarks: Sequence[FunctionBenchmark]) -> Included:
    table = pd.DataFrame(entries, columns=list(Entry._fields))
    _check_problems(table, benchmarks)
    notes = _assumptions(table, source, benchmarks)
    if source.dim is not None:
        table["dim"] = table["dim"].fillna(source.dim)
    if source.evaluations is not None:
        table["evaluations"] = source.evaluations
    table = table[table["problem"].isin([each.case.problem for each in benchmarks])]
    table = table.assign(rounding=table.groupby("optimizer")["number"].transform(_rounding))

    results = {
        str(name): {each: _rows_on(each, rows, str(name)) for each in benchmarks}
        for name, rows in table.groupby("optimizer", sort=False)
    }
    are_errors = _kinds(results, source)
    included = Included([], [], notes)
    for name, by_benchmark in results.items():
        has_runs = all((rows["statistic"] == RUN).any() for rows in by_benchmark.values())
        for benchmark, rows in by_benchmark.items():
            rows = _with_errors(rows, benchmark, are_errors[name], name)
            _check_budget(rows, benchmark, name)
            if has_runs:
                included.runs.extend(_runs(rows[rows["statistic"] == RUN], benchmark, name, source))
            else:
                included.reported.append(_reported(rows, benchmark, name))
    notes += _descriptions(included, are_errors, source)
    return included


# Problems, dimensions and budgets


def _check_problems(table: pd.DataFrame, benchmarks: Sequence[FunctionBenchmark]) -> None:
    found = set(table["problem"])
    wanted = list(dict.fromkeys(each.case.problem for each in benchmarks))
    if not found & set(wanted):
        theirs = listing(table["problem"].unique(), 5)
        raise UserError(f"Its problems are {theirs}, and this study's are {listing(wanted, 5)}.")
    if {"cec2017-f2", "cec2017-f29"} <= found and "cec2017-f30" not in found:
        raise UserError(
            "It counts CEC2017 from 1 to 29, as the revised report does. Here the functions have the numbers "
            "of the organisers' code, so add 1 to each from F2 on."
        )
    has_several_dims = len(wanted) < len(benchmarks)
    if has_several_dims and table["dim"].isna().any():
        raise UserError("It does not give its dimensions, and this study has several. Add a column dim.")


def _assumptions(table: pd.DataFrame, source: Source, benchmarks: Sequence[FunctionBenchmark]) -> list[str]:
    notes = []
    for column, what in (("evaluations", "budget"), ("dim", "dimension")):
        is_fixed = column == "dim" and all(each.problem.variable_names for each in benchmarks)
        if table[column].isna().all() and getattr(source, column) is None and not is_fixed:
            otherwise = f", or write {source.path}:{column}=N" if source.path else ""
            notes.append(
                f"The {what} is not given in {source.name}, and was taken to be this study's. To have that "
                f"checked, add a column {column}{otherwise}."
            )
    return notes


def _rows_on(benchmark: FunctionBenchmark, table: pd.DataFrame, optimizer: str) -> pd.DataFrame:
    case = benchmark.case
    on_problem = table[table["problem"] == case.problem]
    rows = on_problem[on_problem["dim"].fillna(case.dim) == case.dim]
    if rows["number"].isna().all():
        other_dims = on_problem["dim"].drop(rows.index).astype(int).tolist()
        raise refuse_missing(case.problem, case.dim, optimizer, other_dims)
    # One optimizer may have fewer runs than the table has room for. A gap among them is a run that is lost.
    runs = rows.loc[rows["statistic"] == RUN, "number"]
    gaps = runs.isna() & runs.bfill().notna()
    if gaps.any():
        raise UserError(f"Run {gaps.argmax() + 1} of {optimizer} on {case.problem} has no result.")
    rows = rows.dropna(subset="number")
    if not rows["statistic"].isin([RUN, "mean"]).any():
        raise UserError(f"It has neither the runs nor the mean of {optimizer} on {case.problem}.")
    return rows


def _check_budget(rows: pd.DataFrame, benchmark: FunctionBenchmark, optimizer: str) -> None:
    """A competition ends a run once it is solved, so such a run may have spent less."""
    spent = rows["evaluations"]
    is_solved = (rows["error"] == 0) & (rows["statistic"] == RUN)
    differs = (spent > benchmark.evaluations) | ((spent < benchmark.evaluations) & ~is_solved)
    if differs.any():
        raise refuse_budget(benchmark.case.problem, optimizer, spent[differs].max(), benchmark.evaluations)


# Raw values or errors


def _kinds(results: dict[str, dict[FunctionBenchmark, pd.DataFrame]], source: Source) -> dict[str, bool]:
    """By optimizer, whether its numbers are errors. One whose own do not show it goes with the others."""
    if source.values is not None:
        return dict.fromkeys(results, source.values == "errors")
    shown = {name: _are_errors(by_benchmark) for name, by_benchmark in results.items()}
    kinds = {kind for kind in shown.values() if kind is not None}
    unclear = [name for name, kind in shown.items() if kind is None]
    if unclear and len(kinds) != 1:
        otherwise = f", or write {source.path}:values=raw or :values=errors" if source.path else ""
        raise UserError(
            f"The results of {few_names(unclear)} could be raw values, or errors (value minus optimum). Say "
            f"which by a heading such as 'error' or 'raw mean'{otherwise}."
        )
    return {name: min(kinds) if kind is None else kind for name, kind in shown.items()}


def _are_errors(by_benchmark: dict[FunctionBenchmark, pd.DataFrame]) -> bool | None:
    """None if the numbers could be either."""
    headed = {kind for rows in by_benchmark.values() for kind in rows["kind"].dropna()}
    if headed:
        return "errors" in headed
    excesses = []  # of each problem's lowest number over its optimum, as a share of that
    for benchmark, rows in by_benchmark.items():
        problem = benchmark.problem
        if isinstance(problem, BBOBProblem):  # each instance has another optimum
            return None
        if not problem.optimum:
            continue
        results = rows[rows["statistic"] != "std"]
        lowest = (results["number"] + results["rounding"]).min() + SOLVED
        if problem.constrained or lowest < 0:
            return False  # a design is reported by its cost, and no error is negative
        excesses.append((lowest - problem.optimum) / abs(problem.optimum))
    if not excesses:  # then there is no difference
        return False
    if min(excesses) < 0:
        return True
    problems_near = sum(excess < NEAR_OPTIMUM for excess in excesses)
    return False if min(excesses) < AT_OPTIMUM or problems_near >= PROBLEMS_NEAR else None


def _with_errors(
    rows: pd.DataFrame, benchmark: FunctionBenchmark, are_errors: bool, optimizer: str
) -> pd.DataFrame:
    """`rows` with the columns `best` and `error`. A deviation is the same in both."""
    problem = benchmark.problem
    if problem.optimum is None:
        if are_errors:
            raise UserError(f"It gives errors, and {problem.name} has no known optimum. Give raw values.")
        return rows.assign(best=rows["number"], error=math.nan)
    is_bbob = isinstance(problem, BBOBProblem)
    if is_bbob and not are_errors:
        raise UserError("Raw values on BBOB depend on each run's instance. Give errors.")

    is_result = rows["statistic"] != "std"
    errors = rows["number"] - (0 if are_errors else problem.optimum * is_result)
    too_low = (errors < -(rows["rounding"] + problem.tolerance)) & (rows["violation"] == 0)
    if too_low.any():
        lowest = rows["number"][too_low].min()
        optimum = 0 if are_errors else problem.optimum
        raise UserError(
            f"{optimizer} has {lowest:.10g} on {problem.name}, which is below the optimum of {optimum:.10g}. "
            f"So it is another problem, or another variant of it. {problem.formulation}".strip()
        )
    errors = errors.where(errors > problem.tolerance, 0.0)
    best = (errors + problem.optimum) if are_errors else rows["number"]
    return rows.assign(best=math.nan if is_bbob else best, error=errors)


def _rounding(numbers: pd.Series) -> pd.Series:
    """Half a unit of the last digit, if all were printed to as many significant digits as the longest."""
    finite = numbers[np.isfinite(numbers)]
    digits = max([FEWEST_DIGITS, *map(_significant_digits, finite)])
    magnitudes = np.floor(np.log10(finite[finite != 0].abs()))
    return (0.5 * 10.0 ** (magnitudes + 1 - digits)).reindex(numbers.index, fill_value=0.0)


def _significant_digits(number: float) -> int:
    return len(Decimal(repr(number)).normalize().as_tuple().digits)


# What the study takes in


def _runs(rows: pd.DataFrame, benchmark: FunctionBenchmark, optimizer: str, source: Source) -> list[Run]:
    case = benchmark.case
    runs = []
    for number, row in enumerate(rows.itertuples()):
        record = Record(benchmark.evaluations, row.best, error=math.nan if row.violation else row.error)
        if case.objectives:
            record.best, record.columns["hypervolume"] = math.nan, row.best
        if case.constrained:
            record.columns |= {"feasible": row.violation == 0, "violation": row.violation}
        record.columns["rounding"] = row.rounding
        runs.append(Run(optimizer, case.problem, case.dim, number, None, record, source.name))
    return runs


def _reported(rows: pd.DataFrame, benchmark: FunctionBenchmark, optimizer: str) -> Reported:
    case = benchmark.case
    rows = rows[rows["statistic"] != RUN].set_index("statistic")
    if rows.index.has_duplicates:
        repeated = rows.index[rows.index.duplicated()][0]
        raise UserError(
            f"It has the {repeated} of {optimizer} on {case.problem} more than once. "
            "Say what each number is: in a column run or statistic, or by headings such as 'jSO std'."
        )
    if "mean" not in rows.index:
        raise UserError(f"It has the runs of {optimizer} on {case.problem}, but not on every problem.")
    statistics = rows["error" if case.column == "error" else "best"].to_dict()
    return Reported(optimizer, case.problem, case.dim, rounding=rows["rounding"]["mean"], **statistics)


def _descriptions(included: Included, are_errors: dict[str, bool], source: Source) -> list[str]:
    kinds = " and ".join(sorted({"errors" if each else "raw values" for each in are_errors.values()}))
    notes = []
    with_runs = list(dict.fromkeys(run.optimizer for run in included.runs))
    if with_runs:
        notes.append(
            f"The runs of {few_names(with_runs)} were read from {source.name}, as {kinds}. They share no "
            "seeds with ours, so the rank-sum test decides their marks."
        )
    without = list(dict.fromkeys(each.optimizer for each in included.reported))
    if without:
        notes.append(
            f"The means of {few_names(without)} were read from {source.name}, as {kinds}. Without runs there "
            "is no test on a problem: the means are ranked, and over the problems the sign test decides."
        )
    return notes
