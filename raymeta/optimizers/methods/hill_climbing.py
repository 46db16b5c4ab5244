"""The local search of the AHALA paper (section 3.2), also as an optimizer of its own."""

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.compiled import compiled
from raymeta.optimizers.loops import clipped, uniform
from raymeta.optimizers.parameters import parameter


class HillClimbing(Optimizer):
    """Adaptive hill climbing: one point, and a step that shrinks after each failure."""

    _keeps_in_box = True
    default_population = 1
    step = parameter(0.1, low=0)
    relative = parameter(True)  # whether the step is a share of each range, or in absolute units
    shrink = parameter(0.45, 0, 1)
    trials = parameter(10, 1, 1000)
    neighbors = parameter(1, 1, 10_000)  # points that a trial evaluates together

    def search(self) -> Search:
        yield from self.start()
        self.agents = None
        for _tau in self.schedule():
            yield from self.climb()

    def climb(self) -> Search:
        """Trials around the best point, one after another. Each climb starts with the full step."""
        key = self.rng.random()
        step = self.step
        reach = self.box.unit if self.relative else np.ones(self.dim)
        for trial in range(self.trials):
            before = self.best_fitness
            yield _neighbors(self.best_point, step, reach, self.neighbors, self.bounds, key, trial)
            if self.best_fitness == before:
                step *= self.shrink


@compiled
def _neighbors(b: Array, step: float, reach: Array, count: int, bounds: Array, key: float, t: int) -> Array:
    """The `count` points of trial t: b + step (2U - 1) reach."""
    y = np.empty((count, len(b)))
    dim = len(b)
    for i in range(count):
        for j in range(dim):
            direction = 2 * uniform(key, (t * count + i) * dim + j) - 1
            y[i, j] = clipped(b[j] + step * reach[j] * direction, bounds, j)
    return y
