"""Any sampler as an optimizer, for callers that work on arrays. `population` is the way back."""

from typing import Any

import numpy as np

from raymeta.optimizers import Optimizer, Search
from raymeta.search.samplers.base import Sampler, Space
from raymeta.search.samplers.checked import CheckedSampler
from raymeta.search.trial import Scores, Trial
from raymeta.spaces.vectors import VectorSpace

LIMITS = ("multi_objective", "default_population", "max_population", "max_dim", "max_evaluations")


class SamplerOptimizer(Optimizer):
    """Asks its `sampler` for `population` trials at a time. With a problem, that sees the real settings."""

    sampler: type[Sampler]
    takes_problem = True

    def __init__(self, bounds: Any, *, problem: Any = None, **options: Any) -> None:
        super().__init__(bounds, **options)
        self._parameters = {name: getattr(self, name) for name in self.declared_parameters()}
        self._space = VectorSpace(self.bounds) if problem is None else space_of(problem)
        self._scores = Scores(np.empty(0))

    def tell(self, values: Any, constraints: Any = None) -> None:
        rows = None if constraints is None else np.asarray(constraints).reshape(len(constraints), -1)
        self._scores = Scores(np.asarray(values), rows)  # a sampler wants these as they are, not as fitness
        super().tell(values, constraints)

    def search(self) -> Search:
        # The first results show how many objectives there are.
        points = self._take_x0()[: self.evaluations] if len(self._x0) else self.box.sample(self.rng, 1)
        values = yield points
        sampler = CheckedSampler(
            self.sampler(
                self._space,
                seed=int(self.rng.integers(2**32)),
                evaluations=self.evaluations,
                objectives=values[0].size,
                **self._parameters,
            )
        )
        for _tau in self.schedule():
            first = self.spent - len(points)
            for row, parameters in enumerate(self._space.decode(points)):
                sampler.tell(self._scores.enter(row, Trial(first + row, parameters, point=points[row])))
            numbers = range(self.spent, min(self.spent + self.population, self.evaluations))
            trials = [sampler.ask(number) for number in numbers]
            # An optimizer spends its whole budget, even once a finite space has nothing new.
            points = np.array([self.best_point if trial is None else trial.point for trial in trials])
            yield points


def optimizer_of(sampler: type[Sampler]) -> type[SamplerOptimizer]:
    limits = {name: getattr(sampler, name) for name in LIMITS}
    return type(
        sampler.__name__, (SamplerOptimizer,), {"sampler": sampler, **limits, **sampler.declared_parameters()}
    )


def space_of(problem: Any) -> Space:
    """The settings behind a problem's box, if it has any, and else the box with its steps."""
    return getattr(problem, "space", None) or VectorSpace(problem.bounds, problem.steps)
