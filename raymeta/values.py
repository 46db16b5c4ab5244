"""What an objective must return: one number for each point."""

from numbers import Number
from typing import Any

import numpy as np

from raymeta.errors import UserError


class ShapeError(UserError):
    """An objective returned the wrong number of values: a mistake in its code, not a failed candidate."""


class NoNumber(UserError):
    """An objective returned text, or a number that no float can hold. Only that candidate has failed."""


def without_tensors(value: Any) -> Any:
    """With arrays for torch's tensors, which NumPy refuses if they have a gradient or lie on a GPU."""
    if isinstance(value, list | tuple):
        return [without_tensors(each) for each in value]
    return np.array(value.tolist()) if hasattr(value, "detach") else value


def as_floats(returned: Any) -> np.ndarray:
    """Raises NoNumber for a single value that is none, and TypeError or ValueError for a wrong form."""
    try:
        return np.asarray(returned, dtype=float)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        plain = without_tensors(returned)
        for each in np.asarray(plain, dtype=object).flat:
            _check_number(each)
        return np.asarray(plain, dtype=float)


def _check_number(value: Any) -> None:
    if isinstance(value, str | bytes | Number):
        try:
            float(value)  # type: ignore[arg-type]
        except (TypeError, ValueError) as error:
            raise NoNumber(f"The result {value!r:.60} is no real number.") from error
        except OverflowError as error:
            raise NoNumber("The result is too large for a float.") from error


def one_each(returned: Any, count: int, needer: str, cure: str = "") -> np.ndarray:
    """`returned` as (count,) floats, also from a row or a column. `needer` starts the error's sentence."""
    try:
        values = as_floats(returned)
    except NoNumber as error:
        raise NoNumber(f"{needer} one number for each point. {error}") from error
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
    if type(given) is float:
        return (given,)
    try:
        return tuple(as_floats(given).ravel().tolist())
    except NoNumber:
        raise
    except (TypeError, ValueError) as error:
        raise UserError(f"A result must be a number or a tuple of numbers, not {given!r:.60}.") from error
