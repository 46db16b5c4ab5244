"""SciPy's distributions as ranges: each value gets a share of [0, 1] that equals its probability."""

import math
import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from raymeta.errors import UserError
from raymeta.spaces.dimensions import Categorical, Dimension

TAIL = 1e-4  # the share of a distribution cut from each end, which may be infinite
MOST_TABULATED = 100_000  # values of a distribution with a long tail


@dataclass(frozen=True)
class Quantiles(Dimension):
    """A frozen distribution, searched through its quantile function.

    With a `step`, values are rounded to its multiples.
    """

    distribution: Any
    step: float | None = None

    @cached_property
    def _is_discrete(self) -> bool:
        return hasattr(self.distribution, "pmf")

    @cached_property
    def _spacing(self) -> float | None:
        return 1 if self._is_discrete else self.step

    @cached_property
    def _ends(self) -> np.ndarray:
        return self._values(np.array([0.0, 1.0]))

    @property
    def size(self) -> float:
        if self._spacing is None:
            return math.inf
        return round((self._ends[1] - self._ends[0]) / self._spacing) + 1

    def decode(self, units: np.ndarray) -> list[Any]:
        return self._values(units).astype(int if self._is_discrete else float).tolist()

    def encode(self, value: Any) -> float:
        _check_support(self.distribution, value)
        return float(self._units(value))

    def snap(self, units: np.ndarray) -> np.ndarray:
        """One position for all those that give the same value."""
        return self._units(self._values(units)) if len(units) else units

    def position(self, index: int) -> float:
        return float(self._units(self._ends[0] + index * (self._spacing or 0)))

    def _values(self, units: np.ndarray) -> np.ndarray:
        values = self.distribution.ppf(TAIL + units * ((1 - TAIL) - TAIL))
        if self.step is None:
            return values
        return np.rint(values / self.step) * self.step + 0.0  # the sum makes 0.0 of -0.0

    def _units(self, values: Any) -> Any:
        """The middle of each value's share."""
        cdf = self.distribution.cdf
        if self._is_discrete:
            below = cdf(values) - self.distribution.pmf(values) / 2
        elif self.step is not None:
            below = (cdf(values - self.step / 2) + cdf(values + self.step / 2)) / 2
        else:
            below = cdf(values)
        return np.clip((below - TAIL) / (1 - 2 * TAIL), 0, 1)


class Weighted(Dimension):
    """A discrete distribution as a table of its values, in rising order, and their probabilities."""

    def __init__(self, distribution: Any, values: np.ndarray, weights: np.ndarray) -> None:
        self.distribution, self.values = distribution, values
        shares = weights / weights.sum()
        self._upper_edges = np.cumsum(shares)
        self._middles = self._upper_edges - shares / 2

    def __repr__(self) -> str:
        return f"Weighted({self.size} values from {self.values[0]} to {self.values[-1]})"

    @property
    def size(self) -> int:
        return len(self.values)

    def decode(self, units: np.ndarray) -> list[Any]:
        return self.values[self._indices(units)].tolist()

    def encode(self, value: Any) -> float:
        _check_support(self.distribution, value)
        return self.position(int(np.abs(self.values - value).argmin()))

    def snap(self, units: np.ndarray) -> np.ndarray:
        """One position for all those that give the same value."""
        return self._middles[self._indices(units)]

    def position(self, index: int) -> float:
        return float(self._middles[index])

    def _indices(self, units: np.ndarray) -> np.ndarray:
        return np.minimum(np.searchsorted(self._upper_edges, units, side="right"), self.size - 1)


def is_distribution(value: Any) -> bool:
    return hasattr(value, "ppf") and not isinstance(value, type)


def family_of(distribution: Any) -> Any:
    """`scipy.stats.norm` for `norm(0, 2)`. One that is not frozen is its own family."""
    return getattr(distribution, "dist", distribution)


def is_frozen(value: Any) -> bool:
    """Whether it is a distribution with its parameters, as `gamma(2)` is and `scipy.stats.gamma` is not."""
    return is_distribution(value) and (family_of(value) is not value or hasattr(value, "xk"))


def from_distribution(distribution: Any) -> Dimension:
    """The range of a SciPy distribution."""
    try:
        low, high = distribution.support()
    except TypeError as error:
        name = distribution.name
        raise UserError(f"give the distribution its parameters, as in {name}(...).") from error
    if np.ndim(low) or not low <= high:
        raise UserError("the distribution's parameters are not valid, or are not single numbers.")
    if hasattr(family_of(distribution), "xk"):
        return _listed(distribution)
    # SciPy finds the quantiles of zipf and its kin by summing from the first value, which for a long tail
    # takes minutes and all the memory. Such a distribution has much of its weight in the first values.
    is_endless_count = hasattr(distribution, "pmf") and math.isfinite(low) and high == math.inf
    if is_endless_count and distribution.pmf(low) > TAIL:
        return _tabulated(distribution, int(low))
    return Quantiles(distribution)


def _listed(distribution: Any) -> Dimension:
    """The range of `rv_discrete(values=...)`."""
    family = family_of(distribution)
    location = distribution.support()[0] - family.xk[0]
    possible = family.pk > 0
    values, weights = family.xk[possible] + location, family.pk[possible]
    if np.ptp(weights) == 0:
        return Categorical(values.tolist())
    return Weighted(distribution, values, weights)


def _tabulated(distribution: Any, low: int) -> Weighted:
    values = low + np.arange(MOST_TABULATED)
    weights = distribution.pmf(values)
    count = np.searchsorted(np.cumsum(weights), 1 - TAIL) + 1
    return Weighted(distribution, values[:count], weights[:count])


def _check_support(distribution: Any, value: Any) -> None:
    low, high = distribution.support()
    if not (isinstance(value, numbers.Real) and low <= value <= high):
        raise UserError(f"{value!r} lies outside its distribution, which runs from {low} to {high}.")
