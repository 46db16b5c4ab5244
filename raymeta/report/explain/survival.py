"""Survival: hazard ratios and Kaplan-Meier curves."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from raymeta.analysis.fdr import LEVEL
from raymeta.report.figures import (
    COLOURS,
    FULL,
    draw_intervals,
    name_ticks,
    new_figure,
    plain_log_ticks,
    safe_text,
    write_corner,
)
from raymeta.report.outcomes import View
from raymeta.report.outcomes.kaplan_meier import SHADES, draw_groups
from raymeta.report.page import Block, Chart, Notes, PageTable, Section, estimates, p_text
from raymeta.results.folder import ResultsFolder

_RATIOS_DRAWN, _CURVES_DRAWN, _COLUMNS = 30, 9, 3


def section(folder: ResultsFolder, about: Mapping[str, Any], view: View) -> Section:
    tests = folder.read_table("explain/survival.csv")
    curves = folder.read_table("explain/survival_curves.csv")
    adjusted = "adjusted_hazard_ratio" in tests
    columns = {
        "Feature": tests["feature"],
        "Log-rank p": tests["log_rank_p"],
        "Log-rank FDR": tests["log_rank_fdr"],
    }
    models = [("", "Hazard ratio", "Cox"), ("adjusted_", "Adjusted ratio", "Adjusted")]
    for prefix, title, short in models if adjusted else models[:1]:
        columns[title] = estimates(_ratios(tests, prefix), "#.3g")
        columns |= {f"{short} p": tests[f"{prefix}cox_p"], f"{short} FDR": tests[f"{prefix}cox_fdr"]}
    found = int((tests["cox_fdr"] < LEVEL).sum())
    blocks: list[Block] = [
        f"{found or 'None'} of the {len(tests)} features tested {'has' if found < 2 else 'have'} a hazard "
        f"ratio that differs from 1 at a false discovery rate (FDR) of {LEVEL}. A ratio is for a rise of one "
        "standard deviation; above 1, higher values go with earlier events.",
        Notes(about["notes"]),
        _hazard_ratios(tests.head(_RATIOS_DRAWN), adjusted),
        _kaplan_meier(tests.dropna(subset="median").head(_CURVES_DRAWN), curves, about["time"]),
        PageTable(pd.DataFrame(columns), file="explain/survival.csv"),
    ]
    return Section("Survival and the panel's features", blocks)


def _ratios(tests: pd.DataFrame, prefix: str) -> pd.DataFrame:
    return tests[[prefix + key for key in ("hazard_ratio", "low", "high")]].set_axis(
        ["mean", "low", "high"], axis=1
    )


def _hazard_ratios(tests: pd.DataFrame, adjusted: bool) -> Chart:
    figure, axes = new_figure(7.0, 0.8 + (0.28 if adjusted else 0.21) * len(tests))
    draw_intervals(axes, _ratios(tests, ""), [COLOURS[0]] * len(tests), reference=1, offset=-0.16 * adjusted)
    if adjusted:
        draw_intervals(axes, _ratios(tests, "adjusted_"), [COLOURS[1]] * len(tests), offset=0.16)
    axes.set_xscale("log")
    plain_log_ticks(axes.xaxis)
    name_ticks(axes.yaxis, list(tests["feature"]))
    axes.set_xlabel("Hazard ratio for one standard deviation")
    caption = "Cox regression with 95% intervals."
    if adjusted:
        caption += " Blue: each feature alone. Orange: adjusted."
    return Chart("hazard-ratios", figure, caption)


def _kaplan_meier(tests: pd.DataFrame, curves: pd.DataFrame, time: str) -> Chart:
    columns = min(_COLUMNS, len(tests))
    rows = -(-len(tests) // columns)
    # Placed by hand: the numbers at risk hang below the axes, where a layout engine is slow to measure them.
    width, height = FULL * columns / _COLUMNS + 0.4 * (columns < _COLUMNS), 3.0 * rows
    margins = {"left": 0.7 / width, "right": 1 - 0.2 / width, "top": 1 - 0.3 / height, "bottom": 1 / height}
    figure = Figure(figsize=(width, height))
    layout = figure.add_gridspec(rows, columns, wspace=0.3, hspace=0.8, **margins)
    end = curves["time"].max() or 1.0
    for index, test in enumerate(tests.itertuples()):
        axes = figure.add_subplot(layout[index])
        own = curves[curves["feature"] == test.feature]
        draw_groups(axes, {group: own[own["group"] == group] for group in SHADES}, end)
        axes.set_yticks([0, 0.5, 1])
        axes.set_xlabel(safe_text(time, 38), fontsize=8, labelpad=2)
        axes.set_title(safe_text(test.feature), fontsize=9)
        if pd.notna(test.log_rank_p):
            write_corner(axes, f"Log-rank {p_text(test.log_rank_p)}", "lower left")
        if index % columns == 0:
            axes.set_ylabel("Free of the event")
    caption = (
        "Kaplan-Meier curves of the features that matter most to the model, split at the median. "
        "Ticks are censored patients. Below each: the numbers at risk."
    )
    return Chart("kaplan-meier", figure, caption)
