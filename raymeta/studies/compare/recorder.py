"""What a run leaves behind: a record whose size does not depend on its budget."""

from bisect import bisect_right
from functools import lru_cache
from typing import Any

import numpy as np

from raymeta.optimizers import Optimizer
from raymeta.search.trial import Scores

Record = dict[str, Any]  # plain data: `row` for runs.csv, `curve`, `diversity`, `solution`, `first_error`

EARLY_CHECKPOINTS, EVEN_CHECKPOINTS = 14, 50


def checkpoints(evaluations: int) -> np.ndarray:
    """The counts at which a run is recorded: even, but denser at first. Small budgets repeat some."""
    even = np.ceil(np.arange(1, EVEN_CHECKPOINTS + 1) * evaluations / EVEN_CHECKPOINTS)
    early = np.geomspace(1, even[0], EARLY_CHECKPOINTS, endpoint=False)
    return np.concatenate([early, even]).astype(np.int64)


@lru_cache(maxsize=1024)
def _sides(count: int) -> np.ndarray:
    """1 / count for sorted values above the median, and its negative for those below."""
    return np.sign(np.arange(count) - (count - 1) / 2) / count


class Recorder:
    """Watches an optimizer after each `tell`. Between checkpoints that costs one comparison."""

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self._counts = checkpoints(optimizer.evaluations)
        self._due = self._counts.tolist()
        self._passed = 0
        self._best_before = np.inf
        self._curve, self._diversity = np.empty(len(self._due)), np.empty(len(self._due), np.float32)
        span = optimizer.box.span
        self._scale = np.divide(1 / optimizer.dim, span, out=np.zeros(optimizer.dim), where=span > 0)

    def __call__(self, points: Any, scores: Scores) -> None:
        spent = self.optimizer.spent
        if spent >= self._due[self._passed]:
            crossed = slice(self._passed, bisect_right(self._due, spent))
            self._curve[crossed] = self._best_before
            if self.optimizer.best_value < self._best_before:
                running = np.fmin(np.fmin.accumulate(scores.values), self._best_before)
                self._curve[crossed] = running[self._counts[crossed] - (spent + 1)]
            self._diversity[crossed] = self._spread()
            self._passed = crossed.stop
        self._best_before = self.optimizer.best_value

    def _spread(self) -> float:
        """The agents' mean distance from their median, as a share of the box (Hussain and others, 2019)."""
        agents = self.optimizer.positions
        agents.sort(axis=0)  # the distances from a median sum to the upper half minus the lower
        return _sides(len(agents)).dot(agents - agents[0]).dot(self._scale)

    def record(self) -> Record:
        optimizer = self.optimizer
        row = {
            "evaluations": optimizer.spent,
            "best": optimizer.best_value,
            "iterations": optimizer.iterations,
        }
        return {"row": row, "curve": self._curve, "diversity": self._diversity}
