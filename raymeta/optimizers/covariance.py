"""The state and update of one CMA-ES run, with negative weights. Equations from Hansen's tutorial (2016).

Steps are drawn through the Cholesky factor (Krause and others 2016). It costs a tenth of an
eigendecomposition, and is unique, so another processor draws the same points up to rounding.
"""

import math
from collections import deque

import numpy as np

from raymeta.optimizers.box import Array

FULL_COVARIANCE_DIM = 200  # beyond this, only the diagonal is learnt (Ros and Hansen 2008)


class SearchDistribution:
    """A normal distribution that learns from the ranks of `size` samples at a time."""

    def __init__(self, mean: Array, sigma: float, size: int) -> None:
        self.mean, self.sigma, self.size, self.converged = mean, sigma, size, False
        n = self._dim = len(mean)
        self._full = n <= FULL_COVARIANCE_DIM
        raw = np.log((size + 1) / 2 / np.arange(1, size + 1))  # eq. 49
        good, bad = raw[: size // 2], raw[size // 2 :]
        mass, bad_mass = (each.sum() ** 2 / each.dot(each) for each in (good, bad))
        self._c_s = (mass + 2) / (n + mass + 5)  # eqs. 55 to 58
        self._damping = 1 + self._c_s + 2 * max(0, math.sqrt((mass - 1) / (n + 1)) - 1)
        c_c = (4 + mass / n) / (n + 4 + 2 * mass / n)
        haste = 1 if self._full else (n + 2) / 3
        self._c_1 = c_1 = haste * 2 / ((n + 1.3) ** 2 + mass)
        c_mu = min(1 - c_1, haste * 2 * (mass - 1.75 + 1 / mass) / ((n + 2) ** 2 + mass))
        against = min(1 + c_1 / c_mu, 1 + 2 * bad_mass / (mass + 2), (1 - c_1 - c_mu) / (n * c_mu))  # 50-52
        self._parents = good / good.sum()
        self._weights = c_mu * np.concatenate([self._parents, -against * bad / bad.sum()])
        self._kept = 1 - c_1 - self._weights.sum()
        self._path_decay = 1 - self._c_s, 1 - c_c
        self._path_gain = [math.sqrt((1 - decay**2) * mass) for decay in self._path_decay]
        self._usual_length = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n))
        self._step_path, self._shape_path = np.zeros((2, n))
        self._covariance = np.eye(n) if self._full else np.ones(n)
        self._factor = self._covariance.copy()
        self._generation = 0
        self._bests: deque[float] = deque(maxlen=10 + math.ceil(30 * n / size))

    def sample(self, rng: np.random.Generator) -> Array:
        self._z = rng.standard_normal((self.size, self._dim))
        self._y = self._z.dot(self._factor.T) if self._full else self._z * self._factor
        return self.mean + self.sigma * self._y

    def inject(self, rows: Array, points: Array) -> None:
        """Put other points in the last sample, with their steps cut to a likely length (Hansen 2011)."""
        y = (points - self.mean) / self.sigma
        z = np.linalg.solve(self._factor, y.T).T if self._full else y / self._factor
        longest, lengths = math.sqrt(self._dim) + 2 * self._dim / (self._dim + 2), np.linalg.norm(z, axis=1)
        usable = lengths > 0  # eq. 46 divides by it
        shares = np.minimum(1, longest / lengths[usable])[:, None]
        rows = rows.nonzero()[0][usable]
        self._y[rows], self._z[rows] = y[usable] * shares, z[usable] * shares

    def update(self, values: Array) -> None:
        """Learn from the values of the last sample."""
        self._generation += 1
        order, parents = values.argsort(kind="stable"), len(self._parents)
        z, y = self._z.take(order, axis=0), self._y.take(order, axis=0)
        (decay_s, decay_c), (gain_s, gain_c) = self._path_decay, self._path_gain
        step = self._parents.dot(y[:parents])
        self.mean = self.mean + self.sigma * step  # eq. 42
        self._step_path = decay_s * self._step_path + gain_s * self._parents.dot(z[:parents])
        length = math.sqrt(self._step_path.dot(self._step_path)) / self._usual_length
        self.sigma *= math.exp(min(1, self._c_s / self._damping * (length - 1)))  # eq. 44
        steady = length < math.sqrt(1 - decay_s ** (2 * self._generation)) * (1.4 + 2 / (self._dim + 1))
        self._shape_path = path = decay_c * self._shape_path + (steady * gain_c) * step  # eq. 45

        weights = np.concatenate([self._weights, [self._c_1]])
        weights[parents:-1] *= self._dim / np.vecdot(z[parents:], z[parents:])  # eq. 46
        y = np.concatenate([y, path[None]])
        self._covariance *= self._kept + (not steady) * self._c_1 * (1 - decay_c**2)  # eq. 47
        self._covariance += (y.T * weights).dot(y) if self._full else weights.dot(y * y)
        self._bests.append(values.item(order[0]))
        try:
            self._factor = np.linalg.cholesky(self._covariance) if self._full else np.sqrt(self._covariance)
        except np.linalg.LinAlgError:  # rounding has made it singular
            self.converged = True
        if self._generation % 5 == 0:
            self.converged |= self._has_stalled(values.item(order[-1]))

    def _has_stalled(self, worst: float) -> bool:
        """Whether the steps have vanished, exploded or degenerated, or the values have gone flat."""
        scales = self._factor.diagonal() if self._full else self._factor
        longest, best = scales.max(), min(self._bests)
        flat = self._generation >= (self._bests.maxlen or 0) and (
            max(worst, *self._bests) <= best + 1e-13 * abs(best)
        )
        return flat or not 1e-14 < self.sigma * longest < 1e4 or longest > 1e7 * scales.min()
