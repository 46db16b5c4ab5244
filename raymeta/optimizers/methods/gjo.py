"""Chopra and Ansari (2022)."""

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.draws import levy, signed
from raymeta.optimizers.leaders import Leaders
from raymeta.optimizers.moves import always


class GJO(Optimizer):
    """Golden jackal optimization: every agent moves to between its steps about two leaders."""

    min_population = 2

    def search(self) -> Search:
        x, f = yield from self.start()
        pair = Leaders(x, f, 2)
        for tau in self.schedule():
            energy = signed(self.rng, x.shape, 1.5 * (1 - tau))
            flight = 0.05 * levy(self.rng, x.shape)
            g = pair.points[:, None]
            distance = flight * g - x
            if tau < 1 / 3:  # later, |E| < 1 for certain
                distance = np.where(np.abs(energy) < 1, distance, g - flight * x)
            male, female = g - energy * np.abs(distance)
            f = yield from always(x, (male + female) / 2)
            pair.update(x, f)
