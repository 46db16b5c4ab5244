"""One search of one function."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from raymeta import optimizers
from raymeta.engine.plan import Shared
from raymeta.engine.runner import run_plan
from raymeta.errors import UserError
from raymeta.problems import Problem
from raymeta.search.driver import scaled_population, search, search_here
from raymeta.search.evaluator import Evaluator, attempt
from raymeta.search.log import Log
from raymeta.search.trial import Scores
from raymeta.seeds import seed_from
from raymeta.spaces.settings import SettingsSpace


@dataclass(frozen=True)
class MinimizeResult:
    x: Any  # the best point (dim,), or a dict of settings
    fun: float
    nfev: int
    failures: int  # evaluations that raised or gave NaN


def minimize(
    f: Callable[[Any], Any],
    bounds: Any = None,
    optimizer: Any = "ahala",
    *,
    evaluations: int = 10_000,
    seed: int | None = 0,
    vectorized: bool = False,
    batch: int | None = None,
    x0: Any = None,
    workers: int | None = 1,
    address: str | None = None,
    **parameters: Any,
) -> MinimizeResult:
    """Minimise `f` with exactly `evaluations` evaluations.

    `bounds` is a sequence of (low, high) pairs, and `f` takes a point (dim,); or it maps names to `Real`,
    `Integer` or `Categorical`, and `f` takes a dict. A `Problem` brings its own bounds. A `vectorized` f
    takes a generation at once, or `batch` candidates of it. `x0`, one candidate or several, is tried first.
    With `workers` other than 1, or an `address`, each call of `f` is a Ray task. Other keywords go to the
    optimizer.
    """
    seed = seed_from(seed)
    if isinstance(f, Problem):
        f = problem = f.seeded(seed)
        if problem.stochastic and not (workers == 1 and address is None):
            raise UserError("A stochastic Problem draws its noise in order, so minimize needs workers=1.")
        bounds, vectorized = problem.bounds if bounds is None else bounds, problem.vectorized
        parameters.setdefault("gradient", problem.gradient)
    if not callable(f) or bounds is None:
        raise UserError("minimize needs a function and its bounds, such as minimize(f, [(-5, 5)] * 10).")
    if batch is not None and batch < 1:
        raise UserError(f"batch must be 1 or more, not {batch}.")

    decode: Callable[[np.ndarray], Any] = np.array  # a copy: f may change its argument
    if isinstance(bounds, Mapping):
        space = SettingsSpace(bounds, seed=seed)
        bounds, decode = space.bounds, space.decode
        x0 = None if x0 is None else space.encode([x0] if isinstance(x0, Mapping) else x0)
    parameters.setdefault("default_population", scaled_population(evaluations))
    searcher = optimizers.create(optimizer, bounds, evaluations=evaluations, seed=seed, x0=x0, **parameters)
    log, here = Log(), workers == 1 and address is None
    batch = batch or (evaluations if vectorized or here else 1)
    evaluator = Evaluator(_attempt_points, (Shared(f), decode, vectorized), batch=batch)
    if here:
        search_here(searcher, evaluator.here, lambda _, scores: log.add_batch(None, scores))
    else:
        plan = search(searcher, evaluator, lambda _, scores: log.add_batch(None, scores))
        run_plan(plan, workers=workers, address=address)

    failures = log.failures()
    failures.raise_if_all_failed()
    if failures.first_error:
        warnings.warn(f"{failures} (They counted as worst.)", RuntimeWarning, stacklevel=2)
    best = decode(np.atleast_2d(searcher.best_point))[0]
    return MinimizeResult(best, float(searcher.best_value), searcher.spent, failures.failed)


def _attempt_points(
    f: Callable[[Any], Any], decode: Callable[[np.ndarray], Any], vectorized: bool, points: np.ndarray
) -> Scores:
    return attempt(f, decode(points), vectorized)
