"""A comparison's figures of final results: ranks, boxes and times."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from raymeta.report.compare.study import Study, few_ticks, is_first_column, on_suitable_scale
from raymeta.report.figures import FULL, GREY, INK, PALE, colour, name_ticks, new_figure, new_grid, safe_text

ROW = 0.19  # inches for each optimizer


def critical_difference(study: Study) -> Figure:
    """Demšar's diagram: the better half is named on the left, the rest on the right."""
    ranked = study.ranks.dropna(subset="mean_rank")
    count, half = len(ranked), math.ceil(len(ranked) / 2)
    bar_depth, first_depth = 0.6, 1.4
    figure, axes = new_figure(FULL, 0.9 + 0.22 * (first_depth + half))
    for index, (name, rank) in enumerate(zip(ranked["optimizer"], ranked["mean_rank"], strict=True)):
        if index < half:
            depth, edge, offset, side = first_depth + index, 1, -5, "right"
        else:
            depth, edge, offset, side = first_depth + count - 1 - index, count, 5, "left"
        tint = study.colours.get(name, PALE)
        axes.plot([rank, rank, edge], [0, depth, depth], color=tint, linewidth=1, clip_on=False)
        axes.annotate(
            f"{safe_text(name)} ({rank:.2f})",
            (edge, depth),
            (offset, 0),
            textcoords="offset points",
            ha=side,
            va="center",
            fontweight="bold" if name == study.reference else "normal",
        )

    tied = ranked["outcome"] == "tie"
    if tied.any():
        joined = ranked.loc[tied | (ranked["optimizer"] == study.reference), "mean_rank"]
        axes.plot(
            joined, [bar_depth] * len(joined), "o-", color=INK, linewidth=2, markersize=5, clip_on=False
        )
    axes.set(xlim=(1, count), xticks=range(1, count + 1, 1 + count // 20))
    axes.set(ylim=(first_depth + half - 0.5, 0), yticks=[])
    axes.xaxis.set(ticks_position="top", label_position="top", label_text="Mean rank")
    axes.spines["top"].set_visible(True)
    axes.spines[["left", "bottom"]].set_visible(False)
    return figure


def boxes(study: Study, numbers: Sequence[int]) -> Figure:
    names = list(study.rows())
    figure, panels = new_grid(len(numbers), columns=4, height=0.8 + ROW * len(names))
    for number, axes in zip(numbers, panels, strict=True):
        case = study.cases[number]
        results = study.runs[case.column]
        if case.constrained:
            results = results.where(study.runs["violation"] == 0)
        rows = study.rows(case)
        # Included optimizers may have another number of runs, so a row may end in NaN.
        by_optimizer = pd.DataFrame([results[each].to_list() for each in rows.values()]).to_numpy(float)
        values, logarithmic = on_suitable_scale(by_optimizer, linear=bool(case.objectives))
        colours = [study.colours.get(name, PALE) for name in rows]
        _draw_boxes(axes, values, [names.index(name) for name in rows], colours)
        few_ticks(axes, "x", logarithmic)
        axes.set(
            title=study.titles[number], xlabel="" if study.shares_measure else safe_text(case.measure, 32)
        )
        name_rows(axes, names)
    if study.shares_measure:
        figure.supxlabel(safe_text(study.cases[0].measure, 60), fontsize=9)
    return figure


def _draw_boxes(axes: Axes, values: np.ndarray, places: list[int], colours: list[str]) -> None:
    """Three collections for all (optimizers, runs) `values`: `Axes.boxplot` takes seven artists a box."""
    known = ~np.isnan(values).all(axis=1)
    if not known.any():
        return
    y, tints = np.array(places)[known], np.array(colours)[known]
    least, low, middle, high, most = np.nanquantile(values[known], [0, 0.25, 0.5, 0.75, 1], axis=1)
    corners = np.array([[low, y - 0.33], [high, y - 0.33], [high, y + 0.33], [low, y + 0.33]]).transpose(
        2, 0, 1
    )
    fills = 0.45 * to_rgba_array(tints) + 0.55  # pale, so that the median shows in grey too
    axes.hlines(y, least, most, color=GREY, linewidth=0.8, zorder=1)
    axes.add_collection(PolyCollection(list(corners), facecolors=fills, edgecolors=tints, linewidths=0.8))
    axes.vlines(middle, y - 0.33, y + 0.33, color=INK, linewidth=1.2)


def times(study: Study) -> Figure:
    timed = study.ranks.dropna(subset="seconds_per_run")
    figure, panels = new_grid(2, columns=2, height=0.8 + ROW * len(timed))
    for axes, unit in zip(panels, ("iteration", "evaluation"), strict=True):
        seconds = timed[f"seconds_per_{unit}"].to_numpy()
        factor, prefix = (1e6, "Micro") if np.median(seconds) < 1e-3 else (1e3, "Milli")
        values, logarithmic = on_suitable_scale(seconds * factor)
        bars = axes.barh(range(len(values)), values, 0.66, color=colour(0))
        axes.bar_label(
            bars,
            [f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in values],
            padding=3,
            fontsize=8,
        )
        axes.margins(x=0.12)
        few_ticks(axes, "x", logarithmic)
        axes.set_xlabel(f"{prefix}seconds an {unit}")
        name_rows(axes, list(timed["optimizer"]))
    return figure


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """A row an optimizer, from the top, named in a grid's first column only."""
    name_ticks(axes.yaxis, names if is_first_column(axes) else [])
    axes.set_ylim(len(names) - 0.4, -0.6)
