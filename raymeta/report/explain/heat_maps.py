"""The panel's values: a clustered heat map, and the correlations between its features."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from raymeta.report.figures import (
    COLOURS,
    DIVERGING,
    FULL,
    GREY,
    SLANTED,
    colour,
    name_ticks,
    new_figure,
    whole_name,
)
from raymeta.report.page import Chart
from raymeta.results.folder import ResultsFolder


def read_values(folder: ResultsFolder, features: list[str]) -> tuple[pd.Series, pd.DataFrame]:
    """The outcome and the `features` of the samples that are drawn."""
    table = folder.read_table("explain/values.csv")
    return table.iloc[:, 0], table.iloc[:, 1:].set_axis(features, axis="columns")


def heat_maps(values: pd.DataFrame, outcome: pd.Series, classes: Sequence[str]) -> list[Chart]:
    """`outcome` holds `classes`, or without any a number, by which it is named."""
    if values.shape[1] < 2:
        return []
    scaled = ((values - values.mean()) / values.std()).fillna(0)
    return [_heat_map(scaled, outcome, classes), _correlations(scaled, values)]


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


def class_legend(figure: Figure, classes: Sequence[str]) -> None:
    if len(classes) <= len(COLOURS):
        handles = [Patch(color=colour(code), label=whole_name(name)) for code, name in enumerate(classes)]
        figure.legend(handles=handles, loc="outside lower center", ncols=min(len(classes), 5))


def _heat_map(scaled: pd.DataFrame, outcome: pd.Series, classes: Sequence[str]) -> Chart:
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
    if classes:
        codes = pd.Index(classes).get_indexer(outcome)[samples]
        strip.imshow([[to_rgb(colour(code)) for code in codes]], aspect="auto", interpolation="none")
        class_legend(figure, classes)
    else:
        shades = strip.imshow([outcome.to_numpy()[samples]], aspect="auto", interpolation="none")
        scale = figure.colorbar(shades, ax=top, label=whole_name(outcome.name, 12), fraction=0.03, aspect=6)
        scale.outline.set_visible(False)
    strip.set_axis_off()
    cells = scaled.iloc[samples, features].T
    image = main.imshow(cells, cmap=DIVERGING, vmin=-3, vmax=3, aspect="auto", interpolation="none")
    main.yaxis.tick_right()
    name_ticks(main.yaxis, list(cells.index), fontsize=8)
    main.set(xticks=[], xlabel="Samples")
    main.spines[:].set_visible(False)
    figure.colorbar(image, ax=main, label="z-score", fraction=0.03, pad=0.02).outline.set_visible(False)
    caption = (
        "Samples (columns) and features (rows), clustered by Ward's method. The strip shows the outcome. The "
        "features were chosen to predict it, so clusters that follow it are to be expected."
    )
    return Chart("heat-map", figure, caption)


def _correlations(scaled: pd.DataFrame, values: pd.DataFrame) -> Chart:
    matrix = values.iloc[:, _cluster(scaled.to_numpy().T)[0]].corr()
    figure, axes = new_figure(3.6 + 0.15 * len(matrix), 2.4 + 0.15 * len(matrix))
    image = axes.imshow(matrix, cmap=DIVERGING, vmin=-1, vmax=1, aspect="auto", interpolation="none")
    name_ticks(axes.yaxis, list(matrix.index), limit=30, fontsize=8)
    name_ticks(axes.xaxis, list(matrix.index), limit=30, fontsize=8, **SLANTED)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, label="Pearson correlation", shrink=0.7).outline.set_visible(False)
    return Chart("correlation", figure, "Correlations between the features, over all samples.")
