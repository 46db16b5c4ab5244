"""Mirjalili, Mirjalili and Hatamlou (2016), following the authors' code."""

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.moves import always, fittest, inflation_rates, pick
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
        luck = self.rng.random((len(x) - 1, self.dim))
        stays = luck >= (wormhole + (1 - wormhole) * inflation_rates(f)[1:])[:, None]
        y = self.jumps(x, 1 - tau ** (1 / self.accuracy), luck - wormhole / 2)
        y *= luck < wormhole
        y += x[0]
        return pick(stays, x[1:], y)

    def jumps(self, x: Array, distance: float, signs: Array) -> Array:
        """+- v (lb + U R)."""
        steps = self.box.sample(self.rng, len(signs))
        steps *= distance
        return np.copysign(steps, signs, out=steps)
