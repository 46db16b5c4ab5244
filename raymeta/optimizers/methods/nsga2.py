"""Deb, Pratap, Agarwal and Meyarivan (2002), with the bounded operators of the authors' code."""

import math

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.draws import coins
from raymeta.optimizers.moves import HUGE
from raymeta.optimizers.parameters import parameter
from raymeta.optimizers.pareto import crowding, front_numbers


class NSGA2(Optimizer):
    """NSGA-II: a genetic algorithm for several objectives, which keeps the best and least crowded fronts."""

    multi_objective = True
    default_population = 100
    min_population = 2
    crossover = parameter(0.9, 0, 1)  # the share of the pairs that are crossed
    crossover_index = parameter(15.0, 0, 1000)  # the larger an index, the nearer a child to its parent
    mutations = parameter(1.0, 0, 1000)  # genes a child
    mutation_index = parameter(20.0, 0, 1000)
    stepwise = parameter(True)  # thin the last front one member at a time; the paper does it at once

    def search(self) -> Search:
        x, f = yield from self.start()
        x, f, room = self.survivors(x, f.reshape(len(x), -1))
        for _tau in self.schedule():
            self.agents = x
            y = self.children(x.take(self.tournaments(f, room), axis=0))[: len(x)]
            values = (yield y).reshape(len(y), -1)
            x, f, room = self.survivors(np.concatenate([x, y]), np.concatenate([f, values]))

    def survivors(self, x: Array, f: Array) -> tuple[Array, Array, Array]:
        """The best fronts, and of the last the least crowded: points, values and crowding distances."""
        f = f.clip(-HUGE, HUGE)
        fronts = front_numbers(f)
        room = np.full(len(f), np.inf)
        space = self.population
        for number, size in enumerate(np.bincount(fronts).tolist()):
            if size > 1:
                members = (fronts == number).nonzero()[0]
                surplus = max(size - space, 0) if self.stepwise else 0
                room[members] = crowding(f.take(members, axis=0), surplus)
            space -= size
            if space <= 0:
                break
        order = np.lexsort((-room, fronts))[: self.population]
        return x.take(order, axis=0), f.take(order, axis=0), room[order]

    def tournaments(self, f: Array, room: Array) -> Array:
        """An even number of parents. Of two agents the dominating one wins, or else the less crowded.

        To compare their fronts instead, as the paper's text does, loses the parts of a front that lag.
        """
        count = len(f)
        parents = len(f) + len(f) % 2
        rounds = math.ceil(2 * parents / count)  # every agent enters once in each
        entries = np.concatenate([self.rng.permutation(count) for _ in range(rounds)])
        a, b = entries[: 2 * parents : 2], entries[1 : 2 * parents : 2]
        gaps = f.take(a, axis=0) - f.take(b, axis=0)
        better, worse = (gaps < 0).any(axis=1), (gaps > 0).any(axis=1)
        first_wins: Array = np.where(better != worse, better, room[a] >= room[b])
        return np.where(first_wins, a, b)

    def children(self, parents: Array) -> Array:
        """Cross the first half of the parents with the second, and mutate them, in place."""
        pairs = len(parents) // 2
        crossed = self.cross(parents[:pairs], parents[pairs:])
        self.mutate(parents, ~np.tile(crossed, 2))
        return parents

    def cross(self, first: Array, second: Array) -> Array:
        """Simulated binary crossover of half of the genes, in place. Returns which pairs it changed."""
        rng = self.rng
        power = self.crossover_index + 1
        genes = coins(rng, first.shape) & (rng.random((len(first), 1)) < self.crossover)
        genes &= np.abs(first - second) > 1e-14 * self.box.span
        cells = genes.ravel().nonzero()[0]
        a = first.take(cells)
        b = second.take(cells)
        columns = cells % self.dim
        middle, half = (a + b) / 2, np.abs(a - b) / 2
        reach = np.stack([middle - self.box.low[columns], self.box.high[columns] - middle]) / half
        u = rng.random(len(cells)) * (2 - np.maximum(reach, 1) ** -power)  # no child leaves the box
        below, above = half * np.where(u <= 1, u, 1 / (2 - u)) ** (1 / power)
        swapped = coins(rng, cells.shape)
        first.put(cells, middle + np.where(swapped, above, -below))
        second.put(cells, middle + np.where(swapped, -below, above))
        return genes.any(axis=1)

    def mutate(self, y: Array, copies: Array) -> None:
        """Polynomial mutation, in place. A child that is a copy of its parent mutates at least one gene."""
        rng = self.rng
        power = self.mutation_index + 1
        genes = rng.random(y.shape) < min(self.mutations / self.dim, 0.5)
        rows = (copies & ~genes.any(axis=1)).nonzero()[0]
        genes[rows, rng.integers(self.dim, size=len(rows))] = True
        cells = genes.ravel().nonzero()[0]
        old = y.take(cells)
        columns = cells % self.dim
        place = ((old - self.box.low[columns]) / self.box.unit[columns]).clip(0, 1)
        u = rng.random(len(cells))
        up = coins(rng, cells.shape)
        step = 1 - (u + (1 - u) * np.where(up, place, 1 - place) ** power) ** (1 / power)
        y.put(cells, old + np.where(up, step, -step) * self.box.span[columns])
