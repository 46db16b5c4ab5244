"""Whole-number and stepped variables."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real

import numpy as np

from raymeta.errors import UserError


def grid(
    bounds: np.ndarray, integers: Iterable[int], steps: Mapping[int, float] | None
) -> tuple[np.ndarray, np.ndarray]:
    """The bounds, drawn in to the first and last allowed value, and each variable's step or else 0."""
    if not isinstance(integers, Iterable) or not isinstance(steps, Mapping | None):
        raise UserError("Name stepped variables by their index, as in integers=[0, 2] or steps={1: 0.25}.")
    bounds, sizes, whole = bounds.copy(), np.zeros(len(bounds)), list(integers)
    for index, step in [*((index, 1) for index in whole), *(steps or {}).items()]:
        if isinstance(index, bool) or not isinstance(index, Integral) or not 0 <= int(index) < len(bounds):
            raise UserError(
                f"integers and steps take the indices of variables, 0 to {len(bounds) - 1}, not {index!r}."
            )
        if not (isinstance(step, Real) and 0 < step < math.inf):
            raise UserError(f"steps[{index}] must be a number above zero, not {step!r}.")
        low, high = bounds[index]
        if index in whole and (low := math.ceil(low)) > high:
            raise UserError(f"Variable {index} is an integer, but its bounds hold no whole number.")
        last = low + step * math.floor((high - low) / step + 1e-9)
        bounds[index], sizes[index] = (low, min(last, high)), step
    return bounds, sizes


def snapped(points: np.ndarray, bounds: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """A copy of the points (..., dim), with each stepped variable at its nearest allowed value."""
    points, columns = np.array(points, float), steps.nonzero()[0]
    (low, high), step = bounds[columns].T, steps[columns]
    points[..., columns] = np.clip(low + step * np.rint((points[..., columns] - low) / step), low, high)
    return points
