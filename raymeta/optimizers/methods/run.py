"""Ahmadianfar, Heidari, Gandomi, Chu and Chen (2021), following the authors' code.

Every move starts from the best point, which the trial just before it may have changed. So the trials wait
for each other, unless `batch` lets several agents move at once.
"""

import math

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.compiled import compiled, helper
from raymeta.optimizers.loops import clipped, copy_row, index, normal_pair, three_others, uniform
from raymeta.optimizers.moves import centre
from raymeta.optimizers.parameters import parameter
from raymeta.optimizers.turns import take_turns

# An agent's turn has up to three trials. Each state but the first and the last names the one that is running.
WAITING, MOVING, ENHANCING, RETRYING, DONE = range(5)
TURN = np.dtype(
    [
        ("state", np.intp),
        ("factor", float),  # S
        ("weight", float),  # one coordinate of w: the chance of a third trial
        ("row", np.intp),  # of its last trial in the batch
        ("won", bool),
    ]
)


class RUN(Optimizer):
    """Runge-Kutta optimizer: steps from a four-stage slope estimate, then trials about the best point."""

    _keeps_in_box = True
    min_population = 4
    batch = parameter(1, low=1)  # agents that move at once; the source has 1

    def search(self) -> Search:
        x, f = yield from self.start()
        steps = np.empty(x.shape)  # d
        for tau in self.schedule():
            turns = np.zeros(len(x), TURN)
            key = self.rng.random()
            yield from take_turns(_advance, turns, steps, x, f, centre(x), tau, self.bounds, self.batch, key)


@compiled
def _advance(
    turns: Array,
    steps: Array,
    x: Array,
    f: Array,
    mean: Array,
    tau: float,
    bounds: Array,
    batch: int,
    key: float,
    ran: Array,
    values: Array,
) -> Array:
    """Take in the points that `ran` and their values. Returns the next trials, and none at the end."""
    row = 0
    for i in range(len(x)):
        turn = turns[i]
        if WAITING < turn.state < DONE:
            turn.row = row
            turn.won = values[row] < f[i]
            if turn.won:
                copy_row(x, i, ran, row)
                f[i] = values[row]
            row += 1

    b = x[f.argmin()]  # every move is greedy, so an agent holds the best point
    y = np.empty((min(batch, len(x)), x.shape[1]))
    made = 0
    for i in range(len(x)):
        turn = turns[i]
        if turn.state == DONE or made == len(y):
            continue
        own_key = uniform(key, DONE * i + turn.state)
        draw = uniform(own_key, 0)
        if turn.state == WAITING:
            _move(y[made], turn, steps[i], x, f, i, b, mean, tau, bounds, own_key)
        elif turn.state == MOVING and draw < 0.5:
            _enhance(y[made], turn, x, i, b, tau, own_key)
        elif turn.state == ENHANCING and not turn.won and draw < turn.weight:
            _retry(y[made], turn, steps[i], x[i], ran[turn.row], b, own_key)
        else:
            turn.state = DONE
            continue
        for j in range(x.shape[1]):
            y[made, j] = clipped(y[made, j], bounds, j)
        turn.state += 1
        made += 1
    return y[:made]


@helper
def _move(
    y: Array,
    turn: np.record,
    step: Array,
    x: Array,
    f: Array,
    i: int,
    b: Array,
    mean: Array,
    tau: float,
    bounds: Array,
    key: float,
) -> None:
    """The first trial: a Runge-Kutta step from near the agent or from b. It sets S, and d in `step`."""
    turn.factor = size = 20 * (2 * uniform(key, 1) - 1) * math.exp(-12 * tau)
    pull = uniform(key, 2)
    drift = uniform(key, 3) * math.exp(-4 * tau)
    for j in range(len(y)):
        at = 16 + 8 * j
        wander = x[i, j] - uniform(key, at) * (bounds[j, 1] - bounds[j, 0])
        step[j] = (
            2 * uniform(key, at + 1) * uniform(key, at + 2) * abs(b[j] - pull * mean[j] + drift * wander)
        )

    first, second, third = three_others(key, 4, len(x), i)
    rival = first if f[first] <= f[second] else second
    rival = rival if f[rival] <= f[third] else third
    better, worse = (i, rival) if f[i] < f[rival] else (rival, i)
    _runge_kutta(y, x[better], x[worse], step, uniform(key, 7))

    near_own = uniform(key, 8) < 0.5
    stretch = 2 * uniform(key, 9) * size
    for j in range(len(y)):
        at = 16 + 8 * j
        mixed = x[i, j] if uniform(key, at + 3) < 0.5 else x[first, j]
        origin, way = (mixed, b[j] - mixed) if near_own else (b[j], x[first, j] - x[second, j])
        z, sign = normal_pair(key, at + 4)
        y[j] = origin * (1 + math.copysign(stretch, sign)) + size * y[j] + (0.5 + 0.1 * z) * way


@helper
def _enhance(y: Array, turn: np.record, x: Array, i: int, b: Array, tau: float, key: float) -> None:
    """The second trial, "enhanced solution quality": about a point between b and the mean of three agents."""
    first, second, third = three_others(key, 1, len(x), i)
    widest = 2 * math.exp(-5 * tau * uniform(key, 4))
    direction = index(key, 5, 3) - 1
    for j in range(len(y)):
        at = 16 + 4 * j
        w = widest * uniform(key, at)
        z = normal_pair(key, at + 1)[0]
        c = (x[first, j] + x[second, j] + x[third, j]) / 3
        g = c + uniform(key, at + 2) * (b[j] - c)
        if w < 1:
            y[j] = g + direction * w * abs(g - c + z)
        else:
            y[j] = g - c + direction * w * abs(2 * uniform(key, at + 3) * g - c + z)
    turn.weight = widest * uniform(key, 16 + 4 * index(key, 6, len(y)))


@helper
def _retry(y: Array, turn: np.record, step: Array, own: Array, failed: Array, b: Array, key: float) -> None:
    """The third trial, from the second one, which has `failed`."""
    _runge_kutta(y, own, failed, step, uniform(key, 1))
    share = uniform(key, 2)
    for j in range(len(y)):
        y[j] = share * failed[j] + turn.factor * (y[j] + 2 * uniform(key, 3 + j) * b[j] - failed[j])


@helper
def _runge_kutta(slope: Array, p: Array, q: Array, d: Array, key: float) -> None:
    """(K1 + 2 K2 + 2 K3 + K4) / 6, with K = (u (q + h W d K') - C p - h V d K') / 2 after K'."""
    u1 = uniform(key, 0)
    u2 = uniform(key, 1)
    u3 = uniform(key, 2)
    u4 = uniform(key, 3)
    c = uniform(key, 4) * (1 + index(key, 5, 2))
    for j in range(len(slope)):
        v = uniform(key, 6 + 2 * j) * d[j]
        w = uniform(key, 7 + 2 * j) * d[j]
        k1 = (u1 * q[j] - c * p[j]) / 2
        k2 = (u2 * (q[j] + w * k1 / 2) - c * p[j] - v * k1 / 2) / 2
        k3 = (u3 * (q[j] + w * k2 / 2) - c * p[j] - v * k2 / 2) / 2
        k4 = (u4 * (q[j] + w * k3) - c * p[j] - v * k3) / 2
        slope[j] = (k1 + 2 * k2 + 2 * k3 + k4) / 6
