"""Two small experiments for each optimizer: the centre-bias check, and a search in two dimensions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from raymeta import optimizers, problems
from raymeta.errors import UserError
from raymeta.optimizers import OptimizerSpec
from raymeta.problems import Problem
from raymeta.search.attempt import attempt
from raymeta.search.generations import search_here
from raymeta.seeds import derive_seed
from raymeta.studies.compare.functions import blaming, run_whole

BIAS_FUNCTIONS = ("sphere", "rastrigin")
BIAS_DIM, BIAS_RUNS, BIAS_EVALUATIONS = 10, 5, 10_000
HISTORY_EVALUATIONS, HISTORY_POINTS = 600, 200
GRID = 100
LIMITED_SHARE = 50  # an optimizer with a limit on evaluations is slow, and gets this fraction of its limit


class BiasRun(NamedTuple):
    """The errors of two runs with one seed."""

    function: str
    evaluations: int
    centred: float
    shifted: float


class Diagnosis(NamedTuple):
    """One optimizer's results."""

    bias: list[BiasRun]
    history: np.ndarray  # (HISTORY_POINTS, 2): points of its search of the landscape, in order
    found: np.ndarray  # (2,)


@dataclass(frozen=True)
class Diagnostics:
    """No run here is longer than the study's own `evaluations`, so that a slow optimizer stays affordable."""

    landscape: Problem
    evaluations: int
    seed: int

    def __post_init__(self) -> None:
        if self.landscape.dim != 2 or self.landscape.objectives > 1:
            raise UserError(
                f"`--landscape` needs one objective in two dimensions, which {self.landscape.name} has not."
            )

    def takes(self, spec: OptimizerSpec) -> bool:
        """Not gp, whose twenty runs would take longer than most studies."""
        return optimizers.choose(spec, optimizers.Needs(self._budget(spec), BIAS_DIM)).name != "gp"

    def _budget(self, spec: OptimizerSpec) -> int:
        return int(min(self.evaluations, BIAS_EVALUATIONS, spec.cls.max_evaluations / LIMITED_SHARE)) or 1

    def run(self, spec: OptimizerSpec) -> Diagnosis | str:
        """One optimizer's results; or the reason why it refuses these problems."""
        budget = self._budget(spec)
        try:
            with blaming(spec):
                return Diagnosis(self._bias(spec, budget), *self._search(spec, budget))
        except UserError as error:
            return str(error)

    def _bias(self, spec: OptimizerSpec, budget: int) -> list[BiasRun]:
        def error(name: str, run: int) -> float:
            seed = derive_seed(self.seed, "centre bias", run)
            return run_whole(spec, problems.get(name, dim=BIAS_DIM), budget, seed).error

        return [
            BiasRun(name, budget, error(name, run), error(f"{name}-shifted", run))
            for name in BIAS_FUNCTIONS
            for run in range(BIAS_RUNS)
        ]

    def _search(self, spec: OptimizerSpec, budget: int) -> tuple[np.ndarray, np.ndarray]:
        """The history of a short search of the landscape, and the point that it found."""
        budget = min(budget, HISTORY_EVALUATIONS)
        seed = derive_seed(self.seed, "landscape")
        optimizer = optimizers.create(spec, self.landscape.seeded(seed).bounds, evaluations=budget, seed=seed)
        visited = []
        search_here(optimizer, self._values, lambda points, _: visited.append(points))
        kept = np.linspace(0, budget - 1, HISTORY_POINTS).astype(int)
        return np.concatenate(visited)[kept], optimizer.best_point

    def surface(self) -> np.ndarray:
        """The landscape's values (GRID, GRID), rows rising along the second coordinate."""
        x, y = np.meshgrid(*(np.linspace(low, high, GRID) for low, high in self.landscape.bounds))
        return self._values(np.column_stack([x.ravel(), y.ravel()])).reshape(GRID, GRID)

    def _values(self, points: np.ndarray) -> np.ndarray:
        return attempt(self.landscape.seeded(self.seed), points.copy(), self.landscape.vectorized).values
