"""Mirjalili and Lewis (2016)."""

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.draws import indices
from raymeta.optimizers.moves import (
    always,
    whale_spiral,
)


class WOA(Optimizer):
    """Whale optimization: agents spiral about the best point, or close in on it or on other agents."""

    def search(self) -> Search:
        x, _ = yield from self.start()
        rng = self.rng
        for tau in self.schedule():
            b = self.best_point
            luck, a, c = rng.random((3, len(x), 1))
            a = (4 * (1 - tau)) * (a - 0.5)
            prey = b
            if tau < 0.5:  # later, |A| < 1 for certain
                scattered = x.take(indices(rng, len(x), x.shape) * self.dim + np.arange(self.dim))
                prey = np.where(np.abs(a) < 1, b, scattered)
            closing = prey - a * np.abs(2 * c * prey - x)
            yield from always(x, np.where(luck < 0.5, whale_spiral(rng, b, x, tau), closing))
