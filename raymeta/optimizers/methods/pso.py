"""Kennedy and Eberhart (1995), with the falling inertia of Shi and Eberhart (1998)."""

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.moves import greedy
from raymeta.optimizers.parameters import parameter


class PSO(Optimizer):
    """Particle swarm with a falling inertia weight."""

    first_inertia = parameter(0.9, 0, 2)
    last_inertia = parameter(0.4, 0, 2)
    cognitive = parameter(2.0, 0, 10)
    social = parameter(2.0, 0, 10)
    max_velocity = parameter(0.2, 0, 1)  # as a share of each range

    def search(self) -> Search:
        x, own_value = yield from self.start()
        own_best, v = x.copy(), np.zeros_like(x)
        fastest = np.tile(self.max_velocity * self.box.span, (len(x), 1))
        for tau in self.schedule():
            self.accelerate(v, own_best - x, self.best_point - x, tau)
            v = np.maximum(np.minimum(v, fastest), -fastest)
            x = x + v
            yield from greedy(own_best, own_value, x)
            self.agents = x

    def accelerate(self, v: Array, to_own_best: Array, to_best: Array, tau: float) -> None:
        """v = w v + c1 U (p - x) + c2 U (b - x), in place."""
        v *= self.first_inertia + (self.last_inertia - self.first_inertia) * tau
        for weight, way in ((self.cognitive, to_own_best), (self.social, to_best)):
            pull = self.rng.random(v.shape, v.dtype)
            pull *= way
            pull *= weight
            v += pull
