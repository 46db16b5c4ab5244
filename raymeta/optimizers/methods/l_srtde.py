"""Stanovov and Semenkin (2024), following the authors' code."""

import math

import numpy as np

from raymeta.optimizers.adaptive import ShrinkingDE, lehmer_mean
from raymeta.optimizers.base import Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.compiled import compiled
from raymeta.optimizers.loops import copy_row, cross, index, merged, normal_pair, redrawn, uniform
from raymeta.optimizers.moves import fittest
from raymeta.optimizers.parameters import parameter


class LSRTDE(ShrinkingDE):
    """Differential evolution steered by its success rate; the winner of CEC2024."""

    _keeps_in_box = True
    agents_per_dimension = 20
    memory = parameter(5, 1, 10_000)

    def search(self) -> Search:
        x, f = yield from self.start()
        top, top_values = fittest(x, f, len(x))
        x, f = top.copy(), top_values.copy()  # the recent successes
        memory, turn, success, cursor = np.ones(self.memory), 0, 0.5, 0
        for _tau in self.schedule():
            count, order = len(x), f.argsort(kind="stable")
            y, before, shares = _trials(x, f, order, top, memory, success, self.bounds, self.rng.random())
            values = yield y
            won = _select(x, f, cursor, y, values, before, shares, memory, turn)
            success, cursor, size = len(won) / count, (cursor + len(won)) % count, self.current_population()
            turn = (turn + (success > 0)) % self.memory
            ranked = won[values[won].argsort(kind="stable")] if len(won) > 1 else won
            top, top_values = merged(top, top_values, y, values, ranked, size)
            if size < count:
                kept = f.argsort(kind="stable")[:size]
                kept.sort()
                x, f = x.take(kept, axis=0), f[kept]
            self.agents = x


@compiled
def _trials(
    x: Array, f: Array, order: Array, top: Array, memory: Array, success: float, bounds: Array, key: float
) -> tuple[Array, Array, Array]:
    """Trials of random parents, those parents' values, and each trial's share of crossed coordinates."""
    y, before, shares, (count, dim) = np.empty(x.shape), np.empty(len(x)), np.empty(len(x)), x.shape
    elite, usual = max(2, int(0.7 * count * math.exp(-7 * success))), 0.4 + 0.25 * math.tanh(5 * success)
    for i in range(count):
        at = i * (2 * dim + 10)
        parent, p, b = index(key, at, count), index(key, at + 1, elite), index(key, at + 2, count - 1)
        rank = math.log(1 + uniform(key, at + 3) * math.expm1(-3)) * (-count / 3)  # weights exp(-3 rank / N)
        a, b = order[min(int(rank), count - 1)], b + (b >= p)
        z1, z2 = normal_pair(key, at + 4)
        weight = usual + 0.02 * z1
        for j in range(dim):
            mutant = x[parent, j] + weight * (top[p, j] - x[parent, j] + x[a, j] - top[b, j])
            if not bounds[j, 0] <= mutant <= bounds[j, 1]:
                mutant = redrawn(bounds, j, key, at + 9 + j)
            y[i, j] = mutant
        rate = memory[index(key, at + 6, len(memory))] + 0.05 * z2
        before[i], shares[i] = f[parent], cross(y, i, x, parent, rate, key, at + 9 + dim) / dim
    return y, before, shares


@compiled
def _select(
    x: Array,
    f: Array,
    cursor: int,
    y: Array,
    values: Array,
    before: Array,
    shares: Array,
    memory: Array,
    turn: int,
) -> Array:
    """Trials as good as their parents replace agents in rotation. Returns their rows."""
    won, found = np.empty(len(x), np.intp), 0
    for i in range(len(x)):
        if values[i] <= before[i]:
            place = (cursor + found) % len(x)
            copy_row(x, place, y, i)
            f[place], won[found], found = values[i], i, found + 1
    if found:
        memory[turn] = (memory[turn] + lehmer_mean(shares, before, values, 1.0)) / 2
    return won[:found]
