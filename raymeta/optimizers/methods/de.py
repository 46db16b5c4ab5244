"""Storn and Price (1997)."""

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.compiled import compiled
from raymeta.optimizers.loops import TIES_WIN, clipped, cross, keep_better, three_others
from raymeta.optimizers.parameters import parameter


class DE(Optimizer):
    """Differential evolution, rand/1/bin."""

    _keeps_in_box = True
    min_population = 4
    weight = parameter(0.5, 0, 2)  # F
    crossover = parameter(0.9, 0, 1)  # CR

    def search(self) -> Search:
        x, f = yield from self.start()
        for _tau in self.schedule():
            y = _trials(x, self.weight, self.crossover, self.bounds, self.rng.random())
            values = yield y
            keep_better(x, f, y, values, TIES_WIN)


@compiled
def _trials(x: Array, weight: float, rate: float, bounds: Array, key: float) -> Array:
    """x1 + F (x2 - x3) of three distinct other agents, crossed with x."""
    y = np.empty(x.shape)
    count, dim = x.shape
    for i in range(count):
        at = i * (dim + 4)
        a, b, c = three_others(key, at, count, i)
        for j in range(dim):
            y[i, j] = clipped(x[a, j] + weight * (x[b, j] - x[c, j]), bounds, j)
        cross(y, i, x, i, rate, key, at + 3)
    return y
