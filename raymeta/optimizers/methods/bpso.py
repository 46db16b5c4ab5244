"""Kennedy and Eberhart (1997), with the settings of the PSO-ANN paper on microRNAs."""

import numpy as np

from raymeta.optimizers.base import Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.draws import coarse_uniform, coins
from raymeta.optimizers.methods.pso import PSO
from raymeta.optimizers.moves import pick
from raymeta.optimizers.parameters import parameter


class BPSO(PSO):
    """Binary particle swarm. It proposes corners of the box: a bit of 1 is the upper bound."""

    binary = True
    default_population = 100
    max_velocity = parameter(4.0, 0, 10)

    def search(self) -> Search:
        shape = (min(self.population, self.evaluations), self.dim)
        points, own_value = yield from self.start(self.corners(coins(self.rng, shape)))
        middle = self.box.low + self.box.span / 2
        x = (points > middle).view(np.int8)
        own_best = x.copy()
        v = np.zeros(x.shape, np.float32)  # single precision halves the time on long masks
        for tau in self.schedule():
            b = (self.best_point > middle).view(np.int8)
            v *= self.inertia(tau)
            v += coarse_uniform(self.rng, x.shape, self.cognitive) * (own_best - x)
            v += coarse_uniform(self.rng, x.shape, self.social) * (b - x)
            v.clip(-self.max_velocity, self.max_velocity, out=v)
            x = (coarse_uniform(self.rng, x.shape) * (1 + np.exp(-v)) < 1).view(np.int8)  # U < sigmoid(v)
            points = self.corners(x)
            values = yield points
            self.agents = points
            better = values < own_value
            own_best[better], own_value[better] = x[better], values[better]

    def corners(self, bits: Array) -> Array:
        return pick(bits, self.box.high, self.box.low)
