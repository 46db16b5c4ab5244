"""The section for repeated runs on data: a table for each task, and the figures of a sweep."""

from typing import Any

import pandas as pd

from raymeta.analysis.case import Case
from raymeta.analysis.pairwise import CONTROL
from raymeta.analysis.resampled import corrected_t_test
from raymeta.papers.parts import SUMMARY, Part
from raymeta.papers.report.findings import SIMPLE
from raymeta.report.figures import GREY, colour, new_grid, plain_log_ticks, safe_text
from raymeta.report.outcomes import TITLES
from raymeta.report.page import Block, Chart, Details, Estimate, Notes, PageTable
from raymeta.report.writer import REPORT
from raymeta.results.folder import ResultsFolder, open_results

SCORES = ("accuracy", "balanced_accuracy", "auc")


def task_blocks(job: ResultsFolder, part: Part) -> list[Block]:
    folder = part.open(job)
    summary = folder.read_json(SUMMARY)
    cases = [Case(**each) for each in summary["cases"]]
    runs = folder.read_table("runs.csv").replace({"optimizer": {CONTROL: "random search"}})
    if part.random_mask:
        masks = open_results(job.path / part.random_mask).read_table("runs.csv")
        runs = pd.concat([runs, masks.assign(optimizer="random mask")])
    baselines = folder.read_table("baselines.csv").rename(columns={"model": "optimizer"})
    report = f"{part.name}/{REPORT}"
    tables = [_table(case, pd.concat([case.rows(runs), baselines]), report) for case in cases]
    notes = Notes(summary["notes"])
    if part.axis is None:
        return [*tables, notes]

    label, values = part.axis
    runs[label] = runs["problem"].map({case.problem: x for case, x in zip(cases, values, strict=True)})
    metric = cases[0].column
    means = runs.groupby(["optimizer", label], sort=False).agg({metric: "mean", "seconds": "median"})
    grid = means[metric].unstack().loc[runs["optimizer"].unique()].map("{:.3f}".format)
    grid = grid.rename(columns="{:g}".format).rename_axis("Optimizer").reset_index()
    simple = baselines.groupby("optimizer")[metric].mean()[SIMPLE]
    return [
        _sweep(part.name, means, cases[0], simple),
        PageTable(grid, f"Mean {cases[0].measure}, by {label.lower()}.", file=report),
        Details("Each task, with times and baselines", [*tables, notes]),
    ]


def _table(case: Case, runs: pd.DataFrame, report: str) -> PageTable:
    """The first optimizer is the paper's own."""
    by_optimizer = {str(name): rows.set_index("run") for name, rows in runs.groupby("optimizer", sort=False)}
    ours = next(iter(by_optimizer.values()))
    rows = [
        {
            "Optimizer": name,
            **{TITLES[metric]: _mean_and_deviation(each[metric]) for metric in SCORES},
            "Features": each["panel_size"].mean(),
            "Seconds a run": each["seconds"].median(),
            "Lead of the first": None if each is ours else _lead(ours, each, case),
        }
        for name, each in by_optimizer.items()
    ]
    caption = (
        f"{case.problem}: mean held-out scores and their deviation over {len(ours)} splits. The lead is in "
        f"{case.measure}, with the corrected t-test's 95% interval. The last two rows are simple baselines. "
        "They count the classes equally, which costs plain accuracy where one class is rare."
    )
    return PageTable(pd.DataFrame(rows), caption, file=report, bold={(0, 0)})


def _mean_and_deviation(scores: pd.Series) -> str:
    if scores.count() < 2:
        return f"{scores.mean():.3f}"
    return f"{scores.mean():.3f} \N{PLUS-MINUS SIGN} {scores.std():.3f}"


def _lead(ours: pd.DataFrame, theirs: pd.DataFrame, case: Case) -> Estimate:
    differences = ours[case.column] - theirs[case.column]
    test = corrected_t_test(differences, case.test_share or 0)
    if len(differences) < 2:
        return Estimate(test.mean, None, None, "+.3f")
    return Estimate(test.mean, max(test.low, -1), min(test.high, 1), "+.3f")


def _sweep(name: str, means: pd.DataFrame, case: Case, baseline: float) -> Chart:
    """`means` is indexed by optimizer and by what the sweep varies."""
    figure, (scores, times) = new_grid(2, columns=2, height=3.6)
    for index, (optimizer, rows) in enumerate(means.groupby(level=0, sort=False)):
        rows = rows.droplevel(0).sort_index()
        line: dict[str, Any] = {
            "color": colour(index),
            "marker": "o",
            "markersize": 3.5,
            "zorder": 3 if index else 4,
        }
        scores.plot(rows[case.column], label=safe_text(optimizer), **line)
        times.plot(rows["seconds"], **line)
    scores.axhline(baseline, color=GREY, linestyle="--", linewidth=1, label="logistic, all training rows")
    times.set_yscale("log")
    plain_log_ticks(times.yaxis)
    for axes, title in ((scores, f"Mean {case.measure}"), (times, "Seconds a run")):
        axes.set(xlabel=means.index.names[1], ylabel=title, xticks=means.index.unique(1))
    figure.legend(loc="outside right upper")
    return Chart(f"{name}-sweep", figure, "Mean scores and median times, by the clock, on one core.")
