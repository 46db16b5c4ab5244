"""Differential expression: volcano plots, heat maps and violins."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from raymeta.report.figures import (
    COLOURS,
    DIVERGING,
    FULL,
    GREY,
    INK,
    PALE,
    SLANTED,
    colour,
    name_ticks,
    new_figure,
    new_grid,
    safe_text,
)
from raymeta.report.page import Block, Chart, Details, Notes, Section, Table
from raymeta.results.folder import ResultsFolder

_LEVEL, _FOLD = 0.05, 1.0
_VOLCANOES, _VIOLINS = 12, 12


def section(folder: ResultsFolder, about: Mapping[str, Any], summary: Mapping[str, Any]) -> Section:
    blocks: list[Block] = [Notes(about["notes"])]
    if about["tested"]:
        blocks += _differential(
            folder.read_table("explain/differential.csv", ["contrast"]), set(summary["panel"])
        )
    if about["features"]:
        table = folder.read_table("explain/values.csv")
        values = table.iloc[:, 1:].set_axis(about["features"], axis="columns")
        labels, classes = pd.Index(summary["classes"]).get_indexer(table.iloc[:, 0]), summary["classes"]
        scaled = ((values - values.mean()) / values.std()).fillna(0)
        if len(about["features"]) > 1:
            blocks += [_heat_map(scaled, labels, classes), _correlations(scaled, values)]
        blocks.append(_violins(values.iloc[:, :_VIOLINS], labels, classes))
    return Section("Differential expression", blocks)


def _differential(table: pd.DataFrame, panel: set[str]) -> list[Block]:
    table = table.dropna(subset="p").assign(
        clear=lambda rows: (rows["p_adjusted"] < _LEVEL) & (rows["log_fc"].abs() > _FOLD),
        chosen=lambda rows: rows["feature"].isin(panel),
    )
    text = (
        f"By limma's moderated t, {table.loc[table['clear'], 'feature'].nunique():,} of "
        f"{table['feature'].nunique():,} features differ between at least one pair of classes (adjusted p "
        f"below {_LEVEL} and an absolute log fold change above {_FOLD:g}). The log fold change is the first "
        "class's mean minus the second's, in the unit that was read: a true one only if the values are "
        "logarithms. The panel was chosen on these same samples, so its small p-values are no independent "
        "confirmation."
    )
    names = {"feature": "Feature", "contrast": "Contrast", "log_fc": "Log fold change", "t": "t", "p": "p"}
    names |= {"p_adjusted": "Adjusted p"}
    strongest = table[table["chosen"]].sort_values("p", kind="stable").drop_duplicates("feature")
    listed = Table(strongest[list(names)].rename(columns=names), file="explain/differential.csv")
    return [text, _volcanoes(table), Details("The strongest contrast of each feature in the panel", [listed])]


def _volcanoes(table: pd.DataFrame) -> Chart:
    contrasts = list(table.groupby("contrast", sort=False))
    drawn = contrasts[:_VOLCANOES]
    single = len(drawn) == 1
    figure, grid = new_grid(
        len(drawn), columns=4, height=4.0 if single else 2.3, width=7.0 if single else FULL
    )
    for axes, (contrast, rows) in zip(grid, drawn, strict=True):
        points = np.column_stack([rows["log_fc"], -np.log10(rows["p_adjusted"].clip(lower=1e-300))])
        clear, chosen = rows["clear"].to_numpy(), rows["chosen"].to_numpy()
        up, size = points[:, 0] > 0, 3.5 if len(points) > 200 else 8
        for mask, shade in ((~clear, PALE), (clear & up, COLOURS[1]), (clear & ~up, COLOURS[0])):
            axes.plot(
                *_apart(points, mask).T, ".", markersize=size, markeredgewidth=0, color=shade, rasterized=True
            )
        if chosen.sum() <= 100 and not chosen.all():
            axes.plot(
                *points[chosen].T, "o", markersize=4, markerfacecolor="none", markeredgewidth=0.7, color=INK
            )
        axes.axhline(-np.log10(_LEVEL), color=GREY, linewidth=0.6, linestyle=":")
        axes.set_title(safe_text(contrast, 60 if single else 28), fontsize=9)
        axes.locator_params(nbins=4)
    figure.supxlabel("Difference of means (log fold change)", fontsize=9)
    figure.supylabel("\N{MINUS SIGN}log₁₀ adjusted p", fontsize=9)
    cut = f" The first {len(drawn)} of {len(contrasts)} pairs are drawn." * (len(drawn) < len(contrasts))
    caption = "Volcano plots. Orange: higher in the first class. Blue: lower. Rings: the panel."
    return Chart("volcano", figure, caption + cut)


def _apart(points: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The masked points, less those that another would hide."""
    cells = np.round(400 * (points[mask] - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-300))
    return points[mask][np.unique(cells @ [1000, 1], return_index=True)[1]]


def _cluster(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order of `rows` by Ward's method, and the tree's links (links, 4, 2) as position and height."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    tree = linkage(rows, "ward")
    order = leaves_list(tree)
    positions, heights, links = list(np.argsort(order)), [0.0] * len(rows), []
    for (left, right), height in zip(tree[:, :2].astype(int), tree[:, 2], strict=True):
        start, end = positions[left], positions[right]
        links.append([(start, heights[left]), (start, height), (end, height), (end, heights[right])])
        positions.append((start + end) / 2)
        heights.append(height)
    return order, np.array(links)


def _draw_tree(axes: Axes, links: np.ndarray) -> None:
    axes.add_collection(LineCollection(list(links), colors=GREY, linewidths=0.6, clip_on=False))
    axes.set_axis_off()


def _class_legend(figure: Figure, classes: list[str]) -> None:
    if len(classes) <= len(COLOURS):
        handles = [Patch(color=colour(code), label=safe_text(name, 18)) for code, name in enumerate(classes)]
        figure.legend(handles=handles, loc="outside lower center", ncols=min(len(classes), 6))


def _heat_map(scaled: pd.DataFrame, labels: np.ndarray, classes: list[str]) -> Chart:
    (samples, sample_links), (features, feature_links) = (
        _cluster(scaled.to_numpy()),
        _cluster(scaled.to_numpy().T),
    )
    body = 0.4 + 0.16 * len(features)
    figure = Figure(figsize=(FULL, body + 1.2), layout="constrained")
    figure.set_layout_engine("constrained", h_pad=0.03, w_pad=0.01, hspace=0, wspace=0)
    layout = figure.add_gridspec(3, 2, height_ratios=[0.7, 0.14, body], width_ratios=[1, 11])
    top, strip, main, side = (figure.add_subplot(layout[cell]) for cell in ((0, 1), (1, 1), (2, 1), (2, 0)))
    _draw_tree(top, sample_links)
    top.set(xlim=(-0.5, len(samples) - 0.5), ylim=(0, sample_links[..., 1].max() + 1e-9))
    _draw_tree(side, feature_links[..., ::-1])
    side.set(xlim=(feature_links[..., 1].max() + 1e-9, 0), ylim=(len(features) - 0.5, -0.5))
    strip.imshow([[to_rgb(colour(code)) for code in labels[samples]]], aspect="auto", interpolation="none")
    strip.set_axis_off()
    cells = scaled.iloc[samples, features].T
    image = main.imshow(cells, cmap=DIVERGING, vmin=-3, vmax=3, aspect="auto", interpolation="none")
    main.yaxis.tick_right()
    name_ticks(main.yaxis, list(cells.index), fontsize=8)
    main.set_xticks([])
    main.spines[:].set_visible(False)
    figure.colorbar(image, ax=main, label="z-score", fraction=0.03, pad=0.02).outline.set_visible(False)
    _class_legend(figure, classes)
    caption = (
        "Samples (columns) and features (rows), clustered by Ward's method. The features were chosen to "
        "separate these classes, so clusters that follow them are to be expected."
    )
    return Chart("heat-map", figure, caption)


def _correlations(scaled: pd.DataFrame, values: pd.DataFrame) -> Chart:
    matrix = values.iloc[:, _cluster(scaled.to_numpy().T)[0]].corr()
    figure, axes = new_figure(3.6 + 0.15 * len(matrix), 2.4 + 0.15 * len(matrix))
    image = axes.imshow(matrix, cmap=DIVERGING, vmin=-1, vmax=1, aspect="auto", interpolation="none")
    name_ticks(axes.yaxis, list(matrix.index), limit=22, fontsize=8)
    name_ticks(axes.xaxis, list(matrix.index), limit=22, fontsize=8, **SLANTED)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, label="Pearson correlation", shrink=0.7).outline.set_visible(False)
    return Chart("correlation", figure, "Correlations between the features, over all classes.")


def _violins(values: pd.DataFrame, labels: np.ndarray, classes: list[str]) -> Chart:
    figure, grid = new_grid(
        values.shape[1], columns=4, height=1.9, width=min(FULL, 1.5 + 2.6 * values.shape[1])
    )
    classes = classes[: len(COLOURS)]
    for axes, (name, column) in zip(grid, values.items(), strict=True):
        groups = {code: column[labels == code].dropna().to_numpy() for code in range(len(classes))}
        groups = {code: group for code, group in groups.items() if len(group)}
        shapes = [_outline(group) + np.array([code, 0]) for code, group in groups.items()]
        axes.add_collection(PolyCollection(shapes, facecolors=list(map(colour, groups)), alpha=0.75))
        quartiles = np.reshape([np.quantile(group, [0.25, 0.5, 0.75]) for group in groups.values()], (-1, 3))
        axes.vlines(list(groups), quartiles[:, 0], quartiles[:, 2], color=INK, linewidth=2)
        axes.plot(list(groups), quartiles[:, 1], "o", color="white", markeredgecolor=INK, markersize=4)
        axes.set_title(safe_text(name, 26), fontsize=9)
        axes.set(xticks=[], xlim=(-0.6, len(classes) - 0.4))
        axes.yaxis.set_major_locator(MaxNLocator(4))
    _class_legend(figure, classes)
    return Chart(
        "violins", figure, "The most important features in each class, with the median and quartiles."
    )


def _outline(values: np.ndarray) -> np.ndarray:
    """A violin (points, 2) about x = 0: a Gaussian kernel density with Scott's bandwidth."""
    heights = np.linspace(values.min(), values.max(), 30)
    bandwidth = values.std() * len(values) ** -0.2 or 1.0
    density = np.exp(-0.5 * ((heights[:, None] - values) / bandwidth) ** 2).sum(axis=1)
    half = 0.42 * density / density.max()
    return np.column_stack([np.concatenate([half, -half[::-1]]), np.concatenate([heights, heights[::-1]])])
