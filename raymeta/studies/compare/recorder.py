"""Watchers of a search, which make its record."""

import math
from bisect import bisect_right
from functools import lru_cache
from typing import Any

import numpy as np

from raymeta.analysis.running_times import hitting_times
from raymeta.optimizers import Optimizer
from raymeta.optimizers.pareto import Front, hypervolume, spread_out
from raymeta.problems.problem import SOLVED, Problem
from raymeta.search.trial import Scores
from raymeta.studies.compare.records import Record, checkpoints

TARGETS_A_DECADE, LAST_TARGET = 20, 1e-9
FRONT_SIZE = 100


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

    Its curve is the best feasible value so far, and infinite until there is one. A subclass can have the
    curve noted at `further` counts of evaluations.
    """

    def __init__(self, optimizer: Optimizer, further: np.ndarray | None = None) -> None:
        self.optimizer = optimizer
        self._checkpoints = checkpoints(optimizer.evaluations)
        self._counts = self._checkpoints if further is None else np.union1d(self._checkpoints, further)
        self._due = self._counts.tolist()
        self._passed = 0
        self._best_before = np.inf
        self._fitness_before = np.inf
        self.best_constraints: list[float] = []  # of the best point
        self._curve = np.empty(len(self._due))
        self._diversity = np.empty(len(self._due), np.float32)
        span = optimizer.box.span
        self._scale = np.divide(1 / optimizer.dim, span, out=np.zeros(optimizer.dim), where=span > 0)

    def __call__(self, points: Any, scores: Scores) -> None:
        optimizer = self.optimizer
        if optimizer.spent >= self._due[self._passed]:
            crossed = slice(self._passed, bisect_right(self._due, optimizer.spent))
            rows = self._counts[crossed] - self._first_of(scores)
            self._curve[crossed] = self._best_at(rows, scores)
            self._diversity[crossed] = spread(optimizer.positions).dot(self._scale)
            self._passed = crossed.stop
        if scores.constraints is not None and optimizer.best_fitness < self._fitness_before:
            self._fitness_before = optimizer.best_fitness
            row = (points == optimizer.best_point).all(axis=1).argmax()
            self.best_constraints = np.ravel(scores.constraints[row]).tolist()
        self._best_before = np.inf if optimizer.best_violation else optimizer.best_value

    def record(self) -> Record:
        optimizer = self.optimizer
        places = np.searchsorted(self._counts, self._checkpoints)
        return Record(
            evaluations=optimizer.spent,
            best=optimizer.best_value,
            iterations=optimizer.iterations,
            curve=self._curve[places],
            diversity=self._diversity[places],
        )

    def _first_of(self, scores: Scores) -> int:
        """The number of the last batch's first evaluation, counting from 1."""
        return self.optimizer.spent - len(scores.values) + 1

    def _best_at(self, rows: np.ndarray, scores: Scores) -> Any:
        """The curve's value after each of these rows of the last batch."""
        values = np.where(scores.violations > 0, np.inf, scores.values)
        return np.minimum(np.minimum.accumulate(values)[rows], self._best_before)


class CECRecorder(Recorder):
    """Also notes what a competition asks for: the errors at its `counts`, and when the run was solved."""

    def __init__(self, optimizer: Optimizer, problem: Problem, counts: np.ndarray) -> None:
        super().__init__(optimizer, counts)
        self._problem = problem
        self._protocol_counts = counts
        self._goal = (problem.optimum or 0) + SOLVED
        self._solved_at = optimizer.evaluations

    def __call__(self, points: Any, scores: Scores) -> None:
        if self.optimizer.best_value < self._goal <= self._best_before:
            self._solved_at = self._first_of(scores) + int((scores.values < self._goal).argmax())
        Recorder.__call__(self, points, scores)  # quicker than super(), which shows here

    def record(self) -> Record:
        record = super().record()
        errors = self._problem.error(self._curve[np.searchsorted(self._counts, self._protocol_counts)])
        record.protocol = np.append(errors, self._solved_at)
        return record


class BBOBRecorder(Recorder):
    """Also notes when the error first passes each target. Its curve is of errors, as instances differ."""

    def __init__(self, optimizer: Optimizer, optimum: float) -> None:
        super().__init__(optimizer)
        self._optimum = optimum
        self._target = np.inf
        self._trace: list[tuple[int, float]] = []
        self._latest = (0, np.inf)  # the last improvement

    def __call__(self, points: Any, scores: Scores) -> None:
        if self.optimizer.best_value < self._best_before:
            first, best = self._first_of(scores), self._best_before
            for row in (scores.values < best).nonzero()[0].tolist():
                value = scores.values.item(row)
                if value < best:
                    best = value
                    self._note(first + row, value - self._optimum)
        super().__call__(points, scores)

    def record(self) -> Record:
        record = super().record()
        record.curve -= self._optimum
        record.trace = np.array(list(dict.fromkeys([*self._trace, self._latest])))
        record.hits = hitting_times(record.trace)
        return record

    def _note(self, evaluation: int, error: float) -> None:
        self._latest = (evaluation, error)
        if error > self._target:
            return
        self._trace.append(self._latest)
        if error > LAST_TARGET:
            level = math.ceil(TARGETS_A_DECADE * math.log10(error)) - 1
            self._target = 10 ** (level / TARGETS_A_DECADE)
        else:
            self._target = -math.inf


class FrontRecorder(Recorder):
    """For several objectives. Its curve is minus the hypervolume of all feasible points so far."""

    def __init__(self, optimizer: Optimizer, problem: Problem) -> None:
        super().__init__(optimizer)
        self._problem = problem
        self._reference = np.asarray(problem.reference_point)
        self._seen = Front(1, problem.objectives)  # the optimizer's own already holds the last batch

    def __call__(self, points: Any, scores: Scores) -> None:
        super().__call__(points, scores)
        values = scores.values[scores.violations == 0]
        self._seen.add(np.zeros((len(values), 1)), values)

    def record(self) -> Record:
        """The result is a front of bounded size, as in papers, and the hypervolume of just those points."""
        points, values = self.optimizer.front
        counts_for_volume = (values < self._reference).all(axis=1)
        if counts_for_volume.any() and len(values) > FRONT_SIZE:
            points, values = points[counts_for_volume], values[counts_for_volume]
        kept = spread_out(values, FRONT_SIZE)

        record = super().record()
        record.best = math.nan
        record.front = values[kept]
        record.front_solutions = [self._problem.describe(point) for point in points[kept]]
        record.columns["hypervolume"] = hypervolume(values[kept], self._reference)
        return record

    def _best_at(self, rows: np.ndarray, scores: Scores) -> Any:
        _, earlier = self._seen.members()
        values = np.where(scores.violations[:, None] > 0, np.inf, scores.values)
        return [-hypervolume(np.concatenate([earlier, values[: row + 1]]), self._reference) for row in rows]
