"""Holland (1975). The papers give no operators or settings; these are common ones."""

import math
from collections.abc import Generator

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.draws import coins, indices
from raymeta.optimizers.moves import fittest, pick, survivors
from raymeta.optimizers.parameters import parameter


class GA(Optimizer):
    """Genetic algorithm: tournaments, uniform crossover and mutation; the best of both generations stay."""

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
        pairs = (len(x) + 1) // 2
        winners = np.minimum.reduce(indices(self.rng, len(x), (self.tournament, 2, pairs)))
        parents = x.take(winners, axis=0)
        swapped = coins(self.rng, (pairs, self.dim)) & (self.rng.random((pairs, 1)) < self.crossover)
        children = pick(swapped, parents[::-1], parents).reshape(-1, self.dim)[: len(x)]
        self.mutate(children)
        values = yield children
        return survivors(x, f, children, values, len(x))

    def mutate(self, children: Array) -> None:
        # A Poisson number of uniform hits strikes each gene independently, without a draw for each.
        rate = min(self.mutations / self.dim, 0.5)
        hits = self.rng.poisson(-math.log1p(-rate) * children.size)
        self.box.redraw_at(self.rng, children, indices(self.rng, children.size, hits))
