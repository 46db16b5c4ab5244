"""Classification metrics from tallies that add up over folds, so that leaving a fold out costs nothing."""

from typing import NamedTuple

import numpy as np

METRICS = (
    "accuracy", "balanced_accuracy", "precision", "sensitivity", "specificity",
    "false_positive_rate", "f1", "mcc", "auc", "brier",
)  # fmt: skip
AVERAGES = ("macro", "micro", "weighted")


class Tally(NamedTuple):
    """Sums over some rows. Each is (..., classes + 1): every class against the rest, then their pool."""

    rows: np.ndarray
    members: np.ndarray
    called: np.ndarray
    hits: np.ndarray
    squared_error: np.ndarray
    auc: np.ndarray  # summed over the folds that hold both the class and another
    auc_folds: np.ndarray


def ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    return np.divide(
        top, bottom, out=np.full(np.broadcast(top, bottom).shape, otherwise, float), where=bottom > 0
    )


def placements(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The share of the sorted `others` below each of `scores`, counting a tie as half."""
    return (np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")) / (
        2 * len(others)
    )


def auc(scores: np.ndarray, member: np.ndarray) -> float:
    """The area under the ROC curve of `scores` (n,) for the mask `member` (n,); NaN without both kinds."""
    if member.all() or not member.any():
        return np.nan
    return float(placements(np.sort(scores[member]), np.sort(scores[~member])).mean())


def tally(
    labels: np.ndarray,
    probabilities: np.ndarray,
    predicted: np.ndarray,
    parts: np.ndarray,
    *,
    pooled_auc: bool,
) -> Tally:
    """The tally (parts, classes + 1) of each part of the rows; `parts` (n,) numbers them from 0.

    Folds have a model each, so each has its own AUC. With `pooled_auc` one model scored all parts.
    """
    count, classes = parts.max() + 1, probabilities.shape[1]
    member = labels[:, None] == np.arange(classes)

    def by_class(codes: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(parts * classes + codes, weights, count * classes).reshape(count, classes)

    sums = [
        np.repeat(np.bincount(parts)[:, None], classes, axis=1),
        by_class(labels),
        by_class(predicted),
        by_class(labels, labels == predicted),
        np.column_stack([np.bincount(parts, error) for error in ((probabilities - member) ** 2).T]),
    ]
    areas = (
        _shared_aucs(probabilities, member, parts) if pooled_auc else _fold_aucs(probabilities, member, parts)
    )
    with_pool = [np.column_stack([each, each.sum(axis=1)]).astype(float) for each in sums]
    return Tally._make([*with_pool, np.nan_to_num(areas), 1.0 * ~np.isnan(areas)])


def _fold_aucs(probabilities: np.ndarray, member: np.ndarray, folds: np.ndarray) -> np.ndarray:
    areas = []
    for fold in range(folds.max() + 1):
        rows = np.flatnonzero(folds == fold)
        scores, truth = probabilities[rows], member[rows]
        areas.append([*map(auc, scores.T, truth.T), auc(scores.ravel(), truth.ravel())])
    unscored = np.isnan(areas).all(axis=0)  # no fold holds the class beside another, as in leave-one-out
    return (
        np.where(unscored, _shared_aucs(probabilities, member, folds), areas)
        if unscored.any()
        else np.array(areas)
    )


def _shared_aucs(probabilities: np.ndarray, member: np.ndarray, parts: np.ndarray) -> np.ndarray:
    columns = [
        _auc_pseudovalues(scores, truth, parts)
        for scores, truth in zip(probabilities.T, member.T, strict=True)
    ]
    pool = _auc_pseudovalues(probabilities.ravel(), member.ravel(), np.repeat(parts, member.shape[1]))
    return np.column_stack([*columns, pool])


def _auc_pseudovalues(scores: np.ndarray, member: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """A value for each part. Their mean is the AUC of all rows, and their spread is DeLong's for clusters."""
    count = parts.max() + 1
    if member.all() or not member.any():
        return np.full(count, np.nan)
    order = np.argsort(scores)
    inside, outside = order[member[order]], order[~member[order]]
    above, below = (
        placements(scores[inside], scores[outside]),
        1 - placements(scores[outside], scores[inside]),
    )
    area = above.mean()
    influence = np.bincount(parts[inside], above - area, count) / len(inside)
    influence += np.bincount(parts[outside], below - area, count) / len(outside)
    return area + count * influence


def one_against_rest(sums: Tally) -> dict[str, np.ndarray]:
    """Every metric (..., classes + 1). Undefined precision, F1 and MCC are 0, as in scikit-learn."""
    rows, members, called, hits = sums[:4]
    others, false_alarms = rows - members, called - hits
    sensitivity, false_positive_rate = ratio(hits, members), ratio(false_alarms, others)
    return {
        "accuracy": ratio(hits + others - false_alarms, rows),
        "balanced_accuracy": (sensitivity + 1 - false_positive_rate) / 2,
        "precision": ratio(hits, called, 0),
        "sensitivity": sensitivity,
        "specificity": 1 - false_positive_rate,
        "false_positive_rate": false_positive_rate,
        "f1": ratio(2 * hits, members + called, 0),
        "mcc": ratio(hits * rows - members * called, np.sqrt(members * others * called * (rows - called)), 0),
        "auc": ratio(sums.auc, sums.auc_folds),
        "brier": ratio(sums.squared_error, rows),
    }


def all_classes(sums: Tally) -> dict[str, np.ndarray]:
    """The metrics (...) that are defined on all classes at once."""
    rows, hits = sums.rows[..., 0], sums.hits[..., -1]
    members, called = sums.members[..., :-1], sums.called[..., :-1]
    spread = (rows**2 - (members**2).sum(axis=-1)) * (rows**2 - (called**2).sum(axis=-1))
    return {
        "accuracy": ratio(hits, rows),
        "mcc": ratio(hits * rows - (members * called).sum(axis=-1), np.sqrt(spread), 0),
    }
