"""Xiao, Cui, Abu Khurma and Castillo (2025), following the authors' code where it departs from the text."""

import math

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.draws import indices, levy, signed
from raymeta.optimizers.moves import greedy, lengths


class ALA(Optimizer):
    """Artificial lemming algorithm: agents migrate, dig, forage or evade, by their energy."""

    def search(self) -> Search:
        x, f = yield from self.start()
        for tau in self.schedule():
            yield from greedy(x, f, self.move(x, tau))

    def move(self, x: Array, tau: float) -> Array:
        """One candidate for each agent."""
        rng, b = self.rng, self.best_point
        sign = 1.0 if rng.random() < 0.5 else -1.0  # F
        # The chance that the energy E = 4 arctan(1 - tau) ln(1/u) exceeds 1 (eq. 15).
        lively = math.exp(-1 / (4 * math.atan(1 - tau)))
        behaviour, reach, angle = rng.random((3, len(x)))
        other = x.take(indices(rng, len(x), len(x)), axis=0)
        to_best = b - x

        # Forage (eqs. 9-11). sin p + cos p is distributed as sqrt(2) sin p.
        spiral = (sign * math.sqrt(2)) * reach * lengths(to_best) * np.sin(2 * math.pi * angle)
        step = spiral[:, None] * x

        rows = (behaviour > (1 + lively) / 2).nonzero()[0]  # evade (eqs. 12-14)
        step[rows] = (2 * sign * (1 - tau)) * levy(rng, (len(rows), self.dim)) * to_best.take(rows, axis=0)

        rows = (behaviour < 0.3 * lively).nonzero()[0]  # migrate (eqs. 3-6)
        apart = (x - other).take(rows, axis=0)
        mixed = apart + signed(rng, apart.shape) * (to_best.take(rows, axis=0) - apart)
        step[rows] = rng.standard_normal(apart.shape) * mixed  # Z is symmetric, so F has no effect

        digs = (behaviour >= 0.3 * lively) & (behaviour < lively)  # dig (eqs. 7-8)
        depth = sign * (1 + math.sin((self.iterations + 1) / 2)) * reach
        y = b + step
        np.copyto(y, x + depth[:, None] * (b - other), where=digs[:, None])
        return y
