"""Finds configs that have not been tried: evenly spread ones, or those that a score favours."""

import math
from collections.abc import Callable, Hashable, Iterator
from itertools import islice

import numpy as np

from raymeta.search.samplers.base import Allowed
from raymeta.search.samplers.unseen import anywhere
from raymeta.spaces import SettingsSpace

RANDOM_CANDIDATES = 32  # scored beside the first mutations
FIRST_MUTATIONS, LATER_MUTATIONS = 96, 64
FIRST_SIZES, LATER_SIZES = (0.02, 0.5), (0.003, 0.4)  # of a mutation, as shares of a range
PARENTS = 6  # of the later mutations
SPREAD_TRIALS = 7  # the points of a Latin hypercube. The models take over after the first
CENTRAL_WIDTH = 0.7  # of each range
SPREAD_ATTEMPTS = 64

Score = Callable[[np.ndarray], np.ndarray]


class Candidates:
    """All positions are snapped units of the space."""

    def __init__(self, space: SettingsSpace, rng: np.random.Generator, allowed: Allowed | None) -> None:
        self._space, self._rng, self._allowed = space, rng, allowed
        self._spread_seed = int(rng.integers(2**32))
        self.draws = 0  # of spread points
        self._categorical = np.array([column.categorical for column in space.columns])
        self._has_categories = bool(self._categorical.any())
        self._least_moves = np.array([0.7 / column.dimension.size for column in space.columns])
        self._keys: set[Hashable] = set()
        self._positions: set[bytes] = set()  # a quick test; the keys decide
        self._grid_used = 0  # every config of the grid before this one has been tried
        self._ran_out = False  # as a range does that holds only a few floats

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def exhausted(self) -> bool:
        return self._ran_out or (self._space.size < math.inf and self._first_untried() is None)

    def add(self, units: np.ndarray) -> bool:
        """Mark a config as tried. False if it was already."""
        self._positions.add(units.tobytes())
        before = len(self._keys)
        self._keys.add(self._key(units))
        return len(self._keys) > before

    def take_spread(self, central: bool) -> np.ndarray | None:
        """The next new point of a series of Latin hypercubes, or any new one, or None if none is left.

        A `central` one keeps away from the ends of the ranges, which people set where settings stop working.
        """
        width = np.where(self._categorical | (not central), 1, CENTRAL_WIDTH)
        for _ in range(SPREAD_ATTEMPTS):
            (units,) = self._space.snap(0.5 + width * (self._draw()[None] - 0.5))
            if self._is_allowed(units) and self.add(units):
                return units
        left = self._take_any()
        self._ran_out = left is None
        return left

    def take_best(self, score: Score, parents: np.ndarray, generations: int) -> np.ndarray | None:
        """The best new config that a short evolution from `parents` (best first) finds."""
        random = self._rng.random((RANDOM_CANDIDATES, parents.shape[1]))
        units = np.concatenate([self._mutations(parents, FIRST_MUTATIONS, FIRST_SIZES), random])
        for _ in range(generations - 1):
            leaders = list(islice(self._ranked(score, units), PARENTS))
            if leaders:
                parents = np.array(leaders)
            units = np.concatenate([parents, self._mutations(parents, LATER_MUTATIONS, LATER_SIZES)])
        return next(filter(self.add, self._ranked(score, units)), None)

    def take_neighbour(self, score: Score, parent: np.ndarray) -> np.ndarray | None:
        """The best new config that differs from the `parent` in a single setting."""
        neighbours = self._mutations(parent[None], FIRST_MUTATIONS, FIRST_SIZES, single=True)
        return next(filter(self.add, self._ranked(score, neighbours)), None)

    def _draw(self) -> np.ndarray:
        """The count of draws alone says which comes next, so a stored search need keep no more."""
        cube, row = divmod(self.draws, SPREAD_TRIALS)
        self.draws += 1
        rng = np.random.default_rng([self._spread_seed, cube])
        order, offsets = rng.random((2, SPREAD_TRIALS, len(self._categorical)))
        return (order.argsort(axis=0)[row] + offsets[row]) / SPREAD_TRIALS

    def _ranked(self, score: Score, units: np.ndarray) -> Iterator[np.ndarray]:
        """Those of the configs that are distinct, allowed and have not been tried, best first."""
        units = self._space.snap(units)
        seen = set()
        for row in (-score(units)).argsort(kind="stable"):
            position = units[row].tobytes()
            if position not in seen and position not in self._positions and self._is_allowed(units[row]):
                yield units[row]
            seen.add(position)

    def _is_allowed(self, units: np.ndarray) -> bool:
        return self._allowed is None or bool(self._allowed(*self._space.from_units(units[None])))

    def _take_any(self) -> np.ndarray | None:
        if self._allowed is None:
            units = self._first_untried()
            return units if units is not None and self.add(units) else None
        for config in filter(self._allowed, anywhere(self._space, self._rng)):
            units = self._space.snap(self._space.to_units([config]))[0]
            if self.add(units):
                return units
        return None

    def _first_untried(self) -> np.ndarray | None:
        """The first config of a finite space that has not been tried."""
        if self._space.size < math.inf:
            for units in self._space.grid(self._grid_used):
                if self._key(units) not in self._keys:
                    return units
                self._grid_used += 1
        return None

    def _mutations(
        self, parents: np.ndarray, count: int, sizes: tuple[float, float], single: bool = False
    ) -> np.ndarray:
        """Each changes from about one to all of a parent's settings. Earlier parents get more of them."""
        dim = parents.shape[1]
        for_parent, for_size, for_share = self._rng.random((3, count, 1))
        old = parents[(for_parent[:, 0] ** 2 * len(parents)).astype(int)]
        size = sizes[0] * (sizes[1] / sizes[0]) ** for_size
        moved = old + self._rng.standard_normal(old.shape) * np.maximum(size, self._least_moves)
        if self._has_categories:
            moved = np.where(self._categorical, self._rng.random(old.shape), moved)
        draws = self._rng.random(old.shape)
        share = draws.min(axis=1, keepdims=True) if single else (1 / dim) ** for_share
        return np.where(draws <= share, moved, old)

    def _key(self, units: np.ndarray) -> Hashable:
        return self._space.key(self._space.from_units(units[None])[0])
