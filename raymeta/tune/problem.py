"""A Tune trainable and its space as a problem for `raymeta.compare` and `raymeta.minimize`."""

import functools
import inspect
import json
from collections.abc import Mapping
from copy import copy
from typing import Any, Self

import numpy as np
from ray.tune.search.sample import Domain, Sampler
from ray.tune.search.variant_generator import generate_variants

from raymeta.descriptions import describe, fingerprint
from raymeta.errors import UserError, unknown_name
from raymeta.plugins import source_hash
from raymeta.problems import Problem
from raymeta.search.trial import SIGNS
from raymeta.spaces import JoinedSpace
from raymeta.spaces.nesting import KeyPath, leaves, name_of, value_at, with_values
from raymeta.tune.direct import last_result
from raymeta.tune.objectives import DEFAULT_METRIC, MODES, number_in
from raymeta.tune.param_space import ParamSpace


class _Objective:
    """A point (dim,) -> the trainable's last value of the metric, signed so that lower is better."""

    def __init__(
        self,
        trainable: Any,
        param_space: Mapping[Any, Any],
        metric: str,
        mode: str,
        stop: Mapping[str, float],
    ) -> None:
        self.searched = ParamSpace(param_space)
        self.space = self.searched.space(seed=0)
        self._param_space = param_space
        self._trainable, self._metric, self._mode, self._stop = trainable, metric, mode, stop

    @property
    def source_identity(self) -> str:
        """What `source_hash` gives: a changed space or metric must stop a resume, as changed code does."""
        trainable = self._trainable
        parts = [source_hash(_users_code(trainable)), self._param_space, self._metric, self._mode, self._stop]
        if isinstance(trainable, functools.partial):
            parts += [trainable.args, trainable.keywords]
        # Objects other than ranges may hold any state, so only their type counts.
        return fingerprint(parts, opened=(Domain, Sampler))

    def values(self, point: np.ndarray) -> dict[KeyPath, Any]:
        """The value of each range at a point (dim,)."""
        (settings,) = self.space.decode(point[None])
        return {path: value_at(settings, path) for path in self.searched.ranges}

    def config(self, point: np.ndarray) -> dict[Any, Any]:
        config = with_values(self._param_space, self.values(point))
        if any(isinstance(leaf, Domain) for _, leaf in leaves(config)):  # a `sample_from`
            _, config = next(generate_variants(config))
        return config

    def __call__(self, point: np.ndarray) -> float:
        result = last_result(self._trainable, self.config(point), self._stop)
        if self._metric not in result:
            raise unknown_name("reported metric", self._metric, result)
        return SIGNS[self._mode] * number_in(result, self._metric)


class TuneProblem(Problem):
    function: _Objective

    @property
    def space(self) -> JoinedSpace:
        return self.function.space

    def config(self, point: np.ndarray) -> dict[Any, Any]:
        """The config that a point (dim,) stands for."""
        return self.function.config(np.asarray(point, float))

    def describe(self, point: np.ndarray) -> str:
        values = self.function.values(point)
        return json.dumps(describe({name_of(path): value for path, value in values.items()}, opened=()))

    def seeded(self, seed: int) -> Self:
        """This problem on the box that `MetaSearch` would search with `seed`."""
        problem = super().seeded(seed)
        problem.function = copy(self.function)
        problem.function.space = self.function.searched.space(seed=seed)
        problem.bounds = problem.space.bounds
        return problem


def as_problem(
    trainable: Any,
    param_space: Mapping[Any, Any],
    *,
    mode: str,
    metric: str = DEFAULT_METRIC,
    stop: Mapping[str, float] | None = None,
    name: str | None = None,
    costly: bool = True,
) -> TuneProblem:
    """Make a problem of a Tune trainable, for `raymeta.compare` and `raymeta.minimize`.

    Parameters
    ----------
    trainable : callable or Trainable subclass
        A function may report, return or yield its results.
    param_space : dict
        As for a `Tuner`, without `grid_search`.
    mode : {"min", "max"}
        Whether the metric should be low or high.
    metric : str, optional
        The value is the last one reported under this name. Leave it out if the trainable returns a number.
    stop : dict, optional
        Ends a trial as in `RunConfig`, such as `{"training_iteration": 20}`.
    name : str, optional
        Its name in the tables. By default it is the trainable's.
    costly : bool, default=True
        If False, a whole run is one task instead of each trial, which suits trials of a few milliseconds.

    Returns
    -------
    Problem
        Its values are negated if `mode` is "max".

    Examples
    --------
    >>> from ray import tune
    >>> from raymeta import minimize
    >>> space = {"x": tune.randint(0, 5)}
    >>> problem = as_problem(lambda config: {"gain": config["x"]}, space, metric="gain", mode="max")
    >>> minimize(problem, evaluations=20).fun
    -4.0
    """
    if not callable(trainable) or mode not in MODES:
        raise UserError("as_problem needs a Tune trainable, its param_space, and mode='min' or 'max'.")
    objective = _Objective(trainable, param_space, metric, mode, stop or {})
    if objective.searched.cells != [{}]:
        raise UserError("A problem cannot hold a grid_search. Use tune.choice, or one problem for each cell.")
    name = name or getattr(_users_code(trainable), "__name__", "trainable")
    problem = TuneProblem(objective, objective.space.bounds, name=name, vectorized=False, costly=costly)
    problem.measure = "value" if metric == DEFAULT_METRIC else metric
    problem.negated = mode == "max"
    return problem


def _users_code(trainable: Any) -> Any:
    """The trainable within `functools.partial`, `tune.with_parameters` and `tune.with_resources`."""
    if isinstance(trainable, functools.partial):
        return _users_code(trainable.func)
    if not getattr(trainable, "__module__", "").startswith("ray."):
        return trainable
    if inspect.isfunction(trainable):
        inner = inspect.getclosurevars(trainable).nonlocals.get("trainable")
    else:
        inner = getattr(trainable, "__base__", None)
    return trainable if inner is None else _users_code(inner)
