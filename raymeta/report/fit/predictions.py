"""The held-out predictions of a fit: confusion matrix, ROC, precision-recall and calibration curves."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from raymeta.analysis import curves
from raymeta.analysis.verdict import MODEL
from raymeta.report.figures import FULL, HALF, INK, PALE, SLANTED, colour, name_ticks, new_figure, safe_text
from raymeta.report.page import Chart, Section
from raymeta.results.folder import ResultsFolder

_CURVES = 8
_CLASSES_NAMED, _CLASSES_COUNTED = 40, 15
_ROWS_WITH_BASELINES = 50_000  # beyond this, reading baselines.csv would take longer than all the rest


class _Line(NamedTuple):
    name: str
    probability: np.ndarray
    member: np.ndarray
    auc: float


def section(folder: ResultsFolder, summary: Mapping[str, Any]) -> Section:
    predictions, positive = folder.read_table("predictions.csv"), summary["positive"]
    if positive is None:
        lines = _class_lines(predictions, summary)
        subject = (
            "each class" if len(lines) == len(summary["classes"]) else f"the {len(lines)} largest classes"
        )
        subject += " against the rest"
    else:
        lines, subject = _model_lines(folder, predictions, summary), positive
    charts = [
        _confusion(predictions, summary["classes"]),
        _roc(lines, subject),
        _precision_recall(lines, subject),
        _calibration(lines if positive is None else lines[:1], subject),
    ]
    return Section("Held-out predictions", [_decision_rule(summary), *charts])


def _decision_rule(summary: Mapping[str, Any]) -> str:
    if summary["threshold"] is not None:
        return (
            f"A new sample is predicted to be {summary['positive']} when that probability reaches the "
            f"threshold {summary['threshold']:.3g}, set for the sensitivity that was asked for. For the "
            "predictions here, each fold set its own threshold on its training samples."
        )
    return (
        "The predicted class maximises the probability divided by the class's share of the training samples. "
        "It need not be the most probable class: that rule would overlook rare classes."
    )


def _line(name: str, rows: pd.DataFrame, label: str, scores: Mapping[str, Any]) -> _Line:
    member = (rows["label"] == label).to_numpy(dtype=bool)
    return _Line(name, rows[f"probability_{label}"].to_numpy(dtype=float), member, scores["auc"]["mean"])


def _class_lines(predictions: pd.DataFrame, summary: Mapping[str, Any]) -> list[_Line]:
    largest = set(predictions["label"].value_counts().index[:_CURVES])
    scores = summary["per_class"][MODEL]
    return [_line(name, predictions, name, scores[name]) for name in summary["classes"] if name in largest]


def _model_lines(folder: ResultsFolder, predictions: pd.DataFrame, summary: Mapping[str, Any]) -> list[_Line]:
    tables = {MODEL: predictions}
    if len(predictions) <= _ROWS_WITH_BASELINES and folder.has("baselines.csv"):
        tables |= dict(iter(folder.read_table("baselines.csv").groupby("model", sort=False)))
        tables.pop("majority", None)
    return [
        _line(name, rows, summary["positive"], summary["scores"][name])
        for name, rows in list(tables.items())[:_CURVES]
    ]


def _confusion(predictions: pd.DataFrame, classes: list[str]) -> Chart:
    size, repeats = len(classes), predictions["repeat"].nunique()
    truth, called = (pd.Index(classes).get_indexer(predictions[column]) for column in ("label", "predicted"))
    counts = np.bincount(truth * size + called, minlength=size**2).reshape(size, size)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure, axes = new_figure(HALF, 4.0) if size <= 8 else new_figure(FULL, 7.5)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none", aspect="auto")
    if size <= _CLASSES_COUNTED:
        for (row, column), count in np.ndenumerate(counts):
            if count:
                shade = "white" if shares[row, column] > 0.55 else INK
                axes.text(column, row, f"{count:,}", ha="center", va="center", color=shade, in_layout=False)
    else:
        figure.colorbar(image, label="Share of the true class", shrink=0.6)
    if size <= _CLASSES_NAMED:
        crowded = size * max(map(len, classes)) > 36
        name_ticks(axes.xaxis, classes, limit=18, **(SLANTED if crowded else {}))
        name_ticks(axes.yaxis, classes, limit=18)
    axes.set(xlabel="Predicted class", ylabel="True class")
    axes.spines[:].set_visible(False)
    summed = f", summed over {repeats} repeats" if repeats > 1 else ""
    return Chart(
        "confusion", figure, f"Confusion matrix: samples{summed}, shaded by their share of the true class."
    )


def _unit_square(
    lines: list[_Line],
    curve: Callable[[np.ndarray, np.ndarray], curves.Curve],
    labels: list[str],
    **style: Any,
) -> tuple[Figure, Axes]:
    figure, axes = new_figure(height=4.0)
    for index, (line, label) in enumerate(zip(lines, labels, strict=True)):
        behind = lines[0].name == MODEL and index > 0
        axes.plot(
            *curve(line.probability, line.member),
            color=colour(index),
            label=label,
            linewidth=1.0 if behind else 1.8,
            zorder=2 if behind else 3,
            **style,
        )
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return figure, axes


def _roc(lines: list[_Line], subject: str) -> Chart:
    labels = [f"{safe_text(line.name, 20)} ({line.auc:.3f})" for line in lines]
    figure, axes = _unit_square(lines, curves.roc, labels)
    axes.plot([0, 1], [0, 1], color=PALE, linestyle="--", linewidth=1, zorder=1)
    axes.set(xlabel="False-positive rate", ylabel="Sensitivity")
    axes.legend(loc="lower right")
    return Chart(
        "roc", figure, f"ROC curves for {subject}, all folds together. In brackets: the folds' mean AUC."
    )


def _precision_recall(lines: list[_Line], subject: str) -> Chart:
    labels = [safe_text(line.name, 20) for line in lines]
    figure, axes = _unit_square(lines, curves.precision_recall, labels, drawstyle="steps-pre")
    axes.set(xlabel="Sensitivity (recall)", ylabel="Precision")
    axes.legend(loc="lower left")
    return Chart("precision-recall", figure, f"Precision-recall curves for {subject}.")


def _calibration(lines: list[_Line], subject: str) -> Chart:
    labels = [safe_text(line.name, 20) for line in lines]
    figure, axes = _unit_square(lines, curves.calibration, labels, marker="o", markersize=4)
    axes.plot([0, 1], [0, 1], color=PALE, linestyle="--", linewidth=1, zorder=1)
    axes.set(xlabel="Predicted probability", ylabel="Observed share")
    axes.legend(loc="upper left")
    return Chart(
        "calibration",
        figure,
        f"Calibration for {subject}. On the diagonal, probabilities mean what they say.",
    )
