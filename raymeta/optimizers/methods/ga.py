"""Holland (1975). The papers give no operators or settings; these are common ones."""

import math
from collections.abc import Generator

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.compiled import compiled
from raymeta.optimizers.loops import index, merged, redrawn, uniform
from raymeta.optimizers.moves import fittest
from raymeta.optimizers.parameters import parameter


class GA(Optimizer):
    """Genetic algorithm: tournaments, uniform crossover and mutation; the best of both generations stay."""

    _keeps_in_box = True
    min_population = 2
    tournament = parameter(3, 1, 1000)
    crossover = parameter(0.8, 0, 1)
    mutations = parameter(1.0, low=0)  # genes redrawn in a child, on average; at most half of them

    def search(self) -> Search:
        x, f = yield from self.start()
        x, f = fittest(x, f, len(x))
        for _tau in self.schedule():
            x, f = yield from self.generation(x, f)
            self.agents = x

    def generation(self, x: Array, f: Array) -> Generator[Array, Array, tuple[Array, Array]]:
        """The next agents and values. Both these and the given ones are sorted best first."""
        rate = min(self.mutations / self.dim, 0.5)
        children = _breed(x, self.tournament, self.crossover, rate, self.bounds, self.rng.random())
        values = yield children
        return merged(x, f, children, values, values.argsort(kind="stable"), len(x))


@compiled
def _breed(x: Array, tournament: int, crossover: float, rate: float, bounds: Array, key: float) -> Array:
    """As many children as there are agents, which are sorted best first."""
    count, dim = x.shape
    at = 0  # the next unused random number
    y = np.empty((count + count % 2, dim))
    for i in range(0, count, 2):
        a = b = count
        for _ in range(tournament):
            a = min(a, index(key, at, count))  # the earlier agent is the better
            b = min(b, index(key, at + 1, count))
            at += 2
        share = 0.5 if uniform(key, at) < crossover else 0.0
        for j in range(dim):
            first = x[a, j]
            second = x[b, j]
            swapped = uniform(key, at + 1 + j) < share
            y[i, j], y[i + 1, j] = (second, first) if swapped else (first, second)
        at += dim + 1
    # The gaps between mutated genes are geometric, which saves a draw for each gene.
    gene = -1.0
    while rate > 0:
        gene += 1 + np.floor(math.log(1 - uniform(key, at)) / math.log1p(-rate))
        if gene >= x.size:
            break
        i, j = divmod(int(gene), dim)
        y[i, j] = redrawn(bounds, j, key, at + 1)
        at += 2
    return y[:count]
