"""The course of one call of `minimize`, and its result."""

import math
import time
import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from raymeta.engine.plan import Plan
from raymeta.errors import UserError
from raymeta.search.driver import Search
from raymeta.search.evaluator import Evaluator
from raymeta.search.log import Log
from raymeta.search.running import Run
from raymeta.search.samplers.base import Space
from raymeta.search.samplers.unseen import Unseen
from raymeta.search.stopping import Stopping
from raymeta.search.strategy import Strategy
from raymeta.search.trial import Scores, State, Trial

if TYPE_CHECKING:
    from raymeta.search.recommendation import Recommendation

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
        The evaluations that ended, stored ones included.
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
    _space: Space = field(repr=False)
    _best: Trial = field(repr=False)

    @cached_property
    def recommended(self) -> "Recommendation":
        """The `parameters` that a model of all the results expects most of, and their expected `value`."""
        from raymeta.search.recommendation import recommend  # SciPy takes a while to import

        return recommend(self._space, self.history, self._best)


class ByTrials:
    """Runs a `Search` under the rules for stopping."""

    def __init__(self, search: Search, evaluator: Evaluator, stopping: Stopping) -> None:
        self._search, self._stopping = search, stopping
        self._run = Run(search, evaluator, self._inputs, self._observe)
        self._stored = {trial.number for trial in search.issued if trial.state != State.RUNNING}
        self._seen: set[int] = set()

    def plan(self) -> Plan[None]:
        return self._run.plan(self._stopping.deadline)

    def outcome(self) -> tuple[Log, Trial, int]:
        """The history, its best trial, and how many of its trials were evaluations."""
        history = self._search.history.ended()
        issued = {trial.number for trial in self._search.issued}
        if self._stopping.reason not in (None, "interrupted"):
            # With other workers, the trials that came after the stop might not have ended.
            history = Log.of(t for t in history if t.number in self._seen or t.number not in issued)
        if not history:
            return history, Trial(0, None), 0
        return history, history.best(), sum(trial.number in issued for trial in history)

    def _inputs(self, trials: list[Trial]) -> tuple[Any, ...]:
        parameters = [trial.parameters for trial in trials]
        candidates = np.array(parameters) if isinstance(parameters[0], np.ndarray) else parameters
        return (candidates,) if self._search.steps is None else (candidates, self._search.limits(*trials))

    def _observe(self, trials: list[Trial]) -> bool:
        for trial in trials:
            self._seen.add(trial.number)
            self._stopping.see(trial, len(self._seen), is_new=trial.number not in self._stored)
        return self._stopping.is_met(len(self._seen))


class ByGenerations:
    """Runs an optimizer with no object for each point, in this process."""

    def __init__(
        self,
        strategy: Strategy,
        evaluations: int,
        starts: list[Trial],
        evaluator: Evaluator,
        stopping: Stopping,
    ) -> None:
        self._strategy, self._evaluations = strategy, evaluations
        self._evaluator, self._stopping = evaluator, stopping
        self._optimizer = strategy.optimizer(evaluations, x0=[trial.point for trial in starts] or None)
        self._unseen = Unseen(strategy.space, strategy.seed) if strategy.distinct else None
        self.history = Log(strategy.space.decode)
        # The optimizer remembers the best point, but only of one objective and of generations that ended.
        self._may_stop = stopping.may_stop
        stops_within = self._may_stop and evaluator.batch is not None
        keeps_all = strategy.objectives > 1 or stops_within or stopping.callback is not None
        self._kept = math.inf if keeps_all else KEPT_CELLS // self._optimizer.dim

    def run(self) -> None:
        known: list[Trial] = []  # the first rows of the next generation
        while not self._optimizer.done:
            scores = self._generation(self._optimizer.ask(), known)
            if scores is None:
                return
            strategy, known = self._strategy, []
            if scores.values.ndim > 1 and strategy.objectives == 1:
                if len(self.history) == self._evaluations:
                    return
                known = self._start_again(scores.values.shape[1])
                continue
            if strategy.objectives > 1 or strategy.constrained:
                scores = scores.shaped(strategy.objectives, strategy.constrained)
            self._optimizer.tell(scores.values, scores.constraints)

    def outcome(self) -> tuple[Log, Trial, int]:
        """As that of `ByTrials`."""
        if not self.history:
            return self.history, Trial(0, None), 0
        best, optimizer = self.history.best(), self._optimizer
        if best.parameters is None:  # too late for the history to keep its point
            best.parameters = self._strategy.space.decode(optimizer.best_point[None])[0]
            best.constraints, best.values = (optimizer.best_violation,), (optimizer.best_value,)
        return self.history, best, len(self.history)

    def _start_again(self, objectives: int) -> list[Trial]:
        """After a tuple from the function, another optimizer takes over. Gives the trials it starts from."""
        strategy = replace(self._strategy, objectives=objectives)
        strategy = replace(strategy, spec=strategy.chosen(self._evaluations))
        left = self._evaluations - len(self.history)
        tried = [trial for trial in self.history if trial.point is not None]
        best = sorted((trial for trial in tried if trial.values), key=lambda trial: trial.standing)
        best = best[: strategy.optimizer(left).population]
        x0 = [trial.point for trial in best] or None
        self._optimizer = strategy.optimizer(left, evaluations=left + len(best), x0=x0)
        self._strategy, self._kept = strategy, math.inf
        if self._unseen is not None:
            self._unseen = Unseen(strategy.space, strategy.seed)
            for trial in tried:
                self._unseen.add(trial.parameters)
        return best

    def _generation(self, points: np.ndarray, known: list[Trial]) -> Scores | None:
        """The scores of all the points. None if a rule for stopping is met, or the space runs out."""
        count = len(points)
        if self._unseen is not None:
            points = self._without_repeats(points, self._unseen, len(known))
        scores = [Scores.of(known)] if known else []
        new = points[len(known) :] if known else points
        if self._evaluator.batch is None and len(new):
            batches = [new]
        else:
            batches = [new[cut] for cut in self._evaluator.cuts(len(new))]
        for batch in batches:
            if self._may_stop and self.history and self._stopping.is_over():
                return None
            scores.append(self._call(batch))
        if len(points) < count:
            return None
        return scores[0] if len(scores) == 1 else Scores.joined(scores)

    def _without_repeats(self, points: np.ndarray, unseen: Unseen, first: int) -> np.ndarray:
        """The points, with repeats from row `first` on moved nearby. Fewer if the space has run out."""
        for row, parameters in enumerate(self._strategy.space.decode(points[first:]), first):
            if not unseen.add(parameters):
                moved = unseen.trial(row, parameters, points[row])
                if moved is None:
                    return points[:row]
                points[row] = moved.point
                self._optimizer.overwrite(row, points[row])
        return points

    def _call(self, points: np.ndarray) -> Scores:
        try:
            scores = self._evaluator.here(self._strategy.space.decode(points))
        except KeyboardInterrupt as interrupt:
            ended = getattr(interrupt, "scores", None)  # `attempt` leaves them there
            if ended is not None:
                self.history.add_batch(points, ended)
            raise
        self.history.add_batch(points if self._optimizer.spent < self._kept else None, scores)
        if self._may_stop and self._stopping.is_set:
            self._watch(scores)
        return scores

    def _watch(self, scores: Scores) -> None:
        """Apply the rules for stopping to the latest call: to its best trial alone, where that will do."""
        count = len(scores.values)
        needs_all = count == 1 or scores.values.ndim > 1 or self._stopping.callback is not None
        for row in range(count) if needs_all else [scores.best()]:
            trial = self.history[row - count]
            self._stopping.see(trial, trial.number + 1)
        self._stopping.is_met(len(self.history))


def result_of(
    course: ByTrials | ByGenerations, space: Space, evaluations: int, stopping: Stopping
) -> MinimizeResult:
    """Also warns of what the result's reader might overlook."""
    history, best, spent = course.outcome()
    if not history:
        raise UserError("No evaluation ended within the timeout. Give a longer one.")
    failures = history.failures()
    failures.raise_if_all_failed()
    stopped = stopping.reason
    if stopped is None and spent >= evaluations:
        stopped = "evaluations"
    elif stopped is None:
        stopped = "timeout" if time.monotonic() >= stopping.deadline else "exhausted"
    if failures.failed:
        _warn(f"{failures} (They counted as worst.)")
    if stopped == "interrupted":
        _warn(f"Interrupted. This is the best of {len(history):,} evaluations.")
    if not best.feasible:
        _warn(f"No feasible point was found. The least violation is {best.violation:g}.")
    several = len(best.values) > 1
    front = history.front() if several else Log.of([best] if best.feasible else [])
    best = front[0] if front else best
    return MinimizeResult(
        x=best.parameters,
        fun=np.array(best.values) if several else best.value,
        nfev=spent,
        failures=failures.failed,
        violation=best.violation,
        feasible=best.feasible,
        stopped=stopped,
        history=history,
        front=front,
        _space=space,
        _best=best,
    )


def _warn(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=4)  # at the call of `minimize`
