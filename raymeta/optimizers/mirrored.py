"""An evolution strategy for very many dimensions, whose populations are made from seeds.

Its slope comes from mirrored samples and their ranks (Salimans et al. 2017), and its steps have a set length
and momentum, as in ClipUp (Toklu et al. 2020). The rules for the radius are our own. It knows no bounds, and
takes all coordinates to be in units in which a change of 1 is large. benchmarks/evolve.py names the tasks on
which the constants were chosen.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from raymeta.optimizers.box import Array

FIRST_RADIUS = 0.6
STEP = 0.06  # in radii, for one pair; more pairs know the slope better, and step further
MOMENTUM = 0.7
FADING = 0.375  # the radius falls with this power of the budget that is left, and the step with twice that

# The radius settles where a share of the samples beats the centre of a while ago. Against the present centre,
# as in the one-fifth rule, it would shrink too early: networks gain from steps that are too long at first.
SUCCESS, LAG, RADIUS_RATE = 0.3, 0.85, 0.15
FIRST_SUCCESS = 0.2  # until more than this share beats the start, the radius halves and the centre stays

# Noise and plateaus would let the radius grow for ever, so it has a ceiling. That rises only while the
# function is nearly linear: when the centre lies between the two samples of most pairs.
LINEAR, CEILING_RISE, CEILING_FALL = 0.8, 2.0, 0.2
LEAST_RADIUS, MOST_RADIUS = 1e-20, 1e12

ODD_BYTES = np.uint64(0x0101010101010101)
BYTE_DEVIATION = math.sqrt((128**2 - 1) / 3)  # of the odd numbers from -127 to 127
MOST_SHIFT = 4096  # between one direction and the next, in the table that they share


def usual_population(evaluations: int) -> int:
    """The centre and its pairs. A larger budget buys both more generations and better slopes."""
    pairs = round(math.sqrt(evaluations) / 6)
    return 1 + 2 * min(max(pairs, 3), 100)


@dataclass(frozen=True)
class MirroredPoints:
    """A population that is made only when sliced: the centre, then pairs on opposite sides of it."""

    centre: Array
    radius: float  # the standard deviation of each coordinate
    seed: int
    count: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, rows: slice) -> Array:
        start, stop, _ = rows.indices(self.count)
        members = np.arange(start, stop)
        pairs = np.maximum(members - 1, 0) // 2
        signs = np.where(members % 2, 1, -1) * (members > 0)
        points = self._directions[pairs].astype(self.centre.dtype)
        points *= (signs * self.radius / BYTE_DEVIATION).astype(points.dtype)[:, None]
        points += self.centre
        return points

    def combined(self, weights: Array) -> Array:
        """The weighted sum of the first pairs' directions, each of which has a standard deviation of 1."""
        weights = (weights / BYTE_DEVIATION).astype(self.centre.dtype)
        total = np.empty_like(self.centre)
        for start in range(0, len(total), MOST_SHIFT):  # in blocks that stay in the cache
            columns = slice(start, start + MOST_SHIFT)
            total[columns] = weights @ self._directions[: len(weights), columns]
        return total

    def __reduce__(self) -> tuple[Any, ...]:
        return MirroredPoints, (self.centre, self.radius, self.seed, self.count)  # without the directions

    @cached_property
    def _directions(self) -> Array:
        """(pairs, dim) uniform, odd bytes. In many dimensions they serve as well as normal numbers.

        Long rows are shifted windows on one table. They are as uncorrelated as separate draws, and cost one.
        """
        dim = len(self.centre)
        shift = min(dim, MOST_SHIFT)
        length = dim + shift * max(self.count // 2 - 1, 0)
        words = np.random.SFC64(self.seed).random_raw(length // 8 + 1)
        words |= ODD_BYTES
        return sliding_window_view(words.view(np.int8)[:length], dim)[::shift]


class MirroredStrategy:
    """Ask and tell, from a centre at the origin. Time and memory are linear in `dim`."""

    def __init__(
        self, dim: int, evaluations: int, population: int, rng: np.random.Generator, dtype: DTypeLike = float
    ) -> None:
        self.centre = np.zeros(dim, dtype)
        self._velocity = np.zeros(dim, dtype)
        self._evaluations = evaluations
        self._population = population
        self._rng = rng
        self._spent = 0
        self._radius = FIRST_RADIUS
        self._ceiling = 1.0
        self._has_set_out = False
        self._centre_values: list[float] = []

    def ask(self) -> MirroredPoints:
        """The next population, which holds until `tell`."""
        count = min(self._population, self._evaluations - self._spent)
        seed = int(self._rng.integers(2**63))
        self._asked = MirroredPoints(self.centre, self._radius * self._fade(), seed, count)
        return self._asked

    def tell(self, values: Array) -> None:
        """Take the population's values, with infinity for a failure."""
        pairs = (len(values) - 1) // 2
        if pairs:
            self._learn(values[0], values[1 : 1 + 2 * pairs].reshape(pairs, 2))
        self._spent += len(values)

    def _fade(self) -> float:
        return (1 - self._spent / self._evaluations) ** FADING

    def _learn(self, centre_value: float, pair_values: Array) -> None:
        if centre_value == math.inf and self._velocity.any():
            self._step_back()
            return
        self._centre_values.append(centre_value)
        earlier = self._centre_values[int(LAG * (len(self._centre_values) - 1))]
        wins = np.count_nonzero(pair_values < earlier) + np.count_nonzero(pair_values == earlier) / 2
        success = wins / pair_values.size
        self._has_set_out = self._has_set_out or bool(success > FIRST_SUCCESS)
        if not self._has_set_out:
            self._set_radius(self._radius / 2)
            return
        self._step(pair_values)
        self._move_ceiling(centre_value, pair_values)
        self._set_radius(self._radius * math.exp(RADIUS_RATE * (success - SUCCESS)))

    def _step(self, pair_values: Array) -> None:
        ordered = np.sort(pair_values, axis=None)
        ranks = ordered.searchsorted(pair_values) + ordered.searchsorted(pair_values, "right")  # ties share
        leads = ranks[:, 1] - ranks[:, 0]
        self._velocity *= MOMENTUM
        if leads.any():
            length = STEP * math.sqrt(len(leads)) * self._asked.radius * self._fade()
            self._velocity += self._asked.combined(leads * (length / math.sqrt(leads @ leads)))
        self.centre += self._velocity

    def _step_back(self) -> None:
        """Undo the step that led to where the function fails."""
        self.centre -= self._velocity
        self._velocity[:] = 0
        self._set_radius(self._radius / 2)

    def _move_ceiling(self, centre_value: float, pair_values: Array) -> None:
        is_between = (pair_values.min(axis=1) < centre_value) & (centre_value < pair_values.max(axis=1))
        excess = np.count_nonzero(is_between) / len(is_between) - LINEAR
        if excess < 0:
            self._ceiling = max(self._ceiling * math.exp(CEILING_FALL * excess), 1.0)
        elif self._radius == self._ceiling:
            self._ceiling = min(self._ceiling * math.exp(CEILING_RISE * excess), MOST_RADIUS)

    def _set_radius(self, radius: float) -> None:
        self._radius = min(max(radius, LEAST_RADIUS), self._ceiling)
