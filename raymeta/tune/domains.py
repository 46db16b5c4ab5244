"""Entries of a `param_space`: a whole vector, a panel of features, and raymeta's own ranges."""

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from ray import tune
from ray.tune.search.sample import Domain

from raymeta.errors import UserError, listing, unknown_name
from raymeta.optimizers.box import Box
from raymeta.search.samplers.base import Space
from raymeta.spaces import Integer, Real
from raymeta.spaces.panels import PanelSpace


class BlockDomain(Domain):
    """A setting that takes several dimensions. Tune's own random search can sample it, too."""

    def coding(self, seed: int) -> Space:
        raise NotImplementedError

    def sample(self, config: Any = None, size: int = 1, random_state: Any = None) -> Any:
        # Tune passes a seed, one of NumPy's generators, or its own wrapper around one.
        rng = np.random.default_rng(tune.randint(0, 2**31).sample(random_state=random_state))
        coding = self.coding(seed=0)
        values = coding.decode(Box(coding.bounds).sample(rng, size))
        return values if size > 1 else values[0]


class Vector(BlockDomain):
    def __init__(self, bounds: ArrayLike) -> None:
        box = Box(bounds)
        self.bounds, self.size = box.bounds, math.inf if box.span.any() else 1

    def coding(self, seed: int) -> Space:
        return self

    def decode(self, points: np.ndarray) -> list[Any]:
        return points.tolist()

    def key(self, value: Any) -> Hashable:
        return np.array(value, float).tobytes()

    def configs(self) -> Iterator[Any]:
        yield self.bounds[:, 0].tolist()  # only ranges of no width are finite

    def encode(self, values: Sequence[Any]) -> np.ndarray:
        low, high = self.bounds.T
        for value in values:
            if np.shape(value) != low.shape or not np.all((low <= value) & (value <= high)):
                raise UserError(
                    f"A starting point needs {len(low)} numbers within their bounds, not {value!r}."
                )
        return np.array(values, float)


class Panel(BlockDomain):
    def __init__(self, features: list[Any], size: int) -> None:
        self.features, self.size = features, size

    def coding(self, seed: int) -> Space:
        return _PanelCoding(self.features, PanelSpace(len(self.features), self.size, seed=seed))


class _PanelCoding:
    def __init__(self, features: list[Any], space: PanelSpace) -> None:
        self._features, self._space, self.bounds = features, space, space.bounds
        self.size: float = sum(math.comb(len(features), count) for count in range(1, space.size + 1))

    def key(self, value: Any) -> Hashable:
        return frozenset(value)

    def configs(self) -> Iterator[Any]:
        for count in range(1, self._space.size + 1):
            yield from map(list, itertools.combinations(self._features, count))

    def decode(self, points: np.ndarray) -> list[Any]:
        return [[self._features[i] for i in np.flatnonzero(mask)] for mask in self._space.decode(points)]

    def encode(self, values: Sequence[Any]) -> np.ndarray:
        for chosen in values:
            if unknown := set(chosen).difference(self._features):
                raise unknown_name("feature", unknown.pop(), self._features)
            if not 1 <= len(chosen) <= self._space.size:
                raise UserError(
                    f"A starting panel holds 1 to {self._space.size} features, not [{listing(chosen)}]."
                )
        return self._space.encode(
            np.array([[name in chosen for name in self._features] for chosen in values])
        )


def vector(bounds: ArrayLike) -> Vector:
    """An entry of a `param_space` that is a list of numbers, such as a network's weights.

    Parameters
    ----------
    bounds : array-like of shape (dim, 2)
        A (low, high) pair for each number.

    Returns
    -------
    Domain
        `MetaSearch` searches it, and Tune's own random search can sample it.

    Examples
    --------
    >>> len(vector([(-1, 1)] * 3).sample())
    3
    """
    return Vector(bounds)


def panel(features: int | Sequence[Any], max_features: int) -> Panel:
    """An entry of a `param_space` that is a list of features.

    Parameters
    ----------
    features : int or list
        The names to choose from. A count stands for that many column indices.
    max_features : int
        The longest list. The shortest has one feature.

    Returns
    -------
    Domain
        `MetaSearch` searches it, and Tune's own random search can sample it.

    Examples
    --------
    >>> 1 <= len(panel(["TP53", "ESR1", "ERBB2", "MKI67"], max_features=2).sample()) <= 2
    True
    """
    names = np.asarray(range(features) if isinstance(features, int | np.integer) else features, object)
    if names.ndim != 1 or not len(names) or max_features < 1:
        raise UserError("A panel needs a count or list of features, and max_features of 1 or more.")
    return Panel(names.tolist(), min(max_features, len(names)))


def as_domain(dimension: Real) -> Domain:
    """A range in Tune's terms. One on a log scale loses its step, which Optuna would refuse."""
    low, high, step = dimension.low, dimension.high, dimension.step
    if not isinstance(dimension, Integer):
        if dimension.log:
            return tune.loguniform(low, high)
        return tune.quniform(low, high, step) if step else tune.uniform(low, high)
    if dimension.log or dimension.step == 1:
        return (tune.lograndint if dimension.log else tune.randint)(int(low), int(high) + 1)
    return tune.qrandint(int(low), int(high), dimension.step)
