"""The one loop that asks, evaluates and tells."""

from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from raymeta.engine.plan import Plan
from raymeta.optimizers import Optimizer

Observer = Callable[[np.ndarray, np.ndarray], None]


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
