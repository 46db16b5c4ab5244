"""Mirjalili and Lewis (2016)."""

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.draws import indices
from raymeta.optimizers.moves import always, whale_spiral


class WOA(Optimizer):
    """Whale optimization: agents spiral about the best point, or close in on it or on other agents."""

    def search(self) -> Search:
        x, _ = yield from self.start()
        rng = self.rng
        for tau in self.schedule():
            coin, a, c, turn = rng.random((4, len(x), 1))
            spirals = coin < 0.5
            # Both moves have the form g + step |C g - x|; the spiral is the one with C = 1.
            step = np.where(spirals, whale_spiral(turn, tau), (4 * (1 - tau)) * (0.5 - a))
            prey = self.best_point[None].repeat(len(x), axis=0)
            if tau < 0.5:  # later, |A| < 1 for certain
                rows = ((np.abs(step) >= 1) & ~spirals).nonzero()[0]
                prey[rows] = x[indices(rng, len(x), (len(rows), self.dim)), np.arange(self.dim)]
            yield from always(x, prey + step * np.abs(np.where(spirals, 1.0, c + c) * prey - x))
