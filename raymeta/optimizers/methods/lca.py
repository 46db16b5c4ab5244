"""Houssein, Oliva, Samee, Mahmoud and Emam (2023), following the authors' code."""

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.compiled import compiled
from raymeta.optimizers.loops import uniform
from raymeta.optimizers.moves import always, centre


class LCA(Optimizer):
    """Liver cancer algorithm, as its code runs: a single rule, strongly drawn to the origin."""

    def search(self) -> Search:
        x, _ = yield from self.start()
        for _tau in self.schedule():
            # The code's other branch needs a tumour volume of 2, and that volume never exceeds pi / 6.
            if self.rng.random() * self.iterations <= 5:
                yield from always(x, _dive(x, centre(x), self.best_point, self.bounds, self.rng.random()))
            else:
                yield x


@compiled
def _dive(x: Array, mean: Array, b: Array, bounds: Array, key: float) -> Array:
    """b - m - u (lb + u R) for each agent in turn. The mean m follows each move, which needs no value."""
    y = np.empty(x.shape)
    count, dim = x.shape
    for i in range(count):
        reach, along = uniform(key, 2 * i), uniform(key, 2 * i + 1)
        for j in range(dim):
            y[i, j] = b[j] - mean[j] - reach * (bounds[j, 0] + along * (bounds[j, 1] - bounds[j, 0]))
            mean[j] += (y[i, j] - x[i, j]) / count
    return y
