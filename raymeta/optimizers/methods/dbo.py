"""Xue and Shen (2023), following the authors' code."""

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.draws import indices
from raymeta.optimizers.moves import always

GROUP_ENDS = (6 / 30, 12 / 30, 19 / 30)  # rollers, breeders and foragers; the rest are thieves


class DBO(Optimizer):
    """Dung beetle optimizer: fixed groups roll, breed, forage and steal."""

    min_population = 4

    def search(self) -> Search:
        x, f = yield from self.start()
        first, second, third = (round(len(x) * end) for end in GROUP_ENDS)
        p, own_value = x.copy(), f.copy()  # the personal bests
        earlier = x.copy()  # those of an iteration ago
        for tau in self.schedule():
            b = self.best_point
            f[:first] = yield from always(x[:first], self.roll(p[:first], earlier[:first], x[f.argmax()]))
            c = x[f.argmin()]
            moved = (
                self.breed(p[first:second], c, tau),
                self.forage(p[second:third], b, tau),
                self.steal(p[third:], b, c),
            )
            f[first:] = yield from always(x[first:], np.concatenate(moved))
            earlier = p
            p = np.where((f < own_value)[:, None], x, p)
            np.minimum(own_value, f, out=own_value)

    def roll(self, p: Array, earlier: Array, worst: Array) -> Array:
        if self.rng.random() < 0.9:
            deviation = np.where(self.rng.random((len(p), 1)) < 0.9, 0.1, -0.1)
            return p + 0.3 * np.abs(p - worst) + deviation * earlier
        degrees = 1 + indices(self.rng, 180, (len(p), 1))  # blocked, they dance
        slopes = np.where(degrees % 90 > 0, np.tan(np.radians(degrees)), 0)  # at a right angle they stay
        return p + slopes * np.abs(p - earlier)

    def region(self, around: Array, tau: float) -> Array:
        """(2, dim): the two ends of an area that closes in on a point."""
        return self.box.clip(np.multiply.outer((tau, 2 - tau), around))

    def breed(self, p: Array, c: Array, tau: float) -> Array:
        low, high = self.region(c, tau)
        u1, u2 = self.rng.random((2, *p.shape))
        y = c + u1 * (p - low) + u2 * (p - high)
        return np.minimum(np.maximum(y, np.minimum(low, high)), np.maximum(low, high))

    def forage(self, p: Array, b: Array, tau: float) -> Array:
        low, high = self.region(b, tau)
        return p + self.rng.standard_normal((len(p), 1)) * (p - low) + self.rng.random(p.shape) * (p - high)

    def steal(self, p: Array, b: Array, c: Array) -> Array:
        return b + self.rng.standard_normal(p.shape) * (np.abs(p - c) + np.abs(p - b)) / 2
