"""Any estimator as a candidate: setting it up, fitting it with groups, and reading its scores."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from raymeta.estimators.network_base import BaseNetwork
from raymeta.estimators.network_settings import gpus_of
from raymeta.models.scikit import estimators_in
from raymeta.networks.folds import Fold
from raymeta.spaces import Categorical


def final_step(estimator: Any) -> Any:
    return final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def final_prefix(estimator: Any) -> str:
    """How the names of the final step's settings start."""
    return (
        f"{estimator.steps[-1][0]}__{final_prefix(estimator[-1])}" if isinstance(estimator, Pipeline) else ""
    )


def final_network(estimator: Any) -> BaseNetwork | None:
    """The final step, if it is one of raymeta's dense networks."""
    step = final_step(estimator)
    return step if isinstance(step, BaseNetwork) else None


def backpropagates(estimator: Any) -> bool:
    """Whether it ends in a network without weight search, whose folds can train as one stack."""
    network = final_network(estimator)
    return network is not None and network.optimizer is None


def gpus_for(estimator: Any) -> float:
    """The `num_gpus` of a task that fits this estimator, pipeline or search."""
    step = final_step(estimator)
    if hasattr(step, "estimator"):
        return gpus_for(step.estimator)
    return 0 if final_network(step) is None else gpus_of(step.device)


def configure(estimator: Any, settings: dict[str, Any]) -> Any:
    """An unfitted copy. The settings are copied too, as they may be estimators."""
    return clone(estimator).set_params(**clone(settings, safe=False))


def fit_with_groups(
    estimator: Any, X: Any, y: Any, groups: Any, params: Mapping[str, Any] = {}, routed: bool = False
) -> Any:
    """Fit with `params`, handing `groups` to whatever in the estimator splits rows itself.

    `routed` says that `params` are meant for scikit-learn's metadata routing.
    """
    with _passing_groups(estimator, groups, params, routed) as arguments:
        estimator.fit(*([X] if y is None else [X, y]), **arguments)
    return estimator


@contextmanager
def _passing_groups(
    estimator: Any, groups: Any, params: Mapping[str, Any], routed: bool
) -> Iterator[dict[str, Any]]:
    """The keyword arguments of the estimator's `fit`, with routing on or off as they need it."""
    splitting = [each for each in estimators_in(estimator) if _splits_by_group(each)]
    if groups is not None and splitting and not params:
        routed = all(map(_is_reached_by_routing, splitting))  # only routing finds a splitter at any depth
    with config_context(enable_metadata_routing=routed):
        takers: Iterable[str] = ()
        if groups is not None and routed:
            takers = get_routing_for_object(request_groups(estimator)).consumes("fit", ["groups"])
        elif groups is not None:
            takers = _group_takers(estimator)
        yield {**dict.fromkeys(takers, groups), **params}


def request_groups(estimator: Any) -> Any:
    """Have all in the estimator whose `fit` takes groups request them, unless it has said otherwise."""
    resampled = [
        each
        for pipeline in estimators_in(estimator)
        if isinstance(pipeline, Pipeline)
        for each in estimators_in(pipeline.steps[len(_ahead_of_samplers(pipeline)) :])
    ]
    with config_context(enable_metadata_routing=True):
        for each in estimators_in(estimator):
            requests = each.get_metadata_routing()
            if isinstance(requests, MetadataRequest) and requests.fit.requests.get("groups", False) is None:
                each.set_fit_request(groups=not any(each is other for other in resampled))
    return estimator


def is_foreign(value: Any) -> bool:
    """Whether it is or holds an estimator or function from outside scikit-learn and raymeta."""
    if isinstance(value, BaseEstimator):
        return not is_known(value) or is_foreign(vars(value))
    if isinstance(value, Mapping):
        return is_foreign(list(value.values()))
    if isinstance(value, list | tuple | Categorical):
        return any(map(is_foreign, value.choices if isinstance(value, Categorical) else value))
    return callable(value) or hasattr(value, "fit")


def is_known(estimator: Any) -> bool:
    return type(estimator).__module__.partition(".")[0] in ("sklearn", "raymeta")


def _splits_by_group(estimator: Any) -> bool:
    splitter = getattr(estimator, "cv", None)
    return hasattr(splitter, "split") and bool(get_routing_for_object(splitter).consumes("split", ["groups"]))


def _is_reached_by_routing(estimator: Any) -> bool:
    """In older releases of scikit-learn, a pipeline routes nothing to an RFECV."""
    if not hasattr(estimator, "fit_transform"):
        return True
    with config_context(enable_metadata_routing=True):
        routing = get_routing_for_object(request_groups(estimator))
    return bool(routing.consumes("fit_transform", ["groups"]))


def _group_takers(estimator: Any) -> list[str]:
    if isinstance(estimator, Pipeline):
        steps = _ahead_of_samplers(estimator)
        return [f"{name}__{taker}" for name, step in steps for taker in _group_takers(step)]
    takes = hasattr(estimator, "fit") and has_fit_parameter(estimator, "groups")
    return ["groups"] if takes or _splits_by_group(estimator) else []


def _ahead_of_samplers(pipeline: Pipeline) -> list[tuple[str, Any]]:
    """Later steps see other rows."""
    return list(takewhile(lambda named: not hasattr(named[1], "fit_resample"), pipeline.steps))


def transformed(steps: Pipeline, fold: Fold, routed: bool = False) -> Fold:
    """The fold after `steps`, fitted on its training rows."""
    fitted, fold = clone(steps), copy.deepcopy(fold)  # a step may work in place
    with _passing_groups(fitted, fold.groups_train, {}, routed) as arguments:
        X_train = fitted.fit_transform(fold.X_train, fold.y_train, **arguments)
    return fold._replace(X_train=X_train, X_valid=fitted.transform(fold.X_valid))
