"""Wang, Wang, Hu, Qiu and Zang (2024)."""

import math

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.draws import cauchy, indices, signed
from raymeta.optimizers.moves import greedy


class BKA(Optimizer):
    """Black-winged kite algorithm: a small scaling of each agent, then a Cauchy step about the best point."""

    def search(self) -> Search:
        x, f = yield from self.start()
        rng = self.rng
        for tau in self.schedule():
            b = self.best_point
            k = 0.05 * math.exp(-2 * tau**2)
            r = rng.random()  # the authors' code draws it once a run
            attack = k * (1 + math.sin(r)) if r > 0.9 else signed(rng, x.shape, k)
            yield from greedy(x, f, x * (1 + attack))
            leads = f < f[indices(rng, len(x), len(x))]
            way = np.where(leads[:, None], x - b, b - 2 * math.cos(r) * x)
            yield from greedy(x, f, x + cauchy(rng, (len(x), 1)) * way)
