"""Kaur, Awasthi, Sangal and Dhiman (2020)."""

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.moves import PAIRWISE_POPULATION, always, follower_chain


class TSA(Optimizer):
    """Tunicate swarm: agents jet about the best point, each averaged with the one before it."""

    max_population = PAIRWISE_POPULATION

    def search(self) -> Search:
        x, _ = yield from self.start()
        chain = follower_chain(len(x))
        for _tau in self.schedule():
            b = self.best_point
            social = 1 + int(3 * self.rng.random())
            c1, c2, c3, reach = self.rng.random((4, *x.shape))
            z = b + (c2 + c3 - 2 * c1) / social * np.abs(b - reach * x)
            yield from always(x, chain @ z)
