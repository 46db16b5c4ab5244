"""The state and update of one CMA-ES run, with negative weights. Equations from Hansen's tutorial (2016).

Steps are drawn through the Cholesky factor (Krause and others 2016). It costs a tenth of an
eigendecomposition, and is unique, so another processor draws the same points up to rounding.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from raymeta.optimizers.box import Array

FULL_COVARIANCE_DIM = 200  # beyond this, only the diagonal is learnt (Ros and Hansen 2008)
WIDEST = 1 / 3  # the largest standard deviation of a coordinate: folded into the box, more would be noise
FLAT_GENERATIONS = 2  # in a row, with three quarters of the values equal to the best: a plateau


class Rates(NamedTuple):
    """The constants of a run. Of the two paths, one steers the step size and the other the shape."""

    parents: Array  # the weights of the better half in the next mean
    samples: Array  # the weights of all samples in the covariance; those of the worse half are negative
    rank_one: float  # c_1, the weight of the shape's path
    kept: float  # the weight of the old covariance
    step_decay: float
    step_gain: float
    shape_decay: float
    shape_gain: float
    sigma_change: float  # c_sigma / d_sigma


def default_rates(n: int, size: int, full: bool) -> Rates:
    raw = np.log((size + 1) / 2 / np.arange(1, size + 1))  # eq. 49
    good, bad = raw[: size // 2], raw[size // 2 :]
    mass = good.sum() ** 2 / good.dot(good)  # mu_eff
    bad_mass = bad.sum() ** 2 / bad.dot(bad)

    c_s = (mass + 2) / (n + mass + 5)  # eqs. 55 to 58
    damping = 1 + c_s + 2 * max(0, math.sqrt((mass - 1) / (n + 1)) - 1)
    c_c = (4 + mass / n) / (n + 4 + 2 * mass / n)
    speed_up = 1 if full else (n + 2) / 3  # a diagonal has fewer numbers to learn
    c_1 = speed_up * 2 / ((n + 1.3) ** 2 + mass)
    c_mu = min(1 - c_1, speed_up * 2 * (mass - 1.75 + 1 / mass) / ((n + 2) ** 2 + mass))

    # Eqs. 50 to 52: the sum of the negative weights, which must leave the covariance positive definite.
    against = min(1 + c_1 / c_mu, 1 + 2 * bad_mass / (mass + 2), (1 - c_1 - c_mu) / (n * c_mu))
    parents = good / good.sum()
    samples = c_mu * np.concatenate([parents, -against * bad / bad.sum()])
    return Rates(
        parents,
        samples,
        rank_one=c_1,
        kept=1 - c_1 - samples.sum(),
        step_decay=1 - c_s,
        step_gain=math.sqrt((1 - (1 - c_s) ** 2) * mass),
        shape_decay=1 - c_c,
        shape_gain=math.sqrt((1 - (1 - c_c) ** 2) * mass),
        sigma_change=c_s / damping,
    )


class SearchDistribution:
    """A normal distribution that learns from the ranks of `size` samples at a time.

    A sample is mean + sigma y, where y is the factor times a standard normal z.
    """

    def __init__(self, mean: Array, sigma: float, size: int) -> None:
        self.mean = mean
        self.sigma = sigma
        self.size = size
        self._widest = max(sigma, WIDEST)
        self.converged = False
        n = self._dim = len(mean)
        self._full = n <= FULL_COVARIANCE_DIM
        self._rates = default_rates(n, size, self._full)
        self._usual_length = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n))  # of z
        self._step_path = np.zeros(n)
        self._shape_path = np.zeros(n)
        self._covariance = np.eye(n) if self._full else np.ones(n)
        self._factor = self._covariance.copy()
        self._generation = 0
        self._flat_generations = 0
        self.patience = 10 + math.ceil(30 * n / size)  # generations over which the values may stay flat
        self._bests: deque[float] = deque(maxlen=self.patience)

    def sample(self, rng: np.random.Generator) -> Array:
        self._z = rng.standard_normal((self.size, self._dim))
        self._y = self._z.dot(self._factor.T) if self._full else self._z * self._factor
        return self.mean + self.sigma * self._y

    def inject(self, rows: Array, points: Array) -> None:
        """Put other points in the last sample, with their steps cut to a likely length (Hansen 2011)."""
        y = (points - self.mean) / self.sigma
        z = np.linalg.solve(self._factor, y.T).T if self._full else y / self._factor
        longest = math.sqrt(self._dim) + 2 * self._dim / (self._dim + 2)
        lengths = np.linalg.norm(z, axis=1)
        usable = lengths > 0  # eq. 46 divides by it
        shares = np.minimum(1, longest / lengths[usable])[:, None]
        rows = rows.nonzero()[0][usable]
        self._y[rows] = y[usable] * shares
        self._z[rows] = z[usable] * shares

    def update(self, values: Array) -> None:
        """Learn from the values of the last sample."""
        rates = self._rates
        self._generation += 1
        order = values.argsort(kind="stable")
        z = self._z.take(order, axis=0)
        y = self._y.take(order, axis=0)
        parents = len(rates.parents)
        step = rates.parents.dot(y[:parents])
        self.mean = self.mean + self.sigma * step  # eq. 42

        round_step = rates.parents.dot(z[:parents])  # as it would be if the covariance were the identity
        self._step_path = rates.step_decay * self._step_path + rates.step_gain * round_step
        length = math.sqrt(self._step_path.dot(self._step_path)) / self._usual_length
        self.sigma *= math.exp(min(1, rates.sigma_change * (length - 1)))  # eq. 44

        # Eq. 45. While sigma is far too small, the shape's path pauses, and the old covariance stands in.
        self._shape_path *= rates.shape_decay
        kept = rates.kept
        if length < math.sqrt(1 - rates.step_decay ** (2 * self._generation)) * (1.4 + 2 / (self._dim + 1)):
            self._shape_path += rates.shape_gain * step
        else:
            kept += rates.rank_one * (1 - rates.shape_decay**2)

        weights = np.concatenate([rates.samples, [rates.rank_one]])
        weights[parents:-1] *= self._dim / np.vecdot(z[parents:], z[parents:])  # eq. 46
        y = np.concatenate([y, self._shape_path[None]])
        self._covariance *= kept  # eq. 47
        self._covariance += (y.T * weights).dot(y) if self._full else weights.dot(y * y)
        try:
            self._factor = np.linalg.cholesky(self._covariance) if self._full else np.sqrt(self._covariance)
        except np.linalg.LinAlgError:  # rounding has made it singular
            self.converged = True

        variances = self._covariance.diagonal() if self._full else self._covariance
        self.sigma = min(self.sigma, self._widest / math.sqrt(variances.item(variances.argmax())))

        self._check_progress(values, order)

    def _check_progress(self, values: Array, order: Array) -> None:
        self._bests.append(values.item(order[0]))
        is_flat = values.item(order[3 * self.size // 4]) == self._bests[-1]
        self._flat_generations = self._flat_generations + 1 if is_flat else 0
        self.converged |= self._flat_generations == FLAT_GENERATIONS
        if self._generation % 5 == 0:
            self.converged |= self._has_stalled()

    def _has_stalled(self) -> bool:
        """Whether the values have gone flat, or the steps have vanished or degenerated."""
        best = min(self._bests)
        if self._generation >= self.patience and max(self._bests) <= best + 1e-13 * abs(best):
            return True
        scales = self._factor.diagonal() if self._full else self._factor
        longest = scales.max()
        return not self.sigma * longest > 1e-14 or longest > 1e7 * scales.min()
