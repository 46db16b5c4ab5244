"""Tanabe and Fukunaga (2014)."""

import math

import numpy as np

from raymeta.optimizers.adaptive import ShrinkingDE, lehmer_mean
from raymeta.optimizers.base import Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.compiled import compiled
from raymeta.optimizers.loops import clipped, copy_row, cross, index, normal_pair, uniform
from raymeta.optimizers.moves import fittest
from raymeta.optimizers.parameters import parameter


class LSHADE(ShrinkingDE):
    """Differential evolution that learns F and CR from its successes, with a shrinking population."""

    _keeps_in_box = True
    agents_per_dimension = 18
    memory = parameter(6, 1, 10_000)
    elite = parameter(0.11, 0, 1)  # p: the share of the agents that may guide a mutant
    archive = parameter(2.6, 0, 10)  # beaten parents kept, per agent

    def search(self) -> Search:
        x, f = yield from self.start()
        x, f = fittest(x, f, len(x))
        memory = np.full((2, self.memory), 0.5)  # F and CR
        turn = 0  # the slot that learns next
        archive = np.empty((round(self.archive * len(x)), self.dim))
        stored = 0
        for _tau in self.schedule():
            elite = max(2, round(self.elite * len(x)))
            y, settings = _trials(x, archive[:stored], memory, elite, self.bounds, self.rng.random())
            values = yield y
            size = self.current_population()
            archive = archive[: round(self.archive * size)]
            key = self.rng.random()
            stored, turn = _select(x, f, y, values, settings, memory, turn, archive, stored, key)
            x, f = fittest(x, f, size)
            self.agents = x


@compiled
def _trials(
    x: Array, archive: Array, memory: Array, elite: int, bounds: Array, key: float
) -> tuple[Array, Array]:
    """A trial for each of the agents, which are sorted best first; and its F and CR, as (2, N)."""
    y = np.empty(x.shape)
    settings = np.empty((2, len(x)))
    count, dim = x.shape
    # Inverting the Cauchy distribution over its positive part is the same as redrawing while F <= 0.
    arcs = np.empty(memory.shape[1])
    for slot in range(len(arcs)):
        arcs[slot] = math.pi / 2 + math.atan(10 * memory[0, slot])
    for i in range(count):
        at = i * (dim + 8)
        slot = index(key, at, memory.shape[1])
        angle = math.pi / 2 - uniform(key, at + 1) * arcs[slot]
        settings[0, i] = weight = min(memory[0, slot] + 0.1 * math.tan(angle), 1)
        settings[1, i] = rate = min(max(memory[1, slot] + 0.1 * normal_pair(key, at + 2)[0], 0), 1)

        p = index(key, at + 4, elite)
        a = index(key, at + 5, count - 1)
        b = index(key, at + 6, count + len(archive) - 2)
        b += b >= a  # as in `draws.partners`: three distinct agents
        a, b = a + (a >= i), b + (b >= i)
        for j in range(dim):
            other = x[b, j] if b < count else archive[b - count, j]
            mutant = x[i, j] + weight * (x[p, j] - x[i, j] + x[a, j] - other)  # current-to-pbest/1
            inside = clipped(mutant, bounds, j)
            y[i, j] = mutant if mutant == inside else (x[i, j] + inside) / 2
        cross(y, i, x, i, rate, key, at + 7)
    return y, settings


@compiled
def _select(
    x: Array,
    f: Array,
    y: Array,
    values: Array,
    settings: Array,
    memory: Array,
    turn: int,
    archive: Array,
    stored: int,
    key: float,
) -> tuple[int, int]:
    """Learn from the trials, archive the beaten parents and replace them. Returns `stored` and `turn`."""
    weight = lehmer_mean(settings[0], f, values, memory[0, turn])
    # Minus infinity gives CR = 0: in the paper for good, in the authors' code until the slot's next turn.
    rate = lehmer_mean(settings[1], f, values, -math.inf)
    stored = min(stored, len(archive))
    improved = False
    for i in range(len(x)):
        improved |= values[i] < f[i]
        if values[i] < f[i] and len(archive):
            copy_row(archive, stored if stored < len(archive) else index(key, i, stored), x, i)
            stored = min(stored + 1, len(archive))
        if values[i] <= f[i]:
            f[i] = values[i]
            copy_row(x, i, y, i)
    if improved:
        memory[0, turn], memory[1, turn] = weight, rate
        turn = (turn + 1) % memory.shape[1]
    return stored, turn
