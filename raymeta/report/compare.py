"""The report of a comparison."""

import pandas as pd

from raymeta.analysis.ranks import ALPHA
from raymeta.analysis.standings import counted
from raymeta.report import compare_curves as curves
from raymeta.report import compare_diagnostics as diagnostics
from raymeta.report import compare_ranks as standings
from raymeta.report.compare_study import Study
from raymeta.report.page import Block, Chart, Details, Facts, Notes, Page, Section, Table
from raymeta.results.folder import ResultsFolder

PROBLEMS_A_FIGURE = 12
MOST_COLUMNS = 8
MOST_ROWS = 120


def build(folder: ResultsFolder) -> Page:
    study = Study(folder)
    settings = folder.study["settings"]
    low, high = study.checkpoints[:, -1].min(), study.checkpoints[:, -1].max()
    sections = [_standings(study), _results(study), _progress(study), _behaviour(study)]
    if "diagnostics" in study.summary:
        sections.append(_centre_bias(study))
    return Page(
        title=f"{counted(len(study.names), 'optimizer')} on {counted(len(study.cases), 'problem')}",
        lead=study.summary["finding"],
        tiles={
            "Runs of each on each problem": settings["runs"],
            "Evaluations a run": f"{low:,}" if low == high else f"{low:,} to {high:,}",
            "Seconds of search, in all": study.runs["seconds"].sum(),
        },
        sections=[*sections, _method(study)],
    )


def _standings(study: Study) -> Section:
    ranking, reference = study.summary["ranking"], study.reference
    columns = {
        "optimizer": "Optimizer",
        "mean_rank": "Mean rank",
        "wins": "Wins",
        "ties": "Ties",
        "losses": "Losses",
    }
    table = study.ranks[list(columns)].rename(columns=columns)
    table = table.assign(
        **{"Mean rank": table["Mean rank"].round(2), "Seconds a run": study.ranks["seconds_per_run"]}
    )
    caption = (
        f"Ranks are by each problem's mean result; 1 is best. Wins, ties and losses are those of the reference, "
        f"{reference}, against the row's optimizer, by the {study.summary['test']} with Holm's correction."
    )
    bold = {(study.names.index(reference), 0)}
    blocks: list[Block] = [
        Notes(study.summary["notes"], warning=True),
        Table(table, caption, "tables/ranks.csv", limit=len(table), bold=bold),
    ]
    if ranking["test"]:
        verdict = "" if ranking["p"] < ALPHA else ", so no order is established"
        caption = (
            f"Critical-difference diagram. A bar joins optimizers whose mean ranks lie within Nemenyi's "
            f"critical difference of {ranking['critical_difference']:.2f}. "
            f"The p-value of {ranking['test'].replace('sign', 'the sign')} is {ranking['p']:.2g}{verdict}."
        )
        blocks.append(Chart("critical-difference", standings.critical_difference(study), caption))
    return Section("Standings", blocks)


def _results(study: Study) -> Section:
    summary, tests = (study.folder.read_table(f"tables/{name}.csv") for name in ("summary", "tests"))
    caption = "Each run's result. Boxes span the middle half of the runs, and lines reach the best and worst."
    blocks: list[Block] = [*_means(study, summary)] if len(study.cases) > 1 else []
    if study.on_data:
        held_out = study.folder.read_table("tables/held_out.csv")
        blocks.append(
            Table(
                _headed(held_out),
                "Means on held-out rows, beside logistic regression on every feature and on the F-test's best.",
                "tables/held_out.csv",
                MOST_ROWS,
            )
        )
    blocks += _by_problem(study, "boxes", standings.boxes, caption)
    tests = tests[[name for name in tests if not name.endswith(("_outcome", "_p"))]]
    details: list[Block] = [Table(_headed(summary), file="tables/summary.csv", limit=MOST_ROWS)]
    if len(tests):
        caption = f"{study.reference} against each rival: adjusted p-values, and effects that are positive where it leads."
        details.append(Table(_headed(tests), caption, "tables/tests.csv", MOST_ROWS))
    return Section(
        "Results",
        blocks + details
        if len(study.cases) == 1
        else [*blocks, Details("Statistics and tests, problem by problem", details)],
    )


def _means(study: Study, summary: pd.DataFrame) -> list[Block]:
    """Problems by optimizers, for as many of the best optimizers as fit."""
    means = study.folder.read_table("tables/means.csv", study.names)
    shown = study.prominent(MOST_COLUMNS)
    bold = set()
    for row, case in enumerate(study.cases):
        results = case.rows(summary)
        best = results.loc[results["rank"] == results["rank"].min(), "optimizer"]
        bold |= {(row, shown.index(name) + 1) for name in best if name in shown}
    measures = " or ".join(dict.fromkeys(case.measure for case in study.cases))
    caption = (
        f"Mean {measures} (and deviation), with the best in bold. "
        f"{study.reference} is clearly better (+), clearly worse (-) or neither (=)."
    )
    cells = means[shown].map(
        lambda cell: cell.replace(" +", "\xa0+").replace(" -", "\xa0-").replace(" =", "\xa0="),
        na_action="ignore",
    )
    return [
        Table(
            pd.concat([means.iloc[:, 0].rename("Problem"), cells], axis=1),
            caption,
            "tables/means.csv",
            len(means),
            bold,
        )
    ]


def _progress(study: Study) -> Section:
    own = " On data this is the search's own fitness on training rows, which is no result." * study.on_data
    caption = f"The best so far: the median run, in a band that holds the middle half of the runs.{own}"
    targets = (
        "The share of targets reached, over all runs and problems. A problem's 50 targets are evenly spaced in "
        f"log error, from a typical first point to the best that any run found.{own}"
    )
    blocks = _by_problem(study, "convergence", curves.convergence, caption)
    return Section("Progress", [*blocks, Chart("targets", curves.targets(study), targets)])


def _behaviour(study: Study) -> Section:
    diversity = (
        "Diversity: the agents' mean distance from their median, as a share of the box; median over all runs."
    )
    exploration = (
        "Exploration is diversity as a share of its peak in the run, and exploitation the rest; mean over all "
        "runs. A lone agent has neither."
    )
    times = "Median time, the objective's included. Iterations differ in size, so compare evaluations."
    blocks: list[Block] = [
        Chart("diversity", curves.diversity(study), diversity),
        Chart("exploration", curves.exploration(study), exploration),
        Chart("time", standings.times(study), times),
    ]
    return Section("Behaviour and cost", blocks)


def _centre_bias(study: Study) -> Section:
    about, table = study.summary["diagnostics"], study.folder.read_table("tables/centre_bias.csv")
    bias = (
        f"The same function with its optimum at the origin and moved away: median error of {about['runs']} runs "
        f"of up to {table['evaluations'].max():,} evaluations in {about['dim']} dimensions. A long line means "
        "that the optimizer is drawn to the origin."
    )
    landscape = (
        f"One short search of {about['landscape']} in two dimensions. Darker ground is lower, points run from "
        "early (white) to late (red), the star is the best found, and the cross is the origin."
    )
    blocks: list[Block] = [
        Chart("centre-bias", diagnostics.centre_bias(study, table), bias),
        Details("The errors", [Table(_headed(table), file="tables/centre_bias.csv", limit=len(table))]),
        Chart("landscape", diagnostics.landscape(study), landscape),
    ]
    return Section("Centre bias and landscape", blocks)


def _method(study: Study) -> Section:
    record = study.folder.study
    facts = {"Seed": f"{record['settings']['seed']}. Run by run, all optimizers get the same seed."}
    if study.on_data:
        reading, share = study.summary["reading"], record["settings"]["test_share"]
        facts["Data"] = " ".join(
            [f"{reading['samples']:,} samples and {reading['features']:,} features.", *reading["notes"]]
        )
        facts["Splits"] = (
            f"Each run holds out another {share:.0%} of the rows, stratified and with groups kept whole. "
            "Preprocessing, filtering and the search see only the rest."
        )
    facts["Files"] = (
        "runs.csv has a row a run, solutions.csv what each found, and tables/ every table as CSV, Markdown and LaTeX."
    )
    facts["Versions"] = ", ".join(f"{name} {version}" for name, version in record["versions"].items())
    return Section("Method", [Facts(facts)])


def _by_problem(study: Study, name: str, draw: curves.Grid, caption: str) -> list[Block]:
    """One figure for each dozen problems. Those after the first are folded away."""
    count = len(study.cases)
    charts: list[Block] = [
        Chart(
            f"{name}-{start // PROBLEMS_A_FIGURE + 1}" if start else name,
            draw(study, range(start, min(start + PROBLEMS_A_FIGURE, count))),
            caption,
        )
        for start in range(0, count, PROBLEMS_A_FIGURE)
    ]
    folded = Details(counted(count - PROBLEMS_A_FIGURE, "more problem"), charts[1:])
    return [charts[0], folded] if charts[1:] else charts


def _headed(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(
        columns=lambda name: (
            name.replace("_", " ")
            .replace("holm", "p")
            .capitalize()
            .replace("Cohens", "Cohen's")
            .replace("Cliffs", "Cliff's")
            .replace("Auc", "AUC")
            .replace("Mcc", "MCC")
        )
    )
