"""Mirjalili, Gandomi, Mirjalili, Saremi, Faris and Mirjalili (2017)."""

import math

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.draws import signed
from raymeta.optimizers.moves import PAIRWISE_POPULATION, always, follower_chain


class SSA(Optimizer):
    """Salp swarm: half of the agents scatter about the best point, and the rest follow in a chain."""

    min_population = 2
    max_population = PAIRWISE_POPULATION

    def search(self) -> Search:
        x, _ = yield from self.start()
        leaders = len(x) // 2
        chain = follower_chain(len(x) - leaders + 1)
        for tau in self.schedule():
            steps = np.copysign(self.box.sample(self.rng, leaders), signed(self.rng, (leaders, self.dim)))
            y = x.copy()
            y[:leaders] = self.best_point + 2 * math.exp(-((4 * tau) ** 2)) * steps
            y[leaders - 1 :] = chain @ y[leaders - 1 :]
            yield from always(x, y)
