"""Reads what constraint functions return."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from raymeta.values import ShapeError, without_tensors

EQUALITY_TOLERANCE = 1e-4

Function = Callable[..., Any]


def as_tuple(functions: Function | Iterable[Function]) -> tuple[Function, ...]:
    return tuple(functions) if isinstance(functions, Iterable) else (functions,)


def constraint_columns(
    constraints: Sequence[Function],
    equalities: Sequence[Function],
    copy: Callable[[], Any],
    vectorized: bool,
    owner: str,
    tolerance: float = EQUALITY_TOLERANCE,
) -> np.ndarray:
    """(n, m), met where at most zero. Each function gets its own `copy()` of the n candidates."""

    def rows_of(function: Function, kind: str) -> np.ndarray:
        candidates = copy()
        returned = function(candidates) if vectorized else [function(each) for each in candidates]
        who = f"The {kind} {getattr(function, '__name__', type(function).__name__)} of {owner}"
        rows = as_rows(returned, len(candidates), who, vectorized)
        if rows.dtype == bool:
            raise ShapeError(
                f"{who} returns true or false, which could mean met or broken. Return a number that is "
                "zero at the limit and above zero where it is broken: 4 - x, not x >= 4."
            )
        return rows.astype(float, copy=False)

    columns = [rows_of(each, "constraint") for each in constraints]
    for equality in equalities:
        gaps = rows_of(equality, "equality")
        columns += [gaps - tolerance, -gaps - tolerance]
    if not columns:
        return np.empty((len(copy()), 0))
    return np.concatenate(columns, axis=1)


def as_rows(returned: Any, count: int, who: str, vectorized: bool) -> np.ndarray:
    """`returned` as (count, m). From a vectorized function, a tuple or list of arrays holds columns."""
    try:
        rows = _as_array(returned)
    except ValueError:  # ragged
        rows = np.array(None)
    if vectorized and isinstance(returned, tuple | list) and rows.ndim == 2:
        by_column = rows.shape[1] == count and all(hasattr(each, "shape") for each in returned)
        rows = rows.T if by_column else rows
    if rows.dtype.kind not in "fiub" or rows.ndim not in (1, 2) or len(rows) != count:
        cure = " If it takes one point at a time, pass vectorized=False." if vectorized else ""
        raise ShapeError(
            f"{who} must return a number or a row of numbers for each point, not {rows.dtype} of shape "
            f"{rows.shape} for {count} points.{cure}"
        )
    return rows[:, None] if rows.ndim == 1 else rows


def _as_array(returned: Any) -> np.ndarray:
    try:
        return np.asarray(returned)
    except (TypeError, RuntimeError):
        return np.asarray(without_tensors(returned))
