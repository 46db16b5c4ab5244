"""The box that a search stays in."""

import numpy as np
from numpy.typing import ArrayLike

from raymeta.errors import UserError

Array = np.ndarray
LARGEST_BOUND = 1e50  # some moves raise a coordinate to the fourth power
LONG_ROW = 100  # from here on, clipping to a row is quicker than to one number
ROUNDING = 1e-6  # a starting point may lie this share of a range outside it, as after a trip through float32


class Box:
    """Checked bounds. `low`, `high` and `span` are read-only and of shape (dim,)."""

    def __init__(self, bounds: ArrayLike) -> None:
        self.bounds = _checked(bounds)
        self.dim = len(self.bounds)
        # NumPy is several times as quick with one number as with a short row, so a cube keeps just that.
        is_cube = (self.bounds == self.bounds[0]).all()
        limits = self.bounds[0] if is_cube else self.bounds.T
        self._low = np.array(limits[0])
        self._high = np.array(limits[1])
        self._span = np.array(self._high - self._low)
        self._floor = self._low if self.dim < LONG_ROW else self.bounds[:, 0].copy()
        self._ceiling = self._high if self.dim < LONG_ROW else self.bounds[:, 1].copy()
        self.low = np.broadcast_to(self._low, self.dim)
        self.high = np.broadcast_to(self._high, self.dim)
        self.span = np.broadcast_to(self._span, self.dim)
        self.unit = np.where(self.span > 0, self.span, 1)  # the span, safe to divide by

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        """(count, dim) uniform points: lb + U R."""
        points = rng.random((count, self.dim))
        points *= self._span
        points += self._low
        return points

    def to_unit(self, points: Array) -> Array:
        """The points as shares of each range."""
        return (points - self._low) / self.unit

    def from_unit(self, shares: Array) -> Array:
        return self._low + shares * self._span

    def clip(self, points: Array) -> Array:
        """Clip in place. A NaN coordinate goes to its lower bound."""
        return np.fmin(np.fmax(points, self._floor, points), self._ceiling, points)

    def outside(self, points: Array) -> Array:
        """Which coordinates violate their bounds."""
        return (points < self._low) | (points > self._high)

    def redraw(self, rng: np.random.Generator, points: Array, where: Array) -> None:
        """Draw the coordinates that the boolean mask `where` marks anew, uniformly and in place."""
        cells = where.ravel().nonzero()[0]
        if len(cells):
            columns = cells % self.dim
            points.put(cells, self.low[columns] + rng.random(len(cells)) * self.span[columns])

    def starting_points(self, x0: ArrayLike | None) -> Array:
        """`x0`, checked, as (k, dim)."""
        if x0 is None:
            return np.empty((0, self.dim))
        points = _numbers(x0)
        if points is None or points.ndim > 2 or np.atleast_2d(points).shape[1] != self.dim:
            raise UserError(f"x0 must be one point of {self.dim} numbers, or a list of such points.")
        points = np.atleast_2d(points)
        slack = ROUNDING * self.span
        inside = (points >= self.low - slack) & (points <= self.high + slack)
        if not inside.all():
            row, column = np.argwhere(~inside)[0]
            raise UserError(
                f"x0 has {points[row, column]:g} in coordinate {column}, outside its bounds "
                f"({self.low[column]:g}, {self.high[column]:g}). Move it inside, or widen the bounds."
            )
        return self.clip(points)


def _numbers(given: ArrayLike) -> Array | None:
    try:
        return np.array(given, dtype=float)
    except (TypeError, ValueError):
        return None


def _checked(bounds: ArrayLike) -> Array:
    if hasattr(bounds, "lb") and hasattr(bounds, "ub"):  # scipy.optimize.Bounds
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
    pairs = _numbers(bounds)
    if pairs is None or pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
        raise UserError(
            "bounds must hold one (low, high) pair of numbers a dimension, such as [(-5, 5)] * 10."
        )
    usable = (np.abs(pairs) <= LARGEST_BOUND).all(axis=1) & (pairs[:, 0] <= pairs[:, 1])
    if not usable.all():
        index = usable.argmin()
        raise UserError(
            f"bounds[{index}] is ({pairs[index, 0]:g}, {pairs[index, 1]:g}). Give finite bounds, "
            f"within ±{LARGEST_BOUND:g}, with low no greater than high."
        )
    pairs.flags.writeable = False
    return pairs
