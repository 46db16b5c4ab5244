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
from raymeta.report.page import Block, Chart, Details, Notes, Section, Table, estimates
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
        "Folds that chose it": overall["folds"],
        "Fall in balanced accuracy": estimates(
            overall, columns=[f"balanced_accuracy{end}" for end in ("", "_low", "_high")]
        ),
        "Rise in Brier score": estimates(overall),
    } | {f"Rise in {name}": estimates(by_class.loc[name].loc[overall["feature"]]) for name in classes}
    text = (
        "Importance is how much worse a fold's model predicts its held-out samples when one feature is "
        "shuffled among them: the rise in the probabilities' squared error (Brier score, 0 to 1), each "
        "class counting equally. A fold that did not choose the feature adds 0. Correlated features cover "
        "for each other, so a small value does not show that a feature is unrelated to the classes."
    )
    blocks: list[Block] = [
        _overall(drawn),
        _by_class(by_class["mean"].unstack("class").loc[drawn["feature"], classes]),
        Details("Importance with intervals", [Table(pd.DataFrame(table), file="explain/importance.csv")]),
    ]
    if sizes["size"].nunique() > 1 and len(summary["sizes"]) < 2:
        blocks.append(_panel_size(sizes))
    return Section("What the model relies on", [text, Notes(about["notes"]), *blocks])


def _overall(importance: pd.DataFrame) -> Chart:
    figure, axes = new_figure(HALF, 1.2 + 0.2 * max(len(importance), 4))
    draw_intervals(
        axes, importance, [COLOURS[0] if low > 0 else GREY for low in importance["low"]], reference=0
    )
    name_ticks(axes.yaxis, list(importance["feature"]), limit=24)
    axes.set_xlabel("Rise in Brier score")
    return Chart("importance", figure, "Permutation importance with 95% intervals. Blue: clearly above 0.")


def _by_class(rises: pd.DataFrame) -> Chart:
    figure, axes = new_figure(HALF, 1.2 + 0.2 * max(len(rises), 4))
    reach = max(float(np.abs(rises).max(axis=None)), 0.01)
    image = axes.imshow(rises, cmap=DIVERGING, vmin=-reach, vmax=reach, aspect="auto", interpolation="none")
    name_ticks(axes.yaxis, list(rises.index), limit=24)
    name_ticks(axes.xaxis, list(rises.columns), limit=16, **SLANTED)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, label="Rise in Brier score").outline.set_visible(False)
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
        "Score against panel size, with 95% intervals. Each fold drops the weakest features of its panel, "
        "judged on its training samples, and refits a logistic regression. The best point of this curve is "
        "optimistic."
    )
    return Chart("panel-size", figure, caption)
