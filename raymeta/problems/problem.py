"""A function to minimise on a box."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from raymeta.errors import UserError
from raymeta.optimizers.box import Box
from raymeta.seeds import derive_seed
from raymeta.values import ShapeError, one_each

LONGEST_DESCRIBED = 1000  # dimensions; longer points would swell a results folder


class Problem:
    """A function with its bounds. Calling it maps points (n, dim) to values (n,), or one point to a float.

    function: (n, dim) -> (n,), or (dim,) -> float with `vectorized=False`.
    bounds: one (low, high) pair a dimension.
    optimum: the lowest value, if known. An error smaller than `tolerance` counts as zero.
    constraints: functions called like `function`, each satisfied where it is at most zero.
        The value gains `penalty` times the sum of their excesses.
    gradient: (dim,) -> (dim,), for the optimizers that use one.
    stochastic: `function` takes a NumPy Generator as its second argument, seeded for each run.
    costly: in a comparison each candidate is a task of its own, instead of each run.
    """

    # For a subclass that wraps another kind of objective: what its values are, and if their sign is turned.
    measure = "value"
    negated = False

    def __init__(
        self,
        function: Callable[..., Any],
        bounds: ArrayLike,
        *,
        name: str | None = None,
        optimum: float | None = None,
        tolerance: float = 0.0,
        vectorized: bool = True,
        constraints: Sequence[Callable[..., Any]] = (),
        penalty: float = 1e6,
        gradient: Callable[[np.ndarray], np.ndarray] | None = None,
        stochastic: bool = False,
        costly: bool = False,
    ) -> None:
        self.constraints = (constraints,) if callable(constraints) else tuple(constraints)
        if not all(map(callable, (function, *self.constraints))):
            raise UserError(
                "A Problem's function and constraints must be callable: Problem(function, bounds)."
            )
        if not (0 < penalty < np.inf and tolerance >= 0 and np.isfinite(optimum or 0)):
            raise UserError(
                "A Problem needs a positive penalty, a finite optimum and a tolerance of 0 or more."
            )
        self.function = function
        self.bounds = Box(bounds).bounds
        self.dim = len(self.bounds)
        self.name = str(name or getattr(function, "__name__", type(function).__name__))
        self.optimum = None if optimum is None else float(optimum)
        self.tolerance = tolerance
        self.vectorized = vectorized
        self.penalty = penalty
        self.gradient = gradient
        self.stochastic = stochastic
        self.costly = costly
        self._noise = (np.random.default_rng(0),) if stochastic else ()

    def __repr__(self) -> str:
        return f"Problem({self.name!r}, dim={self.dim})"

    def __call__(self, points: ArrayLike) -> Any:
        points = np.asarray(points, np.float64, "C")
        if points.shape[1:] != (self.dim,):
            if points.shape == (self.dim,):
                return float(self(points[None])[0])
            raise ShapeError(f"{self.name} takes points of shape (n, {self.dim}), not {points.shape}.")
        values = self._apply(self.function, points, *self._noise)
        return values + self.penalty * self.violation(points) if self.constraints else values

    def violation(self, points: np.ndarray) -> np.ndarray:
        """The summed excess over the constraints: (n, dim) -> (n,), zero at feasible points."""
        excesses = (np.maximum(self._apply(constraint, points), 0) for constraint in self.constraints)
        return sum(excesses, np.zeros(len(points)))

    def error(self, values: ArrayLike) -> np.ndarray:
        """How far `values` lie above the optimum; NaN if that is unknown."""
        gap = np.asarray(values, float) - (np.nan if self.optimum is None else self.optimum)
        return np.where(np.abs(gap) < self.tolerance, 0.0, gap)

    def describe(self, point: np.ndarray) -> str:
        """A point (dim,) as text, for the table of solutions."""
        return str(point.tolist()) if self.dim <= LONGEST_DESCRIBED else ""

    def seeded(self, seed: int) -> Self:
        """This problem as the run with this seed meets it."""
        return self.with_noise(derive_seed(seed, "noise"))

    def with_noise(self, seed: int) -> Self:
        """A copy whose noise, if it has any, is drawn from `seed`."""
        problem = copy(self)
        problem._noise = (np.random.default_rng(seed),) if self.stochastic else ()
        return problem

    def _apply(self, function: Callable[..., Any], points: np.ndarray, *noise: Any) -> np.ndarray:
        returned = function(points, *noise) if self.vectorized else [function(x, *noise) for x in points]
        if getattr(returned, "shape", None) == (len(points),):
            return np.asarray(returned, np.float64)
        cure = "If it takes one point at a time, pass vectorized=False." if self.vectorized else ""
        return one_each(returned, len(points), f"{self.name} must return", cure)
