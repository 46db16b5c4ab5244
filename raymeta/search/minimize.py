"""One search of one function."""

import math
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from raymeta import optimizers
from raymeta.engine.plan import Plan, Shared
from raymeta.engine.runner import check_workers, run_plan
from raymeta.errors import UserError, check_count
from raymeta.optimizers import OptimizerLike
from raymeta.problems import Problem
from raymeta.search.attempt import attempt, copied, score_problem, with_constraints
from raymeta.search.driver import SMALL_BUDGET, Driver, search_here
from raymeta.search.evaluator import Evaluator, check_seconds
from raymeta.search.log import Log
from raymeta.search.sampler import Space
from raymeta.search.samplers import GP, Strategy
from raymeta.search.stopping import Stopping
from raymeta.search.trial import Scores, State, Trial
from raymeta.seeds import seed_from
from raymeta.spaces import SettingsSpace
from raymeta.spaces.vectors import VectorSpace
from raymeta.values import ShapeError

KEPT_CELLS = 4_000_000  # of the points in the history of a search by whole generations: 32 MB

Function = Callable[[Any], Any]


@dataclass(frozen=True)
class MinimizeResult:
    """What `minimize` found.

    Attributes
    ----------
    x : the best point (dim,), or dict of settings. With several objectives, the best in the first.
    fun : its value; with several objectives, an array.
    nfev : the evaluations that ended.
    failures : those that raised, gave NaN, ran out of time or killed their worker.
    violation : the summed excess of `x` over the constraints.
    feasible : whether that is zero.
    stopped : why the search ended: "evaluations", "exhausted", "target", "patience", "callback", "timeout"
        or "interrupted".
    history : a sequence with a `Trial` for each evaluation.
    front : the feasible trials that no other dominates, in rising order of the first objective.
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


def minimize(
    f: Function,
    bounds: Any = None,
    optimizer: OptimizerLike = "auto",
    *,
    evaluations: int = 10_000,
    seed: int | None = 0,
    vectorized: bool = False,
    batch: int | None = None,
    x0: Any = None,
    objectives: int | None = None,
    constraints: Function | Sequence[Function] = (),
    equalities: Function | Sequence[Function] = (),
    callback: Callable[[Trial], Any] | None = None,
    timeout: float | None = None,
    target: float | None = None,
    patience: int | None = None,
    trial_timeout: float | None = None,
    asynchronous: bool = False,
    workers: int | None = 1,
    address: str | None = None,
    **parameters: Any,
) -> MinimizeResult:
    """Minimise a function within a budget of evaluations. After Ctrl-C, return the best so far.

    Parameters
    ----------
    f : takes a point (dim,) or a dict of settings, and returns a number, or a tuple with one for each
        objective. A `Problem` brings its own bounds, constraints and objectives.
    bounds : (low, high) pairs; or a dict that maps names to `Real`, `Integer` or `Categorical`.
    optimizer : a name such as "de:population=20", or a subclass of `Optimizer`. "auto" is "gp" for small
        budgets, and a population method beyond them.
    evaluations : the budget.
    seed : fixes the result, whatever the workers.
    vectorized, batch : `f` takes all the candidates that are ready, or at most `batch` of them.
    x0 : one candidate or several, tried first.
    objectives : their number. It is needed only if `f` returns them as an array.
    constraints, equalities : functions called like `f`, met where at most zero, or within 1e-4 of zero.
    callback : is given each `Trial` that has ended. Returning True ends the search.
    timeout : end after this many seconds.
    target : end once a feasible value is this low.
    patience : end after this many evaluations in a row without improvement.
    trial_timeout : the seconds after which one evaluation is ended, and has failed. It needs Ray.
    asynchronous : never leave a worker waiting for a slow evaluation. The seed no longer fixes the result.
    workers, address : other than 1 and None, each call of `f` is a Ray task. None is every core.
    **parameters : go to the optimizer.

    Returns
    -------
    MinimizeResult

    Examples
    --------
    >>> result = minimize(lambda x: ((x - 1) ** 2).sum(), [(-5, 5)] * 2, target=1e-8)
    >>> result.x.round(3), result.stopped
    (array([1., 1.]), 'target')
    """
    for name, count in {"evaluations": evaluations, "batch": batch, "objectives": objectives}.items():
        if count is not None or name == "evaluations":
            check_count(name, int(count) if isinstance(count, float) and count.is_integer() else count)
    check_seconds("timeout", timeout)
    check_workers(workers)
    evaluations, seed = int(evaluations), seed_from(seed)
    here = workers == 1 and address is None and trial_timeout is None
    gradient, costly = parameters.pop("gradient", None), False
    score: Callable[[Any], Scores]
    if isinstance(f, Problem):
        if constraints or equalities:
            raise UserError("Give the constraints of a Problem to the Problem, not to minimize.")
        problem = f.seeded(seed)
        if problem.stochastic and not here:
            raise UserError(
                "A stochastic Problem draws its noise in order. Use workers=1, and no trial_timeout."
            )
        box = (problem.bounds, problem.steps) if bounds is None else (bounds, None)
        space: Space = VectorSpace(*box, problem.snap)
        score, vectorized, objectives = (
            partial(score_problem, problem),
            problem.vectorized,
            problem.objectives,
        )
        gradient, costly, constrained = gradient or problem.gradient, problem.costly, problem.constrained
    elif not callable(f) or bounds is None:
        raise UserError("minimize needs a function and its bounds, such as minimize(f, [(-5, 5)] * 10).")
    else:
        space, constrained = _space(bounds, seed), bool(constraints or equalities)
        function = with_constraints(f, constraints, equalities, vectorized, objectives) if constrained else f
        score = partial(attempt, function, vectorized=vectorized, objectives=objectives)

    strategy = Strategy(
        optimizers.resolve(optimizer, **parameters),
        space,
        seed,
        objectives or 1,
        constrained,
        asynchronous,
        # A small budget suggests costly calls. With a large one, looking for repeats costs more than they do.
        distinct=evaluations < SMALL_BUDGET or space.size < math.inf,
        costly=costly,
        gradient=gradient,
        problem=problem if isinstance(f, Problem) and bounds is None else None,
    )
    run = _Run(strategy, evaluations, Stopping(callback, target, patience), timeout)
    evaluator = Evaluator(
        _apply,
        (Shared(score),),
        cost=0 if here else math.inf,
        batch=batch or (evaluations if vectorized else 1),
        timeout=trial_timeout,
    )
    starts = _starts(space, x0)[:evaluations]
    try:
        on_arrays = here and run.suits_arrays(vectorized and batch is None)
        if not (on_arrays and run.by_generations(replace(evaluator, batch=batch), starts)):
            run_plan(run.by_trials(evaluator, [] if on_arrays else starts), workers=workers, address=address)
    except KeyboardInterrupt:
        if not run.interrupt():
            raise
    return run.result()


def _space(bounds: Any, seed: int) -> Space:
    is_list = isinstance(bounds, list) and any(isinstance(each, Mapping) for each in bounds)
    return SettingsSpace(bounds, seed=seed) if is_list or isinstance(bounds, Mapping) else VectorSpace(bounds)


def _starts(space: Space, x0: Any) -> list[Trial]:
    if x0 is None:
        return []
    if isinstance(space, SettingsSpace):
        given = [x0] if isinstance(x0, Mapping) else list(x0)
        return [Trial(0, dict(each), point=p) for each, p in zip(given, space.encode(given), strict=True)]
    points = space.encode(x0)
    return [Trial(0, each, point=point) for each, point in zip(space.decode(points), points, strict=True)]


class _SeveralObjectives(Exception):
    """The function has shown more objectives than the search was made for."""


class _Run:
    """One call of `minimize`: by whole generations where that gives the same result, else trial by trial."""

    def __init__(
        self, strategy: Strategy, evaluations: int, stopping: Stopping, timeout: float | None
    ) -> None:
        self._strategy, self._evaluations, self._stopping = strategy, evaluations, stopping
        self._deadline = time.monotonic() + (timeout or math.inf)
        self._log = Log(strategy.space.decode)
        self._optimizer = strategy.optimizer(evaluations)
        self._driver: Driver | None = None

    def suits_arrays(self, whole_generations: bool) -> bool:
        """Whether nothing needs single trials. Rules for stopping can look at `whole_generations`."""
        strategy, stopping = self._strategy, self._stopping
        if strategy.distinct or isinstance(self._optimizer, GP) or stopping.callback is not None:
            return False
        may_stop = stopping.is_set or self._deadline < math.inf
        return not may_stop or (whole_generations and strategy.objectives == 1)

    def by_generations(self, evaluator: Evaluator, starts: list[Trial]) -> bool:
        """Search with no object for each point. False if it meets several objectives unawares."""
        strategy, log, stopping = self._strategy, self._log, self._stopping
        if starts:
            self._optimizer = strategy.optimizer(self._evaluations, x0=[trial.point for trial in starts])
        kept = KEPT_CELLS // self._optimizer.dim if strategy.objectives == 1 else math.inf
        decode, shaped = strategy.space.decode, strategy.objectives > 1 or strategy.constrained

        score, whole = evaluator.here, evaluator.batch is None

        def evaluate(points: np.ndarray) -> Scores:
            try:
                scores = score(decode(points))
            except KeyboardInterrupt as interrupt:
                if whole and (ended := getattr(interrupt, "scores", None)) is not None:
                    log.add_batch(points, ended)
                raise
            log.add_batch(points if self._optimizer.spent < kept else None, scores)
            if scores.values.ndim > 1 and strategy.objectives == 1:
                raise _SeveralObjectives
            return scores.shaped(strategy.objectives, strategy.constrained) if shaped else scores

        def should_stop(points: np.ndarray, scores: Scores) -> bool:
            stopping.see(log[len(log) - len(points) + scores.best()])
            return stopping.is_met(len(log)) or time.monotonic() >= self._deadline

        try:
            may_stop = stopping.is_set or self._deadline < math.inf
            search_here(self._optimizer, evaluate, should_stop if may_stop else None)
        except _SeveralObjectives:
            return False
        return True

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
        failures = history.failures()
        failures.raise_if_all_failed()
        best, stopped = history.best(), self._stopping.reason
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


def _apply(score: Callable[[Any], Scores], candidates: Any) -> Scores:
    return score(candidates.copy() if _is_read_only(candidates) else candidates)


def _is_read_only(candidates: Any) -> bool:
    """As an array is that reaches a Ray worker."""
    return isinstance(candidates, np.ndarray) and not candidates.flags.writeable
