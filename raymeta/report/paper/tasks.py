"""The section for repeated runs on data: a table for each task, and the figures of a sweep."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from raymeta.analysis.case import Case
from raymeta.analysis.resampled import corrected_t_test
from raymeta.report.figures import GREY, colour, new_grid, plain_log_ticks, safe_text
from raymeta.report.outcomes import TITLES
from raymeta.report.page import Block, Chart, Details, Estimate, Notes, PageTable
from raymeta.report.paper.findings import SIMPLE, Part
from raymeta.report.writer import REPORT
from raymeta.results.folder import ResultsFolder, open_results

SCORES = ("accuracy", "balanced_accuracy", "auc")
RANDOM_MASK = "random mask"
_RENAMED = {"random": "random search"}


def task_blocks(job: ResultsFolder, name: str, part: Part) -> list[Block]:
    folder = open_results(job.path / name)
    summary, runs = folder.read_json("summary.json"), folder.read_table("runs.csv")
    runs["optimizer"] = runs["optimizer"].replace(_RENAMED)
    if part["random_mask"]:
        masks = open_results(job.path / part["random_mask"]).read_table("runs.csv")
        runs = pd.concat([runs, masks.assign(optimizer=RANDOM_MASK)])
    baselines = folder.read_table("baselines.csv").rename(columns={"model": "optimizer"})
    cases = [Case(**each) for each in summary["cases"]]
    tables = [_table(case, pd.concat([case.rows(runs), baselines]), f"{name}/{REPORT}") for case in cases]
    notes = Notes(summary["notes"])
    if part["axis"] is None:
        return [*tables, notes]
    label, values = part["axis"]
    runs[label] = runs["problem"].map({case.problem: x for case, x in zip(cases, values, strict=True)})
    metric = cases[0].column
    means = runs.groupby(["optimizer", label], sort=False).agg({metric: "mean", "seconds": "median"})
    grid = means[metric].unstack().loc[runs["optimizer"].unique()].map("{:.3f}".format)
    simple = baselines.groupby("optimizer")[metric].mean()[SIMPLE]
    return [
        _sweep(name, means, cases[0], simple),
        PageTable(
            grid.rename(columns="{:g}".format).rename_axis("Optimizer").reset_index(),
            f"Mean {cases[0].measure}, by {label.lower()}.",
            file=f"{name}/{REPORT}",
        ),
        Details("Each task, with times and baselines", [*tables, notes]),
    ]


def _table(case: Case, runs: pd.DataFrame, report: str) -> PageTable:
    """The first optimizer is the paper's own."""
    by_optimizer = {str(name): rows.set_index("run") for name, rows in runs.groupby("optimizer", sort=False)}
    ours = next(iter(by_optimizer.values()))
    rows = [
        {"Optimizer": name}
        | {TITLES[metric]: _mean_and_deviation(each[metric]) for metric in SCORES}
        | {"Features": each["panel_size"].mean(), "Seconds a run": each["seconds"].median()}
        | {"Lead of the first": None if each is ours else _lead(ours, each, case)}
        for name, each in by_optimizer.items()
    ]
    caption = (
        f"{case.problem}: mean held-out scores and their deviation over {len(ours)} splits. The lead is in "
        f"{case.measure}, with the corrected t-test's 95% interval. The last two rows are simple baselines. "
        "They count the classes equally, which costs plain accuracy where one class is rare."
    )
    return PageTable(pd.DataFrame(rows), caption, file=report, bold={(0, 0)})


def _mean_and_deviation(scores: pd.Series) -> str:
    return f"{scores.mean():.3f} \N{PLUS-MINUS SIGN} {scores.std():.3f}".removesuffix(
        " \N{PLUS-MINUS SIGN} nan"
    )


def _lead(ours: Mapping[str, pd.Series], theirs: Mapping[str, pd.Series], case: Case) -> Estimate:
    differences = ours[case.column] - theirs[case.column]
    test = corrected_t_test(differences, case.test_share or 0)
    low, high = (max(test.low, -1), min(test.high, 1)) if len(differences) > 1 else (None, None)
    return Estimate(test.mean, low, high, "+.3f")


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
