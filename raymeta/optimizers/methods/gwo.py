"""Mirjalili, Mirjalili and Lewis (2014)."""

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.leaders import Leaders, encircle
from raymeta.optimizers.moves import always


class GWO(Optimizer):
    """Grey wolf optimizer: every agent moves towards three leaders."""

    min_population = 3

    def search(self) -> Search:
        x, f = yield from self.start()
        leaders = Leaders(x, f, 3)
        for tau in self.schedule():
            y = encircle(x, leaders.points, leaders.points, 2 * (1 - tau), self.rng.random())
            f = yield from always(x, y)
            leaders.update(x, f)
