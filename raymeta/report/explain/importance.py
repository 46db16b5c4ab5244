"""Permutation importance, and the score against the panel's size."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from raymeta.report.figures import (
    COLOURS,
    DIVERGING,
    GREY,
    HALF,
    SLANTED,
    draw_intervals,
    name_ticks,
    new_figure,
    whole_ticks,
)
from raymeta.report.outcomes import View
from raymeta.report.page import Block, Chart, Details, Notes, PageTable, Section, estimates
from raymeta.report.sizes import size_chart
from raymeta.results.folder import ResultsFolder

_FEATURES_DRAWN, _CLASSES_DRAWN = 25, 15
_BY_CLASS = "explain/importance_by_class.csv"


def section(folder: ResultsFolder, about: Mapping[str, Any], view: View) -> Section:
    overall, sizes = (folder.read_table(f"explain/{name}.csv") for name in ("importance", "panel_size"))
    table: dict[str, Any] = {"Feature": overall["feature"], "Folds that chose it": overall["folds"]}
    table[view.harm] = estimates(overall)
    charts = [_overall(overall.head(_FEATURES_DRAWN), view.harm)]
    if folder.has(_BY_CLASS):
        by_class = folder.read_table(_BY_CLASS).set_index(["class", "feature"])
        classes, features = view.summary["classes"][:_CLASSES_DRAWN], overall["feature"]
        accuracy = [f"balanced_accuracy{end}" for end in ("", "_low", "_high")]
        table["Fall in balanced accuracy"] = estimates(overall, columns=accuracy)
        table |= {f"Rise in {name}": estimates(by_class.loc[name].loc[features]) for name in classes}
        charts.append(_by_class(by_class["mean"].unstack("class").loc[features[:_FEATURES_DRAWN], classes]))
    blocks: list[Block] = [
        "Importance is how much worse a fold's model predicts its held-out samples when one feature is "
        f"shuffled: the {view.harm[0].lower()}{view.harm[1:]}. A fold that did not choose the "
        "feature adds 0. Correlated features cover for each other, so a small value does not show that a "
        "feature is unrelated to the outcome.",
        Notes(about["notes"]),
        *charts,
        Details("Importance with intervals", [PageTable(pd.DataFrame(table), file="explain/importance.csv")]),
    ]
    if sizes["size"].nunique() > 1 and not view.summary["sizes"]:  # or the fit has drawn its own
        how = (
            "Each fold drops the weakest features of its panel, judged on its training samples, and refits a "
            f"{view.penalised}."
        )
        blocks.append(size_chart(dict(iter(sizes.groupby("metric", sort=False))), how))
    return Section("What the model relies on", blocks)


def _overall(importance: pd.DataFrame, harm: str) -> Chart:
    figure, axes = new_figure(HALF, 1.2 + 0.2 * max(len(importance), 4))
    draw_intervals(
        axes, importance, [COLOURS[0] if low > 0 else GREY for low in importance["low"]], reference=0
    )
    name_ticks(axes.yaxis, list(importance["feature"]), limit=30)
    axes.set_xlabel(harm)
    return Chart("importance", figure, "Permutation importance with 95% intervals. Blue: clearly above 0.")


def _by_class(rises: pd.DataFrame) -> Chart:
    figure, axes = new_figure(HALF, 1.2 + 0.2 * max(len(rises), 4))
    reach = max(float(np.abs(rises).max(axis=None)), 0.01)
    image = axes.imshow(rises, cmap=DIVERGING, vmin=-reach, vmax=reach, aspect="auto", interpolation="none")
    name_ticks(axes.yaxis, list(rises.index), limit=30)
    whole_ticks(axes.xaxis, list(rises.columns), width=22 if rises.shape[1] < 6 else 60, **SLANTED)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, label="Rise in Brier score").outline.set_visible(False)
    return Chart("importance-by-class", figure, "Which class each feature helps to recognise.")
