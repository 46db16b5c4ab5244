"""The array path: whole generations of an optimizer, with no object for each point."""

import math
from collections.abc import Callable
from types import GeneratorType
from typing import Any

import numpy as np

from raymeta.engine.plan import Plan
from raymeta.optimizers import Optimizer
from raymeta.search.trial import Scores

Observer = Callable[[np.ndarray, Scores], Any]  # takes a generation and its scores; true ends the search
SMALL_BUDGET = 900  # below this, the usual 30 agents would get fewer than 30 generations


def scaled_population(evaluations: int) -> int | None:
    """The default population for a small budget: as many agents as generations. None: the method's own."""
    return max(round(math.sqrt(evaluations)), 2) if 0 < evaluations < SMALL_BUDGET else None


def search(
    optimizer: Optimizer, evaluate: Callable[[np.ndarray], Any], observe: Observer | None = None
) -> Plan[None]:
    """Spend the optimizer's budget by whole generations, with no object for each point.

    `evaluate` turns points (n, dim) into their `Scores` or just their values, or into a plan for either.
    """
    while not optimizer.done:
        points = optimizer.ask()
        result = evaluate(points)
        if type(result) is GeneratorType:
            result = yield from result
        scores = result if type(result) is Scores else Scores(np.asarray(result, float))
        optimizer.tell(scores.values, scores.constraints)
        if observe is not None and observe(points, scores):
            return


def search_here(
    optimizer: Optimizer, function: Callable[[np.ndarray], Any], observe: Observer | None = None
) -> None:
    """The same search of a function that returns no plan, and so needs no runner."""
    next(search(optimizer, function, observe), None)
