"""Su et al. (2023), as in mealpy."""

import math

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.moves import greedy, inflation_rates, pick
from raymeta.optimizers.parameters import parameter


class RIME(Optimizer):
    """Rime-ice search: coordinates jump to near the best point (soft rime), or copy it (hard rime)."""

    stages = parameter(5, low=1)  # the jumps shorten in this many steps

    def search(self) -> Search:
        x, f = yield from self.start()
        for tau in self.schedule():
            k = (2 * self.rng.random() - 1) * math.cos(10 * math.pi * tau)
            k *= 1 - round(self.stages * tau) / self.stages
            hard = inflation_rates(f)[:, None]
            # One draw decides both: a coordinate is copied below q, and jumps in sqrt(tau) of the rest.
            draws = self.rng.random(x.shape)
            y = self.box.sample(self.rng, len(x))
            y *= k
            y *= draws >= hard
            y += self.best_point
            changed = draws < hard + (1 - hard) * math.sqrt(tau)
            yield from greedy(x, f, pick(changed, y, x))
