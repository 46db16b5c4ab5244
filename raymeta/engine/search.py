"""The one loop that asks, evaluates and tells."""

import math
from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from raymeta.engine.plan import Plan
from raymeta.optimizers import Optimizer

Observer = Callable[[np.ndarray, np.ndarray], None]
TASK_COST = 1_000_000_000  # multiply-adds, some 20 ms: a smaller task loses too much to dispatch
SMALL_BUDGET = 900  # below this, the usual 30 agents would get fewer than 30 generations


def scaled_population(evaluations: int) -> int | None:
    """The default population for a small budget: as many agents as generations. None: the method's own."""
    return max(round(math.sqrt(evaluations)), 2) if 0 < evaluations < SMALL_BUDGET else None


def task_count(candidates: int, cost: float) -> int:
    """Into how many tasks to split candidates of `cost` multiply-adds each.

    The number of workers has no say in this, so it cannot change a result.
    """
    return candidates and max(1, int(min(candidates, candidates * cost / TASK_COST)))


def search(
    optimizer: Optimizer, evaluate: Callable[[np.ndarray], Plan[Any]], observe: Observer | None = None
) -> Plan[None]:
    """Spend the optimizer's budget. `evaluate` turns points (n, dim) into a plan for their values (n,)."""
    while not optimizer.done:
        points = optimizer.ask()
        values = np.asarray((yield from evaluate(points)), dtype=float)
        optimizer.tell(values)
        if observe is not None:
            observe(points, values)


def search_here(
    optimizer: Optimizer, function: Callable[[np.ndarray], Any], observe: Observer | None = None
) -> None:
    """The same search with `function`, (n, dim) -> (n,), called directly: for work too cheap to send out."""

    def evaluate(points: np.ndarray) -> Generator[Any, Any, Any]:
        yield from ()
        return function(points)

    for _ in search(optimizer, evaluate, observe):
        pass
