"""The metrics of classes, each as an estimate."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from raymeta.analysis.estimates import (
    Estimate,
    Pairs,
    Scale,
    as_counts,
    as_shares,
    concordant_share,
    divide,
    mean_of,
    ratio_of_sums,
    stacked,
)

METRICS = (
    "accuracy", "balanced_accuracy", "precision", "sensitivity", "specificity",
    "false_positive_rate", "f1", "mcc", "auc", "brier",
)  # fmt: skip
AVERAGES = ("macro", "micro", "weighted")


class Calls(NamedTuple):
    """Questions of yes or no, such as each class against the rest.

    The arrays are (questions, cells, rows). A question has one cell a row, unless it pools several classes.
    """

    member: np.ndarray
    called: np.ndarray
    probability: np.ndarray
    folds: np.ndarray  # (rows,)

    @classmethod
    def of(cls, labels: np.ndarray, predictions: np.ndarray, folds: np.ndarray) -> "Calls":
        """Each class against the rest. A row of `predictions` is the probabilities, then the class called."""
        probabilities, called = predictions[:, :-1], predictions[:, -1]
        classes = np.arange(probabilities.shape[1])[:, None, None]
        return cls(labels == classes, called == classes, probabilities.T[:, None], folds)

    def only(self, question: int) -> "Calls":
        return Calls(
            self.member[[question]], self.called[[question]], self.probability[[question]], self.folds
        )

    def pooled(self) -> "Calls":
        """One question that counts the cells of them all, for the micro average."""
        member, called, probability = (each.swapaxes(0, 1) for each in self[:3])
        return Calls(member, called, probability, self.folds)


def one_against_rest(metric: str, calls: Calls) -> Estimate:
    """The metric of each question. Undefined precision, F1 and MCC are 0, as in scikit-learn."""
    member, called = calls.member, calls.called
    match metric:
        case "accuracy":
            return share_of_calls((member == called).mean(axis=1))
        case "balanced_accuracy":
            found, cleared = _share(called, among=member), _share(~called, among=~member)
            influence = (found.influence + cleared.influence) / 2
            return Estimate(
                (found.value + cleared.value) / 2, influence, _balanced(member), Scale.CALLS, step=1
            )
        case "precision":
            return _share(member, among=called, otherwise=0)
        case "sensitivity":
            return _share(called, among=member)
        case "specificity":
            return _share(~called, among=~member)
        case "false_positive_rate":
            return replace(_share(called, among=~member), lower_is_better=True)
        case "f1":
            hits = (member & called).sum(axis=1)
            return share_of_calls(hits, (member.sum(axis=1) + called.sum(axis=1)) / 2, otherwise=0)
        case "mcc":
            return _correlation(member, called, _balanced(member), centred_over=(1, 2))
        case "auc":
            return stacked([_auc(*each, calls.folds) for each in zip(member, calls.probability, strict=True)])
        case "brier":
            return brier_score(((calls.probability - member) ** 2).mean(axis=1))
    raise ValueError(f"No metric is called {metric!r}.")


def multiclass_mcc(calls: Calls) -> Estimate:
    """Matthews' correlation of all classes at once (Gorodkin 2004)."""
    weights = as_counts(as_shares(calls.member.astype(float)).sum(axis=0))
    pooled = calls.pooled()
    return _correlation(pooled.member, pooled.called, weights, centred_over=(2,))[0]


def share_of_calls(hits: np.ndarray, among: np.ndarray | None = None, otherwise: float = np.nan) -> Estimate:
    """Both are (..., rows). By default the share is among all rows."""
    share = ratio_of_sums(hits, np.ones(hits.shape) if among is None else among, otherwise)
    return replace(share, scale=Scale.CALLS, step=1)


def brier_score(squared_errors: np.ndarray) -> Estimate:
    """A large step is that from a sure and right probability to a half."""
    return replace(mean_of(squared_errors), step=0.25, lower_is_better=True)


def _share(cells: np.ndarray, among: np.ndarray, otherwise: float = np.nan) -> Estimate:
    return share_of_calls((cells & among).sum(axis=1), among.sum(axis=1), otherwise)


def _balanced(member: np.ndarray) -> np.ndarray:
    """(questions, rows) weights under which members count as much as the others. All 0 without both."""
    inside, outside = as_shares(member.sum(axis=1)), as_shares((~member).sum(axis=1))
    has_both = inside.any(axis=1) & outside.any(axis=1)
    return as_counts(inside + outside) * np.expand_dims(has_both, 1)


def _correlation(
    member: np.ndarray, called: np.ndarray, weights: np.ndarray, centred_over: tuple[int, ...]
) -> Estimate:
    def unit_length(cells: np.ndarray) -> np.ndarray:
        centred = cells - cells.mean(axis=centred_over, keepdims=True)
        return divide(centred, np.sqrt((centred**2).sum(axis=(1, 2), keepdims=True)), 0)

    truth, call = unit_length(member), unit_length(called)
    products = (truth * call).sum(axis=1)
    value = products.sum(axis=1)
    influence = products - value[:, None] * (truth**2 + call**2).sum(axis=1) / 2
    return Estimate(value, influence, weights, Scale.CORRELATION)


def _auc(member: np.ndarray, probability: np.ndarray, folds: np.ndarray) -> Estimate:
    """Of one question, whose arrays are (cells, rows)."""

    def pairs_among(rows: np.ndarray) -> Pairs:
        case = member[:, rows]
        cells = pairs_of_cases(case.ravel(), probability[:, rows].ravel())
        return Pairs(*(each.reshape(case.shape).sum(axis=0) for each in cells))

    return concordant_share(folds, pairs_among)


def pairs_of_cases(case: np.ndarray, scores: np.ndarray, weights: np.ndarray | float = 1.0) -> Pairs:
    """Pairs of a case and another row: concordant if the case scores higher, and half so at a tie."""
    ranks = np.unique(scores, return_inverse=True)[1]
    cases, others = (np.bincount(ranks, weights * side) for side in (case, ~case))
    others_below = np.cumsum(others) - others / 2
    cases_above = cases.sum() - np.cumsum(cases) + cases / 2
    concordant = np.where(case, others_below[ranks], cases_above[ranks])
    return Pairs(weights * concordant, weights * np.where(case, others.sum(), cases.sum()))
