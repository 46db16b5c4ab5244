"""The settings of an optimizer, declared on its class and checked before a search starts."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeVar, cast

import numpy as np

from raymeta.errors import UserError

T = TypeVar("T")


@dataclass(frozen=True)
class Parameter:
    """A default, whose type is the parameter's, and an inclusive range."""

    default: Any
    low: float = -math.inf
    high: float = math.inf

    def check(self, name: str, value: Any) -> Any:
        """`value` in the default's type, or a UserError about `name`."""
        if isinstance(self.default, bool):
            if isinstance(value, Real | np.bool_) and value in (0, 1):
                return bool(value)
            raise UserError(f"{name} must be true or false, not {value!r}.")
        if not isinstance(self.default, int | float):
            return value
        whole = isinstance(self.default, int)
        number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
        if not (math.isfinite(number) and self.low <= number <= self.high) or (whole and number % 1):
            kind = "a whole number" if whole else "a number"
            raise UserError(f"{name} must be {kind}{self._range()}, not {value!r}.")
        return int(value) if whole else number

    def _range(self) -> str:
        if self.low == -math.inf:
            return "" if self.high == math.inf else f" of at most {self.high:,}"
        return (
            f" of at least {self.low:,}" if self.high == math.inf else f" from {self.low:,} to {self.high:,}"
        )


def parameter(default: T, low: float = -math.inf, high: float = math.inf) -> T:
    """Declare a checked parameter in the body of an optimizer's class.

    Parameters
    ----------
    default : int, float, bool or object
        Its type is the parameter's: an int admits whole numbers only.
    low, high : float, optional
        The range, with both ends included.

    Returns
    -------
    object
        A declaration. An instance of the class has the checked value under the same name.

    Examples
    --------
    >>> from raymeta import Optimizer
    >>> class Walk(Optimizer):
    ...     step = parameter(0.1, low=0)
    >>> Walk([(0, 1)], evaluations=10, step=0.5).step
    0.5
    """
    return cast(T, Parameter(default, low, high))
