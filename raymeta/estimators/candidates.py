"""The task that scores one candidate on its folds: as one stack for a network, fold by fold for the rest."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter, validate_data

from raymeta.engine.failures import describe_error
from raymeta.errors import UserError
from raymeta.estimators.network_classifier import NetworkClassifier
from raymeta.estimators.network_training import TrainedFolds, train_folds
from raymeta.networks.folds import ClassWeight, Fold, class_weights, classes_of
from raymeta.seeds import seed_from

PROBABILITY_FLOOR = 1e-4  # else one zero from a forest or from neighbours would outweigh all other rows
LOG_SHARPNESS_BOUNDS = (-5.0, 5.0)


@dataclass(frozen=True)
class Objective:
    """What a search minimises: minus `scorer`, or without one the log loss weighted by `loss_weight`."""

    estimator: Any
    scorer: Callable[..., float] | None
    loss_weight: ClassWeight


def final_step(estimator: Any) -> Any:
    return final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def configure(estimator: Any, settings: dict[str, Any]) -> Any:
    """An unfitted copy. The settings are copied too, as they may be estimators."""
    return clone(estimator).set_params(**clone(settings, safe=False))


def fit_with_groups(estimator: Any, X: Any, y: Any, groups: Any) -> Any:
    """Fit, handing `groups` to the estimator, or to each step of a pipeline, that splits rows itself."""
    with config_context(enable_metadata_routing=False):
        return estimator.fit(
            X, y, **({} if groups is None else dict.fromkeys(_group_takers(estimator), groups))
        )


def _group_takers(estimator: Any) -> list[str]:
    if not isinstance(estimator, Pipeline):
        return ["groups"] if hasattr(estimator, "fit") and has_fit_parameter(estimator, "groups") else []
    takers: list[str] = []
    for name, step in estimator.steps:
        if hasattr(step, "fit_resample"):  # later steps see other rows
            break
        takers += [f"{name}__{taker}" for taker in _group_takers(step)]
    return takers


def score_candidate(
    objective: Objective,
    settings: dict[str, Any],
    bar: float,
    make_folds: Callable[..., list[Fold]],
    *data: Any,
) -> dict[str, Any]:
    """A Trial's fields, as plain data. Above `bar` it keeps no probabilities, and may be dropped."""
    folds = make_folds(*data)
    try:
        model = configure(objective.estimator, settings)
        result = (_score_stack if _stacks(model) else _score_each)(objective, model, folds, bar)
        if not math.isfinite(loss := result["fold_losses"].mean()):
            raise UserError(f"The score is {-loss}.")
    except Exception as error:
        return {"error": describe_error(error)}
    return result if loss <= bar else result | {"probabilities": None}


def _stacks(model: Any) -> bool:
    """Whether this is a back-propagated network, alone or ending a pipeline without samplers."""
    network = model[-1] if type(model) is Pipeline else model
    return isinstance(network, NetworkClassifier) and network.optimizer is None


def _score_stack(objective: Objective, model: Any, folds: Sequence[Fold], bar: float) -> dict[str, Any]:
    network, prefix = model, ""
    if isinstance(model, Pipeline):
        network, prefix = model[-1], f"{model.steps[-1][0]}__"
        folds = [_transformed(model[:-1], fold) for fold in folds] if len(model) > 1 else folds
    trained = train_folds(
        network,
        folds,
        seed=seed_from(network.random_state),
        loss_weight=objective.loss_weight,
        bar=math.inf if objective.scorer else bar,
    )
    losses = trained.fold_losses
    if objective.scorer:
        models = [_fold_model(network, trained, index, fold) for index, fold in enumerate(folds)]
        losses = -np.array(
            [objective.scorer(m, f.X_valid, f.y_valid) for m, f in zip(models, folds, strict=True)]
        )
    return {
        "fold_losses": losses,
        "refit": {f"{prefix}epochs": trained.epoch, f"{prefix}patience": None},
        "probabilities": trained.probabilities,
        "curves": trained.curves,
        "dropped": trained.dropped,
    }


def _fold_model(
    network: NetworkClassifier, trained: TrainedFolds, index: int, fold: Fold
) -> NetworkClassifier:
    """One model of the stack as a classifier, for a scorer to call."""
    columns, scaling = np.shape(fold.X_train)[1], trained.scalings[index] if trained.scalings else None
    weights = trained.network.narrowed(trained.vectors[index : index + 1], columns)
    model = clone(network).with_weights(weights, trained.classes, columns, scaling)
    validate_data(model, fold.X_train, skip_check_array=True)  # takes the column names
    return model


def _transformed(steps: Pipeline, fold: Fold) -> Fold:
    fitted = clone(steps)
    takers = {} if fold.groups_train is None else dict.fromkeys(_group_takers(fitted), fold.groups_train)
    with config_context(enable_metadata_routing=False):
        X_train = fitted.fit_transform(fold.X_train, fold.y_train, **takers)
    return fold._replace(X_train=X_train, X_valid=fitted.transform(fold.X_valid))


def _score_each(objective: Objective, model: Any, folds: Sequence[Fold], bar: float) -> dict[str, Any]:
    fitted = ((fit_with_groups(clone(model), f.X_train, f.y_train, f.groups_train), f) for f in folds)
    if objective.scorer:
        return {
            "fold_losses": np.array([-objective.scorer(each, f.X_valid, f.y_valid) for each, f in fitted])
        }
    classes, labels = classes_of(folds), [fold.y_valid for fold in folds]
    scores = np.concatenate([log_odds(each, fold.X_valid, classes) for each, fold in fitted])
    codes = np.searchsorted(classes, np.concatenate(labels))
    weights = class_weights(objective.loss_weight, labels, classes)[codes]
    fold_of = np.repeat(np.arange(len(folds)), [len(y) for y in labels])

    def fold_losses(log_sharpness: float) -> np.ndarray:
        chances = softmax(scores * math.exp(log_sharpness), axis=1)[np.arange(len(codes)), codes]
        losses = -np.log(np.maximum(chances, PROBABILITY_FLOOR))
        return np.bincount(fold_of, losses * weights) / np.bincount(fold_of, weights)

    log_sharpness = 0.0
    if not hasattr(model, "predict_proba"):  # a margin's scale is arbitrary, and must not rank the candidates
        log_sharpness = minimize_scalar(lambda s: fold_losses(s).mean(), bounds=LOG_SHARPNESS_BOUNDS).x
    return {"fold_losses": fold_losses(log_sharpness), "probabilities": softmax(scores, axis=1)}


def log_odds(model: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """(rows, classes) scores whose softmax is the model's probabilities; -inf for a class it never saw."""
    if hasattr(model, "predict_proba"):
        with np.errstate(divide="ignore"):
            seen = np.log(model.predict_proba(X))
    else:
        margins = model.decision_function(X)
        seen = margins if margins.ndim == 2 else np.column_stack([np.zeros(len(margins)), margins])
    scores = np.full((len(seen), len(classes)), -np.inf)
    scores[:, np.searchsorted(classes, model.classes_)] = seen
    return scores
