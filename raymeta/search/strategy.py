"""From an optimizer's name to a sampler and its driver."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from raymeta import optimizers
from raymeta.errors import UserError
from raymeta.optimizers import Optimizer, OptimizerSpec, Search, parameter
from raymeta.optimizers.box import Array
from raymeta.search.driver import Driver
from raymeta.search.generations import scaled_population
from raymeta.search.samplers.base import Sampler, Space
from raymeta.search.samplers.population import PopulationSampler
from raymeta.search.trial import Scores, State, Trial
from raymeta.spaces import SettingsSpace
from raymeta.spaces.vectors import VectorSpace

LAG_SHARE, MOST_LAG = 0.1, 48  # gp's default lag, as a share of the budget


@dataclass(frozen=True)
class Strategy:
    """How a space is searched, whatever the budget.

    Parameters
    ----------
    spec : an optimizer, which may be "auto".
    asynchronous : never wait for a result. None: only for the samplers that model each trial, gp and tpe.
    distinct : whether a population may not repeat a candidate. The other samplers never do.
    serial : whether trials run one by one whatever the workers, so that gp needs no lag.
    costly : whether a trial takes long enough to justify a model for larger budgets.
    gradient, problem : for the optimizers that take them.
    """

    spec: OptimizerSpec
    space: Space
    seed: int
    objectives: int = 1
    constrained: bool = False
    asynchronous: bool | None = False
    distinct: bool = True
    serial: bool = False
    costly: bool = False
    gradient: Callable[[Array], Any] | None = None
    problem: Any = None

    def chosen(self, evaluations: int) -> OptimizerSpec:
        """The optimizer that `spec` stands for with this budget."""
        needs = len(self.space.bounds), self.objectives, self.constrained, self.costly
        spec = optimizers.choose(
            self.spec, evaluations, *needs, has_panel=getattr(self.space, "has_panel", False)
        )
        if spec is not self.spec and spec.name == "shade-sqp" and self.asynchronous is not False:
            # A descent needs each result before its next step, whereas CMA-ES takes late ones well.
            population = spec.parameters.get("population")
            return optimizers.resolve("cma-es", population=population and max(population, 4))
        return spec

    def optimizer(self, budget: int, /, **options: Any) -> Optimizer:
        """The optimizer for a search by whole generations."""
        options = {"evaluations": budget, "default_population": scaled_population(budget)} | options
        spec = self.chosen(budget)
        if self.objectives > 1 and not spec.cls.multi_objective:
            raise UserError(f"{spec.name} minimises one objective. For several, use auto, gp or nsga2.")
        return optimizers.create(
            spec, self.space.bounds, seed=self.seed, gradient=self.gradient, problem=self.problem, **options
        )

    def width(self, evaluations: int) -> int:
        """How many trials can run side by side."""
        optimizer = self.optimizer(evaluations)
        if not isinstance(optimizer, GP):
            return optimizer.population
        usual = 0 if self.serial else min(int(LAG_SHARE * evaluations), MOST_LAG)
        return 1 + (usual if optimizer.lag < 0 else optimizer.lag)

    def sampler(self, evaluations: int, starts: int = 0, earlier: int = 0) -> tuple[Sampler, float | None]:
        """A sampler and its lag. The budget holds `starts` starting points, and follows `earlier` trials."""
        spec = self.chosen(earlier + evaluations)
        settled = replace(self, spec=spec)
        optimizer = settled.optimizer(evaluations)  # refuses now what it cannot search
        asynchronous = self.asynchronous
        if asynchronous is None:
            asynchronous = self.spec.name in ("auto", "gp", "tpe")
        if isinstance(optimizer, GP):
            model = _model(self.space, self.seed, earlier + evaluations, self.objectives)
            return model, None if asynchronous else settled.width(evaluations) - 1
        if spec.name == "tpe" and asynchronous:
            from raymeta.search.samplers.tpe import TPESampler

            return TPESampler(optimizer, self.space, self.seed), None
        population = PopulationSampler(
            partial(settled.optimizer, evaluations),
            self.space,
            evaluations=max(evaluations - starts, 0),
            seed=self.seed,
            known=optimizer.population if self.objectives > 1 else max(optimizer.population // 2, 1),
            objectives=self.objectives,
            asynchronous=asynchronous,
            distinct=self.distinct,
        )
        return population, None if asynchronous else math.inf

    def driver(self, evaluations: int, outside: Sequence[Trial] = ()) -> Driver:
        """A driver that starts from these trials: known results, and points to try first."""
        starts = sum(trial.state == State.RUNNING for trial in outside)
        sampler, lag = self.sampler(evaluations, starts, len(outside) - starts)
        driver = Driver(sampler, evaluations, lag)
        for trial in outside:
            driver.add(trial)
        return driver


def space_of(problem: Any) -> Space:
    """The settings behind a problem's box, if it has any, and else the box with its steps."""
    return getattr(problem, "space", None) or VectorSpace(problem.bounds, problem.steps)


def _model(space: Any, seed: int, evaluations: int, objectives: int) -> Sampler:
    from raymeta.search.gp import GPSampler  # SciPy takes a while to import

    if getattr(space, "has_panel", False):
        raise UserError("gp cannot search a panel of features. Use auto, or a population method such as ga.")
    settings = (
        space if isinstance(space, SettingsSpace) else SettingsSpace(space.named_dimensions(), seed=seed)
    )
    return _Translated(GPSampler(settings, seed=seed, evaluations=evaluations, objectives=objectives), space)


class _Translated:
    """A sampler of named settings, on a space whose parameters may have another form."""

    def __init__(self, sampler: Sampler, space: Any) -> None:
        self._sampler, self._space = sampler, space

    @property
    def exhausted(self) -> bool:
        return self._sampler.exhausted

    def ask(self, number: int) -> Trial | None:
        trial = self._sampler.ask(number)
        if trial is None:
            return None
        named = isinstance(self._space, SettingsSpace)
        points = self._space.encode(
            [trial.parameters if named else self._space.from_settings(trial.parameters)]
        )
        return Trial(number, self._space.decode(points)[0], point=points[0])  # equal to the last bit

    def tell(self, trial: Trial) -> None:
        if not isinstance(self._space, SettingsSpace):
            trial = replace(trial, parameters=self._space.to_settings(trial.parameters), point=None)
        self._sampler.tell(trial)


class GP(Optimizer):
    """Gaussian processes choose each trial: for small budgets and costly functions."""

    multi_objective = takes_problem = True
    default_population = max_population = 1
    max_dim, max_evaluations = 200, 20_000
    lag = parameter(-1, low=-1)  # the trials that may run beside the oldest; -1 follows the budget

    def __init__(self, bounds: Any, *, problem: Any = None, **options: Any) -> None:
        super().__init__(bounds, **options)
        self._space = VectorSpace(self.bounds) if problem is None else space_of(problem)
        self._scores = Scores(np.empty(0))

    def tell(self, values: Any, constraints: Any = None) -> None:
        rows = None if constraints is None else np.asarray(constraints).reshape(len(constraints), -1)
        self._scores = Scores(np.asarray(values), rows)  # the models want these as they are, not as fitness
        super().tell(values, constraints)

    def search(self) -> Search:
        points = self._take_x0()[: self.evaluations] if len(self._x0) else self.box.sample(self.rng, 1)
        values = yield points
        sampler = _model(self._space, int(self.rng.integers(2**32)), self.evaluations, values[0].size)
        for _tau in self.schedule():
            for row, parameters in enumerate(self._space.decode(points)):
                sampler.tell(self._scores.enter(row, Trial(self.spent - len(points) + row, parameters)))
            trial = sampler.ask(self.spent)
            # An optimizer spends its whole budget, even once a finite space has nothing new.
            points = np.array([self.best_point if trial is None else trial.point])
            yield points
