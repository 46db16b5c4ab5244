"""An optimizer's search of a network's weights, in one task or spread over many."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from raymeta import optimizers
from raymeta.engine.plan import Plan, Shared
from raymeta.errors import UserError
from raymeta.networks.weights import WeightFitness
from raymeta.search.evaluator import Evaluator
from raymeta.search.generations import search
from raymeta.search.log import Log
from raymeta.search.trial import Scores

MAX_SEARCHED_WEIGHTS = 1_000_000


class FoundWeights(NamedTuple):
    vector: np.ndarray
    curve: np.ndarray  # (generations, 2): the evaluations spent, and the best fitness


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
        cost, width = 0 if self.gpus else self.fitness.cost, self._create().population
        self._evaluator = Evaluator(_score, (Shared(self.fitness),), cost, width, gpus=self.gpus)
        self.pays_to_spread = self._evaluator.spreads

    def plan(self) -> Plan[FoundWeights]:
        return self._evaluator.place(self._search)

    def _search(self) -> Plan[FoundWeights]:
        optimizer, log = self._create(), Log()
        yield from search(
            optimizer,
            lambda points: self._evaluator(points.astype(np.float32)),
            lambda _, scores: log.add_batch(None, scores),
        )
        if not math.isfinite(optimizer.best_value):
            raise UserError(
                "Every weight vector diverged. Lower learning_rate or bound, or standardize the features."
            )
        return FoundWeights(optimizer.best_point.astype(np.float32), log.curve())

    def _create(self) -> optimizers.Optimizer:
        bounds = np.tile([-self.bound, self.bound], (self.fitness.network.size, 1))
        return optimizers.create(
            optimizers.choose(self.optimizer, optimizers.Needs(subject="weights")),
            bounds,
            evaluations=self.evaluations,
            seed=self.seed,
            gradient=self.fitness.gradient,
        )


def _score(fitness: WeightFitness, vectors: np.ndarray) -> Scores:
    return Scores(np.asarray(fitness(vectors), float))
