"""Our own hybrid of L-SHADE and sequential quadratic programming."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from raymeta.optimizers.base import Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.methods.l_shade import LSHADE
from raymeta.optimizers.parameters import parameter
from raymeta.optimizers.sqp import descend

LOCAL_DIM = 200  # in more dimensions, the local model takes too long to solve
FINISH = 0.95  # the share of the budget at which the best point is polished


class SHADESQP(LSHADE):
    """L-SHADE, with local searches that follow constraints and equalities to their last digits."""

    takes_problem = True
    local = parameter(0.15, 0, 0.9)  # the share of the budget for descents

    def __init__(self, bounds: ArrayLike, *, problem: Any = None, **options: Any) -> None:
        super().__init__(bounds, **options)
        self.steps = np.zeros(self.dim) if problem is None else problem.steps

    def usual_population(self) -> int:
        """L-SHADE's, unless the budget would give that too few generations."""
        return min(super().usual_population(), max(20, int(self.evaluations**0.5 / 1.5)))

    def search(self) -> Search:
        evolution = super().search()
        used = 0
        polished = False
        points = next(evolution)
        while True:
            points = evolution.send((yield points))
            if self.dim > LOCAL_DIM or self.agents is None:
                continue
            if not polished and self.spent + len(points) >= FINISH * self.evaluations:
                yield from descend(self, self.best_point, self.evaluations - self.spent - 6)
                polished = True
            elif used < self.local * self.spent:
                # What a descent finds stays out of the population, which it would draw to a local minimum.
                before = self.spent
                allowed = min(100 * (self.dim + 2), int(self.local * self.evaluations) - used)
                yield from descend(self, self.next_start(self.agents), allowed)
                used += self.spent - before

    def next_start(self, agents: Array) -> Array:
        """A random agent; or, as no descent moves stepped variables, the best point with one or two moved."""
        stepped = self.steps.nonzero()[0]
        if not len(stepped) or self.rng.random() > 2 * self.spent / self.evaluations:
            return agents[self.rng.integers(len(agents))]
        point = self.best_point.copy()
        moved = self.rng.choice(stepped, self.rng.integers(1, 3))
        point[moved] += self.steps[moved] * self.rng.choice([-1, 1], len(moved))
        return self.box.clip(point)
