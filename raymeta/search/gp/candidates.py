"""Finds configs that have not been tried: evenly spread ones, or those that a score favours."""

import math
from collections.abc import Callable, Hashable

import numpy as np
from scipy.stats import qmc

from raymeta.search.samplers.base import Allowed
from raymeta.search.samplers.unseen import anywhere
from raymeta.spaces import SettingsSpace

FIRST_ROUND, LATER_ROUND = 120, 50  # candidates scored
RANDOM_SHARE = 0.25  # of the first round; the others are mutations
PARENTS = 8
STEPS = ((0.02, 0.5), (0.01, 0.5), (0.002, 0.3))  # for each round, the range of a mutation's size
CENTRAL_WIDTH = 0.7  # of each range
SPREAD_ATTEMPTS = 64

Score = Callable[[np.ndarray], np.ndarray]


class Candidates:
    """All positions are snapped units of the space."""

    def __init__(self, space: SettingsSpace, rng: np.random.Generator, allowed: Allowed | None) -> None:
        self._space, self._rng, self._allowed = space, rng, allowed
        self._sobol = qmc.Sobol(len(space.columns), seed=int(rng.integers(2**32)))
        self._categorical = np.array([column.categorical for column in space.columns])
        self._spacing = np.array([1 / column.dimension.size for column in space.columns])
        self._mixing = rng.integers(1, 2**62, len(space.columns))
        self._keys: set[Hashable] = set()
        self._hashes: set[int] = set()  # a quick test for whole arrays; the keys decide
        self._grid_used = 0  # every config of the grid before this one has been tried
        self._ran_out = False  # as a range does that holds only a few floats

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def exhausted(self) -> bool:
        return self._ran_out or (self._space.size < math.inf and self._first_untried() is None)

    @property
    def draws(self) -> int:
        """How many points the Sobol sequence has given."""
        return int(self._sobol.num_generated)

    def skip_to(self, draws: int) -> None:
        if draws > self.draws:
            self._sobol.fast_forward(draws - self.draws)

    def add(self, units: np.ndarray) -> bool:
        """Mark a config as tried. False if it was already."""
        self._hashes.update(self._hash(units[None]))
        before = len(self._keys)
        self._keys.add(self._key(units))
        return len(self._keys) > before

    def take_spread(self, central: bool) -> np.ndarray | None:
        """The next new point of a Sobol sequence, or any new one, or None if none is left.

        A `central` one keeps away from the ends of the ranges, which people set where settings stop working.
        """
        width = np.where(self._categorical | (not central), 1, CENTRAL_WIDTH)
        for _ in range(SPREAD_ATTEMPTS):
            spread = self._space.snap(0.5 + width * (self._sobol.random(1) - 0.5))
            for units in self._only_allowed(spread):
                if self.add(units):
                    return units
        left = self._take_any()
        self._ran_out = left is None
        return left

    def take_best(self, score: Score, parents: np.ndarray) -> np.ndarray | None:
        """The best new config that a short evolution from `parents` (best first) finds."""
        random = self._rng.random((int(FIRST_ROUND * RANDOM_SHARE), parents.shape[1]))
        first = np.vstack([self._mutations(parents, FIRST_ROUND - len(random), STEPS[0]), random])
        leaders = self._leaders(score, first)
        for steps in STEPS[1:]:
            later = self._mutations(leaders if len(leaders) else parents, LATER_ROUND, steps)
            leaders = self._leaders(score, np.vstack([leaders, later]))
        return next(filter(self.add, leaders), None)

    def take_neighbour(self, score: Score, parents: np.ndarray) -> np.ndarray | None:
        """The best new config that differs from one of the `parents` in a single setting."""
        neighbours = self._mutations(parents, FIRST_ROUND, STEPS[0], single=True)
        return next(filter(self.add, self._leaders(score, neighbours)), None)

    def _leaders(self, score: Score, units: np.ndarray) -> np.ndarray:
        """The best few of the distinct configs that have not been tried, best first."""
        units = self._space.snap(units)
        distinct = dict(zip(self._hash(units), range(len(units)), strict=True))
        units = units[[row for code, row in distinct.items() if code not in self._hashes]]
        if self._allowed is not None:
            units = self._only_allowed(units)
        return units[np.argsort(-score(units), kind="stable")[:PARENTS]]

    def _only_allowed(self, units: np.ndarray) -> np.ndarray:
        if self._allowed is None or not len(units):
            return units
        return units[[bool(self._allowed(config)) for config in self._space.from_units(units)]]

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
        rng, dim = self._rng, parents.shape[1]
        old = parents[(rng.random(count) ** 2 * len(parents)).astype(int)]
        low, high = np.log(sizes)
        steps = np.exp(rng.uniform(low, high, (count, 1)))
        moved = old + rng.standard_normal(old.shape) * np.maximum(steps, 0.7 * self._spacing)
        draws = rng.random(old.shape)
        shares = draws.min(axis=1, keepdims=True) if single else float(dim) ** -rng.random((count, 1))
        return np.where(draws <= shares, np.where(self._categorical, rng.random(old.shape), moved), old)

    def _hash(self, units: np.ndarray) -> list[int]:
        return (np.rint(units * 1e14).astype(np.int64) @ self._mixing).tolist()

    def _key(self, units: np.ndarray) -> Hashable:
        return self._space.key(self._space.from_units(units[None])[0])
