"""An optimizer's search of a network's weights, in one task or spread over many."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from raymeta import optimizers
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.engine.search import search, search_here, task_count
from raymeta.errors import UserError
from raymeta.networks.weights import WeightFitness

MAX_SEARCHED_WEIGHTS = 1_000_000


@dataclass
class WeightSearch:
    """One run of `optimizer` over weights in [-bound, bound]."""

    fitness: WeightFitness
    optimizer: Any
    evaluations: int
    bound: float
    seed: int
    gpus: float

    def __post_init__(self) -> None:
        if (size := self.fitness.network.size) > MAX_SEARCHED_WEIGHTS:
            raise UserError(
                f"The network has {size:,} weights, and an optimizer can search {MAX_SEARCHED_WEIGHTS:,}. "
                "Use fewer features or narrower layers, or train without an optimizer."
            )

    @property
    def pays_to_spread(self) -> bool:
        """Whether a generation makes two tasks or more."""
        return not self.gpus and task_count(self._create().population, self.fitness.cost) > 1

    def plan(self) -> Plan[dict[str, np.ndarray]]:
        """The best `vector`, and the `curve` (generations, 2) of evaluations spent and best fitness."""
        if not self.pays_to_spread:
            return (yield from call(self._run_here, gpus=self.gpus))
        searcher, curve, fitness = self._create(), [], Shared(self.fitness)

        def evaluate(points: np.ndarray) -> Plan[np.ndarray]:
            parts = np.array_split(points.astype(np.float32), task_count(len(points), self.fitness.cost))
            return np.concatenate(
                (yield from gather(call(WeightFitness.__call__, fitness, p) for p in parts))
            )

        yield from search(searcher, evaluate, lambda *_: curve.append((searcher.spent, searcher.best_value)))
        return _outcome(searcher, curve)

    def _run_here(self) -> dict[str, np.ndarray]:
        searcher, curve = self._create(), []
        search_here(searcher, self.fitness, lambda *_: curve.append((searcher.spent, searcher.best_value)))
        return _outcome(searcher, curve)

    def _create(self) -> optimizers.Optimizer:
        bounds = np.tile([-self.bound, self.bound], (self.fitness.network.size, 1))
        return optimizers.create(
            self.optimizer,
            bounds,
            evaluations=self.evaluations,
            seed=self.seed,
            gradient=self.fitness.gradient,
        )


def _outcome(searcher: optimizers.Optimizer, curve: list[tuple[int, float]]) -> dict[str, np.ndarray]:
    if not math.isfinite(searcher.best_value):
        raise UserError(
            "Every weight vector diverged. Lower learning_rate or bound, or standardize the features."
        )
    return {"vector": searcher.best_point.astype(np.float32), "curve": np.array(curve)}
