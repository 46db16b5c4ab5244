"""Ahmadianfar, Heidari, Gandomi, Chu and Chen (2021), following the authors' code."""

import math

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.draws import coins, indices, partners
from raymeta.optimizers.moves import centre, greedy, greedy_among, pick


class RUN(Optimizer):
    """Runge-Kutta optimizer: steps from a four-stage slope estimate, then trials about the best point."""

    min_population = 4

    def search(self) -> Search:
        x, f = yield from self.start()
        others = partners(self.rng, len(x), 3)
        for tau in self.schedule():
            u = self.rng.random((3, len(x), 1))
            size = (40 * math.exp(-12 * tau)) * (u[0] - 0.5)  # S
            u1, u2, u3 = self.rng.random((3, *x.shape))
            drift = (math.exp(-4 * tau) * u[1]) * (x - u3 * self.box.span)
            d = 2 * u1 * u2 * np.abs(self.best_point - u[2] * centre(x) + drift)
            yield from greedy(x, f, self.move(x, f, next(others), size, d))
            yield from self.enhance(x, f, next(others), size, d, tau)

    def move(self, x: Array, f: Array, three: Array, size: Array, d: Array) -> Array:
        rng, b = self.rng, self.best_point
        rival = three[f[three].argmin(axis=0), np.arange(len(x))]
        rivals = x.take(rival, axis=0)
        better = np.where((f < f[rival])[:, None], x, rivals)
        slope = self.runge_kutta(better, x + rivals - better, d)
        x1, x2 = x.take(three[:2], axis=0)
        mixed, signs = coins(rng, (2, *x.shape))
        z = pick(mixed, x, x1)
        luck, u = rng.random((2, len(x), 1))
        near_own = luck < 0.5
        origin, way = np.where(near_own, z, b), np.where(near_own, b - z, x1 - x2)
        stretch = 1 + (signs - 0.5) * (4 * u * size)  # 1 +- 2 u S
        return origin * stretch + size * slope + rng.normal(0.5, 0.1, x.shape) * way

    def enhance(self, x: Array, f: Array, three: Array, size: Array, d: Array, tau: float) -> Search:
        """Enhanced solution quality: half the agents try a second point, and on failure some a third."""
        rng, b = self.rng, self.best_point
        rows = (rng.random(len(x)) < 0.5).nonzero()[0]
        u = rng.random((4, len(rows), 1))
        w, u1, u2 = rng.random((3, len(rows), self.dim))
        w *= 2 * np.exp(-5 * tau * u[0])
        c = np.add.reduce(x.take(three[:, rows], axis=0)) / 3
        g, small = c + u1 * (b - c), w < 1
        spread = np.abs(pick(small, g, 2 * u2 * g) - c + rng.standard_normal(w.shape))
        y = pick(small, g, g - c) + (np.floor(3 * u[1]) - 1) * w * spread
        won = yield from greedy_among(x, f, rows, y)

        one_weight = w[np.arange(len(rows)), indices(rng, self.dim, len(rows))]
        again = (~won & (u[2, :, 0] < one_weight)).nonzero()[0]
        if len(again):
            rows, y = rows[again], y.take(again, axis=0)
            slope = self.runge_kutta(x.take(rows, axis=0), y, d.take(rows, axis=0))
            y = u[3, again] * y + size[rows] * (slope + 2 * rng.random(y.shape) * self.best_point - y)
            yield from greedy_among(x, f, rows, y)

    def runge_kutta(self, p: Array, q: Array, d: Array) -> Array:
        """(K1 + 2 K2 + 2 K3 + K4) / 6, with K = (u (q + h W d K') - C p - h V d K') / 2 after K'."""
        u = self.rng.random((6, len(p), 1))
        v, w = self.rng.random((2, *p.shape)) * d
        c = u[4] * (1 + (u[5] < 0.5))
        k = (u[:4] * q - c * p) / 2
        feedback = u[1:4] * w - v
        for stage, h in enumerate((0.5, 0.5, 1)):
            k[stage + 1] += (h / 2) * feedback[stage] * k[stage]
        return (k[0] + 2 * (k[1] + k[2]) + k[3]) / 6
