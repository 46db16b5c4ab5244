"""The strategy of `optimizers.mirrored`, kept in a box."""

import numpy as np

from raymeta.optimizers import mirrored
from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.parameters import parameter


class ES(Optimizer):
    """An evolution strategy with mirrored samples and momentum, for thousands of dimensions."""

    min_population = 3
    sigma = parameter(0.1, 1e-12, 10)  # the usual size of a mutation, as a share of each range

    def usual_population(self) -> int:
        return mirrored.usual_population(self.evaluations)

    def search(self) -> Search:
        yield from self.start(self.best_point[None].copy())
        self.agents = None
        origin = self.best_point
        unit = self.sigma * self.box.unit
        low, high = (self.box.low - origin) / unit, (self.box.high - origin) / unit
        strategy = mirrored.MirroredStrategy(
            self.dim, self.evaluations - self.spent, self.population, self.rng
        )
        for _tau in self.schedule():
            values = yield origin + unit * strategy.ask()[:]
            strategy.tell(values)
            np.clip(strategy.centre, low, high, out=strategy.centre)
