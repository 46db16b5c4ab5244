"""The local search of the AHALA paper (section 3.2), also as an optimizer of its own."""

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.draws import signed
from raymeta.optimizers.parameters import parameter


class HillClimbing(Optimizer):
    """Adaptive hill climbing: one point, and a step that shrinks after each failure."""

    default_population = 1
    step = parameter(0.1, low=0)
    relative = parameter(True)  # whether the step is a share of each range, or in absolute units
    shrink = parameter(0.45, 0, 1)
    trials = parameter(10, 1, 1000)
    neighbors = parameter(1, 1, 10_000)  # points that a trial evaluates together

    def search(self) -> Search:
        yield from self.start()
        self.agents = None
        for _tau in self.schedule():
            yield from self.climb()

    def climb(self) -> Search:
        """Trials around the best point, one after another. Each climb starts with the full step."""
        directions = signed(self.rng, (self.trials, self.neighbors, self.dim))
        if self.relative:
            directions *= self.box.span
        step = self.step
        for direction in directions:
            before = self.best_fitness
            yield self.best_point + step * direction
            if self.best_fitness == before:
                step *= self.shrink
