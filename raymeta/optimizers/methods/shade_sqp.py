"""Our own hybrid of L-SHADE and sequential quadratic programming."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from raymeta.optimizers.base import Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.methods.l_shade import LSHADE
from raymeta.optimizers.parameters import parameter
from raymeta.optimizers.sqp import MOST_DIM, Descent

FINISH = 0.95  # the share of the budget at which the best point is polished
STEPS_INSIDE = 6  # evaluations that a descent may need at its end, to meet the constraints


class SHADESQP(LSHADE):
    """L-SHADE, with local searches that follow constraints and equalities to their last digits."""

    takes_problem = True
    local = parameter(0.15, 0, 0.9)  # the share of the evaluations for descents between the generations

    def __init__(self, bounds: ArrayLike, *, problem: Any = None, **options: Any) -> None:
        super().__init__(bounds, **options)
        self.steps = np.zeros(self.dim) if problem is None else problem.steps
        self.descends = self.dim <= MOST_DIM

    @property
    def constrained(self) -> bool:
        return len(self.feasibility.weights) > 0

    def usual_population(self) -> int:
        """L-SHADE's, unless the budget would give that too few generations."""
        return min(super().usual_population(), max(20, int(self.evaluations**0.5 / 1.5)))

    def search(self) -> Search:
        self._generations = super().search()
        self._trials = next(self._generations)
        yield from self._generation()
        yield from self.opening()
        yield from self.evolve(until=FINISH)
        if self.descends:
            yield from Descent(self, self.best_point).run(self.evaluations - self.spent - STEPS_INSIDE)
        yield from self.evolve(until=math.inf)

    def opening(self) -> Search:
        """What a subclass tries once the first agents have been evaluated."""
        yield from ()

    def evolve(self, until: float) -> Search:
        """Let generations and descents take turns, up to this share of the budget."""
        begun = self.spent
        end = until * self.evaluations
        allowance = self.local * (min(end, self.evaluations) - begun)
        used = 0
        while self.spent + len(self._trials) < end:
            yield from self._generation()
            if self.descends and used < self.local * (self.spent - begun):
                # What a descent finds stays out of the population, which it would draw to a local minimum.
                before = self.spent
                longest = min(100 * (self.dim + 2), allowance - used)
                to_beat = math.inf if self.constrained else self.best_fitness
                yield from Descent(self, self.next_start()).run(longest, to_beat)
                used += self.spent - before

    def next_start(self) -> Array:
        """A random agent; or, as no descent moves stepped variables, the best point with one or two moved."""
        assert self.agents is not None
        stepped = self.steps.nonzero()[0]
        if not len(stepped) or self.rng.random() > 2 * self.spent / self.evaluations:
            return self.agents[self.rng.integers(len(self.agents))]
        point = self.best_point.copy()
        moved = self.rng.choice(stepped, self.rng.integers(1, 3))
        point[moved] += self.steps[moved] * self.rng.choice([-1, 1], len(moved))
        return self.box.clip(point)

    def _generation(self) -> Search:
        values = yield self._trials
        self._trials = self._generations.send(values)
