"""Sequential quadratic programming (Powell 1978) on finite differences, as steps of a search.

Without constraints it is BFGS within the box. SciPy's SLSQP calls its function itself, so it can neither
pause for a batch nor keep to a budget.

Throughout, points lie in the unit box, and a point's measures are its value and then its constraints.
"""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.moves import HUGE

MOST_DIM = 200  # in more dimensions, the model takes too long to solve
PROBE = 1e-8  # the length of a finite difference along an axis
PROBE_SHARE = 1e-4  # that of any other, as a share of the last step
EDGE = 1e-6  # a coordinate this near a bound is probed along its axis
ROUNDING = 1e-15  # the relative error of a number
MARGIN = 1e-13  # steps aim this far inside a constraint, so that rounding leaves them feasible
SHORTEST_STEP = 1e-14
LINE_TRIALS = 12
SUFFICIENT = 1e-4  # the share of the promised fall that a step must bring (Armijo), which noise does not
NEGLIGIBLE = 1e-12  # at a minimum, the model promises a fall of at most this share of the value
# A descent gives up if it is behind by more than HOPE times what its last RECENT steps have gained.
HOPE, RECENT = 30, 3


class Step(NamedTuple):
    way: Array
    stretch: float  # its length, where the step that the model proposed has 1
    multipliers: Array  # of the constraints
    slopes: Array  # at its start


class Descent:
    """The way from `start` to a local minimum within the constraints. The optimizer notes the best point.

    Attributes
    ----------
    x : where it has come to.
    curvature : its estimate of the Hessian there, up to a factor.
    last : its last step, if it has made one.
    ended : whether it can go no further: at a minimum, or where the functions are flat, rough or undefined.
    """

    def __init__(self, optimizer: Optimizer, start: Array) -> None:
        self.x = optimizer.box.to_unit(start)
        self.curvature = np.eye(optimizer.dim)
        self.last: Step | None = None
        self.ended = False
        self._optimizer = optimizer
        self._here = np.empty(0)  # the measures at x
        self._values: list[float] = []  # at the start, and after each step
        self._scale = np.empty(0)  # each measure's steepest slope at the start, so that no unit matters
        self._penalties = np.empty(0)  # what a violation of each constraint costs in a line search
        self._promised = math.inf  # the fall in value that the model last expected

    @property
    def converged(self) -> bool:
        """Whether it has ended at a minimum, and not for want of usable slopes."""
        if not self.ended or self.last is None:
            return False
        size = abs(self._values[-1]) + 1e-8 * (self._values[0] - self._values[-1])  # the minimum may be 0
        return self._promised < NEGLIGIBLE * size

    @property
    def steps(self) -> int:
        return len(self._values) - 1

    def run(self, evaluations: float, to_beat: float = math.inf) -> Search:
        """Descend for about `evaluations` at most, and while there is hope of a value below `to_beat`."""
        optimizer = self._optimizer
        limit = optimizer.spent + evaluations
        if not self._values:
            (self._here,) = yield from self._measure(self.x[None])
            self._values.append(self._here.item(0))
            self.ended = bool(np.isnan(self._here).any())
        while not self.ended and optimizer.spent + optimizer.dim < limit and not self._trails(to_beat):
            moved = yield from self._advance()
            self.ended = not moved
        if self.last is not None:
            yield from self._step_inside(self.last.slopes)

    def _trails(self, to_beat: float) -> bool:
        values = self._values
        return len(values) > RECENT and values[-1] - to_beat > HOPE * (values[-1 - RECENT] - values[-1])

    def _advance(self) -> Generator[Array, Array, bool]:
        """Measure the slopes, learn from them and take a step. Returns whether it has moved."""
        slopes = yield from self._slopes()
        if slopes is None:
            return False
        if self.last is None:
            steepest = np.abs(slopes).max(axis=1)
            self._scale = np.where(steepest > 0, steepest, np.where(self._here == 0, 1, np.abs(self._here)))
            self._penalties = np.zeros(len(slopes) - 1)
        slopes /= self._scale[:, None]
        if self.last is not None:
            changes = slopes - self.last.slopes
            change = changes[0] + self.last.multipliers @ changes[1:]  # of the Lagrangian's slope
            self.curvature = _updated(self.curvature, self.last, change)

        solution = _newton_step(self.curvature, slopes, self._here[1:] / self._scale[1:] + MARGIN, self.x)
        if solution is None:
            return False
        way, multipliers = solution
        start = self.x
        if len(multipliers):
            self._penalties = np.maximum(1.5 * multipliers, (self._penalties + multipliers) / 2)
            stretch = yield from self._backtrack(way)
        else:
            self._promised = -float(slopes[0] @ way) * self._scale.item(0)
            stretch = yield from self._search_line(way)
        if not stretch:
            return False
        self._values.append(self._here.item(0))
        self.last = Step(self.x - start, stretch, multipliers, slopes)
        return np.abs(self.last.way).max() > SHORTEST_STEP

    def _measure(self, points: Array) -> Generator[Array, Array, Array]:
        """A row of measures for each point. NaN where unusable."""
        rule = self._optimizer.feasibility
        fitness = yield self._optimizer.box.from_unit(points)
        if not len(rule.weights):
            return np.where(np.abs(fitness) < HUGE, fitness, np.nan)[:, None]
        rows = np.column_stack([rule.values, rule.constraints])
        return np.where((fitness[:, None] < np.inf) & (np.abs(rows) < HUGE), rows, np.nan)

    def _slopes(self) -> Generator[Array, Array, Array | None]:
        """(measures, dim), by forward differences. None if they cannot be had."""
        try:
            points = self.x + self._probes()
            rises = (yield from self._measure(points)) - self._here
            slopes = np.linalg.solve(points - self.x, rises).T  # by the probes as they have been rounded
        except np.linalg.LinAlgError:
            return None
        return slopes if np.isfinite(slopes).all() else None

    def _probes(self) -> Array:
        """(dim, dim): the steps by which to measure the slopes.

        Along an axis, a valley's steep walls hide the slope of its floor. So once there is a model, the
        probes are conjugate directions along which it bends equally. Constraints bend in their own ways.
        """
        probes = np.diag(np.where(self.x > 1 - EDGE, -PROBE, PROBE))
        room = np.minimum(self.x, 1 - self.x)
        free = (room > EDGE).nonzero()[0]
        if self.last is None or len(self._here) > 1 or not len(free):
            return probes
        block = free[:, None], free
        directions = np.linalg.inv(np.linalg.cholesky(self.curvature[block]))
        last_bend = self.last.way @ self.curvature @ self.last.way
        noise = ROUNDING * abs(self._values[-1]) / self._scale[0]
        length = math.sqrt(max(PROBE_SHARE**2 * last_bend, noise))
        reach = np.abs(directions)
        shortest = ROUNDING / reach.max(axis=1)
        longest = 1 / (reach / room[free]).max(axis=1)  # that stays in the box
        probes[block] = directions * np.minimum(np.maximum(length, shortest), longest)[:, None]
        return probes

    def _search_line(self, way: Array) -> Generator[Array, Array, float]:
        """Move to about the lowest value along `way`, by parabolas. Returns how far, or 0 if none is lower.

        A trial costs far less than the next slopes do, and BFGS learns much faster from good steps.
        """
        start, value = self.x, self._values[-1]
        if self._promised <= ROUNDING / 10 * abs(value):
            return 0.0
        stretch = 1.0
        taken = 0.0
        for _ in range(LINE_TRIALS):
            point = (start + stretch * way).clip(0, 1)
            (there,) = yield from self._measure(point[None])
            linear_fall = self._promised * stretch
            bend = there.item(0) - value + linear_fall
            to_vertex = math.inf if bend <= 0 else linear_fall / (2 * bend)  # as a multiple of this trial
            if there[0] < min(self._here[0], value - SUFFICIENT * linear_fall):
                self.x, self._here, taken = point, there, stretch
                if 1 / 1.3 < to_vertex < 1.3:
                    break
                stretch *= min(to_vertex, 5)
            elif taken:
                break
            else:
                stretch *= min(to_vertex, 0.5) if to_vertex > 0.1 else 0.1  # also after NaN
        return taken

    def _backtrack(self, way: Array) -> Generator[Array, Array, float]:
        """Move along `way` to where the value plus the penalties is lower. Returns how far, or 0."""
        here, scale = self._here, self._scale
        for stretch in 0.3 ** np.arange(LINE_TRIALS):
            point = (self.x + stretch * way).clip(0, 1)
            (there,) = yield from self._measure(point[None])
            excess = (np.maximum(there[1:], 0) - np.maximum(here[1:], 0)) / scale[1:]
            if (there[0] - here[0]) / scale[0] + self._penalties @ excess < 0:
                self.x, self._here = point, there
                return stretch
        return 0.0

    def _step_inside(self, slopes: Array) -> Search:
        """Steps along a curved constraint end just outside it: aim ever further inside, at any value."""
        dim = len(self.x)
        slopes = np.vstack([np.zeros(dim), slopes[1:]])
        for margin in MARGIN * 10.0 ** np.arange(6):
            constraints = self._here[1:] / self._scale[1:]
            if not (constraints > 0).any() or np.isnan(self._here).any():
                return
            solution = _newton_step(np.eye(dim), slopes, constraints + margin, self.x)
            if solution is None:
                return
            self.x = (self.x + solution[0]).clip(0, 1)
            (self._here,) = yield from self._measure(self.x[None])


def _updated(curvature: Array, step: Step, change: Array) -> Array:
    """The BFGS update for this change of slope, damped so that the matrix stays positive definite."""
    expected = curvature @ step.way
    bend, seen = step.way @ expected, step.way @ change
    if not bend > 0:
        return curvature
    least = 0.2 * bend / max(step.stretch, 1)  # a stretched step has shown that the model bends too much
    if seen < least:
        change = expected + (bend - least) / (bend - seen) * (change - expected)
        seen = least
    return curvature + change[:, None] * change / seen - expected[:, None] * expected / bend


def _newton_step(curvature: Array, slopes: Array, constraints: Array, x: Array) -> tuple[Array, Array] | None:
    """The step that minimises the quadratic model within the linear constraints, and their multipliers."""
    try:
        if not len(constraints):
            way = -np.linalg.solve(curvature, slopes[0])
            if np.abs(x + way - 0.5).max() <= 0.5:
                return way, constraints
        return _limited_step(curvature, slopes, constraints, x)
    except (np.linalg.LinAlgError, RuntimeError, ValueError):  # the model has degenerated
        return None


def _limited_step(
    curvature: Array, slopes: Array, constraints: Array, x: Array
) -> tuple[Array, Array] | None:
    """That step as a least distance, by non-negative least squares (Lawson and Hanson 1974, chapter 23).

    Where the linear constraints contradict each other, only a share of each violation is removed.
    """
    from scipy.optimize import nnls  # takes a while to import

    dim = len(x)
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
    return None
