"""From "miRNA-Based Breast Cancer Subtyping Using AHALA": section 3.2 and the authors' code."""

from raymeta.optimizers.base import Search
from raymeta.optimizers.methods.ala import ALA
from raymeta.optimizers.methods.hill_climbing import HillClimbing
from raymeta.optimizers.moves import greedy
from raymeta.optimizers.parameters import parameter


class AHALA(ALA, HillClimbing):
    """Artificial lemming algorithm with adaptive hill climbing from the best point."""

    default_population = 30
    step = 0.01
    relative = False
    every = parameter(10, low=1)  # iterations from one climb to the next

    def search(self) -> Search:
        x, f = yield from self.start()
        for tau in self.schedule():
            y = self.move(x, tau)
            # By a coin, an agent's violating coordinates are redrawn, or left to be clipped.
            self.box.redraw(self.rng, y, self.box.outside(y) & (self.rng.random((len(y), 1)) < 0.5))
            yield from greedy(x, f, y)
            if self.iterations % self.every == 0:
                yield from self.climb()  # improves b, but no agent
