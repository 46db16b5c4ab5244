"""Held-out predictions -> every metric with its interval, the leads over the baselines, the verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from raymeta.analysis.intervals import entry, interval, pseudovalues
from raymeta.analysis.metrics import AVERAGES, METRICS, Tally, all_classes, one_against_rest, ratio, tally
from raymeta.analysis.verdict import MODEL, PRIMARY, paired_difference, verdict

_COHORT_PARTS = 50  # a cohort has no folds, so the jackknife leaves out these shares of its patients


class Predictions(NamedTuple):
    probabilities: np.ndarray  # (repeats, n, classes)
    predicted: np.ndarray  # (repeats, n) class numbers


@dataclass(frozen=True)
class _Design:
    """Who was held out, and when."""

    labels: np.ndarray
    patients: np.ndarray  # numbered from 0
    parts: np.ndarray  # (repeats, n), numbered from 0 in each repeat
    test_share: float  # 0 for a cohort: one model scored it all
    classes: int
    positive: int | None

    def presence(self, codes: np.ndarray) -> np.ndarray:
        """(classes, patients): whether the patient has a row with that code."""
        present = np.zeros((self.classes, self.patients.max() + 1), dtype=bool)
        present[codes, self.patients] = True
        return present


def summarize(
    labels: np.ndarray,
    patients: np.ndarray,
    folds: np.ndarray | None,
    predictions: Mapping[str, Predictions],
    classes: Sequence[str],
    positive: int | None,
) -> dict[str, Any]:
    """Score each model's held-out predictions. The result can be written as JSON.

    `labels` (n,) index `classes`; `patients` (n,) are equal for rows of one patient; `folds` is (repeats, n),
    or None for an external cohort. The model called "raymeta" is compared with each of the others.

    Returns `scores[model][metric]` and `per_class[model][class][metric]`, each `{mean, low, high}` (None
    where the rows lack the classes to define it), `comparisons[baseline]`, `verdict` and `tested`.
    """
    design = _design(np.asarray(labels), patients, folds, len(classes), positive)
    scores, per_class = {}, {}
    for model, each in predictions.items():
        scores[model], by_class = _score(design, each)
        per_class[model] = dict(zip(map(str, classes), by_class, strict=True))
    subject = MODEL if MODEL in predictions else next(iter(predictions))
    right = {model: 1.0 * (each.predicted == design.labels) for model, each in predictions.items()}
    comparisons = {
        model: {"metric": PRIMARY}
        | paired_difference(
            right[subject] - right[model],
            labels=design.labels,
            patients=design.patients,
            folds=design.parts,
            test_share=design.test_share,
        )
        for model in predictions
        if model != subject
    }
    absent = [str(name) for code, name in enumerate(classes) if not (design.labels == code).any()]
    return {
        "scores": scores,
        "per_class": per_class,
        "comparisons": comparisons,
        "verdict": verdict(scores, comparisons, subject=subject, cohort=folds is None, absent=absent),
        "tested": {"samples": len(design.labels), "patients": int(design.patients.max() + 1)},
    }


def _design(
    labels: np.ndarray, patients: np.ndarray, folds: np.ndarray | None, classes: int, positive: int | None
) -> _Design:
    patients = np.unique(patients, return_inverse=True)[1]
    if folds is None:
        parts, test_share = patients[None] % _COHORT_PARTS, 0.0
    else:
        parts = np.array([np.unique(repeat, return_inverse=True)[1] for repeat in folds])
        test_share = 1 / (parts.max() + 1)
    return _Design(
        labels.astype(np.intp), patients, parts, test_share, classes, positive if classes == 2 else None
    )


def _score(design: _Design, predictions: Predictions) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """One model's overall scores, and its scores for each class."""
    wholes, folds, counts = [], [], []
    members = np.bincount(design.labels, minlength=design.classes)
    for parts, probabilities, predicted in zip(design.parts, *predictions, strict=True):
        sums = tally(design.labels, probabilities, predicted, parts, pooled_auc=design.test_share == 0)
        wholes.append(_values(Tally._make(each.sum(axis=0) for each in sums), members, design.positive))
        without = _values(Tally._make(each.sum(axis=0) - each for each in sums), members, design.positive)
        folds.append(pseudovalues(wholes[-1], without))
        counts.append(_patients_behind(design, predicted, members))
    mean, splits = np.mean(wholes, axis=0), np.concatenate(folds)
    lowest = np.array([[-1.0 if metric == "mcc" else 0.0] for metric in METRICS])
    mean = np.clip(mean, lowest, 1)  # rounding only
    low, high = interval(
        mean, splits, test_share=design.test_share, patients=np.mean(counts, axis=0), lowest=lowest
    )

    def column(index: int, prefix: str = "") -> dict[str, Any]:
        return {
            prefix + metric: entry(mean[row, index], low[row, index], high[row, index])
            for row, metric in enumerate(METRICS)
        }

    overall = column(-1)
    for offset, average in enumerate(AVERAGES):
        overall |= column(design.classes + offset, f"{average}_")
    return overall, [column(code) for code in range(design.classes)]


def _values(sums: Tally, members: np.ndarray, positive: int | None) -> np.ndarray:
    """(..., metrics, classes + 4): each class, the three `AVERAGES`, and the plain value."""
    by_metric = one_against_rest(sums)
    values = np.stack([by_metric[metric] for metric in METRICS], axis=-2)
    each, present = values[..., :-1], members > 0
    macro = each[..., present].mean(axis=-1)
    sizes = sums.members[..., None, :-1][..., present]
    weighted = ratio((each[..., present] * sizes).sum(axis=-1), sizes.sum(axis=-1))
    plain = (macro if positive is None else each[..., positive]).copy()
    for metric, value in (all_classes(sums) | {PRIMARY: macro[..., METRICS.index("sensitivity")]}).items():
        plain[..., METRICS.index(metric)] = value
    return np.concatenate([each, np.stack([macro, values[..., -1], weighted, plain], axis=-1)], axis=-1)


def _patients_behind(design: _Design, predicted: np.ndarray, members: np.ndarray) -> np.ndarray:
    """(metrics, classes + 4), laid out as `_values`: the number of trials for Wilson's interval."""
    truth, calls = design.presence(design.labels), design.presence(predicted)
    total = truth.shape[1]
    inside = truth.sum(axis=1)
    outside = total - (truth & (truth.sum(axis=0) == 1)).sum(axis=1)
    both = np.minimum(ratio(4.0 * inside * outside, inside + outside, 0), total)
    ranked = np.minimum(inside, outside)  # an AUC varies no more than a proportion of this many
    if design.test_share:  # without signal, shared training rows double its variance of (1/m + 1/n) / 12
        ranked = np.minimum(ranked, 3 / 8 * both)
    by_metric = {
        "balanced_accuracy": both,
        "precision": calls.sum(axis=1),
        "sensitivity": inside,
        "specificity": outside,
        "false_positive_rate": outside,
        "f1": (truth | calls).sum(axis=1),
        "mcc": both,
        "auc": ranked,
    }
    each = np.array(
        [by_metric.get(metric, np.full(design.classes, total)) for metric in METRICS], dtype=float
    )

    def averaged(weights: np.ndarray) -> np.ndarray:
        """The count whose proportion varies as much as this weighted average of proportions."""
        return np.minimum(1 / ((weights / weights.sum()) ** 2 / np.maximum(each, 1)).sum(axis=1), total)

    macro = averaged(1.0 * (members > 0))
    plain = (macro if design.positive is None else each[:, design.positive]).copy()
    plain[METRICS.index(PRIMARY)] = macro[METRICS.index("sensitivity")]
    return np.column_stack([each, macro, np.full(len(METRICS), total), averaged(members), plain])
