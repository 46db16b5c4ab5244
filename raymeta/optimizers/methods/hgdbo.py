"""Alluri, Kanadam and Vincent Lawrence (2024), Data and Metadata 3: 420, which gives no parameter values."""

from raymeta.optimizers.base import Search
from raymeta.optimizers.methods.ga import GA
from raymeta.optimizers.methods.hgdbo_dbo import AttractionDBO
from raymeta.optimizers.moves import fittest, greedy
from raymeta.optimizers.parameters import parameter


class HGDBO(AttractionDBO, GA):
    """Hybrid of a genetic algorithm and a dung beetle step, taking turns on one population."""

    dbo_iterations = parameter(5, low=1)
    ga_generations = parameter(5, low=1)

    def search(self) -> Search:
        x, f = yield from self.start()
        for _tau in self.schedule():
            turn = self.iterations % (self.dbo_iterations + self.ga_generations)
            if turn < self.dbo_iterations:
                yield from greedy(x, f, self.roll(x, f))
                continue
            if turn == self.dbo_iterations:
                x, f = fittest(x, f, len(x))
            x, f = yield from self.generation(x, f)
            self.agents = x
