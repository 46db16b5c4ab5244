"""Storn and Price (1997)."""

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.draws import partners
from raymeta.optimizers.moves import binomial_crossover, greedy
from raymeta.optimizers.parameters import parameter


class DE(Optimizer):
    """Differential evolution, rand/1/bin."""

    min_population = 4
    weight = parameter(0.5, 0, 2)  # F
    crossover = parameter(0.9, 0, 1)  # CR

    def search(self) -> Search:
        x, f = yield from self.start()
        others = partners(self.rng, len(x), 3)
        for _tau in self.schedule():
            x1, x2, x3 = x.take(next(others), axis=0)
            y, _ = binomial_crossover(self.rng, x, x1 + self.weight * (x2 - x3), self.crossover)
            yield from greedy(x, f, y, ties=True)
