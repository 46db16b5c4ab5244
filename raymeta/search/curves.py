"""What the learning curves of a search say: how its trials rank, and from which step on that can be told."""

import math
from bisect import bisect_right
from collections.abc import Hashable, Mapping, Sequence
from itertools import islice, pairwise
from typing import NamedTuple, Self

import numpy as np

from raymeta.search.trial import State, Trial

FIRST_RUNG, LAST_RUNG, RUNG_RATIO = 1 / 50, 0.85, math.sqrt(2)  # the first two are shares of the steps
OPENING = 3  # reports. Fewer agree too often by chance, as where a loss counts errors
# Trainings have not begun while none is this share below the usual first loss, up to this share of the steps.
LEAST_PROGRESS, LONGEST_DELAY = 0.005, 1 / 3
WINNERS, FAR_BEHIND = 3, 0.35  # a rung misleads if this share of trials were ahead of one of the best few
REVERSAL = 1.5  # or if its rank correlation with the results is so many standard errors below zero
LEAST_TRIALS = 8  # from which such a share means something

Opening = tuple[float, ...]


def rungs_for(steps: int) -> list[int]:
    """The steps at which trials are compared, such as 1, 2, 3, 4, 6, 8, 11, 16, 23 and 32 of 50."""
    rung, rungs = max(FIRST_RUNG * steps, 1), set()
    while round(rung) < LAST_RUNG * steps:
        rungs.add(round(rung))
        rung *= RUNG_RATIO
    return sorted(rungs)


def opening_of(curve: Mapping[float, float]) -> Opening | None:
    """The first losses, if they are enough to know a training by."""
    opening = tuple(islice(curve.values(), OPENING))
    return opening if len(set(opening)) == OPENING else None


def _noise(curve: Mapping[float, float]) -> float:
    rises = [after - before for before, after in pairwise(curve.values()) if before < after < math.inf]
    return sum(rises) / len(curve) if rises else 0.0


class Curve(NamedTuple):
    """A trial as it is compared with others."""

    number: int
    losses: list[float]  # its lowest by each rung, then its result. NaN where it did not get that far
    step: float  # its last
    noise: float  # the mean rise of its loss from one report to the next
    opening: Opening | None
    is_pruned: bool
    is_infeasible: bool

    @classmethod
    def of(cls, trial: Trial, rungs: Sequence[int]) -> Self:
        """For a trial whose values are losses."""
        losses: list[float] = []
        lowest, step = math.nan, 0.0
        for step, loss in trial.curve.items():
            if loss < lowest or math.isnan(lowest):
                lowest = loss
            losses += [lowest] * (bisect_right(rungs, step) - len(losses))
        is_complete = trial.state == State.COMPLETE
        # A training that ends by itself stays where it is.
        losses += [lowest if is_complete else math.nan] * (len(rungs) - len(losses))
        losses.append(trial.value if is_complete else math.nan)
        is_infeasible = bool(trial.values) and not trial.feasible
        is_pruned = trial.state == State.PRUNED
        return cls(
            trial.number, losses, step, _noise(trial.curve), opening_of(trial.curve), is_pruned, is_infeasible
        )

    @property
    def result(self) -> float:
        return self.losses[-1]

    @property
    def is_finished(self) -> bool:
        """Whether it has both a curve and a result."""
        return self.step > 0 and not math.isnan(self.result)

    @property
    def identity(self) -> Hashable:
        """The same for two trainings that went alike, such as from settings that are rounded alike."""
        return self.opening or tuple(loss for loss in self.losses if not math.isnan(loss))


class Standings:
    """Ranks trials that stopped at different steps, from ranks alone, so that no curve's shape is assumed.

    All start in their order at the first rung. At each later one, those that reached it trade their places
    among themselves. So a stopped trial keeps the place that it had, whatever the others gain.

    Attributes
    ----------
    losses : (trials, rungs + 1), the `Curve.losses` of the distinct trainings, best first.
    grace : how many of the first rungs say nothing of the results.
    """

    def __init__(
        self, curves: Sequence[Curve], rungs: Sequence[int], steps: int, is_trusting: bool = False
    ) -> None:
        self._originals = _originals(curves)
        distinct = [curve for curve in curves if self._originals[curve.number] == curve.number]
        losses = np.array([curve.losses for curve in distinct]).reshape(len(distinct), len(rungs) + 1)
        numbers = np.array([curve.number for curve in distinct], int)
        has_losses = ~np.isnan(losses).all(axis=1)
        losses, numbers = losses[has_losses], numbers[has_losses]

        orders = _orders(losses)
        delay = bisect_right(rungs, LONGEST_DELAY * steps)
        misleading = 0 if is_trusting else _misleading_rungs(losses, orders)
        self.grace = max(_idle_rungs(losses[:, :delay]), misleading)
        self.losses, self._numbers = losses[orders[-1]], numbers[orders[-1]]

    def places(self, results_only: bool = False) -> dict[int, float]:
        """By number, the share of the trials that rank ahead. Those that say nothing yet are left out."""
        losses = self.losses[:, -1 if results_only else self.grace :]
        says_something = ~np.isnan(losses).all(axis=1)
        losses, numbers = losses[says_something], self._numbers[says_something]
        if self.grace or results_only:
            numbers = numbers[_orders(losses)[-1]]
        places = {number: (rank + 0.5) / len(numbers) for rank, number in enumerate(numbers.tolist())}
        return {number: places[first] for number, first in self._originals.items() if first in places}


def _originals(curves: Sequence[Curve]) -> dict[int, int]:
    """For each trial, its own number or, if it was stopped as it repeated a training, that one's."""
    longest: dict[Hashable, Curve] = {}
    identities = [curve.identity for curve in curves]
    for curve, identity in zip(curves, identities, strict=True):
        if identity not in longest or curve.step > longest[identity].step:
            longest[identity] = curve
    return {
        curve.number: longest[identity].number if curve.is_pruned else curve.number
        for curve, identity in zip(curves, identities, strict=True)
    }


def _orders(losses: np.ndarray) -> list[np.ndarray]:
    """The rows from best to worst, as of each column."""
    has_reached = ~np.isnan(losses)
    # A result from elsewhere has no curve. Such results start spread evenly among the others.
    start = np.empty(len(losses))
    for kind in (has_reached[:, 0], ~has_reached[:, 0]):
        count = int(kind.sum())
        start[kind] = (np.arange(count) + 0.5) / max(count, 1)
    order, orders = start.argsort(kind="stable"), []
    for column, reached in zip(losses.T, has_reached.T, strict=True):
        places = reached[order]
        rows = order[places]
        order = order.copy()
        order[places] = rows[column[rows].argsort(kind="stable")]
        orders.append(order)
    return orders


def _idle_rungs(losses: np.ndarray) -> int:
    """How many rungs pass before any training gets anywhere. Until then, losses differ by chance."""
    first = np.sort(losses[:, :1][np.isfinite(losses[:, :1])])
    if len(first) < 2:
        return 0
    usual = first[3 * len(first) // 4]
    return int(np.count_nonzero(np.fmin.reduce(losses) > usual - LEAST_PROGRESS * abs(usual)))


def _misleading_rungs(losses: np.ndarray, orders: list[np.ndarray]) -> int:
    """How many rungs pass before the trainings that ran to their end rank somewhat as they did there."""
    finished = np.flatnonzero(~np.isnan(losses[:, 0]) & ~np.isnan(losses[:, -1]))
    count = len(finished)
    if count < 2 or len(orders) == 1 or len(losses) < LEAST_TRIALS:
        return 0
    finished = finished[losses[finished, -1].argsort(kind="stable")]
    ahead = np.argsort(orders[:-1], axis=1)[:, finished]  # (rungs, finished)
    came_from_behind = ahead[:, : min((count + 1) // 2, WINNERS)].max(axis=1) > FAR_BEHIND * len(losses)
    # Only trials near the front get to finish. If the slower of them end better, so may those beyond.
    shifts = ahead.argsort(axis=1) - np.arange(count)
    spearman = 1 - 6 * np.square(shifts).sum(axis=1) / (count**3 - count)
    is_reversed = spearman * math.sqrt(count - 1) < -REVERSAL
    misleading = np.flatnonzero(came_from_behind | is_reversed)
    return int(misleading[-1]) + 1 if len(misleading) else 0
