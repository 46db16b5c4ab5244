"""A user's own function as the fitness of panels."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from raymeta.errors import UserError
from raymeta.plugins import load_object


def own_function(fitness: Any, parameters: Mapping[str, Any] | None = None) -> Callable[..., Any] | None:
    """The checked function that `fitness` is, or names as "module:name"; None for any other fitness."""
    if isinstance(fitness, str) and ":" in fitness:
        fitness = load_object(fitness)
    if not callable(fitness) or hasattr(fitness, "fit"):
        return None
    function = partial(fitness, **(parameters or {}))
    try:
        inspect.signature(function).bind("X", "y", "mask", **_groups_if_wanted(function, None))
    except (TypeError, ValueError) as error:
        raise UserError(
            f"A fitness function must be callable as fitness(X, y, mask, **fitness_params): {error}."
        ) from None
    return function


class UserFitness:
    """Masks (n, columns) over some `columns` of X to the function's losses (n,)."""

    def __init__(
        self, function: Callable[..., Any], X: np.ndarray, y: np.ndarray, groups: Any, columns: np.ndarray
    ) -> None:
        self._function = partial(function, **_groups_if_wanted(function, groups))
        self._X, self._y, self._columns = X, y, columns

    def __call__(self, masks: np.ndarray) -> list[Any]:
        X, y = self._X.view(), self._y.view()
        X.flags.writeable = y.flags.writeable = False  # every panel must meet the same data
        whole = np.zeros((len(masks), X.shape[1]), bool)
        whole[:, self._columns] = masks
        return [self._function(X, y, mask) for mask in whole]


def _groups_if_wanted(function: Callable[..., Any], groups: Any) -> dict[str, Any]:
    return {"groups": groups} if "groups" in inspect.signature(function).parameters else {}
