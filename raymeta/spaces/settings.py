"""Hyperparameters as points of a box."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from raymeta.errors import UserError, listing
from raymeta.seeds import derive_seed
from raymeta.spaces.box import shifted_unit_box


@dataclass(frozen=True)
class Real:
    """A number in [low, high], searched on a linear or log scale; with `step`, one of low + k * step."""

    low: float
    high: float
    log: bool = False
    step: float | None = None

    def __post_init__(self) -> None:
        if not (math.isfinite(self.low) and math.isfinite(self.high) and self.low <= self.high):
            raise UserError(f"{self} needs finite ends with low <= high.")
        if self.log and self.low <= 0:
            raise UserError(f"{self} is log-scaled, so low must be positive.")
        if self.step is not None and self.step <= 0:
            raise UserError(f"{self} needs a positive step.")

    def _last_step(self, step: float) -> int:
        return math.floor((self.high - self.low) / step + 1e-9)

    def _ends(self) -> tuple[float, float]:
        """The ends on the searched scale, widened so that the first and last step get a whole share."""
        low, high = self.low, self.high
        if self.step is not None:
            high = low + (self._last_step(self.step) + 0.5) * self.step
            low = max(low - self.step / 2, low / 2) if self.log else low - self.step / 2
        return (math.log(low), math.log(high)) if self.log else (low, high)

    def decode(self, units: np.ndarray) -> list[Any]:
        """The values at positions (n,) in [0, 1]."""
        low, high = self._ends()
        values = low + units * (high - low)
        if self.log:
            values = np.exp(values)
        if self.step is not None:
            steps = np.clip(np.rint((values - self.low) / self.step), 0, self._last_step(self.step))
            values = self.low + steps * self.step
        return np.clip(values, self.low, self.high).tolist()

    def encode(self, value: Any) -> float:
        """The position in [0, 1] of a value."""
        if not self.low <= value <= self.high:
            raise UserError(f"{value!r} lies outside {self}.")
        low, high = self._ends()
        return ((math.log(value) if self.log else value) - low) / (high - low) if high > low else 0.5


@dataclass(frozen=True)
class Integer(Real):
    """A whole number from low to high, both included."""

    step: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(number != int(number) for number in (self.low, self.high, self.step)):
            raise UserError(f"{self} needs whole numbers; use Real for fractions.")

    def decode(self, units: np.ndarray) -> list[Any]:
        return [round(value) for value in super().decode(units)]


@dataclass(frozen=True)
class Categorical:
    """One of `choices`, which are handed back untouched."""

    choices: Sequence[Any]

    def __post_init__(self) -> None:
        if isinstance(self.choices, str) or not len(self.choices):
            raise UserError(f"Categorical needs a list of at least one choice, not {self.choices!r}.")

    def decode(self, units: np.ndarray) -> list[Any]:
        count = len(self.choices)
        return [self.choices[index] for index in np.minimum((units * count).astype(int), count - 1)]

    def encode(self, value: Any) -> float:
        for index, choice in enumerate(self.choices):
            if choice is value or np.all(choice == value):
                return (index + 0.5) / len(self.choices)
        raise UserError(f"{value!r} is not among the choices {listing(self.choices)}.")


Dimension = Real | Categorical


class SettingsSpace:
    """Named dimensions as one box. A list stands for a Categorical.

    The seed places the origin at a random setting and shuffles each Categorical, so that neither a
    drift to the origin nor clipping at the walls favours a choice.
    """

    def __init__(self, dimensions: Mapping[Any, Dimension | list[Any]], *, seed: int) -> None:
        if not dimensions:
            raise UserError("The space is empty. Name at least one setting to search.")
        self.dimensions: dict[Hashable, Dimension] = {
            name: _prepare(name, dimension, seed) for name, dimension in dimensions.items()
        }
        self.bounds = shifted_unit_box(len(dimensions), seed)

    def decode(self, points: np.ndarray) -> list[dict[Any, Any]]:
        """One dict of settings for each of the points (n, dim)."""
        units = np.clip(points - self.bounds[:, 0], 0, 1)
        columns = [each.decode(unit) for each, unit in zip(self.dimensions.values(), units.T, strict=True)]
        return [dict(zip(self.dimensions, row, strict=True)) for row in zip(*columns, strict=True)]

    def encode(self, settings: Sequence[Mapping[Any, Any]]) -> np.ndarray:
        """Points (n, dim) for dicts of settings."""
        for each in settings:
            if missing := [name for name in self.dimensions if name not in each]:
                raise UserError(f"The starting point {dict(each)} gives no value for {listing(missing)}.")
        units = [[kind.encode(each[name]) for name, kind in self.dimensions.items()] for each in settings]
        return np.reshape(units, (len(settings), len(self.bounds))) + self.bounds[:, 0]


def _prepare(name: Hashable, dimension: Any, seed: int) -> Dimension:
    if isinstance(dimension, list):
        dimension = Categorical(dimension)
    if isinstance(dimension, Categorical):
        order = np.random.default_rng(derive_seed(seed, "choices")).permutation(len(dimension.choices))
        return Categorical([dimension.choices[index] for index in order])
    if isinstance(dimension, Real):
        return dimension
    raise UserError(f"Cannot search {name!r} = {dimension!r}. Give a Real, Integer, Categorical or list.")
