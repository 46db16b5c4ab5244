"""Kennedy and Eberhart (1995), with the falling inertia of Shi and Eberhart (1998)."""

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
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
            u1, u2 = self.rng.random((2, *x.shape))
            v = (
                self.inertia(tau) * v
                + self.cognitive * u1 * (own_best - x)
                + self.social * u2 * (self.best_point - x)
            )
            v = np.maximum(np.minimum(v, fastest), -fastest)
            x = x + v
            yield from greedy(own_best, own_value, x)
            self.agents = x

    def inertia(self, tau: float) -> float:
        return self.first_inertia + (self.last_inertia - self.first_inertia) * tau
