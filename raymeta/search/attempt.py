"""Calls a user's function, and reads what it returns or raises as scores."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from raymeta.engine.failures import CANDIDATE_ERRORS, describe_error, failure_of
from raymeta.errors import UserError
from raymeta.problems import Problem
from raymeta.problems.constraints import as_tuple, constraint_columns
from raymeta.search.trial import Scores, copied
from raymeta.values import NoNumber, ShapeError, as_floats, one_each, without_tensors

Function = Callable[[Any], Any]


def attempt(
    function: Function, candidates: Any, vectorized: bool = True, objectives: int | None = 1
) -> Scores:
    """The scores that a user's function gives the candidates. One that raises has failed.

    With `objectives=None`, a function that returns a tuple or list has one objective for each item.
    """
    if vectorized:
        return _attempt_together(function, candidates, objectives)
    results: list[Any] = []
    errors = {}
    try:
        for candidate in candidates:
            try:
                results.append(function(candidate))
            except ShapeError:
                raise
            except CANDIDATE_ERRORS as error:
                errors[len(results)] = failure_of(error)
                results.append(math.nan)
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["scores"] = _collected(results, errors, objectives) if results else None
        raise
    return _collected(results, errors, objectives)


def _attempt_together(function: Function, candidates: Any, objectives: int | None) -> Scores:
    failure: BaseException
    try:
        returned = function(candidates)
    except CANDIDATE_ERRORS as error:
        if isinstance(error, ShapeError) and len(candidates) == 1:
            raise  # a mistake in the code, which every candidate would meet
        failure = error
    else:
        try:
            return returned if type(returned) is Scores else _of_batch(returned, len(candidates), objectives)
        except NoNumber as error:
            if isinstance(returned, list | np.ndarray) and len(returned) == len(candidates):
                return _collected(list(returned), {}, objectives)
            failure = error
    message = failure_of(failure)
    if len(candidates) == 1:
        return Scores.failure(message)
    # Alone, the innocent candidates of the batch keep their values.
    rows = range(len(candidates))
    return Scores.joined([_attempt_together(function, candidates[n : n + 1], objectives) for n in rows])


def with_constraints(
    function: Function, constraints: Any, equalities: Any, vectorized: bool, objectives: int | None
) -> Function:
    """A function called like `function`, which returns `Scores` with its constraints."""
    limits, gaps = as_tuple(constraints), as_tuple(equalities)
    if not all(map(callable, limits + gaps)):
        raise UserError("constraints and equalities are functions, which take what the objective takes.")

    def constrained(candidates: Any) -> Scores:
        batch = candidates if vectorized else [candidates]
        columns = constraint_columns(limits, gaps, lambda: copied(batch), vectorized, "minimize")
        returned = function(candidates)
        scores = (
            _of_batch(returned, len(batch), objectives)
            if vectorized
            else _collected([returned], {}, objectives)
        )
        return Scores(scores.values, columns, details=scores.details)

    return constrained


def _of_batch(returned: Any, count: int, objectives: int | None) -> Scores:
    """The scores for what a vectorized function returned. A tuple or list of arrays holds columns."""
    is_sequence = objectives != 1 and isinstance(returned, tuple | list)
    if is_sequence and returned and all(getattr(each, "shape", ()) == (count,) for each in returned):
        return Scores(_as_values(np.transpose(without_tensors(returned)), count, objectives or len(returned)))
    if is_sequence and len(returned) == count:
        return _collected(list(returned), {}, objectives)
    return Scores(_as_values(returned, count, objectives or 1))


def _collected(results: list[Any], errors: dict[int, str], objectives: int | None) -> Scores:
    """The scores for what a function of one candidate returned: numbers, rows of them, or `Scores`."""
    kinds = set(map(type, results))
    if Scores in kinds:
        batches = [each if type(each) is Scores else Scores(np.array([math.nan])) for each in results]
        return Scores.joined(batches)._replace(errors=errors)
    if objectives is None:
        objectives = 1
        if any(issubclass(kind, tuple | list) for kind in kinds):
            objectives = next(len(each) for each in results if isinstance(each, tuple | list))
    if objectives > 1:  # one NaN fails every objective
        failed = [each is None or (isinstance(each, float) and math.isnan(each)) for each in results]
        results = [
            [math.nan] * objectives if bad else each for each, bad in zip(results, failed, strict=True)
        ]
    try:
        return Scores(_as_values(results, len(results), objectives), None, errors)
    except NoNumber:
        for row, result in enumerate(results):
            try:
                as_floats(result)
            except NoNumber as error:
                results[row], errors[row] = math.nan, describe_error(error)
        return _collected(results, dict(sorted(errors.items())), objectives)


def score_problem(problem: Problem, points: np.ndarray) -> Scores:
    """As `attempt`, with a problem's constraints and objectives."""
    if not problem.constrained and problem.objectives == 1:
        return attempt(problem, points, problem.vectorized)
    batches = [points] if problem.vectorized else points[:, None]
    scores = Scores.joined([attempt(lambda x: Scores(*problem.evaluate(x)), each) for each in batches])
    return scores.shaped(problem.objectives, problem.constrained)


def _as_values(returned: Any, count: int, objectives: int) -> np.ndarray:
    if objectives == 1:
        cure = (
            "Set vectorized=True only if it takes an array of points and returns an array of values. "
            "For several objectives, return a tuple, or give their number as objectives."
        )
        return one_each(returned, count, "The objective must return", cure)
    try:
        values = as_floats(returned)
    except NoNumber:
        raise
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape == (count, objectives):
        return values
    raise ShapeError(f"The objective must return {objectives} numbers for each point.")
