"""From candidates to a plan for their scores: in this process, or as tasks."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

from raymeta.engine.failures import CANDIDATE_ERRORS, describe_error
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.engine.runner import run_plan
from raymeta.problems import Problem
from raymeta.search.trial import Scores
from raymeta.values import one_each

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
    signature : describes a task's candidates, so that a journal notices if they change.
    """

    function: Callable[..., Scores]
    data: tuple[Any, ...] = ()
    cost: float = math.inf
    width: int = 2
    batch: int | None = None
    gpus: float = 0
    signature: Callable[[Any], str] = lambda candidates: ""

    def __post_init__(self) -> None:
        self.spreads = self.cost == math.inf or self._task_count(self.width) > 1
        self._timed = partial(_timed, self.function)
        self._timed.__module__ = self.function.__module__  # which the workers import as they start
        self._data = [each.value if isinstance(each, Shared) else each for each in self.data]

    def place(self, search: Callable[[], Plan[T]], steps: int = 1) -> Plan[T]:
        """Run a whole search that uses this evaluator: as one task, unless its candidates become tasks."""
        if self.spreads:
            return (yield from search())
        return (yield from call(_run_here, search, gpus=self.gpus, steps=steps))

    def __call__(self, candidates: Any, *arguments: Any, counted: bool = True) -> Plan[Scores]:
        """The scores of all the candidates. If `counted`, each is a step of progress."""
        if not self.spreads:
            return self.here(candidates, *arguments)
        batches = (candidates[cut] for cut in self.cuts(len(candidates)))
        return Scores.joined((yield from gather(self._task(each, arguments, counted) for each in batches)))

    def here(self, candidates: Any, *arguments: Any) -> Scores:
        """The same scores, computed in this process."""
        if self.batch is None:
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

    def _task(self, candidates: Any, arguments: tuple[Any, ...], counted: bool) -> Plan[Scores]:
        fields = yield from call(
            self._timed,
            *self.data,
            candidates,
            *arguments,
            gpus=self.gpus,
            signature=self.signature(candidates),
            steps=len(candidates) * counted,
        )
        return Scores(*fields)


def _run_here(search: Callable[[], Plan[T]]) -> T:
    return run_plan(search())


def _timed(function: Callable[..., Scores], *arguments: Any) -> Scores:
    start = perf_counter()
    values, constraints, errors, _, details = function(*arguments)
    return Scores(values, constraints, errors, perf_counter() - start, details)


def attempt(function: Callable[..., Any], candidates: Any, vectorized: bool = True) -> Scores:
    """The scores that a user's function gives the candidates. One that raises has failed."""
    if vectorized:
        try:
            returned = function(candidates)
        except CANDIDATE_ERRORS as error:
            if len(candidates) == 1:
                return Scores.failure(describe_error(error))
            # Alone, the innocent candidates of the batch keep their values.
            return Scores.joined([attempt(function, candidates[n : n + 1]) for n in range(len(candidates))])
        return returned if type(returned) is Scores else Scores(_as_values(returned, len(candidates)))
    returned, errors = [], {}
    for candidate in candidates:
        try:
            returned.append(function(candidate))
        except CANDIDATE_ERRORS as error:
            errors[len(returned)] = describe_error(error)
            returned.append(math.nan)
    return Scores(_as_values(returned, len(candidates)), None, errors)


def score_problem(problem: Problem, points: np.ndarray) -> Scores:
    """As `attempt`, with a problem's constraints and objectives."""
    if not problem.constrained and problem.objectives == 1:
        return attempt(problem, points, problem.vectorized)
    batches = [points] if problem.vectorized else points[:, None]
    scores = Scores.joined([attempt(lambda x: Scores(*problem.evaluate(x)), each) for each in batches])
    return scores.shaped(problem.objectives, problem.constrained)


def _as_values(returned: Any, count: int) -> np.ndarray:
    cure = "Set vectorized=True only if it takes an array of points and returns an array of values."
    return one_each(returned, count, "The objective must return", cure)
