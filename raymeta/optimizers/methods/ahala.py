"""From "miRNA-Based Breast Cancer Subtyping Using AHALA": section 3.2 and the authors' code."""

from raymeta.optimizers.base import Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.compiled import compiled
from raymeta.optimizers.loops import TIES_LOSE, clipped, keep_better, redrawn, uniform
from raymeta.optimizers.methods.ala import ALA
from raymeta.optimizers.methods.hill_climbing import HillClimbing
from raymeta.optimizers.parameters import parameter


class AHALA(ALA, HillClimbing):
    """Artificial lemming algorithm with adaptive hill climbing from the best point."""

    _keeps_in_box = True
    default_population = 30
    step = 0.01
    relative = False
    every = parameter(10, low=1)  # iterations from one climb to the next

    def search(self) -> Search:
        x, f = yield from self.start()
        for tau in self.schedule():
            y = self.move(x, tau)
            _repair(y, self.bounds, self.rng.random())
            values = yield y
            keep_better(x, f, y, values, TIES_LOSE)
            if self.iterations % self.every == 0:
                yield from self.climb()  # improves b, but no agent


@compiled
def _repair(y: Array, bounds: Array, key: float) -> None:
    """By a coin, an agent's violating coordinates are redrawn or clipped."""
    count = len(y)
    dim = min(y.shape[1], len(bounds))
    for i in range(count):
        redraws = uniform(key, i) < 0.5
        for j in range(dim):
            inside = clipped(y[i, j], bounds, j)
            anew = redrawn(bounds, j, key, count + i * dim + j)
            y[i, j] = anew if redraws & (inside != y[i, j]) else inside
