"""What a run leaves behind: a record whose size does not depend on its budget."""

import math
from bisect import bisect_right
from functools import lru_cache
from typing import Any

import numpy as np

from raymeta.optimizers import Optimizer
from raymeta.optimizers.pareto import Front, hypervolume, spread_out
from raymeta.search.trial import Scores

Record = dict[str, Any]  # plain data: `row` for runs.csv, `curve`, `diversity`, `solution`, `first_error`

EARLY_CHECKPOINTS, EVEN_CHECKPOINTS = 14, 50
TARGETS_A_DECADE, LAST_TARGET = 20, 1e-9
FRONT_SIZE = 100


def checkpoints(evaluations: int) -> np.ndarray:
    """The counts at which a run is recorded: even, but denser at first. Small budgets repeat some."""
    even = np.ceil(np.arange(1, EVEN_CHECKPOINTS + 1) * evaluations / EVEN_CHECKPOINTS)
    early = np.geomspace(1, even[0], EARLY_CHECKPOINTS, endpoint=False)
    return np.concatenate([early, even]).astype(np.int64)


@lru_cache(maxsize=1024)
def _sides(count: int) -> np.ndarray:
    """1 / count for sorted values above the median, and its negative for those below."""
    return np.sign(np.arange(count) - (count - 1) / 2) / count


def spread(agents: np.ndarray) -> np.ndarray:
    """(dim,): the agents' mean distance from their median (Hussain and others, 2019)."""
    agents = np.sort(agents, axis=0)  # the distances from a median sum to the upper half minus the lower
    return _sides(len(agents)).dot(agents - agents[0])


class Recorder:
    """Watches an optimizer after each `tell`. Between checkpoints that costs one comparison.

    Its curve is the best feasible value so far, and infinite until there is one.
    """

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
        optimizer = self.optimizer
        if optimizer.spent >= self._due[self._passed]:
            crossed = slice(self._passed, bisect_right(self._due, optimizer.spent))
            rows = self._counts[crossed] - (optimizer.spent - len(scores.values) + 1)
            self._curve[crossed] = self._best_at(rows, scores)
            self._diversity[crossed] = spread(optimizer.positions).dot(self._scale)
            self._passed = crossed.stop
        self._best_before = np.inf if optimizer.best_violation else optimizer.best_value

    def _best_at(self, rows: np.ndarray, scores: Scores) -> Any:
        """The curve's value after each of these rows of the last batch."""
        values = np.where(scores.violations > 0, np.inf, scores.values)
        return np.minimum(np.minimum.accumulate(values)[rows], self._best_before)

    def record(self) -> Record:
        optimizer = self.optimizer
        row = {
            "evaluations": optimizer.spent,
            "best": optimizer.best_value,
            "iterations": optimizer.iterations,
        }
        return {"row": row, "curve": self._curve, "diversity": self._diversity}


class TracingRecorder(Recorder):
    """Also notes the evaluation at which the error first passes each target, for runtime analyses."""

    def __init__(self, optimizer: Optimizer, optimum: float) -> None:
        super().__init__(optimizer)
        self._optimum, self._target = optimum, np.inf
        self._trace: list[list[float]] = []
        self._last: list[float] = []

    def __call__(self, points: Any, scores: Scores) -> None:
        if self.optimizer.best_value < self._best_before:
            first, best = self.optimizer.spent - len(scores.values) + 1, self._best_before
            for row in (scores.values < best).nonzero()[0].tolist():
                if (value := scores.values.item(row)) < best:
                    best, self._last = value, [first + row, value - self._optimum]
                    self._note(value - self._optimum)
        super().__call__(points, scores)

    def _note(self, error: float) -> None:
        if error <= self._target:
            self._trace.append(self._last)
            level = math.ceil(TARGETS_A_DECADE * math.log10(error)) - 1 if error > LAST_TARGET else -math.inf
            self._target = 10 ** (level / TARGETS_A_DECADE) or -math.inf

    def record(self) -> Record:
        return super().record() | {"trace": self._trace + [self._last] * (self._trace[-1] != self._last)}


class FrontRecorder(Recorder):
    """For several objectives. Its curve is minus the hypervolume of all feasible points so far."""

    def __init__(self, optimizer: Optimizer, reference_point: np.ndarray) -> None:
        super().__init__(optimizer)
        self._reference = reference_point
        self._seen = Front(1, len(reference_point))  # the optimizer's own already holds the last batch

    def __call__(self, points: Any, scores: Scores) -> None:
        super().__call__(points, scores)
        values = scores.values[scores.violations == 0]
        self._seen.add(np.zeros((len(values), 1)), values)

    def _best_at(self, rows: np.ndarray, scores: Scores) -> Any:
        _, earlier = self._seen.members()
        values = np.where(scores.violations[:, None] > 0, np.inf, scores.values)
        return [-hypervolume(np.concatenate([earlier, values[: row + 1]]), self._reference) for row in rows]

    def record(self) -> Record:
        """The result is a front of bounded size, as in papers, and the hypervolume of just those points."""
        record, (points, values) = super().record(), self.optimizer.front
        within = (values < self._reference).all(axis=1)
        candidates = (
            np.flatnonzero(within) if within.any() and len(values) > FRONT_SIZE else np.arange(len(values))
        )
        kept = candidates[spread_out(values[candidates], FRONT_SIZE)]
        record["row"] |= {"best": math.nan, "hypervolume": hypervolume(values[kept], self._reference)}
        return record | {"front_points": points[kept], "front": values[kept]}
