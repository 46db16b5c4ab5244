"""Nguyen, Hoang, Nguyen and Nguyen (2020), as in mealpy."""

import math

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.draws import cauchy
from raymeta.optimizers.moves import PAIRWISE_POPULATION, always, finite, greedy, greedy_among


class EnhancedTWO(Optimizer):
    """Tug of war optimization with opposite points and Cauchy jumps."""

    max_population = PAIRWISE_POPULATION

    def search(self) -> Search:
        rng = self.rng
        mirror = self.box.low + self.box.high
        drawn = self.box.sample(rng, self.population)
        x, f = yield from self.start(np.concatenate([drawn, mirror - drawn]))
        for _tau in self.schedule():
            t = self.iterations + 1
            f = yield from always(x, self.tug(x, f, t))
            b = self.best_point
            won = yield from greedy(x, f, mirror - b + rng.random((len(x), 1)) * (b - x))
            rows = (~won).nonzero()[0]
            jumps = cauchy(rng, (len(rows), self.dim)) / math.sqrt(t)
            yield from greedy_among(x, f, rows, x.take(rows, axis=0) + jumps)

    def tug(self, x: Array, f: Array, t: int) -> Array:
        """Every heavier agent k pulls agent i by (W_k / W_i - 1)(x_k - x_i) / 2, with noise."""
        f = finite(f)
        worst = f[f.argmax()]
        strength = np.exp((worst - f) / (worst - f[f.argmin()] or 1))
        weight = 0.1 + strength / np.add.reduce(strength)
        pulls = np.maximum(weight / weight[:, None] - 1, 0) / 2
        heavier = len(x) - np.sort(weight).searchsorted(weight, side="right")
        pulls.flat[:: len(x) + 1] = 1 - np.add.reduce(pulls, axis=1)
        # A sum of k standard normals is sqrt(k) times one.
        noise = self.rng.standard_normal(x.shape) * (0.1 * 0.99**t * np.sqrt(heavier))[:, None]
        y = pulls @ x + noise * self.box.span

        cells = self.box.outside(y).ravel().nonzero()[0]
        if len(cells):  # half of the violating coordinates come back to near the best point
            cells = cells[self.rng.random(len(cells)) < 0.5]
            b = self.best_point[cells % self.dim]
            y.put(cells, b + self.rng.standard_normal(len(cells)) * (b - y.take(cells)) / t)
        return y
