"""Predicted classes: confusion matrix, ROC, precision-recall, calibration and decision curves."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from raymeta.analysis import curves
from raymeta.analysis.calibration import logistic_slope
from raymeta.report.figures import (
    COLOURS,
    FULL,
    HALF,
    INK,
    SLANTED,
    colour,
    draw_bars,
    draw_diagonal,
    new_figure,
    new_grid,
    whole_name,
    whole_ticks,
)
from raymeta.report.outcomes.decisions import EXPLAINED, draw_decisions
from raymeta.report.page import Chart, Estimate

_CLASSES_NAMED, _CLASSES_COUNTED = 40, 15


class Line(NamedTuple):
    """One model's probabilities of one class. It is named for whichever of the two differs in a figure."""

    name: str
    probability: np.ndarray
    member: np.ndarray
    auc: float
    is_baseline: bool = False


def confusion(predictions: pd.DataFrame, classes: list[str]) -> Chart:
    size, repeats = len(classes), predictions["repeat"].nunique()
    truth, called = (pd.Index(classes).get_indexer(predictions[column]) for column in ("label", "predicted"))
    counts = np.bincount(truth * size + called, minlength=size**2).reshape(size, size)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    small = size <= 3 or (size <= 8 and max(map(len, classes)) <= 22)
    figure, axes = new_figure(HALF, 4.0) if small else new_figure(FULL, 7.5)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none", aspect="auto")
    if size <= _CLASSES_COUNTED:
        for (row, column), count in np.ndenumerate(counts):
            shade = "white" if shares[row, column] > 0.55 else INK
            axes.text(column, row, f"{count:,}", ha="center", va="center", color=shade, in_layout=False)
    else:
        figure.colorbar(image, label="Share of the true class", shrink=0.6)
    if size <= _CLASSES_NAMED:
        upright = size * max(len(word) for name in classes for word in name.split() or [""]) <= 36
        width = 22 if size <= _CLASSES_COUNTED else 50
        whole_ticks(axes.xaxis, classes, **({"width": 36 // size} if upright else {"width": width} | SLANTED))
        whole_ticks(axes.yaxis, classes, width=width)
    axes.set(xlabel="Predicted class", ylabel="True class")
    axes.spines[:].set_visible(False)
    summed = f", summed over {repeats} repeats" if repeats > 1 else ""
    return Chart(
        "confusion", figure, f"Confusion matrix: samples{summed}, shaded by their share of the true class."
    )


def _unit_square(
    lines: list[Line],
    curve: Callable[[np.ndarray, np.ndarray], curves.Curve],
    labels: list[str],
    **style: Any,
) -> tuple[Figure, Axes]:
    figure, axes = new_figure(height=4.0)
    for index, (line, label) in enumerate(zip(lines, labels, strict=True)):
        axes.plot(
            *curve(line.probability, line.member),
            color=colour(index),
            label=label,
            linewidth=0.9 if line.is_baseline else 1.9,
            zorder=2 if line.is_baseline else 3,
            **style,
        )
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return figure, axes


def _curves(lines: list[Line]) -> str:
    return "curves" if len(lines) > 1 else "curve"


def roc(lines: list[Line], subject: str, folds: bool) -> Chart:
    labels = [f"{whole_name(line.name, 30)} ({line.auc:.3f})" for line in lines]
    figure, axes = _unit_square(lines, curves.roc, labels)
    draw_diagonal(axes)
    axes.set(xlabel="False-positive rate (1 \N{MINUS SIGN} specificity)", ylabel="Sensitivity")
    axes.legend(loc="lower right", title="AUC", title_fontsize=8.5)
    pooled = ", all folds together. AUC is the folds' mean" if folds else ""
    return Chart("roc", figure, f"ROC {_curves(lines)} for {subject}{pooled}.")


def precision_recall(lines: list[Line], subject: str) -> Chart:
    labels = [whole_name(line.name, 30) for line in lines]
    figure, axes = _unit_square(lines, curves.precision_recall, labels, drawstyle="steps-pre")
    axes.set(xlabel="Sensitivity (recall)", ylabel="Precision (positive predictive value)")
    axes.legend(loc="upper right" if np.mean(lines[0].member) < 0.3 and lines[0].auc < 0.75 else "lower left")
    return Chart("precision-recall", figure, f"Precision-recall {_curves(lines)} for {subject}.")


def _class_grid(lines: list[Line], xlabel: str, ylabel: str) -> tuple[Figure, list[Axes]]:
    columns = len(lines) if len(lines) <= 5 else -(-len(lines) // 2)
    figure, grid = new_grid(len(lines), columns=columns, height=min(3.2, 0.9 + FULL / columns))
    figure.supxlabel(xlabel, fontsize=9)
    figure.supylabel(ylabel, fontsize=9)
    for axes, line in zip(grid, lines, strict=True):
        axes.set_title(whole_name(line.name), fontsize=9)
        axes.locator_params(nbins=3)
    return figure, grid


def calibration(lines: list[Line], subject: str, patients: float, sites: np.ndarray | None) -> Chart:
    """One line fills a figure. Several get a small plot each."""
    labels = {"xlabel": "Predicted probability", "ylabel": "Observed share"}
    if len(lines) == 1:
        figure, axes = new_figure(height=4.0)
        grid = [axes]
        axes.set(**labels)
    else:
        figure, grid = _class_grid(lines, **labels)
    for index, (axes, line) in enumerate(zip(grid, lines, strict=True)):
        bins = curves.calibration(line.probability, line.member, patients)
        observed = pd.DataFrame({"mean": bins.observed, "low": bins.low, "high": bins.high})
        draw_bars(axes, bins.predicted, observed, COLOURS[index])
        top = min(1, 1.3 * max(bins.high.max(), bins.predicted.max()))
        axes.set(xlim=(-0.02 * top, 1.02 * top), ylim=(-0.02 * top, 1.02 * top))
        draw_diagonal(axes)
        slope = Estimate.of(logistic_slope(line.probability, line.member, patients, sites), ".2f")
        text = f"Slope {slope.value} ({slope.interval})" if slope.interval else "Slope undefined"
        if len(lines) > 1:
            axes.set_title(f"{axes.get_title()}\n{text}", fontsize=8.5)
        else:
            axes.set_title(text, fontsize=9)
    caption = (
        f"Calibration for {subject}, with 95% intervals. On the diagonal, probabilities mean what they say. "
        "A calibration slope below 1 shows probabilities that are too extreme, and above 1 too timid."
    )
    if sites is not None:
        caption += " The points pool the sites, and the slope is within them."
    return Chart("calibration", figure, caption)


def class_decisions(lines: list[Line], subject: str) -> Chart:
    figure, grid = _class_grid(lines, "Threshold probability", "Net benefit")
    for index, (axes, line) in enumerate(zip(grid, lines, strict=True)):
        draw_decisions(axes, {line.name: line.probability}, line.member)
        axes.lines[0].set_color(colour(index))
    caption = f"Decision curves for {subject}. Dashed: acting on everyone. {EXPLAINED}"
    return Chart("decision-curve", figure, caption)
