"""From candidates to a plan for their scores: in this process, or as tasks."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from numbers import Real
from time import perf_counter
from typing import Any, TypeVar

from raymeta.engine.failures import describe_error, worth_retrying
from raymeta.engine.plan import Plan, Shared, TaskTimeout, WorkerCrashed, call, gather
from raymeta.engine.runner import run_plan
from raymeta.errors import UserError
from raymeta.search.trial import Scores

T = TypeVar("T")
TASK_COST = 1_000_000_000  # multiply-adds, some 20 ms: a smaller task loses too much to dispatch


@dataclass
class Evaluator:
    """Calls `function(*data, candidates, *arguments)`, which returns `Scores`, wherever that pays.

    The number of workers has no say in how candidates are cut into tasks, so it cannot change a result.

    Parameters
    ----------
    data : what every call takes. Wrap what is large in `Shared`.
    cost : the multiply-adds of a candidate. With 0 nothing is sent out, and with infinity each on its own.
    width : how many candidates the search offers at a time.
    batch : the candidates of one call, if not as many as their cost suggests.
    gpus : of each task.
    timeout : the seconds after which a candidate has failed. Only a task can be ended, so all are sent out.
    signature : describes a task's candidates, so that a journal notices if they change.
    on_scored : is told the number of candidates of each task that ends.
    """

    function: Callable[..., Scores]
    data: tuple[Any, ...] = ()
    cost: float = math.inf
    width: int = 2
    batch: int | None = None
    gpus: float = 0
    timeout: float | None = None
    signature: Callable[[Any], str] = lambda candidates: ""
    on_scored: Callable[[int], None] = lambda count: None

    def __post_init__(self) -> None:
        check_seconds("trial_timeout", self.timeout)
        if self.timeout is not None:
            self.cost = math.inf
        self.spreads = self.cost == math.inf or self._task_count(self.width) > 1
        self._has_succeeded = False
        self._timed = partial(_timed, self.function)
        self._timed.__module__ = self.function.__module__  # which the workers import as they start
        self._data = [each.value if isinstance(each, Shared) else each for each in self.data]

    def place(
        self, search: Callable[[], Plan[T]], steps: int = 1, retry: Callable[[T], bool] | None = None
    ) -> Plan[T]:
        """Run a whole search that uses this evaluator: as one task, unless its candidates become tasks."""
        if not self.spreads:
            with suppress(WorkerCrashed):
                return (yield from call(_run_here, search, gpus=self.gpus, steps=steps, retry=retry))
            self.spreads = True  # to find the candidates that crash
        return (yield from search())

    def __call__(self, candidates: Any, *arguments: Any, counted: bool = True) -> Plan[Scores]:
        """The scores of all the candidates. If `counted`, each is a step of progress."""
        return self._plan(candidates, arguments, counted, partial(_retry_scores, self._has_succeeded))

    def _plan(self, candidates: Any, arguments: Any, counted: bool, retry: Any) -> Plan[Scores]:
        if not self.spreads:
            return self.here(candidates, *arguments)
        tasks = [self._task(candidates[cut], arguments, counted, retry) for cut in self.cuts(len(candidates))]
        scores = Scores.joined((yield from gather(tasks)))
        self._has_succeeded = self._has_succeeded or not scores.failed.all()
        return scores

    def here(self, candidates: Any, *arguments: Any) -> Scores:
        """The same scores, computed in this process."""
        if self.batch is None or len(candidates) <= self.batch:
            return self._timed(*self._data, candidates, *arguments)
        batches = (candidates[cut] for cut in self.cuts(len(candidates)))
        return Scores.joined([self._timed(*self._data, each, *arguments) for each in batches])

    def cuts(self, count: int) -> list[slice]:
        """Which of `count` candidates go into each call."""
        if self.batch is not None:
            return [slice(start, start + self.batch) for start in range(0, count, self.batch)]
        tasks = self._task_count(count) if self.spreads else 1
        size, longer = divmod(count, tasks)
        ends = [task * size + min(task, longer) for task in range(tasks + 1)]
        return [slice(*pair) for pair in pairwise(ends)] if count else []

    def _task_count(self, candidates: int) -> int:
        return max(1, int(min(candidates, candidates * self.cost / TASK_COST)))

    def _task(self, candidates: Any, arguments: Any, counted: bool, retry: Any) -> Plan[Scores]:
        count = len(candidates)
        try:
            fields = yield from call(
                self._timed,
                *self.data,
                candidates,
                *arguments,
                gpus=self.gpus,
                signature=self.signature(candidates),
                steps=count * counted,
                timeout=self.timeout and self.timeout * count,
                retry=retry,
            )
        except (TaskTimeout, WorkerCrashed) as error:
            if count == 1:
                self.on_scored(1)
                return Scores.failure(describe_error(error))
            alone = [self._task(candidates[n : n + 1], arguments, False, retry) for n in range(count)]
            return Scores.joined((yield from gather(alone)))
        self.on_scored(count)
        return Scores(*fields)


def _retry_scores(has_succeeded: bool, fields: Any) -> bool:
    scores = Scores(*fields)
    return worth_retrying(scores.errors.values(), all_failed=not has_succeeded and all(scores.failed))


def check_seconds(name: str, seconds: Any) -> None:
    if seconds is not None and not (isinstance(seconds, Real) and 0 < float(seconds) < math.inf):
        raise UserError(f"{name} must be a positive number of seconds, or None, not {seconds!r}.")


def _run_here(search: Callable[[], Plan[T]]) -> T:
    return run_plan(search())


def _timed(function: Callable[..., Scores], *arguments: Any) -> Scores:
    start = perf_counter()
    values, constraints, errors, _, details = function(*arguments)
    return Scores(values, constraints, errors, perf_counter() - start, details)
