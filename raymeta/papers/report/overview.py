"""The page, and the sections for nested folds and for test functions."""

import pandas as pd
from matplotlib.ticker import MaxNLocator

from raymeta.analysis.verdict import MODEL
from raymeta.papers.parts import SUMMARY, Part, read_parts
from raymeta.papers.report.findings import finding
from raymeta.papers.report.tasks import SCORES, task_blocks
from raymeta.report.figures import COLOURS, GREY, PALE, draw_intervals, name_ticks, new_figure
from raymeta.report.fit import reading
from raymeta.report.outcomes import TITLES
from raymeta.report.page import Block, Chart, Details, Estimate, Facts, Notes, Page, PageTable, Section
from raymeta.report.writer import REPORT
from raymeta.results.folder import FINAL, ResultsFolder

_QUICK = "This was a --quick run: its budgets are too small to judge any method."
_PROTOCOL = (
    "Scaling, imputation, selection, resampling, early stopping and tuning saw training rows only. Rows that "
    "were grouped, as one patient's or as copies, stayed on one side of every split. A score from a protocol "
    "that lets test rows take part is higher, and is not comparable."
)


def build(job: ResultsFolder) -> Page:
    settings = job.study["settings"]
    quick = bool(settings.get("quick"))
    lead = _QUICK if quick else ""
    sections = []
    for part in read_parts(job):
        blocks = _BLOCKS[part.kind](job, part)
        if lead:
            blocks.insert(0, finding(job, part))
        else:  # the first part's finding heads the page
            lead = finding(job, part)
        sections.append(Section(part.title, blocks))
    shown = {
        name.replace("_", " ").capitalize(): value
        for name, value in settings.items()
        if name not in ("title", "data", "quick") and value is not None
    }
    return Page(
        title=settings["title"],
        lead=lead,
        sections=[
            *sections,
            Section("Protocol and settings", [_PROTOCOL, Facts(shown)]),
            reading.section(job.read_json(SUMMARY)["reading"]),
        ],
        tone="warning" if quick else "neutral",
        footer="Each part is a study with its own folder, files and report.",
    )


def _fit_blocks(job: ResultsFolder, part: Part) -> list[Block]:
    folder = part.open(job)
    summary = folder.read_json(SUMMARY)
    labels = {model: part.method if model == MODEL else model for model in summary["scores"]}
    rows = []
    for model, scores in summary["scores"].items():
        lead = summary["comparisons"].get(model)
        rows.append(
            {
                "Method": labels[model],
                **{TITLES[metric]: Estimate(**scores[metric]) for metric in SCORES},
                "Features": summary["panel_sizes"].get(model),
                "Lead of the first": Estimate(lead["mean"], lead["low"], lead["high"], "+.3f")
                if lead
                else None,
            }
        )
    caption = (
        "Scores on the same held-out folds, with 95% intervals; the lead is in balanced accuracy. "
        f"The last rows are simple baselines. The part's own report calls the first method {MODEL}."
    )
    figure, axes = new_figure(height=0.8 + 0.26 * len(rows))
    shades = [COLOURS[0] if model in summary["panel_sizes"] else GREY for model in labels]
    intervals = pd.DataFrame(each["balanced_accuracy"] for each in summary["scores"].values())
    draw_intervals(axes, intervals, shades)
    name_ticks(axes.yaxis, list(labels.values()), limit=40)
    axes.set_xlabel("Balanced accuracy")
    return [
        Notes(summary["notes"], warning=True),
        PageTable(pd.DataFrame(rows), caption, file=f"{part.name}/{REPORT}", bold={(0, 0)}),
        Chart(f"{part.name}-scores", figure, "Held-out scores with 95% intervals. Grey: the baselines."),
        *_panel_sizes(part.name, folder.read_table("selection.csv")),
    ]


def _panel_sizes(name: str, selection: pd.DataFrame) -> list[Chart]:
    if selection.empty:
        return []
    figure, axes = new_figure()
    for part, steps in selection.groupby("part", sort=False):
        shade, layer = (COLOURS[0], 3) if part == FINAL else (PALE, 2)
        axes.plot(range(1, len(steps) + 1), steps["size"], color=shade, zorder=layer)
    axes.set(xlabel="Iteration", ylabel="Features in the best panel")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return [
        Chart(f"{name}-panel-size", figure, "Panel size by iteration. Blue: all samples. Grey: each fold.")
    ]


def _function_blocks(job: ResultsFolder, part: Part) -> list[Block]:
    folder = part.open(job)
    ranks = folder.read_table("tables/ranks.csv")
    reference = folder.read_json(SUMMARY)["reference"]
    table = pd.DataFrame({"Optimizer": ranks["optimizer"], "Mean rank": ranks["mean_rank"]})
    for outcome in ("wins", "ties", "losses"):
        table[f"{reference}'s {outcome}"] = ranks[f"reference_{outcome}"].astype("Int64")
    table["Seconds a run"] = ranks["seconds_per_run"]
    means = PageTable(
        folder.read_table("tables/means.csv"),
        f"Mean error (deviation), and the median. By ranks, {reference} wins (+), ties (=) or loses (-).",
        file=f"{part.name}/tables/means.csv",
    )
    return [
        PageTable(table, "Every optimizer had the same number of evaluations.", file=f"{part.name}/{REPORT}"),
        Details("Each function", [means]),
    ]


_BLOCKS = {"fit": _fit_blocks, "tasks": task_blocks, "functions": _function_blocks}
