"""Sequential quadratic programming (Powell 1978) on finite differences, as steps of a search.

SciPy's SLSQP calls its function itself, so it can neither pause for a batch nor keep to a budget.
"""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.moves import HUGE

PROBE = 1e-8  # the length of a finite difference; all lengths here are shares of the box
MARGIN = 1e-13  # steps aim this far inside a constraint, so that rounding leaves them feasible
SHORTEST_STEP = 1e-11
BACKTRACKS = 12


class _Step(NamedTuple):
    step: Array
    multipliers: Array  # of the constraints
    slopes: Array  # at its start


def descend(optimizer: Optimizer, start: Array, evaluations: int) -> Search:
    """Go from `start` to a local minimum within the constraints, for about `evaluations` at most.

    It ends early where the functions are flat, rough or undefined. The optimizer notes the best point.
    Throughout, a point's measures are its value and then its constraints.
    """
    dim = optimizer.dim
    limit = optimizer.spent + evaluations
    x = (start - optimizer.box.low) / optimizer.box.unit
    (here,) = yield from _measure(optimizer, x[None])
    if np.isnan(here).any():
        return
    curvature = np.eye(dim)
    scale = np.ones(len(here))
    penalties = np.zeros(len(here) - 1)
    last: _Step | None = None
    while optimizer.spent + dim < limit:
        probes = np.where(x > 1 - PROBE, -PROBE, PROBE)
        probed = yield from _measure(optimizer, x + np.diag(probes))
        slopes = (probed - here).T / probes
        if np.isnan(slopes).any():
            return
        if last is None:  # no unit matters: each function starts with a slope of 1
            steepest = np.abs(slopes).max(axis=1)
            scale = np.where(steepest > 0, steepest, np.where(here == 0, 1, np.abs(here)))
        slopes /= scale[:, None]
        if last is not None:
            change = np.append(1, last.multipliers) @ (slopes - last.slopes)  # of the Lagrangian's slope
            curvature = _updated(curvature, last.step, change)

        solution = _newton_step(curvature, slopes, here[1:] / scale[1:] + MARGIN, x)
        if solution is None:
            return
        step, multipliers = solution
        penalties = np.maximum(1.5 * multipliers, (penalties + multipliers) / 2)
        accepted = yield from _backtrack(optimizer, x, step, here, scale, penalties)
        if accepted is None:
            break
        step, here = accepted
        x = (x + step).clip(0, 1)
        last = _Step(step, multipliers, slopes)
        if np.abs(step).max() < SHORTEST_STEP:
            break
    if last is not None:
        yield from _step_inside(optimizer, x, here, slopes, scale)


def _measure(optimizer: Optimizer, points: Array) -> Generator[Array, Array, Array]:
    """A row of measures for each point of the unit box. NaN where unusable."""
    fitness = yield optimizer.box.low + points * optimizer.box.span
    rule = optimizer.feasibility
    rows = np.column_stack([rule.values, rule.constraints]) if len(rule.weights) else fitness[:, None]
    return np.where((fitness[:, None] < np.inf) & (np.abs(rows) < HUGE), rows, np.nan)


def _backtrack(
    optimizer: Optimizer, x: Array, step: Array, here: Array, scale: Array, penalties: Array
) -> Generator[Array, Array, tuple[Array, Array] | None]:
    """Shorten the step until it lowers the value plus the penalties. Returns it, and the measures there."""
    for _ in range(BACKTRACKS):
        (there,) = yield from _measure(optimizer, (x + step).clip(0, 1)[None])
        excess = (np.maximum(there[1:], 0) - np.maximum(here[1:], 0)) / scale[1:]
        if (there[0] - here[0]) / scale[0] + penalties @ excess < 0:
            return step, there
        step = step * 0.3
    return None


def _step_inside(optimizer: Optimizer, x: Array, here: Array, slopes: Array, scale: Array) -> Search:
    """Steps along a curved constraint end just outside it, so aim ever further inside, whatever the value."""
    slopes[0] = 0
    for margin in MARGIN * 10.0 ** np.arange(6):
        if not (here[1:] > 0).any() or np.isnan(here).any():
            return
        solution = _newton_step(np.eye(len(x)), slopes, here[1:] / scale[1:] + margin, x)
        if solution is None:
            return
        x = (x + solution[0]).clip(0, 1)
        (here,) = yield from _measure(optimizer, x[None])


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
        normals = root @ np.vstack([slopes[1:], np.eye(dim), -np.eye(dim)]).T
        pull = root @ slopes[0]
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
