"""The baseline of every comparison."""

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.moves import always


class RandomSearch(Optimizer):
    """Random search: uniform points, a population at a time."""

    multi_objective = True

    def search(self) -> Search:
        x, _ = yield from self.start()
        for _tau in self.schedule():
            yield from always(x, self.box.sample(self.rng, len(x)))
