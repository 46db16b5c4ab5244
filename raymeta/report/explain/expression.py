"""Differential expression: volcano plots, heat maps and violins."""

from collections.abc import Mapping
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator

from raymeta.analysis.fdr import LEVEL
from raymeta.report.explain.heat_maps import class_legend, heat_maps, read_values
from raymeta.report.explain.volcano import Y_LABEL, draw_volcano
from raymeta.report.figures import COLOURS, FULL, INK, colour, new_grid, whole_name, whole_ticks
from raymeta.report.outcomes import View
from raymeta.report.page import Block, Chart, Details, Notes, PageTable, Section
from raymeta.results.folder import ResultsFolder

_FOLD = 1.0
_VOLCANOES, _VIOLINS = 12, 12


def section(folder: ResultsFolder, about: Mapping[str, Any], view: View) -> Section:
    summary, classes = view.summary, view.summary["classes"]
    blocks: list[Block] = [Notes(about["notes"])]
    if about["tested"]:
        table = folder.read_table("explain/differential.csv", ["contrast"])
        blocks += _differential(table, set(summary["panel"]), classes)
    if about["features"]:
        labels, values = read_values(folder, about["features"])
        unit = "Value" if summary["reading"]["transform"] == "none" else "Value after the transform"
        violins = _violins(values.iloc[:, :_VIOLINS], pd.Index(classes).get_indexer(labels), classes, unit)
        blocks += [violins, *heat_maps(values, labels, classes)]
    return Section("Differential expression", blocks)


def _differential(table: pd.DataFrame, panel: set[str], classes: list[str]) -> list[Block]:
    table = table.dropna(subset="p").assign(
        clear=lambda rows: (rows["p_adjusted"] < LEVEL) & (rows["log_fc"].abs() > _FOLD),
        chosen=lambda rows: rows["feature"].isin(panel),
    )
    text = (
        f"By limma's moderated t, {table.loc[table['clear'], 'feature'].nunique():,} of "
        f"{table['feature'].nunique():,} features differ between at least one pair of classes (adjusted p "
        f"below {LEVEL} and an absolute log fold change above {_FOLD:g}). The log fold change is the first "
        "class's mean minus the second's, in the unit that was read: a true one only if the values are "
        "logarithms. The panel was chosen on these same samples, so its small p-values are no independent "
        "confirmation."
    )
    names = {"feature": "Feature", "contrast": "Contrast", "log_fc": "Log fold change", "t": "t", "p": "p"}
    names |= {"p_adjusted": "Adjusted p"}
    strongest = table[table["chosen"]].sort_values("p", kind="stable").drop_duplicates("feature")
    listed = PageTable(strongest[list(names)].rename(columns=names), file="explain/differential.csv")
    return [
        text,
        _volcanoes(table, classes),
        Details("The strongest contrast of each feature in the panel", [listed]),
    ]


def _volcanoes(table: pd.DataFrame, classes: list[str]) -> Chart:
    contrasts = list(table.assign(effect=table["log_fc"]).groupby("contrast", sort=False))
    drawn, pairs = contrasts[:_VOLCANOES], {"-".join(pair): pair for pair in permutations(classes, 2)}
    single = len(drawn) == 1
    figure, grid = new_grid(
        len(drawn), columns=3, height=4.6 if single else 2.9, width=7.0 if single else FULL
    )
    for axes, (contrast, rows) in zip(grid, drawn, strict=True):
        draw_volcano(axes, rows, *(((6.3, 3.8), 12) if single else ((2.7, 2.1), 6)))
        axes.set_title(whole_name(" vs ".join(pairs[str(contrast)]), 70 if single else 38), fontsize=9)
    for axes in grid[-3:]:
        axes.set_xlabel("Difference of means (log fold change)")
    for axes in grid[::3]:
        axes.set_ylabel(Y_LABEL)
    caption = "Volcano plots. Orange: higher in the first class. Blue: lower. Rings: the panel."
    if len(drawn) < len(contrasts):
        caption += f" The first {len(drawn)} of {len(contrasts)} pairs are drawn."
    return Chart("volcano", figure, caption)


def _violins(values: pd.DataFrame, labels: np.ndarray, classes: list[str], unit: str) -> Chart:
    count, cut = values.shape[1], len(classes) > len(COLOURS)
    classes, jitter = classes[: len(COLOURS)], np.random.default_rng(0).uniform(-0.85, 0.85, len(labels))
    named = len(classes) * max(len(word) for name in classes for word in name.split() or [""]) <= 26
    figure, grid = new_grid(count, columns=4, height=2.3, width=min(FULL, 2.4 + 2.5 * count))
    for axes, (name, column) in zip(grid, values.items(), strict=True):
        shapes, points, quartiles = {}, [], []
        for code in np.unique(labels[column.notna() & (labels < len(classes))]):
            rows = (labels == code) & column.notna().to_numpy()
            group = column.to_numpy(dtype=float)[rows]
            heights, half = _outline(group)
            shapes[code] = np.column_stack(
                [code + np.append(half, -half[::-1]), np.append(heights, heights[::-1])]
            )
            points.append([code + jitter[rows] * np.interp(group, heights, half), group])
            quartiles.append(np.quantile(group, [0.25, 0.5, 0.75]))
        if shapes:
            axes.add_collection(
                PolyCollection(
                    list(shapes.values()), color=list(map(colour, shapes)), alpha=0.45, linewidth=0
                )
            )
            dots: dict[str, Any] = {"markersize": 3 if len(labels) < 400 else 2, "markeredgewidth": 0}
            axes.plot(
                *np.hstack(points), ".", color=INK, alpha=0.55, rasterized=count * len(labels) > 1500, **dots
            )
            low, median, high = np.transpose(quartiles)
            axes.vlines(list(shapes), low, high, color=INK, linewidth=2, zorder=3)
            axes.plot(list(shapes), median, "o", color="white", markeredgecolor=INK, markersize=4, zorder=4)
        axes.set_title(whole_name(name, 26), fontsize=9)
        whole_ticks(axes.xaxis, classes if named else [], width=26 // len(classes), fontsize=8)
        axes.set_xlim(-0.6, len(classes) - 0.4)
        axes.yaxis.set_major_locator(MaxNLocator(4))
    for axes in grid[::4]:
        axes.set_ylabel(unit)
    if not named:
        class_legend(figure, classes)
    caption = "The most important features in each class: every sample, the median and the quartiles."
    if cut:
        caption += f" The first {len(classes)} classes are drawn."
    return Chart("violins", figure, caption)


def _outline(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A violin's heights, and half its width at each: a Gaussian kernel density with Scott's bandwidth."""
    heights = np.linspace(values.min(), values.max(), 30)
    bandwidth = values.std() * len(values) ** -0.2 or 1.0
    density = np.exp(-0.5 * ((heights[:, None] - values) / bandwidth) ** 2).sum(axis=1)
    return heights, 0.42 * density / density.max()
