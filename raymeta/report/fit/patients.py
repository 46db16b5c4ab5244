"""The table of patients, and the scores within their subgroups."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from raymeta.analysis.verdict import MODEL
from raymeta.report.figures import COLOURS, INK, draw_intervals, new_figure, whole_ticks
from raymeta.report.outcomes import TITLES, View
from raymeta.report.page import Block, Chart, PageTable, Section
from raymeta.wording import in_words

_PARTS_DRAWN, _LINES_SHOWN = 40, 120


def sections(view: View, file: str = "") -> list[Section]:
    """`file` holds the whole table. An earlier release made none."""
    if not view.summary["patients_table"]:
        return []
    table = pd.DataFrame(view.summary["patients_table"])
    table["characteristic"] = table["characteristic"].mask(table["characteristic"].duplicated(), "")
    table = table.rename(columns={"characteristic": "Characteristic", "level": "Level"})
    caption = "Patients by cohort and outcome. One with several samples is described by the first."
    return [Section("The patients", [PageTable(table, caption, file=file, limit=_LINES_SHOWN)])]


def subgroups(view: View) -> list[Block]:
    parts = view.summary["subgroups"]
    if not parts:
        return []
    text = (
        "The same predictions, scored within each subgroup. Small subgroups differ by chance, so judge by "
        "the intervals, which are not adjusted for their number. A dash marks a score that a subgroup's "
        "samples cannot define."
    )
    names = [f"{part['column']}: {part['level']}" for part in parts]
    return [text, *by_part(view, parts, names, heading="Subgroup", chart="subgroups")]


def by_part(
    view: View, parts: Sequence[Mapping[str, Any]], names: Sequence[str], *, heading: str, chart: str
) -> list[Block]:
    """A forest plot and a table of the scores of `parts` of the samples, such as sites or subgroups."""
    counts = [name for name in ("samples", "patients", "events") if name in parts[0]]
    metrics = [name for name in parts[0] if name in TITLES]
    rows = [
        {heading: name}
        | {count.capitalize(): part[count] for count in counts}
        | {TITLES[metric]: view.estimate(metric, part[metric]) for metric in metrics}
        for name, part in zip(names, parts, strict=True)
    ]

    drawn = parts[:_PARTS_DRAWN]
    estimates = [part[view.primary] for part in drawn] + [view.summary["scores"][MODEL][view.primary]]
    figure, axes = new_figure(7.0, 0.8 + 0.32 * len(estimates))
    draw_intervals(axes, pd.DataFrame(estimates, dtype=float), [COLOURS[0]] * len(drawn) + [INK])
    labels = [f"{name} (n = {part['samples']:,})" for name, part in zip(names, drawn, strict=False)]
    whole = "The sites' mean" if view.summary["within_sites"] else "All together"
    whole_ticks(axes.yaxis, [*labels, whole], width=44)
    axes.set_xlabel(TITLES[view.primary])
    caption = f"{TITLES[view.primary]} of each, with 95% intervals."
    if len(drawn) < len(parts):
        caption += f" The first {len(drawn)} are drawn."
    return [Chart(chart, figure, caption), PageTable(pd.DataFrame(rows), limit=len(rows))]


def subgroup_columns(view: View) -> str:
    """Their names, for a sentence."""
    return in_words(dict.fromkeys(part["column"] for part in view.summary["subgroups"]))
