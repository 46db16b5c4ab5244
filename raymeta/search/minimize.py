"""One search of one function."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from raymeta import optimizers
from raymeta.engine.cluster import check_workers
from raymeta.engine.plan import Shared
from raymeta.engine.runner import run_plan
from raymeta.errors import UserError, check_budget
from raymeta.optimizers import OptimizerLike
from raymeta.problems import Problem
from raymeta.search.attempt import attempt, score_problem, with_constraints
from raymeta.search.evaluator import Evaluator, check_seconds
from raymeta.search.function_search import FunctionSearch, MinimizeResult
from raymeta.search.generations import SMALL_BUDGET
from raymeta.search.samplers.base import Space
from raymeta.search.stopping import Stopping
from raymeta.search.strategy import Strategy
from raymeta.search.trial import Scores, Trial
from raymeta.seeds import seed_from
from raymeta.spaces import SettingsSpace
from raymeta.spaces.vectors import VectorSpace

Function = Callable[[Any], Any]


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
    distinct: bool | None = None,
    asynchronous: bool = False,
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
    optimizer : str or Optimizer subclass, default="auto"
        A name such as "de:population=20". "auto" is "gp" for small budgets, and a population method beyond.
    evaluations : int, default=10_000
        The budget. Under 900, the default population is about its square root.
    seed : int or None, default=0
        Fixes the result, whatever the workers.
    vectorized : bool, default=False
        If True, `f` takes all the candidates that are ready, of shape (n, dim), and returns shape (n,).
    batch : int, optional
        The most candidates that a vectorized `f` gets in one call.
    x0 : array-like, dict or list of dicts, optional
        One candidate or several, which are tried first.
    objectives : int, optional
        Their number. It is needed only if `f` returns them as an array.
    constraints : callable or list of callable, optional
        Called like `f`, and met where at most zero.
    equalities : callable or list of callable, optional
        Called like `f`, and met within 1e-4 of zero.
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
    evaluations, seed = int(evaluations), seed_from(seed)
    here = workers == 1 and address is None and trial_timeout is None
    gradient, costly = parameters.pop("gradient", None), False
    score: Callable[[Any], Scores]
    space: Space
    if isinstance(f, Problem):
        if constraints or equalities:
            raise UserError("Give the constraints of a Problem to the Problem, not to minimize.")
        problem = f.seeded(seed)
        if problem.stochastic and not here:
            raise UserError(
                "A stochastic Problem draws its noise in order. Use workers=1, and no trial_timeout."
            )
        if bounds is not None and problem.steps.any():
            raise UserError("Steps count from a Problem's own bounds. Give the new bounds to the Problem.")
        space = VectorSpace(problem.bounds, problem.steps) if bounds is None else _space(bounds, seed)
        score, vectorized = partial(score_problem, problem), problem.vectorized
        objectives, gradient = problem.objectives, gradient or problem.gradient
        costly, constrained = problem.costly, problem.constrained
    elif not callable(f) or bounds is None:
        raise UserError("minimize needs a function and its bounds, such as minimize(f, [(-5, 5)] * 10).")
    else:
        space, constrained = _space(bounds, seed), bool(constraints or equalities)
        function = with_constraints(f, constraints, equalities, vectorized, objectives) if constrained else f
        score = partial(attempt, function, vectorized=vectorized, objectives=objectives)

    if distinct is None:  # with a large budget, looking for repeats may cost more than the calls do
        distinct = costly or evaluations < SMALL_BUDGET or space.size <= evaluations
    strategy = Strategy(
        optimizers.resolve(optimizer, **parameters),
        space,
        seed,
        objectives or 1,
        constrained,
        asynchronous,
        distinct=distinct,
        costly=costly,
        gradient=gradient,
        problem=problem if isinstance(f, Problem) and bounds is None else None,
    )
    run = FunctionSearch(strategy, evaluations, Stopping(callback, target, patience), timeout)
    together = strategy.width(evaluations) if asynchronous else evaluations
    evaluator = Evaluator(
        _apply,
        (Shared(score),),
        cost=0 if here else math.inf,
        batch=batch or (together if vectorized and trial_timeout is None else 1),
        timeout=trial_timeout,
    )
    starts = _starts(space, x0)[:evaluations]
    try:
        on_arrays = here and run.suits_arrays(starts)
        # Each call is made and timed on its own where it may be costly, or may be the last.
        singly = (distinct or run.may_stop) and not vectorized
        direct = evaluator if singly else replace(evaluator, batch=batch)
        if not (on_arrays and run.by_generations(direct, starts)):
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


def _apply(score: Callable[[Any], Scores], candidates: Any) -> Scores:
    return score(candidates.copy() if _is_read_only(candidates) else candidates)


def _is_read_only(candidates: Any) -> bool:
    """As an array is that reaches a Ray worker."""
    return isinstance(candidates, np.ndarray) and not candidates.flags.writeable
