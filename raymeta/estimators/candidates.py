"""Any estimator as a candidate: setting it up, fitting it with groups, and reading its scores."""

import copy
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from raymeta.estimators.network_base import BaseNetwork
from raymeta.estimators.network_settings import gpus_of
from raymeta.networks.folds import Fold


def final_step(estimator: Any) -> Any:
    return final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def gpus_for(estimator: Any) -> float:
    """The `num_gpus` of a task that fits this estimator, pipeline or search."""
    step = final_step(estimator)
    if hasattr(step, "estimator"):
        return gpus_for(step.estimator)
    return gpus_of(step) if isinstance(step, BaseNetwork) else 0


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


def transformed(steps: Pipeline, fold: Fold) -> Fold:
    """The fold after `steps`, fitted on its training rows."""
    fitted, fold = clone(steps), copy.deepcopy(fold)  # a step may work in place
    takers = {} if fold.groups_train is None else dict.fromkeys(_group_takers(fitted), fold.groups_train)
    with config_context(enable_metadata_routing=False):
        X_train = fitted.fit_transform(fold.X_train, fold.y_train, **takers)
    return fold._replace(X_train=X_train, X_valid=fitted.transform(fold.X_valid))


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
