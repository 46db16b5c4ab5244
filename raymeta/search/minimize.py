"""One search of one function."""

import inspect
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from raymeta import optimizers
from raymeta.engine.cluster import check_workers
from raymeta.engine.plan import Shared, run_inline
from raymeta.engine.runner import run_plan
from raymeta.errors import UserError, check_budget
from raymeta.optimizers import OptimizerLike, OptimizerSpec
from raymeta.problems import Problem
from raymeta.search.attempt import attempt, score_problem, with_constraints
from raymeta.search.driver import Search, seed_for
from raymeta.search.evaluator import Evaluator, check_seconds
from raymeta.search.function_search import ByGenerations, ByTrials, MinimizeResult, result_of
from raymeta.search.generations import SMALL_BUDGET
from raymeta.search.pruners import Limits
from raymeta.search.samplers.base import Allowed, Space
from raymeta.search.stopping import Stopping
from raymeta.search.storage import FolderStorage
from raymeta.search.strategy import Strategy, is_sampler
from raymeta.search.trial import Scores, State, Trial
from raymeta.search.yielding import follow
from raymeta.spaces import as_space
from raymeta.spaces.vectors import VectorSpace

Function = Callable[[Any], Any]


def minimize(
    f: Function,
    bounds: Any = None,
    optimizer: OptimizerLike = "auto",
    *,
    evaluations: int = 10_000,
    steps: int | None = None,
    seed: int | None = 0,
    vectorized: bool = False,
    batch: int | None = None,
    x0: Any = None,
    objectives: int | None = None,
    constraints: Function | Sequence[Function] = (),
    equalities: Function | Sequence[Function] = (),
    allowed: Allowed | None = None,
    callback: Callable[[Trial], Any] | None = None,
    timeout: float | None = None,
    target: float | None = None,
    patience: int | None = None,
    trial_timeout: float | None = None,
    distinct: bool | None = None,
    asynchronous: bool = False,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = 1,
    address: str | None = None,
    **parameters: Any,
) -> MinimizeResult:
    """Minimise a function within a budget of evaluations. After Ctrl-C, return the best so far.

    Parameters
    ----------
    f : callable or Problem
        Takes a point of shape (dim,) or a dict of settings. Returns a number, or a tuple with one for each
        objective. A `Problem` brings its own bounds, constraints and objectives.
    bounds : list of pairs, dict or list of dicts
        A (low, high) pair for each variable; or names mapped to `Real`, `Integer` or `Categorical`.
    optimizer : str, Optimizer subclass or Sampler subclass, default="auto"
        A name such as "de:population=20". "auto" is "gp" for small budgets, and a population method beyond.
    evaluations : int, default=10_000
        The budget. Under 900, the default population is about its square root.
    steps : int, optional
        For an `f` that yields its loss after each step, such as an epoch: the steps of a whole trial. Poor
        trials are stopped early, and a trial's value is the last that it yielded.
    seed : int or None, default=0
        Fixes the result, whatever the workers.
    vectorized : bool, default=False
        If True, `f` takes all the candidates that are ready, of shape (n, dim), and returns shape (n,).
    batch : int, optional
        The most candidates that a vectorized `f` gets in one call.
    x0 : array-like, dict or list of dicts, optional
        One candidate or several, which are tried first. An earlier `history` gives known results.
    objectives : int, optional
        Their number. It is needed only if `f` returns them as an array.
    constraints : callable or list of callable, optional
        Called like `f`, and met where at most zero.
    equalities : callable or list of callable, optional
        Called like `f`, and met within 1e-4 of zero.
    allowed : callable, optional
        Takes one candidate. Those for which it is false are never evaluated, and cost none of the budget.
    callback : callable, optional
        Is given each `Trial` that has ended, in order. Returning True ends the search.
    timeout : float, optional
        End after this many seconds.
    target : float, optional
        End once a feasible value is this low.
    patience : int, optional
        End after this many evaluations in a row without improvement.
    trial_timeout : float, optional
        The seconds after which one evaluation is ended and has failed. Each call is then a Ray task.
    asynchronous : bool, default=False
        If True, no worker waits for a slow evaluation. The seed then no longer fixes the result.
    distinct : bool, optional
        If True, a population method never repeats a candidate. That is the default with a budget under 900,
        in a space that the budget covers, and on a costly `Problem`.
    out : path, optional
        A folder that keeps every trial, and a report. The same call goes on with it, and a larger budget
        extends it.
    workers : int or None, default=1
        With more than one, each call of `f` is a Ray task. None is every core.
    address : str, optional
        A running Ray cluster to use.
    **parameters
        The optimizer's own, such as `population`.

    Returns
    -------
    MinimizeResult
        The best point `x`, its value `fun`, and the `history`.

    Examples
    --------
    >>> result = minimize(lambda x: ((x - 1) ** 2).sum(), [(-5, 5)] * 2, target=1e-8)
    >>> result.x.round(3), result.stopped
    (array([1., 1.]), 'target')
    """
    for name, count in {"evaluations": evaluations, "batch": batch, "objectives": objectives}.items():
        if count is not None or name == "evaluations":
            check_budget(name, count)
    check_seconds("timeout", timeout)
    check_workers(workers)
    _check_steps(f, steps, vectorized or batch not in (None, 1), objectives)
    evaluations, seed = int(evaluations), seed_for(seed, out)
    stopping = Stopping(callback, target, patience, time.monotonic() + (timeout or math.inf))
    here = workers == 1 and address is None and trial_timeout is None
    gradient = parameters.pop("gradient", None)
    spec = optimizers.resolve(optimizer, **parameters)

    score: Callable[..., Scores]
    if isinstance(f, Problem):
        if constraints or equalities:
            raise UserError("Give the constraints of a Problem to the Problem, not to minimize.")
        problem = f.seeded(seed)
        strategy = _strategy_for(problem, bounds, spec, seed, here)
        score, vectorized = partial(score_problem, problem), problem.vectorized
    elif not callable(f) or bounds is None:
        raise UserError("minimize needs a function and its bounds, such as minimize(f, [(-5, 5)] * 10).")
    else:
        constrained = bool(constraints or equalities)
        strategy = Strategy(spec, as_space(bounds, seed=seed), seed, objectives or 1, constrained)
        if steps is None:
            score = _scorer(f, constraints, equalities, vectorized, objectives)
        else:
            score = partial(_score_steps, f, steps, constraints, equalities)
            strategy = replace(strategy, costly=True, has_steps=True)
    if distinct is None:  # with a large budget, looking for repeats may cost more than the calls do
        distinct = strategy.costly or evaluations < SMALL_BUDGET or strategy.space.size <= evaluations
    strategy = replace(
        strategy,
        asynchronous=bool(asynchronous),
        distinct=distinct,
        allowed=allowed,
        gradient=gradient or strategy.gradient,
    )

    together = strategy.width(evaluations) if asynchronous else evaluations
    evaluator = Evaluator(
        _apply,
        (Shared(score),),
        cost=0 if here else math.inf,
        batch=batch or (together if vectorized and trial_timeout is None else 1),
        timeout=trial_timeout,
    )
    first = _first_trials(strategy.space, x0, evaluations)
    if here and out is None and steps is None and _suits_arrays(strategy, evaluations, first):
        # Each call is made and timed on its own where it may be costly, or may be the last.
        singly = (distinct or stopping.may_stop) and not vectorized
        evaluator = evaluator if singly else replace(evaluator, batch=batch)
        generations = ByGenerations(strategy, evaluations, first, evaluator, stopping)
        with _keeping_results(generations, stopping):
            generations.run()
        return result_of(generations, strategy.space, evaluations, stopping)

    storage = None if out is None else FolderStorage(out)
    with Search.of(strategy, evaluations, steps=steps, storage=storage, first=first) as search:
        trials = ByTrials(search, evaluator, stopping)
        with _keeping_results(trials, stopping):
            if here:
                run_inline(trials.plan())
            else:
                run_plan(trials.plan(), workers=workers, address=address)
        result = result_of(trials, strategy.space, evaluations, stopping)
        if result.stopped != "interrupted" and not search.done:
            search.finish(result.stopped)
        return result


@contextmanager
def _keeping_results(course: ByTrials | ByGenerations, stopping: Stopping) -> Iterator[None]:
    """Ctrl-C ends the block quietly, if there is a result to return."""
    try:
        yield
    except KeyboardInterrupt:
        stopping.reason = "interrupted"
        _, best, _ = course.outcome()
        if not best.values:
            raise


def _strategy_for(problem: Problem, bounds: Any, spec: OptimizerSpec, seed: int, here: bool) -> Strategy:
    if problem.stochastic and not here:
        raise UserError("A stochastic Problem draws its noise in order. Use workers=1, and no trial_timeout.")
    if bounds is not None and problem.steps.any():
        raise UserError("Steps count from a Problem's own bounds. Give the new bounds to the Problem.")
    return Strategy(
        spec,
        VectorSpace(problem.bounds, problem.steps) if bounds is None else as_space(bounds, seed=seed),
        seed,
        problem.objectives,
        problem.constrained,
        costly=problem.costly,
        gradient=problem.gradient,
        problem=problem if bounds is None else None,
    )


def _suits_arrays(strategy: Strategy, evaluations: int, first: list[Trial]) -> bool:
    """Whether whole generations of an optimizer give what a search by trials would."""
    has_known_results = any(trial.state != State.RUNNING for trial in first)
    if is_sampler(strategy.chosen(evaluations)) or strategy.allowed is not None or has_known_results:
        return False
    may_run_out = strategy.space.size <= evaluations
    return not (strategy.distinct and (first or not strategy.waits or may_run_out))


def _first_trials(space: Space, x0: Any, evaluations: int) -> list[Trial]:
    """Known results, or as many starting points as the budget holds."""
    if x0 is None:
        return []
    if isinstance(x0, Sequence) and all(isinstance(each, Trial) for each in x0):
        # Their points may lie in the box of another seed.
        return [replace(trial, point=None) for trial in x0 if trial.state != State.RUNNING]
    if isinstance(space, VectorSpace):
        points = space.encode(x0)
        given = list(space.decode(points))
    else:
        given = [dict(x0)] if isinstance(x0, Mapping) else list(map(dict, x0))
        points = space.encode(given)
    return [Trial(0, each, point=point) for each, point in zip(given, points, strict=True)][:evaluations]


def _check_steps(f: Any, steps: int | None, takes_many: bool, objectives: int | None) -> None:
    if steps is None:
        if inspect.isgeneratorfunction(f):
            raise UserError("The function yields. Say with `steps` how often a whole trial does, such as 50.")
        return
    check_budget("steps", steps)
    if isinstance(f, Problem) or takes_many or objectives not in (None, 1):
        raise UserError(
            "`steps` is for a function that takes one candidate, and yields one loss at each step."
        )


def _scorer(
    f: Function, constraints: Any, equalities: Any, vectorized: bool, objectives: int | None
) -> Callable[[Any], Scores]:
    if constraints or equalities:
        f = with_constraints(f, constraints, equalities, vectorized, objectives)
    return partial(attempt, f, vectorized=vectorized, objectives=objectives)


def _score_steps(
    f: Function, steps: int, constraints: Any, equalities: Any, candidates: Any, limits: Limits
) -> Scores:
    stopping = partial(follow, f, steps, limits)
    return _scorer(stopping, constraints, equalities, vectorized=False, objectives=1)(candidates)


def _apply(score: Callable[..., Scores], candidates: Any, *limits: Limits) -> Scores:
    return score(candidates.copy() if _is_read_only(candidates) else candidates, *limits)


def _is_read_only(candidates: Any) -> bool:
    """As an array is that reaches a Ray worker."""
    return isinstance(candidates, np.ndarray) and not candidates.flags.writeable
