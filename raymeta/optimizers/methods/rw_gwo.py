"""Gupta and Deep (2019), as in mealpy."""

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.draws import cauchy
from raymeta.optimizers.leaders import encircle
from raymeta.optimizers.moves import fittest, greedy, survivors


class RWGWO(Optimizer):
    """Grey wolf optimizer whose three leaders take random walks."""

    min_population = 3

    def search(self) -> Search:
        x, f = yield from self.start()
        x, f = fittest(x, f, len(x))
        for tau in self.schedule():
            a = 2 * (1 - tau)
            b = self.best_point
            leaders, values = x[:3].copy(), f[:3].copy()
            yield from greedy(leaders, values, leaders + a * cauchy(self.rng, leaders.shape))
            yield from greedy(x, f, encircle(x, leaders, b[None], a, self.rng.random()))
            x, f = survivors(x, f, leaders, values, len(x))
            self.agents = x
