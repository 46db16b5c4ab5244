"""Keeps a search from trying anything twice, or anything that is not allowed."""

import math
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from raymeta.optimizers.box import Box
from raymeta.search.samplers.base import Allowed, Space
from raymeta.search.trial import Trial
from raymeta.seeds import derive_seed

STEPS = np.geomspace(0.01, 1, 48).reshape(4, -1)  # as shares of the range, decoded a row at a time
LISTED_PER_SEEN = 4  # a finite space is listed once a quarter of it has been tried
DRAWS = 100
MOST_DRAWS, DRAWS_AT_ONCE = 100_000, 100  # in search of one candidate that is allowed


class Unseen:
    """Moves a candidate that is not `allowed`, or if `distinct` has been tried, to a new one nearby."""

    def __init__(
        self, space: Space, seed: int, allowed: Allowed | None = None, distinct: bool = True
    ) -> None:
        self._space, self._allowed, self._distinct = space, allowed, distinct
        self._rng = np.random.default_rng(derive_seed(seed, "repeats"))
        self._seen: set[Hashable] = set()
        self._left: list[Any] | None = None  # of a finite space, listed once random steps stop finding any
        self._stuck = False

    @property
    def exhausted(self) -> bool:
        return self._stuck or len(self._seen) >= self._space.size

    def add(self, parameters: Any) -> bool:
        """Note these parameters, and say whether they are new."""
        if not self._distinct:
            return True
        count = len(self._seen)
        self._seen.add(self._space.key(parameters))
        return len(self._seen) > count

    def trial(self, number: int, parameters: Any, point: np.ndarray) -> Trial | None:
        """A trial of these parameters, or else of others nearby. None if the space holds no more."""
        if self._take(parameters):
            return Trial(number, parameters, point=point)
        low, high = self._space.bounds.T
        for steps in STEPS if self._left is None else ():
            moved = self._rng.random((len(steps), len(point))) < np.maximum(steps[:, None], 1 / len(point))
            units = (point - low) / np.where(high > low, high - low, 1)
            units = units + moved * steps[:, None] * self._rng.standard_normal(moved.shape)
            points = np.where(moved, low + np.abs((units + 1) % 2 - 1) * (high - low), point).clip(low, high)
            for near, parameters in zip(points, self._space.decode(points), strict=True):
                if self._take(parameters):
                    return Trial(number, parameters, point=near)
        return self._any_left(number)

    def _take(self, parameters: Any) -> bool:
        return (self._allowed is None or bool(self._allowed(parameters))) and self.add(parameters)

    def _any_left(self, number: int) -> Trial | None:
        if self._left is None and self._space.size <= LISTED_PER_SEEN * len(self._seen):
            configs = list(self._space.configs())
            self._left = [configs[index] for index in self._rng.permutation(len(configs))]
        for parameters in self._drained() if self._left is not None else self._drawn():
            if self._take(parameters):
                return Trial(number, parameters, point=self._space.encode([parameters])[0])
        self._stuck = True
        return None

    def _drained(self) -> Iterator[Any]:
        while self._left:
            yield self._left.pop()

    def _drawn(self) -> Iterator[Any]:
        """Uniform draws, then a finite space in order: on a log scale, draws may never reach its last."""
        if self._allowed is not None:
            yield from anywhere(self._space, self._rng)
            return
        for _ in range(DRAWS):
            yield self._space.decode(Box(self._space.bounds).sample(self._rng, 1))[0]
        if self._space.size < math.inf:
            yield from self._space.configs()


def anywhere(space: Space, rng: np.random.Generator) -> Iterator[Any]:
    """Parameters from all over a space, among which to look for some that are allowed."""
    box = Box(space.bounds)
    for _ in range(0, int(min(space.size, MOST_DRAWS)), DRAWS_AT_ONCE):
        yield from space.decode(box.sample(rng, DRAWS_AT_ONCE))
    if space.size <= MOST_DRAWS:
        yield from space.configs()
