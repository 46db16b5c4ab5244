"""Hansen and Ostermeier (2001), through the cmaes package."""

import math

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.moves import HUGE
from raymeta.optimizers.parameters import parameter

FULL_COVARIANCE_DIM = 200  # beyond this, only the diagonal is learnt


class CMAES(Optimizer):
    """Covariance matrix adaptation, restarted with twice the population whenever it converges."""

    min_population = 4
    sigma = parameter(0.3, 1e-12, 10)  # the first step size, as a share of each range

    def usual_population(self) -> int:
        return 4 + int(3 * math.log(self.dim))

    def search(self) -> Search:
        from cmaes import CMA, SepCMA  # takes a while to import

        yield from self.start()
        self.agents = None
        low, span = self.box.low, self.box.span
        kind = CMA if self.dim <= FULL_COVARIANCE_DIM else SepCMA
        mean, size = (self.best_point - low) / self.box.unit, self.population
        strategy = None
        for _tau in self.schedule():
            if strategy is None:
                strategy = kind(mean, self.sigma, seed=int(self.rng.integers(2**32)), population_size=size)
            samples = [strategy.ask() for _ in range(size)]
            # The strategy runs unbounded, in a space of mirror images of the unit box.
            values = yield low + span * np.abs((np.array(samples) + 1) % 2 - 1)
            strategy.tell(list(zip(samples, np.clip(values, -HUGE, HUGE), strict=True)))
            if strategy.should_stop():
                strategy, mean = None, self.rng.random(self.dim)
                size = min(2 * size, 64 * self.population)
