"""A comparison's tables as a paper has them, and a LaTeX document of all tables and figures."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pandas as pd

from raymeta.analysis.case import Case, titles
from raymeta.analysis.comparison import MARKS, OUTCOMES, STATISTICS, tested_statistic
from raymeta.report.compare.study import Study
from raymeta.report.figures import FULL
from raymeta.report.page import Chart
from raymeta.results.typeset import Cell, Row, Table, latex_text, to_latex, to_markdown

DOCUMENT = "report.tex"
HEADINGS = {
    "auc": "AUC",
    "mcc": "MCC",
    "cohens_d": "Cohen's d",
    "cliffs_delta": "Cliff's delta",
    "dim": "D",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "c_index": "Harrell's C",
    "t0": "T0",
    "t1": "T1",
    "t2": "T2",
    "complexity": "(T2 - T1) / T0",
}
_ONLY_IN_THE_FILE = re.compile(r"_p$|_outcome$|^rank_sum_reference|^seconds_per_(iteration|evaluation)")
Notation = Callable[[float], str]


def heading(column: str) -> str:
    return HEADINGS.get(column, column.replace("_holm", " p").replace("_", " ").capitalize())


def attachments(study: Study, charts: Sequence[Chart]) -> dict[str, str]:
    """Each table as Markdown and LaTeX, and the document, by their paths."""
    names = [name for name in _TABLES if study.has_table(name)]
    files = {}
    for name in names:
        tables = _TABLES[name][1](study)
        files[f"tables/{name}.md"] = to_markdown(tables)
        files[f"tables/{name}.tex"] = to_latex(tables)
    return files | {DOCUMENT: _document(study, names, charts)}


def _document(study: Study, tables: Sequence[str], charts: Sequence[Chart]) -> str:
    lines = [
        r"\documentclass{article}",
        r"\usepackage[margin=25mm]{geometry}",
        r"\usepackage{graphicx}",
        r"\setlength{\parindent}{0pt}",
        r"\begin{document}",
        *(
            latex_text(text) + r"\par\smallskip"
            for text in [study.summary["finding"], *study.summary["notes"]]
        ),
    ]
    for name in tables:
        lines += [rf"\subsection*{{{_TABLES[name][0]}}}", rf"\input{{tables/{name}}}"]
    for chart in charts:
        share = min(chart.figure.get_figwidth() / FULL, 1)
        size = rf"width={share:.2f}\linewidth,height=0.85\textheight,keepaspectratio"
        picture = rf"\centering\includegraphics[{size}]{{figures/{chart.name}.pdf}}"
        lines.append(
            rf"\par\bigskip\parbox{{\linewidth}}{{{picture}\\ \footnotesize {latex_text(chart.caption)}}}"
        )
    return "\n".join([*lines, r"\end{document}", ""])


# Numbers


def scientific(number: float) -> str:
    return f"{number:.2E}"


def _fixed(decimals: int) -> Notation:
    return lambda number: f"{number:z.{decimals}f}"


def notation_of(cases: Iterable[Case]) -> Notation:
    """One for a whole table. Errors span many orders of magnitude, and scores and volumes do not."""
    are_scores = all(case.test_share or case.objectives for case in cases)
    return _fixed(4) if are_scores else scientific


def _cell(number: Any, notation: Notation) -> Cell:
    if pd.isna(number):
        return Cell("")
    return Cell("∞" if number == math.inf else notation(number))


def _with_best(numbers: pd.Series, notation: Notation, sign: int = 1, eligible: Any = True) -> list[Cell]:
    """Cells in which the lowest (with `sign` -1, the highest) is bold, and so is any that prints the same."""
    contenders = numbers[numbers.notna() & eligible & (numbers.abs() < math.inf)]
    best = notation(sign * (sign * contenders).min()) if len(contenders) else None
    cells = {name: _cell(number, notation) for name, number in numbers.items()}
    return [cell._replace(bold=cell.text == best and name in contenders) for name, cell in cells.items()]


def _row(*keys: str) -> list[Cell]:
    return [Cell(key) for key in keys]


# Problems by optimizers


def means(study: Study) -> list[Table]:
    """One table, or one for each dimension if functions come in several."""
    names = [case.problem for case in study.cases]
    by_dim: dict[int | None, list[Case]] = {}
    for case in study.cases:
        by_dim.setdefault(case.dim if names.count(case.problem) > 1 else None, []).append(case)
    return [means_table(study, cases, study.entered, dim) for dim, cases in by_dim.items()]


def means_table(study: Study, cases: Sequence[Case], names: Sequence[str], dim: int | None = None) -> Table:
    """Each problem's statistics. A mark stands beside the one that was tested."""
    summary, tests = study.table("summary"), study.table("tests")
    notation = notation_of(cases)
    groups = []
    for case, title in zip(cases, titles(cases), strict=True):
        results = case.rows(summary).set_index("optimizer").reindex(names)
        marks = case.rows(tests).set_index("optimizer")["outcome"].map(MARKS).reindex(names).fillna("")
        rows: list[Row] = []
        for statistic in dict.fromkeys(["mean", "std", tested_statistic(case)]):
            eligible = _can_be_best(results, statistic, case)
            cells = _with_best(results[statistic], notation, case.sign, eligible)
            if statistic == tested_statistic(case):
                cells = [cell._replace(mark=mark.strip()) for cell, mark in zip(cells, marks, strict=True)]
            rows.append(_row("" if rows else title, statistic) + cells)
        if case.constrained and results["feasible"].min() < 1:
            rows.append(_row("", "feasible") + [_cell(share, _percent) for share in results["feasible"]])
        groups.append(rows)

    measures = " or ".join(dict.fromkeys(case.measure for case in cases))
    where = f" in {dim} dimensions" if dim else ""
    note = (
        f"The {measures}{where}, with the best in bold. By the {study.summary['test']} with Holm's "
        f"correction at 0.05, {study.reference} is better (+), not clearly different (=) or worse (-)."
    )
    if "outcome_holm" in tests:
        note += " Against runs with other seeds, the rank-sum test decides."
    if "feasible" in summary and summary["feasible"].min() < 1:
        note += " The statistics are of the feasible runs."
    return Table(["Problem", "", *names], groups, 2, _footer(study, cases, names, summary, tests), note)


def _can_be_best(results: pd.DataFrame, statistic: str, case: Case) -> Any:
    """Those with the largest share of feasible runs. None, if a paper leaves this statistic out."""
    lacks_it = results[statistic].isna() & results["mean"].notna()
    if statistic == "std" or lacks_it.any():
        return False
    if not case.constrained:
        return True
    shares = results["feasible"].fillna(1)  # as published means are taken to be
    return shares == shares.max()


def _percent(share: float) -> str:
    return f"{share if share == 1 else min(share, 0.99):.0%}"


def _footer(
    study: Study, cases: Sequence[Case], names: Sequence[str], summary: pd.DataFrame, tests: pd.DataFrame
) -> list[Row]:
    """The reference's wins, ties and losses, and the mean ranks."""
    if len(cases) == len(study.cases):  # then as in the finding, where a function's instances count once
        standings = study.ranks.set_index("optimizer")
        counts = standings[[f"reference_{plural}" for plural in OUTCOMES.values()]].dropna().astype(int)
        ranks = standings["mean_rank"]
    else:
        outcomes = pd.concat([case.rows(tests) for case in cases])
        counts = pd.crosstab(outcomes["optimizer"], outcomes["outcome"]).reindex(
            columns=list(OUTCOMES), fill_value=0
        )
        ranks = pd.concat([case.rows(summary) for case in cases]).groupby("optimizer")["rank"].mean()
    tallies = ["/".join(map(str, counts.loc[name])) if name in counts.index else "" for name in names]
    return [_row("+/=/-", "", *tallies), _row("Mean rank", "") + _with_best(ranks.reindex(names), _fixed(2))]


def summary(study: Study) -> list[Table]:
    """Every statistic, with a row for each problem and optimizer."""
    table = study.table("summary")
    notation = notation_of(study.cases)
    groups = []
    for case, title in zip(study.cases, titles(study.cases), strict=True):
        results = case.rows(table).set_index("optimizer")
        columns = [
            _with_best(results[name], notation, case.sign, _can_be_best(results, name, case))
            for name in STATISTICS
        ]
        columns.append(_with_best(results["rank"], _fixed(1)))
        rows = [
            _row("", str(name)) + list(cells) for name, *cells in zip(results.index, *columns, strict=True)
        ]
        rows[0][0] = Cell(title)
        groups.append(rows)
    return [Table(["Problem", "Optimizer", *map(heading, [*STATISTICS, "rank"])], groups, keys=2)]


def designs(study: Study) -> list[Table]:
    """For each design, the best run of each optimizer."""
    table = study.table("designs")
    tables = []
    for case, title in zip(study.cases, titles(study.cases), strict=True):
        rows = case.rows(table)
        if rows.empty:
            continue
        values = rows.pivot(index="quantity", columns="optimizer", values="value")
        values = values.loc[rows["quantity"].unique(), rows["optimizer"].unique()]
        is_feasible = rows.groupby("optimizer", sort=False)["feasible"].first()
        is_constraint = values.index.str.fullmatch(r"g\d+")
        variables = [
            _row(str(name)) + [_cell(value, "{:#.8g}".format) for value in row]
            for name, row in values[~is_constraint].drop("cost").iterrows()
        ]
        constraints = [
            _row(str(name)) + [_cell(value, scientific) for value in row]
            for name, row in values[is_constraint].iterrows()
        ]
        footer = [_row("Cost") + _with_best(values.loc["cost"], "{:#.10g}".format, case.sign, is_feasible)]
        if not is_feasible.all():
            footer.append(_row("Feasible", *is_feasible.map({True: "yes", False: "no"})))
        definition = study.summary["definitions"].get(case.problem, "")
        note = f"The best run on {title}. A constraint g is met where it is at most 0. {definition}".strip()
        tables.append(Table([title, *values.columns], [variables, constraints], 1, footer, note))
    return tables


def running_times(study: Study) -> list[Table]:
    table = study.table("ert")
    targets = table["target"].unique()
    groups = []
    for case, title in zip(study.cases, titles(study.cases), strict=True):
        results = case.rows(table).set_index("optimizer")
        if results.empty:
            continue
        by_target = [results[results["target"] == target] for target in targets]
        columns = [_with_best(each["ert"], _fixed(0)) for each in by_target]
        solved = [Cell(f"{each.successes}/{each.runs}") for each in by_target[-1].itertuples()]
        names = by_target[-1].index
        rows = [
            _row("", str(name)) + list(cells) for name, *cells in zip(names, *columns, solved, strict=True)
        ]
        rows[0][0] = Cell(title)
        groups.append(rows)
    note = (
        "The expected running time to each error: the evaluations of all runs until they reach it, "
        "divided by the number that do. The last column counts the runs that reach the last error."
    )
    return [
        Table(["Problem", "Optimizer", *(f"{each:.0E}" for each in targets), "Solved"], groups, 2, note=note)
    ]


def sensitivity(study: Study) -> list[Table]:
    """For each parameter that has several values, problems by values."""
    notation = notation_of(study.cases)
    tables = []
    for (optimizer, parameter), rows in study.table("sensitivity").groupby(
        ["optimizer", "parameter"], sort=False
    ):
        values = list(rows["value"].unique())
        groups = []
        for case, title in zip(study.cases, titles(study.cases), strict=True):
            results = case.rows(rows).set_index("value").reindex(values)
            # Under constraints a better mean may rest on fewer feasible runs, which the rank allows for.
            eligible = results["rank"] == results["rank"].min() if case.constrained else True
            groups.append([_row(title) + _with_best(results["mean"], notation, case.sign, eligible)])
        footer = _row("Mean rank") + _with_best(study.mean_ranks(rows, "value").reindex(values), _fixed(2))
        note = f"The mean result of {optimizer} for each value of {parameter}, with the best in bold."
        tables.append(Table([str(parameter), *values], groups, 1, [footer], note))
    return tables


# Tables that keep the layout of their files


def _plain(name: str, *keys: str, note: str = "") -> Callable[[Study], list[Table]]:
    def typeset(study: Study) -> list[Table]:
        table = study.table(name).dropna(axis="columns", how="all")
        first = [key for key in keys if key in table]
        others = [each for each in table.columns.drop(first) if not _ONLY_IN_THE_FILE.search(each)]
        columns = [_row(*table[key].astype(str)) for key in first] + [_column(table[each]) for each in others]
        header = [heading(each) for each in (*first, *others)]
        return [Table(header, [[row] for row in zip(*columns, strict=True)], len(first), note=note)]

    return typeset


def _column(values: pd.Series) -> list[Cell]:
    """In one notation."""
    if pd.api.types.is_bool_dtype(values):
        return _row(*values.map({True: "yes", False: "no"}))
    if not pd.api.types.is_numeric_dtype(values):
        return _row(*values.fillna("").astype(str))
    sizes = values[(values != 0) & (values.abs() < math.inf)].abs()
    notation = _fixed(3)
    if values.name == "mean_rank":
        return _with_best(values, _fixed(2))
    if str(values.name).endswith("_holm") or not sizes.between(1e-3, 1e4).all():
        notation = scientific
    if (sizes % 1 == 0).all() and (sizes < 1e9).all() and not str(values.name).endswith(("_holm", "_delta")):
        notation = _fixed(0)
    return [_cell(value, notation) for value in values]


COMPLEXITY = (
    "Seconds. T0 is the organisers' loop of arithmetic, T2 the mean of five runs of 200,000 evaluations, and "
    "T1 their time in the function."
)
_TABLES: dict[str, tuple[str, Callable[[Study], list[Table]]]] = {
    "means": ("Results", means),
    "held_out": ("Held-out scores", _plain("held_out", "problem", "optimizer")),
    "ranks": ("Standings", _plain("ranks", "optimizer")),
    "designs": ("Best designs", designs),
    "ert": ("Expected running times", running_times),
    "sensitivity": ("Sensitivity", sensitivity),
    "complexity": ("Complexity", _plain("complexity", "suite", "dim", "optimizer", note=COMPLEXITY)),
    "summary": ("Statistics", summary),
    "tests": (
        "Tests",
        _plain("tests", "problem", "dim", "optimizer", note="p-values are adjusted by Holm's method."),
    ),
    "centre_bias": ("Centre bias", _plain("centre_bias", "optimizer", "function")),
}
