"""Ahmadianfar, Bozorg-Haddad and Chu (2020), as in mealpy."""

import math

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.draws import indices, partners
from raymeta.optimizers.moves import greedy
from raymeta.optimizers.parameters import parameter


class GBO(Optimizer):
    """Gradient-based optimizer: Newton-like steps estimated from the population. It uses no gradient."""

    min_population = 5
    escape = parameter(0.5, 0, 1)  # the chance of the local escaping operator
    min_beta = parameter(0.2, 0, 10)
    max_beta = parameter(1.2, 0, 10)

    def search(self) -> Search:
        x, f = yield from self.start()
        others = partners(self.rng, len(x), 4)
        for tau in self.schedule():
            beta = self.min_beta + (self.max_beta - self.min_beta) * (1 - tau**3) ** 2
            alpha = abs(beta * math.sin(1.5 * math.pi + math.sin(1.5 * math.pi * beta)))
            yield from greedy(x, f, self.move(x, x[f.argmax()], x.take(next(others), axis=0), alpha))

    def move(self, x: Array, worst: Array, four: Array, alpha: float) -> Array:
        b = self.best_point
        u = self.rng.random((14, len(x), 1))
        n = self.rng.standard_normal((4, len(x), 1))
        p1, p2 = (2 * alpha) * (u[:2] - 0.5)
        eps = 0.005 * u[2]
        r = u[3]
        s = u[4]
        apart = four[0] - four[1]

        # The gradient search rule is G(e) = 2 n d x / (e + eps).
        d = np.abs(b - four[0] + 2 * u[5] * np.abs(np.add.reduce(four) / 4 - x))
        d *= np.floor(len(x) * u[6]) / 2
        dx = d * x
        slope = dx / (worst - b + eps)
        p = x - (2 * p1 * n[0]) * slope + (u[7] * p2) * (b - x)
        z = x - n[1] * slope
        gap = (u[8] - u[9]) * z + (u[8] * u[10] + u[9] * u[11]) * d  # u (z + u d) - u (z - u d)
        q_less_p = b - (2 * p1 * n[2]) * dx / (gap + eps) + (u[12] * p2) * apart - p
        # r (s P + (1 - s) Q) + (1 - r)(x - p1 (Q - P))
        y = x + r * (p - x) + (r * (1 - s) - (1 - r) * p1) * q_less_p
        return np.where(u[13] < self.escape, self.escaped(x, y, q_less_p, apart, n[3] * p1 / 2), y)

    def escaped(self, x: Array, y: Array, q_less_p: Array, apart: Array, spread: Array) -> Array:
        """The local escaping operator, for every agent."""
        rng, b = self.rng, self.best_point
        u = rng.random((7, len(x), 1))
        from_best, from_agent, plain = u[:3] < 0.5
        u[3] *= 2
        k1, k2, k3 = np.where(plain, 1.0, u[3:6])
        g = np.where(from_agent, x.take(indices(rng, len(x), len(x)), axis=0), self.box.sample(rng, len(x)))
        jump = (2 * u[6] - 1) * (k1 * b - k2 * g)
        return np.where(from_best, b, y) + jump + (spread * k3) * q_less_p + (spread * k2) * apart
