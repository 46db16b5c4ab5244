"""Hamad, Samma, Suandi and Mohamad-Saleh (2022), as in mealpy."""

import math

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.moves import PAIRWISE_POPULATION, centre, greedy, lengths
from raymeta.optimizers.parameters import parameter

THIRDS = np.array(np.divmod(np.arange(9), 3))  # the thirds of [0, 2] that an action names for r1 and r3


class QLESCA(Optimizer):
    """Sine cosine algorithm whose agents choose their step sizes by Q-learning."""

    max_population = PAIRWISE_POPULATION
    learning_rate = parameter(0.1, 0, 1)
    discount = parameter(0.9, 0, 1)

    def search(self) -> Search:
        x, f = yield from self.start()
        rng = self.rng
        everyone = np.arange(len(x))
        tables = np.zeros((9, len(x), 9))  # state, agent, action
        diagonal = math.hypot(*self.box.span)
        for _tau in self.schedule():
            q = tables[self.state(x, diagonal)]
            actions = (q + 1e-9 * rng.random(q.shape)).argmax(axis=1)  # the noise breaks ties
            r1, r3 = (THIRDS.take(actions, axis=1) + rng.random((2, len(x)))) * (2 / 3)
            wave = r1 * np.sin(2 * math.pi * rng.random(len(x)))  # the cosine has the same distribution
            y = x + wave[:, None] * (r3[:, None] * self.best_point - x)
            self.box.redraw(rng, y, self.box.outside(y))
            won = yield from greedy(x, f, y)
            highest = q[everyone, actions]
            reward = np.where(won, 1.0, -1.0)
            q[everyone, actions] = highest + self.learning_rate * (reward + (self.discount - 1) * highest)

    def state(self, x: Array, diagonal: float) -> int:
        """Which thirds of [0, 1] hold the population's density, and its distance from the best point."""
        centred = x - centre(x)
        squares = np.vecdot(centred, centred)
        half_squares = squares / 2
        pairs = half_squares[:, None] + half_squares - centred @ centred.T.copy()
        widest = math.sqrt(2 * max(pairs.item(pairs.argmax()), 0))
        density = np.add.reduce(np.sqrt(squares)) / (len(x) * widest or 1)
        distance = np.add.reduce(lengths(x - self.best_point)) / (len(x) * diagonal or 1)
        return 3 * min(int(3 * density), 2) + min(int(3 * distance), 2)
