"""Deb's feasibility rule (2000) as one number a point, so that every optimizer obeys it by comparing."""

import numpy as np
from numpy.typing import ArrayLike

from raymeta.errors import UserError
from raymeta.optimizers.box import Array

INFEASIBLE = 1e100  # the fitness of an infeasible point is at least this, and that of a feasible one is less
_PER_VIOLATION, _MOST_VIOLATION = 1e120, 1e29  # even a rounding error shows, and squares stay finite


def total_violation(constraints: Array) -> Array:
    """The summed excess over zero, (n, m) -> (n,). An undefined constraint is violated without limit."""
    total = np.add.reduce(np.maximum(constraints, 0), axis=1)
    total[np.isnan(total)] = np.inf
    return total


def violation_of(fitness: Array) -> Array:
    """The scaled violation behind the fitness of each infeasible point, and 0 for the others."""
    return np.maximum(fitness - INFEASIBLE, 0) / _PER_VIOLATION


class FeasibilityRule:
    """Feasible points rank by value, ahead of infeasible ones, which rank by violation.

    Each constraint is measured against its typical size in the first batch, so no unit matters. That scale
    then stays, because optimizers compare new fitness with old.

    Attributes
    ----------
    values, constraints, violations : those of the last batch; the violations are scaled.
    weights : (m,), one over each constraint's typical size.
    """

    def __init__(self) -> None:
        self.values = self.violations = self.weights = np.empty(0)
        self.constraints = np.empty((0, 0))
        self._unscaled = np.empty(0, np.intp)  # the constraints that have shown no usable size yet

    def fitness(self, values: Array, constraints: ArrayLike) -> Array:
        """What a search is sent for `values`, (n,) or (n, objectives). NaN and infinity stay the worst."""
        self.values = values
        self.constraints = self._checked(constraints, len(values))
        if len(self._unscaled):
            self._learn_scales()
        self.violations = total_violation(self.constraints * self.weights)
        if not len(self.weights) and np.size(constraints):  # every constraint so far was undefined
            self.violations[:] = np.inf
        violations = self.violations if values.ndim == 1 else self.violations[:, None]
        behind = INFEASIBLE + _PER_VIOLATION * np.minimum(violations, _MOST_VIOLATION)
        fitness = np.where(violations > 0, behind, np.minimum(values, INFEASIBLE / 2))
        return np.where((values < np.inf) & (violations < np.inf), fitness, np.inf)

    def _checked(self, given: ArrayLike, count: int) -> Array:
        constraints = np.asarray(given)
        if constraints.dtype.kind not in "fiu" or constraints.shape[:1] != (count,) or constraints.ndim > 2:
            raise UserError(
                f"tell() takes constraints as numbers of shape ({count}, m), met where they are at most "
                f"zero, not {constraints.dtype} of shape {constraints.shape}."
            )
        constraints = constraints.astype(float).reshape(count, -1)
        if constraints.shape[1] != len(self.weights):
            if np.isnan(constraints).all():  # a batch that failed cannot know their number
                return np.full((count, len(self.weights)), np.nan)
            if len(self.weights):
                raise UserError(
                    f"There were {len(self.weights)} constraints, and now there are {constraints.shape[1]}. "
                    "Give the same ones for every point."
                )
            self.weights = np.ones(constraints.shape[1])
            self._unscaled = np.arange(constraints.shape[1])
        return constraints

    def _learn_scales(self) -> None:
        sizes = np.abs(self.constraints[:, self._unscaled])
        usable = (sizes > 1e-300) & (sizes < np.inf)
        known = usable.any(axis=0)
        for column in np.flatnonzero(known):
            self.weights[self._unscaled[column]] = 1 / np.median(sizes[usable[:, column], column])
        self._unscaled = self._unscaled[~known]
