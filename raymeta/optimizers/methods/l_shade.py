"""Tanabe and Fukunaga (2014)."""

import math

import numpy as np

from raymeta.optimizers.adaptive import ShrinkingDE, improvements, lehmer_mean
from raymeta.optimizers.base import Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.draws import indices
from raymeta.optimizers.moves import binomial_crossover, fittest, greedy
from raymeta.optimizers.parameters import parameter


class LSHADE(ShrinkingDE):
    """Differential evolution that learns F and CR from its successes, with a shrinking population."""

    agents_per_dimension = 18
    memory = parameter(6, 1, 10_000)
    elite = parameter(0.11, 0, 1)  # p: the share of the agents that may guide a mutant
    archive = parameter(2.6, 0, 10)  # beaten parents kept, per agent

    def search(self) -> Search:
        x, f = yield from self.start()
        x, f = fittest(x, f, len(x))
        memory, turn = np.full((2, self.memory), 0.5), 0
        archive = np.empty((0, self.dim))
        for _tau in self.schedule():
            weight, rate = self.draw_settings(memory, len(x))
            y, _ = binomial_crossover(self.rng, x, self.mutants(x, archive, weight), rate[:, None])
            outside = self.box.outside(y)
            if np.count_nonzero(outside):  # midway between the parent and the bound
                y = np.where(outside, (x + self.box.clip(y)) / 2, y)
            parents, before = x.copy(), f.copy()
            yield from greedy(x, f, y, ties=True)

            won = (f < before).nonzero()[0]
            if len(won):
                gain, slot = improvements(before[won], f[won]), turn % self.memory
                memory[0, slot] = lehmer_mean(weight[won], gain, undefined=memory[0, slot])
                # Minus infinity gives CR = 0: in the paper for good, in the authors' code for one round.
                memory[1, slot] = lehmer_mean(rate[won], gain, undefined=-np.inf)
                turn += 1
            x, f = fittest(x, f, self.current_population())
            self.agents = x
            archive = self.archived(archive, parents.take(won, axis=0), round(self.archive * len(x)))

    def draw_settings(self, memory: Array, count: int) -> tuple[Array, Array]:
        """Each agent's F and CR, about those of a random slot."""
        weight, rate = memory.take(indices(self.rng, self.memory, count), axis=1)
        # Inverting the Cauchy distribution over its positive part is the same as redrawing while F <= 0.
        angle = math.pi / 2 - self.rng.random(count) * (math.pi / 2 + np.arctan(10 * weight))
        rate += self.rng.normal(0, 0.1, count)
        return np.minimum(weight + 0.1 * np.tan(angle), 1), np.minimum(np.maximum(rate, 0), 1)

    def mutants(self, x: Array, archive: Array, weight: Array) -> Array:
        """current-to-pbest/1: x + F (p - x) + F (x1 - x2). The agents are sorted best first."""
        count, own = len(x), np.arange(len(x))
        choices = np.array([[max(2, round(self.elite * count))], [count - 1], [count + len(archive) - 2]])
        picks = indices(self.rng, choices, (3, count))
        _, first, second = picks
        second += second >= first  # as in `partners`: three distinct agents
        picks[1:] += picks[1:] >= own
        p, x1, x2 = np.concatenate([x, archive]).take(picks, axis=0)
        return x + weight[:, None] * (p - x + x1 - x2)

    def archived(self, archive: Array, beaten: Array, size: int) -> Array:
        """The archive with the beaten parents, which overwrite random members once it is full."""
        if (room := size - len(archive)) > 0:
            archive, beaten = np.concatenate([archive, beaten[:room]]), beaten[room:]
        if size:
            archive[indices(self.rng, size, len(beaten))] = beaten
        return archive[:size]
