"""The course of one call of `minimize`, and its result."""

import math
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from raymeta.engine.failures import Failures
from raymeta.engine.plan import Plan
from raymeta.errors import UserError
from raymeta.search.attempt import copied
from raymeta.search.driver import Driver
from raymeta.search.evaluator import Evaluator
from raymeta.search.generations import search_here
from raymeta.search.log import Log
from raymeta.search.samplers.unseen import Unseen
from raymeta.search.stopping import Stopping
from raymeta.search.strategy import GP, Strategy
from raymeta.search.trial import Scores, State, Trial
from raymeta.values import ShapeError

KEPT_CELLS = 4_000_000  # of the points in the history of a search by whole generations: 32 MB


@dataclass(frozen=True)
class MinimizeResult:
    """What `minimize` found.

    Attributes
    ----------
    x : ndarray of shape (dim,), or dict
        The best point or settings. With several objectives, it is the best in the first.
    fun : float or ndarray
        Its value, or one for each objective.
    nfev : int
        The evaluations that ended.
    failures : int
        Those that raised, gave NaN, ran out of time or killed their worker.
    violation : float
        The summed excess of `x` over the constraints.
    feasible : bool
        Whether that is zero.
    stopped : str
        Why the search ended: "evaluations", "exhausted", "target", "patience", "callback", "timeout" or
        "interrupted".
    history : Log
        A `Trial` for each evaluation.
    front : Log
        The feasible trials that no other dominates, in rising order of the first objective.
    """

    x: Any
    fun: Any
    nfev: int
    failures: int
    violation: float
    feasible: bool
    stopped: str
    history: Log = field(repr=False)
    front: Log = field(repr=False)


class _NeedsTrials(Exception):
    """The function has shown more objectives than the search was made for, or the space has run out."""


class _Stopped(Exception):
    """A rule for stopping was met within a generation."""


class FunctionSearch:
    """Searches by whole generations where that gives the same result, else trial by trial."""

    def __init__(
        self, strategy: Strategy, evaluations: int, stopping: Stopping, timeout: float | None
    ) -> None:
        self._strategy, self._evaluations, self._stopping = strategy, evaluations, stopping
        self._deadline = time.monotonic() + (timeout or math.inf)
        self._log = Log(strategy.space.decode)
        self._optimizer = strategy.optimizer(evaluations)
        self._driver: Driver | None = None

    @property
    def may_stop(self) -> bool:
        """Whether anything but the budget can end the search."""
        return self._stopping.is_set or self._deadline < math.inf

    def suits_arrays(self, starts: list[Trial]) -> bool:
        """Whether nothing needs a sampler of single trials."""
        strategy = self._strategy
        may_run_out = strategy.space.size <= self._evaluations
        return not isinstance(self._optimizer, GP) and not (
            strategy.distinct and (starts or strategy.asynchronous or may_run_out)
        )

    def by_generations(self, evaluator: Evaluator, starts: list[Trial]) -> bool:
        """Search with no object for each point. False if it must go on by trials."""
        strategy, log, may_stop = self._strategy, self._log, self.may_stop
        if starts:
            self._optimizer = strategy.optimizer(self._evaluations, x0=[trial.point for trial in starts])
        # The optimizer remembers the best point, but only of one objective and of generations that ended.
        stops_within = may_stop and evaluator.batch is not None
        keeps_all = strategy.objectives > 1 or stops_within or self._stopping.callback is not None
        kept = math.inf if keeps_all else KEPT_CELLS // self._optimizer.dim
        decode, shaped = strategy.space.decode, strategy.objectives > 1 or strategy.constrained
        unseen = Unseen(strategy.space, strategy.seed) if strategy.distinct else None

        def logged(points: np.ndarray) -> Scores:
            if may_stop and log and self._is_over():
                raise _Stopped
            try:
                scores = evaluator.here(decode(points))
            except KeyboardInterrupt as interrupt:
                if (ended := getattr(interrupt, "scores", None)) is not None:
                    log.add_batch(points, ended)
                raise
            log.add_batch(points if self._optimizer.spent < kept else None, scores)
            if self._stopping.is_set:
                self._watch(scores)
            return scores

        def evaluate(points: np.ndarray) -> Scores:
            if unseen is not None:
                self._move_repeats(points, unseen)
            if evaluator.batch is None:
                scores = logged(points)
            else:
                scores = Scores.joined([logged(points[cut]) for cut in evaluator.cuts(len(points))])
            if scores.values.ndim > 1 and strategy.objectives == 1:
                raise _NeedsTrials
            return scores.shaped(strategy.objectives, strategy.constrained) if shaped else scores

        try:
            with suppress(_Stopped):
                search_here(self._optimizer, evaluate)
        except _NeedsTrials:
            return self._is_over()
        return True

    def _watch(self, scores: Scores) -> None:
        """Apply the rules for stopping to the latest call: to its best trial alone, where that will do."""
        count = len(scores.values)
        needs_all = count == 1 or scores.values.ndim > 1 or self._stopping.callback is not None
        for row in range(count) if needs_all else [scores.best()]:
            self._stopping.see(self._log[row - count])
        self._stopping.is_met(len(self._log))

    def _is_over(self) -> bool:
        return self._stopping.reason is not None or time.monotonic() >= self._deadline

    def _move_repeats(self, points: np.ndarray, unseen: Unseen) -> None:
        for row, parameters in enumerate(self._strategy.space.decode(points)):
            if not unseen.add(parameters):
                if (moved := unseen.trial(row, parameters, points[row])) is None:
                    raise _NeedsTrials
                points[row] = moved.point
                self._optimizer.overwrite(row, points[row])

    def by_trials(self, evaluator: Evaluator, starts: list[Trial]) -> Plan[None]:
        """Search from what the log holds. It starts again if it meets several objectives unawares."""
        known, stopping = list(self._log), self._stopping
        objectives = max([self._strategy.objectives, *(len(trial.values) for trial in known)])
        left = self._evaluations - len(known)
        if not left:
            return
        self._strategy = replace(self._strategy, objectives=objectives)
        driver = self._driver = self._strategy.driver(left, [*known, *starts])
        self._log, spent, has_more = driver.log, len(known), False

        def observe(trials: list[Trial]) -> bool:
            nonlocal spent, has_more
            spent += len(trials)
            for trial in trials:
                if trial.values and len(trial.values) != objectives:
                    if objectives > 1:
                        raise ShapeError(f"The objective must return {objectives} numbers for each point.")
                    driver.left, has_more = 0, True
                stopping.see(trial)
            return stopping.is_met(spent)

        yield from driver.run(evaluator, observe, _candidates, self._deadline)
        if stopping.reason is None:
            driver.enter_finished()
        if has_more and stopping.reason is None and time.monotonic() < self._deadline:
            self._log = self._log.ended()
            yield from self.by_trials(evaluator, [t for t in starts if t.state == State.RUNNING])

    def interrupt(self) -> bool:
        """Keep what has ended, and say whether any of it has a result."""
        self._stopping.reason = "interrupted"
        if self._driver is not None:
            self._driver.enter_finished()
        return not self._log.scores().failed.all()

    def result(self) -> MinimizeResult:
        history = self._log.ended()
        if not history:
            raise UserError("No evaluation ended within the timeout. Give a longer one.")
        scores, failures = history.scores(), Failures()
        failures.add(scores.failed, scores.errors.values())
        failures.raise_if_all_failed()
        best, stopped = history[scores.best()], self._stopping.reason
        if best.parameters is None:  # too late for the history to keep its point
            best.parameters = self._strategy.space.decode(self._optimizer.best_point[None])[0]
            best.constraints, best.values = (self._optimizer.best_violation,), (self._optimizer.best_value,)
        if stopped is None:
            late = time.monotonic() >= self._deadline
            stopped = (
                "evaluations" if len(history) == self._evaluations else "timeout" if late else "exhausted"
            )
        for applies, message in (
            (failures.first_error, f"{failures} (They counted as worst.)"),
            (stopped == "interrupted", f"Interrupted. This is the best of {len(history):,} evaluations."),
            (
                not best.feasible,
                f"No feasible point was found. The least violation is {best.violation:g}.",
            ),
        ):
            if applies:
                warnings.warn(message, RuntimeWarning, stacklevel=3)
        several = len(best.values) > 1
        front = history.front() if several else Log.of([best] if best.feasible else [])
        best = front[0] if front else best
        return MinimizeResult(
            x=best.parameters,
            fun=np.array(best.values) if several else best.value,
            nfev=len(history),
            failures=failures.failed,
            violation=best.violation,
            feasible=best.feasible,
            stopped=stopped,
            history=history,
            front=front,
        )


def _candidates(trials: list[Trial]) -> tuple[Any]:
    """Copies of the trials' parameters, as the function may change its argument."""
    parameters = [trial.parameters for trial in trials]
    return (np.array(parameters) if isinstance(parameters[0], np.ndarray) else copied(parameters),)
