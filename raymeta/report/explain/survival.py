"""Survival: hazard ratios and Kaplan-Meier curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from raymeta.report.figures import (
    COLOURS,
    FULL,
    GREY,
    draw_intervals,
    name_ticks,
    new_figure,
    plain_log_ticks,
    safe_text,
)
from raymeta.report.page import Block, Chart, Notes, Section, Table, estimates
from raymeta.results.folder import ResultsFolder

_RATIOS_DRAWN, _CURVES_DRAWN, _COLUMNS = 30, 9, 3
_STEPS = 300
_GROUPS = {"low": COLOURS[0], "high": COLOURS[1]}


def section(folder: ResultsFolder, about: Mapping[str, Any], summary: Mapping[str, Any]) -> Section:
    tests = folder.read_table("explain/survival.csv")
    curves = folder.read_table("explain/survival_curves.csv")
    adjusted = "adjusted_hazard_ratio" in tests
    columns = {
        "Feature": tests["feature"],
        "Log-rank p": tests["log_rank_p"],
        "Log-rank FDR": tests["log_rank_fdr"],
    }
    for prefix, title in {
        "": "Hazard ratio",
        **({"adjusted_": "Adjusted ratio"} if adjusted else {}),
    }.items():
        short = "Adjusted" if prefix else "Cox"
        columns[title] = estimates(_ratios(tests, prefix), ".3g")
        columns |= {f"{short} p": tests[f"{prefix}cox_p"], f"{short} FDR": tests[f"{prefix}cox_fdr"]}
    found = int((tests["cox_fdr"] < 0.05).sum())
    blocks: list[Block] = [
        f"{found or 'None'} of the {len(tests)} features tested {'has' if found < 2 else 'have'} a hazard "
        "ratio that differs from 1 at a false discovery rate (FDR) of 0.05. A ratio is for a rise of one "
        "standard deviation; above 1, higher values go with earlier events.",
        Notes(about["notes"]),
        _hazard_ratios(tests.head(_RATIOS_DRAWN), adjusted),
        _kaplan_meier(tests.dropna(subset="median").head(_CURVES_DRAWN), curves, about["time"]),
        Table(pd.DataFrame(columns), file="explain/survival.csv"),
    ]
    return Section("Survival", blocks)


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
    caption = "Cox regression with 95% intervals." + " Blue: each feature alone. Orange: adjusted." * adjusted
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
    ticks = [tick for tick in MaxNLocator(4).tick_values(0, end) if 0 <= tick <= end]
    for index, test in enumerate(tests.itertuples()):
        axes = figure.add_subplot(layout[index])
        own = curves[curves["feature"] == test.feature]
        for line, (group, shade) in enumerate(_GROUPS.items()):
            _draw_curve(axes, own[own["group"] == group], shade)
            _write_at_risk(axes, own[own["group"] == group], ticks, group, line)
        axes.set(xlim=(-0.04 * end, 1.02 * end), ylim=(0, 1.03), xticks=ticks, yticks=[0, 0.5, 1])
        axes.set_xlabel(safe_text(time, 38), fontsize=8, labelpad=2)
        axes.set_title(safe_text(test.feature), fontsize=9)
        axes.text(
            0.04,
            0.05,
            f"log-rank p = {test.log_rank_p:.2g}",
            transform=axes.transAxes,
            fontsize=8,
            color=GREY,
        )
        if index % columns == 0:
            axes.set_ylabel("Free of the event")
    caption = (
        "Kaplan-Meier curves of the features that matter most to the classifier, split at the median. "
        "Ticks are censored patients. Below each: the numbers at risk."
    )
    return Chart("kaplan-meier", figure, caption)


def _draw_curve(axes: Axes, curve: pd.DataFrame, shade: str) -> None:
    def thinned(rows: pd.DataFrame, count: int) -> pd.DataFrame:
        return rows.iloc[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)]

    steps = pd.concat([thinned(curve[curve["events"] > 0], _STEPS), curve.tail(1)])
    axes.step([0, *steps["time"]], [1, *steps["survival"]], where="post", color=shade, linewidth=1.4)
    censored = thinned(curve[curve["censored"] > 0], _STEPS // 3)
    axes.plot(censored["time"], censored["survival"], "|", color=shade, markersize=4, markeredgewidth=0.6)


def _write_at_risk(axes: Axes, curve: pd.DataFrame, ticks: list[float], group: str, line: int) -> None:
    at_risk = np.append(curve["at_risk"], 0)[np.searchsorted(curve["time"], ticks)]
    style: dict[str, Any] = {"y": -0.34 - 0.1 * line, "color": _GROUPS[group], "fontsize": 8}
    axes.text(x=-0.06, s=group, ha="right", transform=axes.transAxes, **style)
    for tick, count in zip(ticks, at_risk, strict=True):
        axes.text(x=tick, s=f"{count:,}", ha="center", transform=axes.get_xaxis_transform(), **style)
