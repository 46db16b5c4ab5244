"""The dung beetle step of Alluri, Kanadam and Vincent Lawrence (2024). It is not Xue and Shen's DBO."""

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.draws import signed
from raymeta.optimizers.moves import PAIRWISE_POPULATION, finite, greedy
from raymeta.optimizers.parameters import parameter


class AttractionDBO(Optimizer):
    """The HGDBO paper's own dung beetle step: a random walk, and attraction to fitter agents."""

    max_population = PAIRWISE_POPULATION
    alpha = parameter(0.1, 0, 10)  # the walk, as a share of each range
    beta = parameter(0.5, 0, 10)  # the attraction

    def search(self) -> Search:
        x, f = yield from self.start()
        for _tau in self.schedule():
            yield from greedy(x, f, self.roll(x, f))

    def roll(self, x: Array, f: Array) -> Array:
        """x_i + alpha (2U - 1) R + beta sum_k w_ik (x_k - x_i), with w_ik proportional to f_i - f_k."""
        f = finite(f)
        mix = np.maximum(f[:, None] - f, 0)
        total = np.add.reduce(mix, axis=1)
        attracted = total > 0
        mix /= np.where(attracted, total, 1)[:, None]
        mix *= self.beta
        mix.flat[:: len(x) + 1] = 1 - self.beta * attracted
        y = signed(self.rng, x.shape, self.alpha)
        y *= self.box.span
        y += mix @ x
        return y
