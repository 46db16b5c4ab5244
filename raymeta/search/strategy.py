"""From an optimizer's name to the sampler of a search."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from raymeta import optimizers
from raymeta.errors import UserError
from raymeta.optimizers import Needs, Optimizer, OptimizerSpec
from raymeta.optimizers.auto import MODEL_BUDGET
from raymeta.optimizers.box import Array
from raymeta.search.generations import scaled_population
from raymeta.search.samplers.base import Allowed, Sampler, Space
from raymeta.search.samplers.batches import BatchSampler
from raymeta.search.samplers.checked import CheckedSampler
from raymeta.search.samplers.population import PopulationSampler

LAG_SHARE, MOST_LAG = 0.1, 48  # a sampler's default lag, as a share of the budget
MOST_LAG_WITH_STEPS = 7  # each trial that starts before the first results are in may run far too long


@dataclass(frozen=True)
class Strategy:
    """How a space is searched, whatever the budget.

    Parameters
    ----------
    spec : an optimizer or a sampler, which may be "auto".
    asynchronous : never wait for a result. None: unless `spec` names a population method.
    distinct : whether a population may not repeat a candidate. gp and tpe never do.
    serial : whether trials run one by one whatever the workers, so that a sampler needs no lag.
    costly : whether a trial takes long enough to justify a model for larger budgets.
    has_steps : whether trials are stopped early. Most then cost little, so a model pays with any budget.
    trusts_curves : whether early losses are known to predict late ones, so that nothing checks it.
    batch : has a sampler propose this many trials at a time, as a population method does by itself.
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
    has_steps: bool = False
    trusts_curves: bool = False
    batch: int | None = None
    allowed: Allowed | None = None
    gradient: Callable[[Array], Any] | None = None
    problem: Any = None

    def __post_init__(self) -> None:
        if self.allowed is not None and not callable(self.allowed):
            raise UserError(
                f"allowed must be a function that takes a trial's settings, not {self.allowed!r}."
            )

    @cached_property
    def label(self) -> str:
        return self.spec.label

    @cached_property
    def waits(self) -> bool:
        """Whether results are used in a fixed order, so that the seed alone fixes the trials."""
        if self.asynchronous is None:
            return self.spec.name != "auto" and not is_sampler(self.spec)
        return not self.asynchronous

    def needs(self, evaluations: int) -> Needs:
        dim = len(self.space.bounds)
        needs = Needs(evaluations, dim, self.objectives, self.constrained, self.costly, not self.waits)
        return (
            replace(needs, subject="settings and panel") if getattr(self.space, "has_panel", False) else needs
        )

    def chosen(self, evaluations: int) -> OptimizerSpec:
        """What `spec` stands for with this budget, if that can search the space."""
        if self.has_steps:
            evaluations = min(evaluations, MODEL_BUDGET)
        spec = optimizers.choose(self.spec, self.needs(evaluations))
        if self.objectives > 1 and not spec.cls.multi_objective:
            raise UserError(f"{spec.name} minimises one objective. For several, use auto, gp or nsga2.")
        spec.cls.check_size(len(self.space.bounds), evaluations)
        return spec

    def optimizer(self, budget: int, /, **options: Any) -> Optimizer:
        """The optimizer for a search by whole generations."""
        options = {"evaluations": budget, "default_population": scaled_population(budget)} | options
        return optimizers.create(
            self.chosen(budget),
            self.space.bounds,
            seed=self.seed,
            gradient=self.gradient,
            problem=self.problem,
            **options,
        )

    def width(self, evaluations: int) -> int:
        """How many trials can run side by side, if the search `waits`."""
        spec = self.chosen(evaluations)
        if not is_sampler(spec):
            return self.optimizer(evaluations).population
        lag = spec.parameters.get("lag", spec.cls.declared_parameters()["lag"].default)
        if lag >= 0:
            return 1 + lag
        if spec.cls.max_population > 1:
            return spec.parameters.get("population") or scaled_population(evaluations) or 1
        most = MOST_LAG_WITH_STEPS if self.has_steps else MOST_LAG
        return 1 if self.serial else 1 + min(int(LAG_SHARE * evaluations), most)

    def sampler(self, evaluations: int, starts: int = 0, earlier: int = 0) -> tuple[Sampler, float | None]:
        """A sampler and its lag. The budget holds `starts` starting points, and follows `earlier` trials."""
        spec = self.chosen(earlier + evaluations)
        settled = replace(self, spec=spec, asynchronous=not self.waits)
        if not is_sampler(spec):
            return settled._population(evaluations, starts), math.inf if self.waits else None
        assert issubclass(spec.cls, Sampler)
        sampler = spec.cls(
            self.space,
            seed=self.seed,
            evaluations=earlier + evaluations,
            objectives=self.objectives,
            allowed=self.allowed,
            **spec.parameters,
        )
        if not spec.is_builtin:
            sampler = CheckedSampler(sampler)
        if self.batch is not None:
            return BatchSampler(sampler, self.batch), math.inf
        return sampler, settled.width(evaluations) - 1 if self.waits else None

    def _population(self, evaluations: int, starts: int) -> Sampler:
        population = self.optimizer(evaluations).population
        return PopulationSampler(
            partial(self.optimizer, evaluations),
            self.space,
            evaluations=max(evaluations - starts, 0),
            seed=self.seed,
            known=population if self.objectives > 1 else max(population // 2, 1),
            objectives=self.objectives,
            asynchronous=not self.waits,
            distinct=self.distinct,
            allowed=self.allowed,
        )


def is_sampler(spec: OptimizerSpec) -> bool:
    """Whether it proposes single trials. A transfer function works on arrays, so with one it does not."""
    return issubclass(spec.cls, Sampler) and spec.parameters.get("transfer") is None
