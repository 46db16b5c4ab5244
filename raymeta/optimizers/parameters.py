"""The settings of an optimizer or sampler, declared on its class and checked before a search starts."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from raymeta.errors import UserError, check_budget, check_number, unknown_name
from raymeta.optimizers.transfer import TRANSFERS

if TYPE_CHECKING:
    from raymeta.optimizers.base import Optimizer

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


class Proposer:
    """What an `Optimizer` and a `Sampler` have in common: checked parameters, limits, and one registry."""

    multi_objective = False  # whether it takes several values for each candidate
    binary = False  # whether it proposes only corners of the box by itself
    default_population = 1
    min_population = 1
    max_population: float = math.inf
    max_dim: float = math.inf
    max_evaluations: float = math.inf

    @classmethod
    def as_optimizer(cls) -> type["Optimizer"]:
        """The class that runs this method for a caller that works on arrays."""
        raise NotImplementedError

    @classmethod
    @functools.cache
    def declared_parameters(cls) -> dict[str, Parameter]:
        """The parameters that this class and its bases declare. A subclass may assign a new default."""
        found: dict[str, Parameter] = {}
        for base in reversed(cls.__mro__):
            for name, value in vars(base).items():
                if isinstance(value, Parameter):
                    found[name] = value
                elif name in found:
                    found[name] = Parameter(value, found[name].low, found[name].high)
        return found

    @classmethod
    def check_parameters(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """`given`, with each name and value checked."""
        known = {
            "population": Parameter(1, cls.min_population, cls.max_population),
            **cls.declared_parameters(),
        }
        if "transfer" not in known and not cls.binary:
            known["transfer"] = Parameter(None)
            if given.get("transfer") not in (None, *TRANSFERS):
                raise unknown_name("transfer function", given["transfer"], TRANSFERS)
        for name in given:
            if name not in known:
                raise unknown_name(f"{cls.__name__} parameter", name, known)
        return {name: known[name].check(f"{cls.__name__}'s {name}", value) for name, value in given.items()}

    @classmethod
    def check_size(cls, dim: int, evaluations: int) -> None:
        limits = (dim, cls.max_dim, "dimensions"), (evaluations, cls.max_evaluations, "evaluations")
        for size, limit, unit in limits:
            if size > limit:
                raise UserError(
                    f"{cls.__name__} takes at most {limit:,} {unit}, not {size:,}. "
                    "Use fewer, or another optimizer, such as l-shade."
                )
