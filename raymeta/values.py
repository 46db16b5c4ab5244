"""What an objective must return: one number for each point."""

from typing import Any

import numpy as np

from raymeta.errors import UserError


class ShapeError(UserError):
    """An objective returned the wrong number of values: a mistake in its code, not a failed candidate."""


def one_each(returned: Any, count: int, needer: str, cure: str = "") -> np.ndarray:
    """`returned` as (count,) floats, also from a row or a column. `needer` starts the error's sentence."""
    try:
        values = np.asarray(returned, dtype=float)
    except (TypeError, ValueError) as error:
        raise ShapeError(f"{needer} one number for each point: {error}. {cure}".strip()) from error
    if values.shape == (count,):
        return values
    if values.size != count or values.squeeze().ndim > 1:
        raise ShapeError(
            f"{needer} one number for each point, not shape {values.shape} for {count} points. {cure}".strip()
        )
    return values.reshape(count)


def as_numbers(given: Any) -> tuple[float, ...]:
    """One number or several, as Python, NumPy or torch holds them."""
    plain = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(plain, list | tuple):
        return tuple(number for each in plain for number in as_numbers(each))
    try:
        return (float(plain),)
    except (TypeError, ValueError, OverflowError) as error:
        raise UserError(f"A result must be a number or a tuple of numbers, not {given!r:.60}.") from error
