"""Zhan (2025), PLoS One 20(6): e0326874, following the author's code."""

import math

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.draws import indices, levy
from raymeta.optimizers.leaders import Leaders, encircle
from raymeta.optimizers.moves import Step, centre
from raymeta.optimizers.parameters import parameter


class LGWO(Optimizer):
    """Grey wolf optimizer with Levy, opposition and hawk trials. Strongly drawn to the origin."""

    min_population = 3
    full_surveys = parameter(False)  # evaluate every agent in each survey, even if its value is known

    def search(self) -> Search:
        x, f = yield from self.start()
        leaders = Leaders(x, f, 3)
        nobody = np.zeros(len(x), bool)
        for tau in self.schedule():
            w = self.weight(tau)
            s = float(levy(self.rng, ()))
            if self.iterations and self.full_surveys:
                yield from self.survey(x, f, leaders, nobody)
            # The wolf move is not evaluated, so f still describes the old positions.
            y = encircle(x, leaders.points, leaders.points, 2 * (1 - tau), self.rng.random())
            x[:] = self.box.clip(y)
            yield from self.try_leader(leaders, x[f.argmax()], w, s)
            replaced = yield from self.try_pairs(x, f, f, leaders.points[0], w, s)
            yield from self.survey(x, f, leaders, ~replaced)
            surveyed = f.copy()
            yield from self.try_hawks(x, f, leaders.points[0], w)
            yield from self.try_pairs(x, f, surveyed, leaders.points[0], w, s)
            yield from self.survey(x, f, leaders, nobody)

    def weight(self, tau: float) -> float:
        """w, for the number of iterations T that the budget roughly pays for."""
        cost = self.population * (8.5 if self.full_surveys else 6) + 2
        total = max(3.0, self.evaluations / cost)
        return (total - 2) / total * (1.5 - 1.4 * (2 / math.pi) * math.atan(1 + 0.01 * tau * total)) ** 2

    def survey(self, x: Array, f: Array, leaders: Leaders, unknown: Array) -> Search:
        rows = (unknown | self.full_surveys).nonzero()[0]
        f[rows] = yield x.take(rows, axis=0)
        leaders.update(x, f)

    def try_leader(self, leaders: Leaders, worst: Array, w: float, s: float) -> Search:
        """A Levy step away from the worst agent, then the opposite point."""
        b = leaders.points[0]  # a view, so the second trial sees the outcome of the first
        yield from _try_first_leader(leaders, b + w * s * (b - worst))
        yield from _try_first_leader(leaders, self.box.low + self.box.high - s * b)

    def try_pairs(self, x: Array, f: Array, to_beat: Array, b: Array, w: float, s: float) -> Step:
        return (yield from _better_of_two(x, f, to_beat, np.arange(len(x)), x + s * (b - x), w * x))

    def try_hawks(self, x: Array, f: Array, b: Array, w: float) -> Search:
        rows = (self.rng.random(len(x)) > w).nonzero()[0]
        perch, other = x.take(indices(self.rng, len(x), (2, len(rows))), axis=0)
        reach, pull = self.rng.random((2, len(rows), 1))
        perched = perch - reach * np.abs(other - 2 * pull * x.take(rows, axis=0))
        reach, along = self.rng.random((2, len(rows), 1))
        dived = b - centre(x) - reach * (self.box.low + along * self.box.span)
        yield from _better_of_two(x, f, f[rows], rows, perched, dived)


def _try_first_leader(leaders: Leaders, y: Array) -> Search:
    (value,) = yield y
    if value < leaders.values[0]:
        leaders.points[0] = y
        leaders.values[0] = value


def _better_of_two(x: Array, f: Array, to_beat: Array, rows: Array, first: Array, second: Array) -> Step:
    """Each agent of `rows` takes the better of its two trials if that beats `to_beat`. Returns which did."""
    trials = np.concatenate([first, second])
    values = yield trials
    count = len(rows)
    better = np.arange(count)  # the row of each agent's better trial
    better[values[count:] < values[:count]] += count
    won = values[better] < to_beat
    winners, chosen = rows[won], better[won]
    x[winners] = trials.take(chosen, axis=0)
    f[winners] = values[chosen]
    return won
