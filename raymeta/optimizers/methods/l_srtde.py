"""Stanovov and Semenkin (2024), following the authors' code."""

import math

import numpy as np

from raymeta.optimizers.adaptive import ShrinkingDE, improvements, lehmer_mean
from raymeta.optimizers.base import Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.draws import indices
from raymeta.optimizers.moves import binomial_crossover, fittest, survivors
from raymeta.optimizers.parameters import parameter


class LSRTDE(ShrinkingDE):
    """Differential evolution steered by its success rate; the winner of CEC2024."""

    agents_per_dimension = 20
    memory = parameter(5, 1, 10_000)

    def search(self) -> Search:
        x, f = yield from self.start()
        top, top_values = fittest(x, f, len(x))
        x, f = top.copy(), top_values.copy()  # the recent successes
        rng, memory, turn = self.rng, np.ones(self.memory), 0
        success, cursor = 0.5, 0
        for _tau in self.schedule():
            count = len(x)
            chosen = indices(rng, count, count)
            parents, before = x.take(chosen, axis=0), f[chosen]
            rate = memory[indices(rng, self.memory, (count, 1))] + rng.normal(0, 0.05, (count, 1))
            y, crossed = binomial_crossover(rng, parents, self.mutants(parents, x, f, top, success), rate)
            self.box.redraw(rng, y, self.box.outside(y))
            values = yield y

            won = (values <= before).nonzero()[0]
            success = len(won) / count
            if len(won):
                gained = (values < before).nonzero()[0]
                shares = np.add.reduce(crossed.take(gained, axis=0), axis=1) / self.dim
                learnt = lehmer_mean(shares, improvements(before[gained], values[gained]), undefined=1)
                memory[turn] = (memory[turn] + learnt) / 2
                turn = (turn + 1) % self.memory
            y, values = y.take(won, axis=0), values[won]
            places = np.arange(cursor, cursor + len(won)) % count  # in rotation, not the parents'
            x[places], f[places] = y, values
            cursor = (cursor + len(won)) % count

            size = self.current_population()
            top, top_values = survivors(top, top_values, y, values, size)
            if size < count:
                kept = np.sort(f.argsort(kind="stable")[:size])
                x, f = x.take(kept, axis=0), f[kept]
            self.agents = x

    def mutants(self, parents: Array, x: Array, f: Array, top: Array, success: float) -> Array:
        """x + F (p - x) + F (x1 - x2): p and x2 from the sorted `top`, x1 from x by rank."""
        rng, count = self.rng, len(x)
        elite = indices(rng, max(2, int(0.7 * count * math.exp(-7 * success))), count)
        second = indices(rng, count - 1, count)
        second += second >= elite
        # Weights of exp(-3 rank / N), by inversion.
        ranks = (np.log1p(rng.random(count) * math.expm1(-3)) * (-count / 3)).astype(np.intp)
        x1 = x.take(f.argsort(kind="stable")[ranks], axis=0)
        weight = rng.normal(0.4 + 0.25 * math.tanh(5 * success), 0.02, (count, 1))
        return parents + weight * (top.take(elite, axis=0) - parents + x1 - top.take(second, axis=0))
