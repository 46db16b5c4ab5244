"""Whole-number and stepped variables."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real

import numpy as np

from raymeta.errors import UserError
from raymeta.spaces.dimensions import ROUNDING


def grid(
    bounds: np.ndarray, integers: Iterable[int], steps: Mapping[int, float] | None
) -> tuple[np.ndarray, np.ndarray]:
    """The bounds, drawn in to the first and last allowed value, and each variable's step or else 0."""
    if not isinstance(integers, Iterable) or not isinstance(steps, Mapping | None):
        raise UserError("Name stepped variables by their index, as in integers=[0, 2] or steps={1: 0.25}.")
    bounds, sizes = bounds.copy(), np.zeros(len(bounds))
    whole = list(integers)
    stepped = [(index, 1) for index in whole] + list((steps or {}).items())
    for index, step in stepped:
        _check(index, step, len(bounds))
        low, high = bounds[index]
        if index in whole:
            low = math.ceil(low)
        if low > high:
            raise UserError(f"Variable {index} is an integer, but its bounds hold no whole number.")
        last = low + step * math.floor((high - low) / step + ROUNDING)
        bounds[index] = low, min(last, high)
        sizes[index] = step
    return bounds, sizes


def _check(index: object, step: object, dim: int) -> None:
    is_index = isinstance(index, Integral) and not isinstance(index, bool) and 0 <= int(index) < dim
    if not is_index:
        raise UserError(f"integers and steps take the indices of variables, 0 to {dim - 1}, not {index!r}.")
    if not (isinstance(step, Real) and 0 < float(step) < math.inf):
        raise UserError(f"steps[{index}] must be a number above zero, not {step!r}.")


def snapped(points: np.ndarray, bounds: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """A copy of the points (..., dim), with each stepped variable at its nearest allowed value."""
    points = np.array(points, float)
    columns = steps.nonzero()[0]
    low, high = bounds[columns].T
    counts = np.rint((points[..., columns] - low) / steps[columns])
    points[..., columns] = np.clip(low + steps[columns] * counts, low, high)
    return points
