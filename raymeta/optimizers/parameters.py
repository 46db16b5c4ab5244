"""The settings of an optimizer, declared on its class and checked before a search starts."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeVar, cast

import numpy as np

from raymeta.errors import UserError, check_budget, check_number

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
        if isinstance(self.default, int):
            return check_budget(name, value, cast(int, self.low), self.high)
        check_number(name, value, self.low, self.high)
        if math.isinf(value):
            raise UserError(f"{name} must be finite, not {value!r}.")
        return float(value)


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
