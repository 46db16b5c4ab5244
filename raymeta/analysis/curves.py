"""ROC, precision-recall and calibration curves, with few points however many rows there are."""

from typing import NamedTuple

import numpy as np

from raymeta.analysis.intervals import wilson

_POINTS = 200
_ROWS_A_BIN = 20


class Curve(NamedTuple):
    x: np.ndarray
    y: np.ndarray


class Bins(NamedTuple):
    predicted: np.ndarray
    observed: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _thresholds(scores: np.ndarray, member: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hits and false alarms as the threshold falls, at points spread evenly along the ROC curve."""
    order = np.argsort(-scores)
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    hits = np.cumsum(member[order])[ends]
    false_alarms = ends + 1 - hits
    travelled = hits / max(hits[-1], 1) + false_alarms / max(false_alarms[-1], 1)
    kept = np.unique(np.searchsorted(travelled, np.linspace(0, travelled[-1], 2 * _POINTS)))
    return hits[kept], false_alarms[kept]


def roc(scores: np.ndarray, member: np.ndarray) -> Curve:
    """Sensitivity against the false-positive rate, for `scores` (n,) and the mask `member` (n,)."""
    hits, false_alarms = _thresholds(scores, member)
    return Curve(np.append(0, false_alarms / max(false_alarms[-1], 1)), np.append(0, hits / max(hits[-1], 1)))


def precision_recall(scores: np.ndarray, member: np.ndarray) -> Curve:
    """Precision against sensitivity."""
    hits, false_alarms = _thresholds(scores, member)
    precision = hits / (hits + false_alarms)
    return Curve(np.append(0, hits / max(hits[-1], 1)), np.append(precision[0], precision))


def calibration(scores: np.ndarray, member: np.ndarray, patients: float) -> Bins:
    """The share of members against the mean probability, in up to ten bins of neighbouring probabilities.

    Bins are equally wide; one with few rows joins the next, so that no point rests on a handful. If nearly
    all probabilities are small, as for a rare class, the bins span those. Wilson's intervals count the
    `patients` behind the rows.
    """
    top = np.quantile(scores, 0.99)
    bins = np.minimum(scores * 10 / (top if 0 < top < 0.5 else 1), 9).astype(int)
    sums = np.column_stack([np.bincount(bins, each, 10) for each in (None, scores, member)])
    least = min(_ROWS_A_BIN, len(scores) / 3)
    merged = [np.zeros(3)]
    for each in sums:
        if merged[-1][0] >= least:
            merged.append(np.zeros(3))
        merged[-1] += each
    if len(merged) > 1 and merged[-1][0] < least:
        rest = merged.pop()
        merged[-1] += rest
    rows, probability, members = np.transpose(merged)
    observed = members / rows
    return Bins(probability / rows, observed, *wilson(observed, rows * patients / len(member)))
