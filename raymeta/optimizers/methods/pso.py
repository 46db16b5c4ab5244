"""Kennedy and Eberhart (1995), with the falling inertia of Shi and Eberhart (1998)."""

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.compiled import compiled
from raymeta.optimizers.loops import TIES_LOSE, clipped, keep_better, uniform
from raymeta.optimizers.parameters import parameter


class PSO(Optimizer):
    """Particle swarm with a falling inertia weight."""

    _keeps_in_box = True
    first_inertia = parameter(0.9, 0, 2)
    last_inertia = parameter(0.4, 0, 2)
    cognitive = parameter(2.0, 0, 10)
    social = parameter(2.0, 0, 10)
    max_velocity = parameter(0.2, 0, 1)  # as a share of each range

    def search(self) -> Search:
        x, own_value = yield from self.start()
        own_best = x.copy()
        v = np.zeros_like(x)
        limits = np.column_stack([self.bounds, self.max_velocity * self.box.span])
        for tau in self.schedule():
            key = self.rng.random()
            w = self.inertia(tau)
            x = _fly(x, v, own_best, self.best_point, w, self.cognitive, self.social, limits, key)
            values = yield x
            keep_better(own_best, own_value, x, values, TIES_LOSE)
            self.agents = x

    def inertia(self, tau: float) -> float:
        return self.first_inertia + (self.last_inertia - self.first_inertia) * tau


@compiled
def _fly(
    x: Array, v: Array, p: Array, b: Array, w: float, c1: float, c2: float, limits: Array, key: float
) -> Array:
    """v = w v + c1 U (p - x) + c2 U (b - x), in place. Returns x + v.

    `limits` is (dim, 3): the bounds, and the greatest speed.
    """
    moved = np.empty(x.shape)
    count, dim = x.shape
    for i in range(count):
        for j in range(dim):
            u1 = uniform(key, 2 * i * dim + j)
            u2 = uniform(key, (2 * i + 1) * dim + j)
            speed = w * v[i, j] + c1 * u1 * (p[i, j] - x[i, j]) + c2 * u2 * (b[j] - x[i, j])
            v[i, j] = speed = max(min(speed, limits[j, 2]), -limits[j, 2])
            moved[i, j] = clipped(x[i, j] + speed, limits, j)
    return moved
