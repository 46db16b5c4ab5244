"""The range of one setting, and how its values map to positions in [0, 1]."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from raymeta.errors import UserError, listing

ROUNDING = 1e-9  # of a step, so that 0.3 / 0.1 counts as three steps
NUMBERS = (float, int, numbers.Real)  # the first two are quicker to test for


class Range:
    """The values that one setting may take."""


class Dimension(Range):
    """A range that takes one coordinate."""

    @property
    def size(self) -> float:
        """The number of values, which may be infinite."""
        raise NotImplementedError

    def decode(self, units: np.ndarray) -> list[Any]:
        """The values at positions (n,) in [0, 1]."""
        raise NotImplementedError

    def encode(self, value: Any) -> float:
        """The position in [0, 1] of a value."""
        raise NotImplementedError

    def position(self, index: int) -> float:
        """The position of the value with that index, if there are finitely many."""
        raise NotImplementedError


@dataclass(frozen=True)
class Real(Dimension):
    """A number between two ends.

    Parameters
    ----------
    low, high : float
        The ends, both included.
    log : bool, default False
        Search on a log scale, as suits learning rates and penalties.
    step : float, optional
        Allow only low + k * step.

    Examples
    --------
    >>> Real(0, 1, step=0.25).size
    5
    """

    low: float
    high: float
    log: bool = False
    step: float | None = None

    def __post_init__(self) -> None:
        if not (math.isfinite(self.high - self.low) and self.low <= self.high):
            raise UserError(f"{self} needs finite ends with low <= high.")
        if self.log and self.low <= 0:
            raise UserError(f"{self} is log-scaled, so low must be positive.")
        if self.step is not None and self.step <= 0:
            raise UserError(f"{self} needs a positive step.")

    @property
    def size(self) -> float:
        if self.step is None:
            return math.inf if self.low < self.high else 1
        return math.floor((self.high - self.low) / self.step + ROUNDING) + 1

    def searched_ends(self) -> tuple[float, float]:
        """The ends on the searched scale, widened so that the first and last step get a whole share."""
        low, high = self.low, self.high
        if self.step is not None:
            high = low + (self.size - 0.5) * self.step
            low = low - self.step / 2
            if self.log:
                low = max(low, self.low / 2)  # half a step down may not be positive
        return (math.log(low), math.log(high)) if self.log else (low, high)

    def _units(self, values: Any) -> Any:
        start, end = self.searched_ends()
        if end <= start:
            return 0.5
        scaled = np.log(values) if self.log else values
        return (scaled - start) / (end - start)

    def decode(self, units: np.ndarray) -> list[Any]:
        return self.listed(Reals([self]).values(units[:, None])[:, 0])

    def listed(self, values: np.ndarray) -> list[Any]:
        """The values as Python's numbers."""
        return values.tolist()

    def encode(self, value: Any) -> float:
        if not (isinstance(value, NUMBERS) and self.low <= float(value) <= self.high):
            raise UserError(f"{value!r} lies outside {self}.")
        return float(self._units(float(value)))

    def position(self, index: int) -> float:
        return float(self._units(float(self.low + index * (self.step or 0))))


@dataclass(frozen=True)
class Integer(Real):
    """A whole number between two ends.

    Parameters
    ----------
    low, high : int
        The ends, both included.
    log : bool, default False
        Search on a log scale.
    step : int, default 1
        Allow only low + k * step.

    Examples
    --------
    >>> Integer(8, 64, step=8).size
    8
    """

    step: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(number != int(number) for number in (self.low, self.high, self.step)):
            raise UserError(f"{self} needs whole numbers; use Real for fractions.")

    def listed(self, values: np.ndarray) -> list[Any]:
        return list(map(round, values.tolist()))


class Reals:
    """Several ranges, a column each, so that one pass over an array serves them all."""

    def __init__(self, ranges: Sequence[Real]) -> None:
        self._low = np.array([each.low for each in ranges], float)
        self._high = np.array([each.high for each in ranges], float)
        self._log = np.array([each.log for each in ranges], bool)
        self._stepped = np.array([each.step is not None for each in ranges], bool)
        self._step = np.array([each.step or 1 for each in ranges], float)
        self._last_step = np.array([each.size - 1 if each.step else 0 for each in ranges], float)
        ends = np.array([each.searched_ends() for each in ranges], float).reshape(-1, 2)
        self._start, self._width = ends[:, 0].copy(), ends[:, 1] - ends[:, 0]

    def values(self, units: np.ndarray) -> np.ndarray:
        """The values at positions (n, ranges) in [0, 1]."""
        values = self._start + units * self._width
        np.exp(values, out=values, where=self._log)
        steps = np.rint((values - self._low) / self._step)
        steps = np.minimum(np.maximum(steps, 0), self._last_step)  # quicker than `clip` on small arrays
        values = np.where(self._stepped, self._low + steps * self._step, values)
        return np.minimum(np.maximum(values, self._low), self._high)

    def snap(self, units: np.ndarray) -> np.ndarray:
        """One position for all those that give the same value."""
        values = self.values(units)
        np.log(values, out=values, where=self._log)
        snapped = np.full(units.shape, 0.5)  # stays so for a range of no width
        return np.divide(values - self._start, self._width, out=snapped, where=self._width > 0)


@dataclass(frozen=True)
class Categorical(Dimension):
    """One of several choices.

    Parameters
    ----------
    choices : sequence
        If all are numbers, the search takes them as ordered. A choice may be a range, or a dict, list or
        tuple that holds ranges: those are searched only when it is chosen. Other choices are handed back
        untouched.

    Examples
    --------
    >>> Categorical([64, 16, 32]).ordered
    True
    >>> solver = Categorical([{"name": "sgd", "momentum": Real(0, 1)}, {"name": "adam"}])
    """

    choices: Sequence[Any]

    def __post_init__(self) -> None:
        if isinstance(self.choices, str) or not len(self.choices):
            raise UserError(f"Categorical needs a list of at least one choice, not {self.choices!r}.")

    @property
    def size(self) -> int:
        return len(self.choices)

    @cached_property
    def ordered(self) -> bool:
        """Whether all the choices are numbers."""
        return all(
            isinstance(each, numbers.Real) and not isinstance(each, bool) and not math.isnan(each)
            for each in self.choices
        )

    def decode(self, units: np.ndarray) -> list[Any]:
        return [self.choices[index] for index in chosen_indices(units, self.size).tolist()]

    def encode(self, value: Any) -> float:
        # 1, 1.0 and True are equal, yet mean different things to scikit-learn: the closest match wins.
        for matches in (lambda a, b: a is b, interchangeable, equal):
            for index, choice in enumerate(self.choices):
                if matches(choice, value):
                    return self.position(index)
        raise UserError(f"{value!r} is not among the choices {listing(self.choices)}.")

    def position(self, index: int) -> float:
        return (index + 0.5) / self.size


def chosen_indices(units: np.ndarray, sizes: Any) -> np.ndarray:
    """Which of `sizes` equal shares of [0, 1] each position lies in."""
    return np.minimum((units * sizes).astype(int), sizes - 1)


def equal(a: Any, b: Any) -> bool:
    """Equality that also answers for arrays, at any depth, and takes a list for a tuple, as JSON does."""
    return _alike(a, b, typed=False)


def interchangeable(a: Any, b: Any) -> bool:
    """Equal, and of the same types throughout."""
    return _alike(a, b, typed=True)


def _alike(a: Any, b: Any, typed: bool) -> bool:
    if a is b:
        return True
    if typed and type(a) is not type(b):
        return False
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return a.keys() == b.keys() and all(_alike(a[key], b[key], typed) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(_alike(x, y, typed) for x, y in zip(a, b, strict=True))
    if getattr(a, "ndim", 0) or getattr(b, "ndim", 0):
        return np.array_equal(a, b)
    same = a == b
    if not isinstance(same, bool | np.bool_):  # as from an object that compares item by item
        return False
    are_nan = a != a and b != b
    return bool(same or are_nan)
