"""Our own sequence of three methods, each of which covers a weakness of the others.

BFGS solves a smooth bowl in a fraction of the evaluations of any population, however narrow its valleys.
CMA-ES needs no slopes, so it takes over on plateaus, kinks and noise; with a large population it also sees
through ripples. L-SHADE does best where there are many minima, and gets what the others leave.
"""

import numpy as np

from raymeta.optimizers.base import Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.covariance import SearchDistribution
from raymeta.optimizers.folding import unfold
from raymeta.optimizers.methods.cma_es import generation, usual_size
from raymeta.optimizers.methods.shade_sqp import SHADESQP
from raymeta.optimizers.parameters import parameter
from raymeta.optimizers.sqp import Descent

# Evaluations for each dimension. L-SHADE gains much from the first SCARCE, and less from those past AMPLE.
SCARCE, AMPLE = 300, 1000
# Shares of the budget.
FIRST_DESCENT = 0.25  # it may take more, up to the review, if that leaves L-SHADE its scarce evaluations
WITHOUT_SLOPES = 0.25  # for CMA-ES, where the first descent finds none
REVIEW = 0.6  # an unfinished first descent is taken up again here, if nothing has beaten it
RESTARTS = 0.3  # for CMA-ES with large populations, of what is past AMPLE

FEW_STEPS = 10  # a descent that is stuck before this has found no usable slopes
WIDE = 0.2  # the first step size of CMA-ES, as a share of each range


class Portfolio(SHADESQP):
    """A quasi-Newton descent, CMA-ES and L-SHADE in turn. With constraints it works as shade-sqp."""

    local = parameter(0.1, 0, 0.9)
    # L-SHADE has fewer generations here than its authors gave it, so it forgets sooner.
    memory = parameter(3, 1, 10_000)
    archive = parameter(1.4, 0, 10)
    elite = parameter(0.15, 0, 1)

    def opening(self) -> Search:
        if self.constrained:
            return
        budget = self.evaluations
        descent = Descent(self, self.best_point)
        if self.descends:
            spare = min(REVIEW * budget, budget - SCARCE * self.dim)
            yield from descent.run(max(FIRST_DESCENT * budget, spare))
            is_stuck = descent.ended and not descent.converged and descent.steps < FEW_STEPS
            self.descends = not is_stuck
        reached = self.best_fitness

        if not self.descends:
            yield from self.adapt(self.around_best(WIDE), WITHOUT_SLOPES * budget)
        yield from self.restart(RESTARTS * (budget - AMPLE * self.dim))
        if self.descends and not descent.converged:
            yield from self.evolve(until=REVIEW)
            if self.best_fitness == reached:
                yield from self.finish(descent)

    def finish(self, descent: Descent) -> Search:
        """Go on where the descent has stopped: by CMA-ES if it is stuck or slow, and the budget allows."""
        if self.evaluations - self.spent < SCARCE * self.dim:
            yield from descent.run(self.evaluations - self.spent)
        if descent.last is not None and not descent.converged:
            yield from self.adapt(self.around_best(np.abs(descent.last.way).max()), 0)

    def restart(self, evaluations: float) -> Search:
        """Runs of CMA-ES from random points, each with twice the population of the one before."""
        end = self.spent + evaluations
        generations = 100 + 15 * self.dim  # about what a run takes
        size = max(2 * usual_size(self.dim), int(evaluations / generations / 6))
        while end - self.spent > size * generations / 2:
            yield from self.adapt(SearchDistribution(self.rng.random(self.dim), WIDE, size), end - self.spent)
            size *= 2

    def adapt(self, normal: SearchDistribution, evaluations: float) -> Search:
        """One run of CMA-ES. It may pass its `evaluations` for as long as it improves on the best point."""
        end = self.spent + evaluations
        idle = 0  # generations since it last did
        while not normal.converged:
            before = self.best_fitness
            values = yield from generation(self, normal)
            idle = 0 if self.best_fitness < before else idle + 1
            if idle > normal.patience and (self.spent > end or self.is_out_of_reach(values)):
                return

    def is_out_of_reach(self, values: Array) -> bool:
        """Whether a generation has closed in on a minimum that is worse than the best point."""
        lowest, highest = float(values.min()), float(values.max())
        return lowest - self.best_fitness > 10 * (highest - lowest)

    def around_best(self, sigma: float) -> SearchDistribution:
        return SearchDistribution(unfold(self.box.to_unit(self.best_point)), sigma, usual_size(self.dim))

    def next_start(self) -> Array:
        """A uniform point, as L-SHADE itself will search the basins in which its agents are."""
        if self.constrained or self.steps.any():
            return super().next_start()
        return self.box.sample(self.rng, 1)[0]
