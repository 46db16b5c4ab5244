"""Xiao, Cui, Abu Khurma and Castillo (2025), following the authors' code where it departs from the text."""

import math

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.compiled import compiled
from raymeta.optimizers.loops import index, keep_better, levy, normal_pair, uniform


class ALA(Optimizer):
    """Artificial lemming algorithm: agents migrate, dig, forage or evade, by their energy."""

    def search(self) -> Search:
        x, f = yield from self.start()
        for tau in self.schedule():
            y = self.move(x, tau)
            keep_better(x, f, y, (yield y), False)

    def move(self, x: Array, tau: float) -> Array:
        """One candidate for each agent."""
        return _move(x, self.best_point, tau, self.iterations + 1, self.rng.random())


@compiled
def _move(x: Array, b: Array, tau: float, t: int, key: float) -> Array:
    y, (count, dim) = np.empty(x.shape), x.shape
    sign = 1.0 if uniform(key, 0) < 0.5 else -1.0  # F
    # The chance that the energy E = 4 arctan(1 - tau) ln(1/u) exceeds 1 (eq. 15).
    lively = math.exp(-1 / (4 * math.atan(1 - tau)))
    for i in range(count):
        at = 1 + i * (2 * dim + 4)
        behaviour, reach, other = uniform(key, at), uniform(key, at + 1), index(key, at + 2, count)
        if behaviour < 0.3 * lively:  # migrate (eqs. 3-6); Z is symmetric, so F has no effect
            for j in range(dim):
                r, (z, _) = 2 * uniform(key, at + 4 + dim + j) - 1, normal_pair(key, at + 4 + j)
                y[i, j] = b[j] + z * (r * (b[j] - x[i, j]) + (1 - r) * (x[i, j] - x[other, j]))
        elif behaviour < lively:  # dig (eqs. 7-8)
            depth = sign * reach * (1 + math.sin(t / 2))
            for j in range(dim):
                y[i, j] = x[i, j] + depth * (b[j] - x[other, j])
        elif behaviour < (1 + lively) / 2:  # forage (eqs. 9-11)
            angle, squared = 2 * math.pi * uniform(key, at + 3), 0.0
            for j in range(dim):
                squared += (b[j] - x[i, j]) ** 2
            spiral = sign * reach * math.sqrt(squared) * (math.sin(angle) + math.cos(angle))
            for j in range(dim):
                y[i, j] = b[j] + spiral * x[i, j]
        else:  # evade (eqs. 12-14)
            for j in range(dim):
                y[i, j] = b[j] + 2 * sign * (1 - tau) * levy(key, at + 4 + j) * (b[j] - x[i, j])
    return y
