"""Sequential quadratic programming (Powell 1978) on finite differences, as steps of a search.

SciPy's SLSQP calls its function itself, so it can neither pause for a batch nor keep to a budget.
"""

from collections.abc import Generator

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.moves import HUGE

PROBE = 1e-8  # the length of a finite difference; all lengths here are shares of the box
MARGIN = 1e-13  # steps aim this far inside a constraint, so that rounding leaves them feasible
BACKTRACKS = 12


def descend(optimizer: Optimizer, start: Array, evaluations: int) -> Search:
    """Go from `start` to a local minimum within the constraints, for about `evaluations` at most.

    It ends early where the functions are flat, rough or undefined. The optimizer notes the best point.
    """
    box, limit = optimizer.box, optimizer.spent + evaluations

    def measure(points: Array) -> Generator[Array, Array, Array]:
        """A row a point: its value, then its constraints. NaN where unusable."""
        fitness = yield box.low + points * box.span
        rule = optimizer.feasibility
        rows = np.column_stack([rule.values, rule.constraints]) if len(rule.weights) else fitness[:, None]
        return np.where((fitness[:, None] < np.inf) & (np.abs(rows) < HUGE), rows, np.nan)

    x, curvature, last = (start - box.low) / box.unit, np.eye(box.dim), None
    (here,) = yield from measure(x[None])
    scale, penalties = np.ones(len(here)), np.zeros(len(here) - 1)
    if np.isnan(here).any():
        return
    while optimizer.spent + box.dim < limit:
        probes = np.where(x > 1 - PROBE, -PROBE, PROBE)
        slopes = ((yield from measure(x + np.diag(probes))) - here).T / probes
        if np.isnan(slopes).any():
            return
        if last is None:  # no unit matters: each function starts with a slope of 1
            steepest = np.abs(slopes).max(axis=1)
            scale = np.where(steepest > 0, steepest, np.where(here == 0, 1, np.abs(here)))
        slopes /= scale[:, None]
        if last is not None:
            step, multipliers, before = last
            curvature = _updated(curvature, step, np.append(1, multipliers) @ (slopes - before))
        if (solution := _newton_step(curvature, slopes, here[1:] / scale[1:] + MARGIN, x)) is None:
            return
        step, multipliers = solution
        penalties = np.maximum(1.5 * multipliers, (penalties + multipliers) / 2)
        for _ in range(BACKTRACKS):
            (there,) = yield from measure((x + step).clip(0, 1)[None])
            excess = (np.maximum(there[1:], 0) - np.maximum(here[1:], 0)) / scale[1:]
            if (there[0] - here[0]) / scale[0] + penalties @ excess < 0:
                break
            step = step * 0.3
        else:
            break
        x, here, last = (x + step).clip(0, 1), there, (step, multipliers, slopes)
        if np.abs(step).max() < 1e-11:
            break

    if last is None:
        return
    for margin in MARGIN * 10.0 ** np.arange(6):  # steps along a curved constraint end just outside it
        if not (here[1:] > 0).any() or np.isnan(here).any():
            return
        slopes[0] = 0
        if (solution := _newton_step(np.eye(box.dim), slopes, here[1:] / scale[1:] + margin, x)) is None:
            return
        x = (x + solution[0]).clip(0, 1)
        (here,) = yield from measure(x[None])


def _updated(curvature: Array, step: Array, change: Array) -> Array:
    """The BFGS update, damped so that the matrix stays positive definite."""
    expected = curvature @ step
    bend, seen = step @ expected, step @ change
    if not bend > 0:
        return curvature
    if seen < 0.2 * bend:
        change = expected + 0.8 * bend / (bend - seen) * (change - expected)
    return curvature + np.outer(change, change) / (step @ change) - np.outer(expected, expected) / bend


def _newton_step(curvature: Array, slopes: Array, constraints: Array, x: Array) -> tuple[Array, Array] | None:
    """The step that minimises the quadratic model within the linear constraints, and their multipliers.

    It is found as a least distance, by non-negative least squares (Lawson and Hanson 1974, chapter 23).
    Where the linear constraints contradict each other, only a share of each violation is removed.
    """
    from scipy.optimize import nnls  # takes a while to import

    dim = len(x)
    try:
        root = np.linalg.inv(np.linalg.cholesky(curvature))
        normals, pull = root @ np.vstack([slopes[1:], np.eye(dim), -np.eye(dim)]).T, root @ slopes[0]
        for share in (1, 0.3, 0.03):
            room = np.concatenate([-np.minimum(constraints, share * constraints), 1 - x, x])
            matrix = -np.vstack([normals, room + pull @ normals])
            weights, misfit = nnls(matrix, np.append(np.zeros(dim), 1))
            if misfit > 1e-7:
                multipliers = weights / misfit**2
                return -root.T @ (pull + normals @ multipliers), multipliers[: len(constraints)]
    except (np.linalg.LinAlgError, RuntimeError, ValueError):  # the model has degenerated
        pass
    return None
