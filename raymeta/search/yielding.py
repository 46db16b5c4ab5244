"""Runs a user's function that yields its loss after each step, until its trial should stop."""

import math
from collections.abc import Callable, Generator, Iterator
from typing import Any

import numpy as np

from raymeta.search.pruners import Limits
from raymeta.search.trial import Scores
from raymeta.values import ShapeError, as_numbers


def follow(function: Callable[[Any], Any], steps: int, limits: Limits, candidate: Any) -> Scores:
    """The last loss, with the curve and whether it was cut short as details."""
    losses = function(candidate)
    if not isinstance(losses, Iterator):
        kind = type(losses).__name__
        raise ShapeError(
            f"With `steps` the function must yield its loss after each step, not return a {kind}."
        )
    curve: dict[float, float] = {}
    step, loss, is_pruned = 0, math.nan, False
    try:
        for step, value in enumerate(losses, start=1):
            loss = curve[step] = _one_number(value)
            if step == steps or math.isnan(loss):
                break
            is_pruned = limits.stops(curve)
            if is_pruned:
                break
    finally:
        if isinstance(losses, Generator):
            losses.close()  # now, and not once it is collected: the next trial may need its memory
    if not curve:
        raise ValueError("The function ended before it yielded a loss.")
    return Scores(np.array([loss]), details=[{"curve": curve, "fidelity": step, "pruned": is_pruned}])


def _one_number(value: Any) -> float:
    numbers = as_numbers(value)
    if len(numbers) != 1:
        raise ShapeError(f"The function must yield one number at each step, not {value!r}.")
    return numbers[0]
