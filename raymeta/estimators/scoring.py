"""What a search's `scoring` stands for: one metric or several, and the one that it follows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring, get_scorer_names

from raymeta.errors import UserError, listing, unknown_name
from raymeta.estimators.candidates import backpropagates, final_step
from raymeta.estimators.losses import LogLoss, prediction_losses
from raymeta.models.scikit import log_odds
from raymeta.networks.folds import ClassWeight

BALANCED_LOG_LOSS, LOSS = "balanced_log_loss", "loss"


@dataclass(frozen=True)
class LossScorer:
    """Minus the loss that a search follows by default, called as scikit-learn's scorers are."""

    class_weight: ClassWeight
    scale: float  # the unit of a numeric outcome

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        y = np.asarray(y)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        if not is_classifier(estimator):
            predictions = np.asarray(estimator.predict(X), float).ravel()
            return -prediction_losses([predictions], [y], [weights], self.scale).item()
        classes = np.union1d(estimator.classes_, y)
        loss = LogLoss([log_odds(estimator, X, classes)], [y], [weights], classes, self.class_weight)
        return -loss(0.0 if hasattr(estimator, "predict_proba") else loss.best_log_sharpness()).item()


def metrics_of(scoring: Any) -> dict[str, Any]:
    """Each of several metrics by its name; empty for a single one."""
    if isinstance(scoring, list | tuple | set):
        return {name: name for name in (sorted(scoring) if isinstance(scoring, set) else scoring)}
    return dict(scoring) if isinstance(scoring, Mapping) else {}


def scorer_of(estimator: Any, scoring: Any) -> Any:
    """A scikit-learn scorer. For a loss of ours it is the estimator's `score`, and None without that."""
    metrics = metrics_of(scoring)
    known = get_scorer_names() + ([] if metrics else [BALANCED_LOG_LOSS, LOSS])
    for name in metrics.values() or [scoring]:
        if isinstance(name, str) and name not in known:
            raise unknown_name("scoring", name, known)
    own = scoring in (BALANCED_LOG_LOSS, LOSS)
    return check_scoring(estimator, None if own else metrics or scoring, allow_none=True)


def scores_by_loss(estimator: Any, scoring: Any, searched: Collection[str], y: Any) -> bool:
    """Whether the search follows the outcome's own loss, and not a scikit-learn scorer."""
    has_one_outcome = getattr(y, "ndim", 0) == 1
    if scoring == BALANCED_LOG_LOSS and not is_classifier(estimator):
        raise UserError(f"{BALANCED_LOG_LOSS!r} scores classifiers. Use scoring={LOSS!r} instead.")
    if scoring in (BALANCED_LOG_LOSS, LOSS):
        if not has_one_outcome:
            raise UserError(f"scoring={scoring!r} needs one outcome a row. Name a scikit-learn scorer.")
        return True
    if scoring is not None:
        return False
    if is_classifier(estimator):
        has_loss = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
    else:
        has_loss = backpropagates(estimator) and all(name.split("__")[-1] != "optimizer" for name in searched)
    if not (has_loss and has_one_outcome) and not hasattr(estimator, "score"):
        raise UserError(f"{type(final_step(estimator)).__name__} has no score method. Give scoring.")
    return has_loss and has_one_outcome


def takes_weights(scorer: Any) -> bool:
    """Whether it takes `sample_weight`. The signature of scikit-learn's own scorers does not tell."""
    if hasattr(scorer, "_accept_sample_weight"):
        return scorer._accept_sample_weight()
    # scikit-learn 1.6 lacks that method, so its scorers are looked into.
    if hasattr(scorer, "_scorers"):
        return all(map(takes_weights, scorer._scorers.values()))
    wrapped = getattr(scorer, "_estimator", None)
    function = getattr(scorer, "_score_func", scorer) if wrapped is None else wrapped.score
    return function is None or "sample_weight" in signature(function).parameters


def by_metric(scores: Any) -> Mapping[str, Any]:
    """What a scorer returned, by name. A single metric is called "score"."""
    return scores if isinstance(scores, Mapping) else {"score": scores}


def followed_metric(names: Sequence[str], refit: Any) -> str:
    """The metric that a search follows: the one that `refit` names, or else the first."""
    if list(names) == ["score"] or not refit or callable(refit):
        return names[0]
    if refit not in names:
        raise UserError(
            f"With several metrics, refit must name the one to follow ({listing(names)}), "
            f"or be a callable or False. It is {refit!r}."
        )
    return refit
