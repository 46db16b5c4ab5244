"""Permutation importance, and the score against the panel's size."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from raymeta.report.figures import (
    COLOURS,
    DIVERGING,
    GREY,
    HALF,
    SLANTED,
    draw_intervals,
    name_ticks,
    new_figure,
    plain_log_ticks,
)
from raymeta.report.page import Chart, Details, Notes, Section, Table, estimates
from raymeta.results.folder import ResultsFolder

_FEATURES_DRAWN, _CLASSES_DRAWN = 25, 15


def section(folder: ResultsFolder, about: Mapping[str, Any], summary: Mapping[str, Any]) -> Section:
    overall, by_class, sizes = (
        folder.read_table(f"explain/{name}.csv")
        for name in ("importance", "importance_by_class", "panel_size")
    )
    drawn = overall.head(_FEATURES_DRAWN)
    by_class = by_class.set_index(["class", "feature"])
    classes = summary["classes"][:_CLASSES_DRAWN]
    table = {
        "Feature": overall["feature"],
        "Folds": overall["folds"],
        "Balanced accuracy": estimates(overall),
    }
    table |= {
        f"Sensitivity, {name}": estimates(by_class.loc[name].loc[overall["feature"]]) for name in classes
    }
    text = (
        "Importance is how far a fold's model falls on its held-out samples when one feature is shuffled among "
        "them. A fold that did not choose the feature counts as no fall. Correlated features cover for each other, "
        "so a small value does not show that a feature is unrelated to the classes."
    )
    blocks = [
        _overall(drawn),
        _by_class(by_class["mean"].unstack("class").loc[drawn["feature"], classes]),
        Details("Importance with intervals", [Table(pd.DataFrame(table), file="explain/importance.csv")]),
        _panel_size(sizes),
    ]
    return Section("What the model relies on", [text, Notes(about["notes"]), *blocks])


def _overall(importance: pd.DataFrame) -> Chart:
    figure, axes = new_figure(HALF, 1.2 + 0.2 * len(importance))
    draw_intervals(
        axes, importance, [COLOURS[0] if low > 0 else GREY for low in importance["low"]], reference=0
    )
    name_ticks(axes.yaxis, list(importance["feature"]), limit=24)
    axes.set_xlabel("Fall in balanced accuracy")
    return Chart("importance", figure, "Permutation importance with 95% intervals. Blue: clearly above 0.")


def _by_class(falls: pd.DataFrame) -> Chart:
    figure, axes = new_figure(HALF, 1.2 + 0.2 * len(falls))
    reach = max(float(np.abs(falls).max(axis=None)), 0.01)
    image = axes.imshow(falls, cmap=DIVERGING, vmin=-reach, vmax=reach, aspect="auto", interpolation="none")
    name_ticks(axes.yaxis, list(falls.index), limit=24)
    name_ticks(axes.xaxis, list(falls.columns), limit=16, **SLANTED)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, label="Fall in sensitivity").outline.set_visible(False)
    return Chart("importance-by-class", figure, "Which class each feature helps to recognise.")


def _panel_size(sizes: pd.DataFrame) -> Chart:
    figure, axes = new_figure(7.0, 3.0)
    for shade, (metric, label) in zip(
        COLOURS, {"balanced_accuracy": "Balanced accuracy", "auc": "AUC"}.items(), strict=False
    ):
        rows = sizes[sizes["metric"] == metric]
        axes.fill_between(rows["size"], rows["low"], rows["high"], color=shade, alpha=0.13, linewidth=0)
        axes.plot(rows["size"], rows["mean"], color=shade, marker="o", markersize=3.5, label=label)
    if sizes["size"].max() > 40:
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Features", ylabel="Score on held-out samples")
    axes.legend(loc="lower right")
    caption = (
        "Score against panel size, with 95% intervals. Each fold drops the weakest features of its panel, judged "
        "on its training samples, and refits a logistic regression. The best point of this curve is optimistic."
    )
    return Chart("panel-size", figure, caption)
