"""Mirjalili, Mirjalili and Hatamlou (2016), following the authors' code."""

import math

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.compiled import compiled
from raymeta.optimizers.moves import always, fittest, inflation_rates
from raymeta.optimizers.parameters import parameter


class MVO(Optimizer):
    """Multi-verse optimizer: coordinates are copied from the best point, or jump to near it."""

    min_population = 2
    min_wormhole = parameter(0.2, 0, 1)  # the chance of a jump at the start; it rises to 1
    accuracy = parameter(6.0, 0.01, 1000)  # p: the larger, the sooner the jumps shorten

    def search(self) -> Search:
        x, f = yield from self.start()
        for tau in self.schedule():
            x, f = fittest(x, f, len(x))
            self.agents = x
            f[1:] = yield from always(x[1:], self.move(x, f, tau))  # the best agent stays put

    def move(self, x: Array, f: Array, tau: float) -> Array:
        """Candidates for all but the first of the agents, which are sorted best first."""
        wormhole = self.min_wormhole + (1 - self.min_wormhole) * tau
        # One draw decides all three things. Below P a coordinate jumps, with the sign of its half of that
        # interval; in a share q of the rest it is copied; otherwise it stays.
        draws = self.rng.random((len(x) - 1, self.dim))
        jumps = self.jumps(x, 1 - tau ** (1 / self.accuracy), draws - wormhole / 2)
        return _travel(x, jumps, draws, wormhole, inflation_rates(f))

    def jumps(self, x: Array, distance: float, signs: Array) -> Array:
        """+- v (lb + U R)."""
        return _signed_steps(self.rng.random(signs.shape), self.bounds, distance, signs)


@compiled
def _signed_steps(u: Array, bounds: Array, distance: float, signs: Array) -> Array:
    low = bounds[:, 0].copy()
    span = bounds[:, 1] - bounds[:, 0]
    for i in range(len(u)):
        for j in range(len(low)):
            u[i, j] = math.copysign((u[i, j] * span[j] + low[j]) * distance, signs[i, j])
    return u


@compiled
def _travel(x: Array, jumps: Array, draws: Array, wormhole: float, rates: Array) -> Array:
    """Overwrite `draws` with the candidates."""
    for i in range(len(draws)):
        stays_from = wormhole + (1 - wormhole) * rates[i + 1]
        for j in range(x.shape[1]):
            own = x[i + 1, j]
            moved = x[0, j] + jumps[i, j] * (draws[i, j] < wormhole)
            draws[i, j] = own if draws[i, j] >= stays_from else moved
    return draws
