"""Xiao, Cui, Abu Khurma and Castillo (2025), following the authors' code where it departs from the text."""

import math

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.compiled import compiled
from raymeta.optimizers.loops import TIES_LOSE, index, keep_better, levy, normal_pair, uniform


class ALA(Optimizer):
    """Artificial lemming algorithm: agents migrate, dig, forage or evade, by their energy."""

    def search(self) -> Search:
        x, f = yield from self.start()
        for tau in self.schedule():
            y = self.move(x, tau)
            values = yield y
            keep_better(x, f, y, values, TIES_LOSE)

    def move(self, x: Array, tau: float) -> Array:
        """One candidate for each agent."""
        return _move(x, self.best_point, tau, self.iterations + 1, self.rng.random())


@compiled
def _move(x: Array, b: Array, tau: float, t: int, key: float) -> Array:
    y = np.empty(x.shape)
    count, dim = x.shape
    sign = 1.0 if uniform(key, 0) < 0.5 else -1.0  # F
    # The chance that the energy E = 4 arctan(1 - tau) ln(1/u) exceeds 1 (eq. 15).
    energetic = math.exp(-1 / (4 * math.atan(1 - tau)))
    for i in range(count):
        at = 1 + i * (2 * dim + 4)  # where this agent's random numbers start
        behaviour = uniform(key, at)
        reach = uniform(key, at + 1)
        other = index(key, at + 2, count)
        if behaviour < 0.3 * energetic:  # migrate (eqs. 3-6); Z is symmetric, so F has no effect
            for j in range(dim):
                r = 2 * uniform(key, at + 4 + dim + j) - 1
                z, _ = normal_pair(key, at + 4 + j)
                y[i, j] = b[j] + z * (r * (b[j] - x[i, j]) + (1 - r) * (x[i, j] - x[other, j]))
        elif behaviour < energetic:  # dig (eqs. 7-8)
            depth = sign * reach * (1 + math.sin(t / 2))
            for j in range(dim):
                y[i, j] = x[i, j] + depth * (b[j] - x[other, j])
        elif behaviour < (1 + energetic) / 2:  # forage (eqs. 9-11)
            angle = 2 * math.pi * uniform(key, at + 3)
            squared = 0.0
            for j in range(dim):
                squared += (b[j] - x[i, j]) ** 2
            spiral = sign * reach * math.sqrt(squared) * (math.sin(angle) + math.cos(angle))
            for j in range(dim):
                y[i, j] = b[j] + spiral * x[i, j]
        else:  # evade (eqs. 12-14)
            for j in range(dim):
                y[i, j] = b[j] + 2 * sign * (1 - tau) * levy(key, at + 4 + j) * (b[j] - x[i, j])
    return y
