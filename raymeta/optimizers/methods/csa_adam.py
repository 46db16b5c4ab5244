"""A stand-in for the CSA-ADAM of Mohsin, Li and Abdalla (2020), whose source was not available."""

import numpy as np

from raymeta.errors import UserError
from raymeta.optimizers.adam import Adam, probe_slope
from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.draws import levy, partners
from raymeta.optimizers.moves import HUGE, greedy, greedy_among
from raymeta.optimizers.parameters import parameter

PROBE = 1e-6  # without a gradient, the reach of the central difference as a share of the mean range


class CSAAdam(Optimizer):
    """Stand-in: cuckoo search, with an Adam step from the best agent in each iteration."""

    min_population = 3
    rate = parameter(0.001, low=0)  # Adam's, in absolute units
    discovery = parameter(0.25, 0, 1)  # the share of coordinates that the second move leaves alone

    def search(self) -> Search:
        x, f = yield from self.start()
        rng = self.rng
        adam = Adam(self.dim)
        others = partners(rng, len(x), 2)
        reach = PROBE * float(self.box.span.mean())
        for _tau in self.schedule():
            flight = 0.01 * levy(rng, x.shape) * rng.standard_normal(x.shape)
            yield from greedy(x, f, x + flight * (x - self.best_point))
            x1, x2 = x.take(next(others), axis=0)
            moved = rng.random(x.shape) >= self.discovery
            yield from greedy(x, f, x + rng.random((len(x), 1)) * (x1 - x2) * moved)

            best = f.argmin(axis=0, keepdims=True)
            b = x[best[0]]
            if self.gradient is None:
                slope = yield from probe_slope(rng, b, reach)
            else:
                slope = self.checked(self.gradient(b.copy()))
            yield from greedy_among(x, f, best, (b + adam.step(slope, self.rate))[None])

    def checked(self, gradient: object) -> Array:
        slope = np.asarray(gradient, dtype=float)
        if slope.size != self.dim:
            raise UserError(f"gradient returned shape {slope.shape}. It must return {self.dim} numbers.")
        return np.where(np.abs(slope) < HUGE, slope, 0.0).ravel()  # a coordinate with no usable slope is flat
