"""Which trials to stop early: those that are further behind than the eventual leaders were."""

import math
from bisect import bisect_left, bisect_right, insort
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from raymeta.search.curves import Curve, Opening, Standings, opening_of, rungs_for
from raymeta.search.trial import State, Trial

LEAST_SHARE = 0.25  # of the trials at a rung go on
# The leaders are the best few of the trials that went on from a rung. Those that were no worse there go on,
# and as many again, but at most this share of the rest.
MARGIN = 1 / 3
MOST_NOISES = 5  # the widest margin for noise, in mean rises of the best curve
# The first trials are scouts, which stop early however well they do: most would soon be beaten anyway.
SCOUT_SHARE, SCOUT_STEPS = 1 / 12, 4  # how far they get: the more of these, within a third of the steps
SCOUTING = 1.0  # what they take together, in whole trainings
SCOUTED_SPACE = 2000  # configs. In a smaller space a scout may be the best, and have no neighbour like it
# Now and then a trial is chosen from the results alone and runs to its end, as a check on the early losses.
CHECKS, LONGEST_PERIOD = 4, 64  # at least so many in a budget, and at most this many trials apart
RESULTS_PER_CHECK = 3  # and one for every so many trials that have run to their end
LEAST_OPENINGS = 5  # that differ, before two that agree are taken for the same training


@dataclass(frozen=True)
class Limits:
    """What a trial must do to go on. A trial on a worker takes these along.

    Attributes
    ----------
    losses : by step, the loss to reach by then.
    openings : those of trainings that need not be repeated.
    """

    losses: Mapping[int, float] = field(default_factory=dict)
    openings: frozenset[Opening] = frozenset()

    def stops(self, curve: dict[float, float]) -> bool:
        """Whether a trial should stop, now that it has reported the last of these losses by step."""
        if _last(curve) == math.inf:
            return True
        rung = _rung_just_passed(list(self.losses), curve)
        if rung is None:
            return False
        return min(curve.values()) > self.losses[rung] or opening_of(curve) in self.openings


class Pruner:
    """Follows the curves of a search whose whole trials take `steps`.

    Its methods go only by the trials whose numbers are below `before`. In a search that waits, those have all
    ended, so no clock decides.

    Parameters
    ----------
    configs : the size of the space.
    is_trusting : whether to take for granted that early losses predict late ones.
    """

    def __init__(self, steps: int, configs: float, is_trusting: bool = False) -> None:
        self._steps, self._configs, self._rungs = steps, configs, rungs_for(steps)
        self._is_trusting = is_trusting
        self._curves: dict[int, Curve] = {}
        self._changed: dict[int, Trial] = {}  # whose curves are read once they are needed
        self._spared: set[int] = set()  # the numbers of the trials that are never stopped
        self._checks: list[int] = []  # the numbers of the checks
        self._completed: list[int] = []  # and of the trials that have run to their end, sorted
        self._latest: tuple[int, Limits] | None = None  # of a trial, until another one changes

    def add(self, trial: Trial) -> None:
        """Learn of a trial from outside. A starting point runs to its end: the user wants its result."""
        self._changed[trial.number], self._latest = trial, None
        self._spared.add(trial.number)

    def note(self, trial: Trial) -> None:
        """Learn that a trial has started, reported or ended."""
        self._changed[trial.number] = trial
        if trial.state == State.COMPLETE and trial.curve:
            insort(self._completed, trial.number)
        if self._latest is not None and self._latest[0] != trial.number:
            self._latest = None

    def start(self, number: int, budget: int | None, before: float) -> None:
        """Learn that the sampler has proposed a trial."""
        if self._is_check(number, budget, before):
            self._checks.append(number)
            self._spared.add(number)

    def is_due(self, curve: dict[float, float]) -> bool:
        """Whether the last report of this curve may stop it."""
        return math.isinf(_last(curve)) or _rung_just_passed(self._rungs, curve) is not None

    def places(self, number: int, budget: int | None, before: float) -> dict[int, float] | None:
        """For the sampler, which is about to propose that trial. None until a curve is known."""
        curves = self._known(before)
        if not any(curve.step for curve in curves):
            return None
        return self._standings(curves).places(self._is_check(number, budget, before))

    def limits(self, number: int, budget: int | None, before: float, scouts: bool) -> Limits:
        """Those of a trial. Only a sampler that takes places has a use for `scouts`."""
        if number in self._spared:
            return Limits()
        if self._latest is None or self._latest[0] != number:
            # An infeasible trial must not set the bar for the feasible ones.
            others = [
                each for each in self._known(before) if each.number != number and not each.is_infeasible
            ]
            is_scout = scouts and self._is_scout(number, budget, others)
            self._latest = number, Limits(self._losses(others, is_scout), self._repeats(number, others))
        return self._latest[1]

    def _losses(self, others: Sequence[Curve], is_scout: bool) -> dict[int, float]:
        standings, margin = self._standings(others), _noise_margin(others)
        last_for_scouts = self._last_for_scouts() if is_scout else math.inf
        return {
            rung: _limit(standings.losses, index) + margin if index < last_for_scouts else -math.inf
            for index, rung in enumerate(self._rungs)
            if index >= standings.grace
        }

    def _known(self, before: float) -> list[Curve]:
        for number, trial in self._changed.items():
            self._curves[number] = Curve.of(trial.minimized(), self._rungs)
        self._changed.clear()
        return [curve for number, curve in self._curves.items() if number < before]

    def _standings(self, curves: Sequence[Curve]) -> Standings:
        return Standings(curves, self._rungs, self._steps, self._is_trusting)

    def _period(self, budget: int | None) -> int:
        """The most trials from one check to the next."""
        trials = min(budget or math.inf, self._configs)
        return max(int(min(trials / CHECKS, LONGEST_PERIOD)), 2)

    def _is_check(self, number: int, budget: int | None, before: float) -> bool:
        if self._is_trusting:
            return False
        last = self._checks[-1] if self._checks else 0
        owed = bisect_left(self._completed, before) // RESULTS_PER_CHECK
        return number - last >= self._period(budget) or owed > len(self._checks)

    def _is_scout(self, number: int, budget: int | None, others: Sequence[Curve]) -> bool:
        spent = sum(curve.step for curve in others)
        is_early = number < self._period(budget) and spent < SCOUTING * self._steps
        return is_early and self._configs > SCOUTED_SPACE and (budget or math.inf) >= 2 * CHECKS

    def _last_for_scouts(self) -> int:
        """The index of the rung at which they stop."""
        reach = max(SCOUT_SHARE * self._steps, min(SCOUT_STEPS, self._steps / 3))
        return max(bisect_right(self._rungs, reach) - 1, 0)

    def _repeats(self, number: int, others: Sequence[Curve]) -> frozenset[Opening]:
        """The openings of earlier trials that were not stopped, if equal openings mean equal trainings.

        They do not where settings act late, as a decay may, and the others are equal, as is usual in a grid.
        """
        if self._configs < math.inf or len({curve.opening for curve in others}) < LEAST_OPENINGS:
            return frozenset()
        opened = [curve for curve in others if curve.opening]
        endings = {(curve.opening, curve.result) for curve in opened if curve.is_finished}
        if len(dict(endings)) < len(endings):  # two that opened alike have ended apart
            return frozenset()
        earlier = [curve for curve in opened if curve.number < number and not curve.is_pruned]
        return frozenset(curve.opening for curve in earlier if curve.opening)


def _limit(losses: np.ndarray, rung: int) -> float:
    """The highest loss that goes on from a rung, going by the curves (trials, rungs + 1), best first."""
    reached = losses[~np.isnan(losses[:, rung])]
    if not len(reached):
        return math.inf
    ranked = np.sort(reached[:, rung])
    went_on = reached[~np.isnan(reached[:, rung + 1]), rung]
    leaders = went_on[: round(math.sqrt(len(went_on)))]
    last = int(ranked.searchsorted(leaders.max(), "right")) if len(leaders) else 1
    place = round(last + min(last, MARGIN * (len(ranked) - last)))
    return float(ranked[max(place, int(LEAST_SHARE * len(ranked))) - 1])


def _noise_margin(curves: Sequence[Curve]) -> float:
    """It widens with each finished training, as what is left to gain sinks into the noise."""
    finished = [curve for curve in curves if curve.is_finished]
    if not finished:
        return 0.0
    best = min(finished, key=lambda curve: curve.result)  # poor trainings may be far noisier
    return min(len(finished) - 1, MOST_NOISES) * best.noise


def _last(curve: dict[float, float]) -> float:
    return next(reversed(curve.values()))


def _rung_just_passed(rungs: Sequence[int], curve: dict[float, float]) -> int | None:
    steps = reversed(curve)
    passed, earlier = bisect_right(rungs, next(steps)), bisect_right(rungs, next(steps, 0))
    return rungs[passed - 1] if passed > earlier else None
