"""A function to minimise on a box."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from raymeta.errors import UserError, check_count
from raymeta.optimizers.box import Box
from raymeta.optimizers.feasibility import total_violation
from raymeta.problems.constraints import EQUALITY_TOLERANCE, Function, as_rows, as_tuple, constraint_columns
from raymeta.seeds import derive_seed
from raymeta.spaces.steps import grid, snapped
from raymeta.values import ShapeError, one_each

LONGEST_DESCRIBED = 1000  # dimensions; longer points would swell a results folder
SOLVED = 1e-8  # the competitions count a smaller error as zero


class Problem:
    """A function to minimise, with its bounds and constraints.

    Parameters
    ----------
    function : callable
        Maps points of shape (n, dim) to values of shape (n,).
    bounds : array-like of shape (dim, 2)
        A (low, high) pair for each variable.
    name : str, optional
        Its name in tables. By default it is the function's.
    optimum : float, optional
        The lowest value, if it is known. Comparisons then report errors.
    tolerance : float, default=0
        A smaller error counts as zero.
    vectorized : bool, default=True
        If False, the function and the constraints take one point of shape (dim,).
    constraints : callable or list of callable, optional
        Called like `function`, and met where at most zero. Each gives a point one number or a row of them.
    equalities : callable or list of callable, optional
        As `constraints`, but met where they are zero.
    equality_tolerance : float, default=1e-4
        How far from zero an equality may be.
    integers : list of int, optional
        The indices of the variables that take whole numbers.
    steps : dict, optional
        Maps a variable's index to its step. It then takes low, low + step, and so on.
    objectives : int or list of str, default=1
        The number of objectives, or their names. With several, `function` returns shape (n, objectives).
    reference_point : array-like, optional
        With several objectives, the worst values that still count towards the hypervolume.
    penalty : float, default=1e6
        The weight of the violation when the problem is called directly. raymeta's searches do not use it.
    gradient : callable, optional
        Maps a point to its gradient, for the optimizers that use one.
    stochastic : bool, default=False
        If True, `function` takes a NumPy Generator as its second argument, seeded for each run.
    costly : bool, default=False
        If True, a comparison makes a task of each candidate instead of each run. Use it from 10 ms a call.
    family : str, optional
        The function of which this is an instance, such as a shifted copy. A comparison counts the problems
        of one family once. By default it is the name.

    Attributes
    ----------
    dim : int
        The number of variables.
    constrained : bool
        Whether there are constraints or equalities.
    steps : ndarray of shape (dim,)
        Each variable's step, or 0 where it is continuous.

    Examples
    --------
    >>> problem = Problem(lambda x: x.sum(1), [(0, 5)] * 2, constraints=lambda x: 1 - x, integers=[0])
    >>> problem.evaluate([[2.2, 0.5]])
    (array([2.5]), array([[-1. ,  0.5]]))
    """

    # For a subclass that wraps another kind of objective: what its values are, and if their sign is turned.
    measure = "value"
    negated = False
    formulation = ""  # for the report: which of several published variants this is
    variable_names: tuple[str, ...] = ()  # for the report; without them, x1, x2 and so on
    caution = ""  # for the report: what a reader could take amiss

    def __init__(
        self,
        function: Function,
        bounds: ArrayLike,
        *,
        name: str | None = None,
        optimum: float | None = None,
        tolerance: float = 0.0,
        vectorized: bool = True,
        constraints: Function | Sequence[Function] = (),
        equalities: Function | Sequence[Function] = (),
        equality_tolerance: float = EQUALITY_TOLERANCE,
        integers: Iterable[int] = (),
        steps: Mapping[int, float] | None = None,
        objectives: int | Sequence[str] = 1,
        reference_point: ArrayLike | None = None,
        penalty: float = 1e6,
        gradient: Callable[[np.ndarray], np.ndarray] | None = None,
        stochastic: bool = False,
        costly: bool = False,
        family: str | None = None,
    ) -> None:
        self.constraints = as_tuple(constraints)
        self.equalities = as_tuple(equalities)
        if not all(map(callable, (function, *self.constraints, *self.equalities))):
            raise UserError(
                "A Problem's function and constraints must be callable: Problem(function, bounds)."
            )
        if not (0 < penalty < np.inf and np.isfinite(optimum or 0)):
            raise UserError("A Problem needs a positive penalty and a finite optimum.")
        if not (tolerance >= 0 and 0 <= equality_tolerance < np.inf):
            raise UserError("A Problem's tolerance and equality_tolerance must be 0 or more.")
        self.objective_names = _objective_names(objectives)
        self.objectives = len(self.objective_names)
        if self.objectives > 1 and optimum is not None:
            raise UserError("Several objectives have a front, not an optimum. Give a reference_point.")
        self.function = function
        drawn_in, self.steps = grid(Box(bounds).bounds, integers, steps)
        self.bounds = Box(drawn_in).bounds
        self.dim = len(self.bounds)
        self.name = str(name or getattr(function, "__name__", type(function).__name__))
        self.family = str(family or self.name)
        self.optimum = None if optimum is None else float(optimum)
        self.tolerance = tolerance
        self.vectorized = vectorized
        self.constrained = bool(self.constraints or self.equalities)
        self.equality_tolerance = equality_tolerance
        self.reference_point = _checked_reference(reference_point, self.objectives)
        self.penalty = penalty
        self.gradient = gradient
        self.stochastic = stochastic
        self.costly = costly
        self._stepped = bool(self.steps.any())
        self._noise = (np.random.default_rng(0),) if stochastic else ()  # the function's further arguments

    def __repr__(self) -> str:
        return f"Problem({self.name!r}, dim={self.dim})"

    def __call__(self, points: ArrayLike) -> Any:
        """The values at points (n, dim), or at one point, plus `penalty` times any violation.

        This serves optimizers that take one number a point. raymeta's own are told `evaluate` instead.
        """
        points = np.asarray(points, np.float64, "C")
        if points.shape == (self.dim,):
            (value,) = self(points[None])
            return float(value) if self.objectives == 1 else value
        values, constraints = self.evaluate(points)
        if constraints is None:
            return values
        return (values.T + self.penalty * total_violation(constraints)).T  # on every objective

    def evaluate(self, points: ArrayLike) -> tuple[np.ndarray, np.ndarray | None]:
        """Compute what `Optimizer.tell` takes.

        Parameters
        ----------
        points : array-like of shape (n, dim)
            Their stepped variables are rounded first.

        Returns
        -------
        values : ndarray of shape (n,) or (n, objectives)
            Without any penalty.
        constraints : ndarray of shape (n, m), or None
            Met where at most zero. An equality gives two columns, one for each side of its tolerance.
        """
        points = self._prepared(points)
        constraints = self._constraints(points) if self.constrained else None
        function, noise = self.function, self._noise
        returned = function(points, *noise) if self.vectorized else [function(x, *noise) for x in points]
        if self.objectives > 1:
            return self._objectives(returned, len(points)), constraints
        if getattr(returned, "shape", None) == (len(points),):
            return np.asarray(returned, np.float64), constraints
        cure = "If it takes one point at a time, pass vectorized=False. " if self.vectorized else ""
        cure += "If it has several objectives, pass their number as objectives."
        return one_each(returned, len(points), f"{self.name} must return", cure), constraints

    def violation(self, points: ArrayLike) -> np.ndarray:
        """The summed excess over the constraints: (n, dim) -> (n,), zero at feasible points."""
        return total_violation(self._constraints(self._prepared(points)))

    def snap(self, points: ArrayLike) -> np.ndarray:
        """The points (n, dim), or one, as the function sees them: stepped variables at allowed values."""
        points = np.asarray(points, float)
        return snapped(points, self.bounds, self.steps) if self._stepped else points

    def error(self, values: ArrayLike) -> np.ndarray:
        """How far `values` lie above the optimum; NaN if that is unknown."""
        gap = np.asarray(values, float) - (np.nan if self.optimum is None else self.optimum)
        return np.where(np.abs(gap) < self.tolerance, 0.0, gap)

    def describe(self, point: np.ndarray) -> str:
        """A point (dim,) as text, for the table of solutions."""
        return str(self.snap(point).tolist()) if self.dim <= LONGEST_DESCRIBED else ""

    def seeded(self, seed: int) -> Self:
        """This problem as the run with this seed meets it."""
        return self.with_noise(derive_seed(seed, "noise"))

    def with_noise(self, seed: int) -> Self:
        """A copy whose noise, if it has any, is drawn from `seed`."""
        problem = copy(self)
        problem._noise = (np.random.default_rng(seed),) if self.stochastic else ()
        return problem

    def _prepared(self, given: ArrayLike) -> np.ndarray:
        """A checked copy, as the function may write to its argument."""
        points = np.array(given, np.float64, order="C")
        if points.shape[1:] != (self.dim,):
            raise ShapeError(f"{self.name} takes points of shape (n, {self.dim}), not {points.shape}.")
        return self.snap(points) if self._stepped else points

    def _objectives(self, returned: Any, count: int) -> np.ndarray:
        values = as_rows(returned, count, self.name, self.vectorized).astype(float)
        if values.shape[1] != self.objectives:
            raise ShapeError(
                f"{self.name} must return {self.objectives} objectives for each point, not {values.shape[1]}."
            )
        return values

    def _constraints(self, points: np.ndarray) -> np.ndarray:
        return constraint_columns(
            self.constraints,
            self.equalities,
            points.copy,
            self.vectorized,
            self.name,
            self.equality_tolerance,
        )


def _objective_names(given: Any) -> tuple[str, ...]:
    if not isinstance(given, list | tuple):
        check_count("objectives", given)
        return tuple(f"f{number + 1}" for number in range(given))
    if not given or not all(isinstance(each, str) and each for each in given) or len(set(given)) < len(given):
        raise UserError(f"objectives takes their number, or a different name for each, not {given!r}.")
    return tuple(given)


def _checked_reference(given: ArrayLike | None, objectives: int) -> np.ndarray | None:
    if given is None:
        return None
    point = np.asarray(given)
    if objectives < 2 or point.shape != (objectives,) or point.dtype.kind not in "fiu":
        raise UserError("reference_point takes one number for each objective, with objectives=2 or more.")
    if not np.isfinite(point).all():
        raise UserError(f"reference_point must be finite, not {point.tolist()}.")
    return point.astype(float)
