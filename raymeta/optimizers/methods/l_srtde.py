"""Stanovov and Semenkin (2024), following the authors' code.

A trial that succeeds joins the population at once, and the next trial may start from it. To evaluate many
trials together all the same, a generation's picks are drawn first. Each batch then holds every trial whose
agents no unfinished trial before it can replace. The result is that of evaluating them one by one.
"""

import math

import numpy as np

from raymeta.optimizers.adaptive import ShrinkingDE, lehmer_mean
from raymeta.optimizers.base import Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.compiled import compiled, helper
from raymeta.optimizers.loops import copy_row, cross, index, merged, normal_pair, redrawn, uniform
from raymeta.optimizers.moves import fittest
from raymeta.optimizers.parameters import parameter
from raymeta.optimizers.turns import take_turns

WAITING, RUNNING, LOST, WON, ENTERED = range(5)
TRIAL = np.dtype(
    [
        ("state", np.intp),
        ("parent", np.intp),  # this and x_1 are places among the recent agents
        ("first", np.intp),
        ("guide", np.intp),  # this and x_2 are ranks among the top agents
        ("second", np.intp),
        ("weight", float),  # F
        ("rate", float),  # CR, and once the trial is made, the share of its coordinates that were crossed
        ("key", float),  # of its further random numbers
        ("to_beat", float),
        ("value", float),
    ]
)


class LSRTDE(ShrinkingDE):
    """Differential evolution steered by its success rate; the winner of CEC2024."""

    _keeps_in_box = True
    agents_per_dimension = 20
    memory = parameter(5, 1, 10_000)

    def search(self) -> Search:
        x, f = yield from self.start()
        top, top_values = fittest(x, f, len(x))
        x, f = top.copy(), top_values.copy()  # the recent successes, which are replaced in rotation
        memory = np.ones(self.memory)
        slot = 0
        success_rate, cursor = 0.5, 0
        for _tau in self.schedule():
            count = min(len(x), self.evaluations - self.spent)
            trials = _draw(count, f.argsort(kind="stable"), memory, success_rate, self.rng.random())
            y = np.empty((count, self.dim))
            yield from take_turns(_advance, trials, y, x, f, cursor, top, self.bounds)

            size = self.current_population()
            won, values = _learn(trials, memory, slot)
            ranked = won[values.argsort(kind="stable")]
            top, top_values = merged(top, top_values, y, trials["value"], ranked, size)
            success_rate = len(won) / count
            cursor = (cursor + len(won)) % count % size
            if len(won):
                slot = (slot + 1) % self.memory
            if size < count:
                kept = f.argsort(kind="stable")[:size]
                kept.sort()
                x = x.take(kept, axis=0)
                f = f[kept]
            self.agents = x


@compiled
def _draw(count: int, order: Array, memory: Array, success_rate: float, key: float) -> Array:
    """The picks and settings of `count` trials. `order` lists the places of the recent agents, best first."""
    trials = np.zeros(count, TRIAL)
    agents = len(order)
    elite = max(2, int(0.7 * agents * math.exp(-7 * success_rate)))
    usual_weight = 0.4 + 0.25 * math.tanh(5 * success_rate)
    for i in range(count):
        trial = trials[i]
        at = 8 * i
        trial.parent = index(key, at, agents)
        trial.guide = index(key, at + 1, elite - (trial.parent < elite))
        trial.guide += trial.guide >= trial.parent  # here and below, step over the numbers already taken
        trial.first = trial.guide
        counter = at + 2
        while trial.first == trial.guide:
            # Inverts the distribution of the ranks, whose weights are exp(-3 rank / N).
            rank = math.log(1 + uniform(key, counter) * math.expm1(-3)) * (-agents / 3)
            trial.first = order[min(int(rank), agents - 1)]
            counter += 8 * count
        trial.second = index(key, at + 3, agents - 2)
        trial.second += trial.second >= min(trial.guide, trial.first)
        trial.second += trial.second >= max(trial.guide, trial.first)
        z1, z2 = normal_pair(key, at + 4)
        trial.weight = usual_weight + 0.02 * z1
        trial.rate = memory[index(key, at + 5, len(memory))] + 0.05 * z2
        trial.key = uniform(key, at + 6)
    return trials


@compiled
def _advance(
    trials: Array,
    y: Array,
    x: Array,
    f: Array,
    cursor: int,
    top: Array,
    bounds: Array,
    ran: Array,
    values: Array,
) -> Array:
    """Take in the points that `ran` and their values. Returns the next batch, which is empty at the end.

    y has a row for each trial, and `cursor` is the place of the generation's first success.
    """
    agents = len(x)
    row = 0
    ready = 0
    in_doubt = 0  # how many places from the cursor on the trials so far may yet replace
    for i in range(len(trials)):
        trial = trials[i]
        if trial.state == RUNNING:
            copy_row(y, i, ran, row)  # the caller may have moved the point
            trial.value = values[row]
            row += 1
            trial.state = WON if trial.value <= trial.to_beat else LOST
        if trial.state == WON and not in_doubt:
            copy_row(x, cursor, y, i)
            f[cursor] = trial.value
            trial.state = ENTERED
        if trial.state == WAITING:
            nearest = min(_ahead(trial.parent, cursor, agents), _ahead(trial.first, cursor, agents))
            if nearest >= in_doubt:
                trial.state = RUNNING
                ready += 1
        if trial.state == ENTERED:
            cursor = cursor + 1 if cursor + 1 < agents else 0
        elif trial.state != LOST:
            in_doubt += 1

    batch = np.empty((ready, x.shape[1]))
    row = 0
    for trial in trials:
        if trial.state == RUNNING:
            _make(batch, row, trial, x, top, bounds)
            trial.to_beat = f[trial.parent]
            row += 1
    return batch


@helper
def _ahead(place: int, cursor: int, agents: int) -> int:
    """How many successes must come before the one that replaces the agent at `place`."""
    return place - cursor if place >= cursor else place - cursor + agents


@helper
def _make(batch: Array, row: int, trial: np.record, x: Array, top: Array, bounds: Array) -> None:
    """x + F (p - x) + F (x_1 - x_2), crossed with x. A coordinate that leaves the box is redrawn."""
    dim = x.shape[1]
    parent, first = trial.parent, trial.first
    guide, second = trial.guide, trial.second
    weight, key = trial.weight, trial.key
    for j in range(dim):
        mutant = x[parent, j] + weight * (top[guide, j] - x[parent, j] + x[first, j] - top[second, j])
        batch[row, j] = mutant if bounds[j, 0] <= mutant <= bounds[j, 1] else redrawn(bounds, j, key, j)
    trial.rate = cross(batch, row, x, parent, trial.rate, key, dim) / dim


@compiled
def _learn(trials: Array, memory: Array, slot: int) -> tuple[Array, Array]:
    """Move the memory's slot halfway to the successes' CR. Returns these trials and their values."""
    won = np.flatnonzero(trials["state"] == ENTERED)
    if len(won):
        memory[slot] = (
            memory[slot] + lehmer_mean(trials["rate"], trials["to_beat"], trials["value"], 1.0)
        ) / 2
    return won, trials["value"][won]
