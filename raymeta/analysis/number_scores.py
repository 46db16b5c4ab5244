"""Held-out predictions of a number -> R squared, RMSE and MAE with intervals, and the verdict."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from raymeta.analysis.influence import Design, Estimate
from raymeta.analysis.intervals import entry
from raymeta.analysis.verdict import verdict


def summarize_numbers(
    y: np.ndarray, patients: np.ndarray, folds: np.ndarray | None, predictions: Mapping[str, np.ndarray]
) -> dict[str, Any]:
    """Score each model's (repeats, rows) predictions, and compare the first model with each of the others.

    A repeat's scores are those of all its rows together. `folds` is (repeats, rows), or None for a cohort.
    """
    design, scores, unexplained = Design.of(patients, folds), {}, {}
    for model, predicted in predictions.items():
        errors = predicted - y
        unexplained[model] = _unexplained(errors, y)
        mean, low, high = design.positive(unexplained[model])
        scores[model] = {
            "r2": entry(1 - mean, 1 - high, 1 - low),
            "rmse": entry(*design.positive(_root(Estimate.of_mean(errors**2)))),
            "mae": entry(*design.positive(Estimate.of_mean(np.abs(errors)))),
        }
    subject, *others = predictions
    comparisons = {
        model: design.comparison("r2", unexplained[model].less(unexplained[subject])) for model in others
    }
    return {
        "scores": scores,
        "comparisons": comparisons,
        "verdict": verdict(
            scores, comparisons, subject=subject, cohort=folds is None, metric="r2", title="R²", guess="mean"
        ),
        "tested": design.tested,
    }


def _unexplained(errors: np.ndarray, y: np.ndarray) -> Estimate:
    """One less R squared."""
    squares = (y - y.mean()) ** 2
    total = squares.sum() if np.ptp(y) else np.nan
    shares = (errors**2).sum(axis=1) / total
    return Estimate(shares, (errors**2 - shares[:, None] * squares) / total)


def _root(estimate: Estimate) -> Estimate:
    roots = np.sqrt(estimate.values)
    return Estimate(roots, estimate.influence / (2 * np.where(roots > 0, roots, 1)[:, None]))
