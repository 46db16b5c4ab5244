"""The state of a search in Tune: a driver, and which of its trials each of Tune's stands for."""

import math
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from raymeta.errors import UserError
from raymeta.search.driver import Driver
from raymeta.search.samplers.base import Sampler
from raymeta.search.samplers.grid import GridSampler, cell_of
from raymeta.search.strategy import Strategy
from raymeta.search.trial import State, Trial
from raymeta.seeds import derive_seed
from raymeta.tune.space import TuneSpace


class Experiment:
    """Runs in rounds, each with a budget and a new sampler that starts from all the earlier trials.

    If it is `endless`, a round twice as long follows each.
    """

    def __init__(
        self, strategy: Strategy, space: TuneSpace, evaluations: int, outside: Sequence[Trial], endless: bool
    ) -> None:
        self.strategy, self.space, self.endless = strategy, space, endless
        self.awaited: dict[str, Trial] = {}  # by Tune's id
        self.issued = 0
        self._returned: deque[Trial] = deque()  # that Tune has lost
        self._stopped: list[Trial] = []  # from outside, yet as far on as any trial so far
        self._highest = -math.inf  # fidelity
        self._budget, self._round = evaluations, 0
        starts = [trial for trial in outside if trial.state == State.RUNNING]
        known = [trial for trial in outside if trial.state != State.RUNNING]
        sampler, lag = self._sampler(starts, len(known))
        self.driver, self.is_exact = Driver(sampler, evaluations, lag), lag is not None
        for trial in [*known, *starts]:
            self.driver.add(trial)

    @property
    def done(self) -> bool:
        goes_on = self.awaited or self._returned or (self.endless and self.driver.left <= 0)
        return self.driver.done and not goes_on

    def ask(self, trial_id: str) -> Trial | None:
        if self.endless and self.driver.left <= 0 and not (self.is_exact and self.awaited):
            self.extend(2 * self._budget)
        trial = self._returned.popleft() if self._returned else self.driver.ask()
        if trial is not None:
            self.awaited[trial_id] = trial
            self.issued += 1
        return trial

    def extend(self, evaluations: int) -> None:
        self._budget, self._round = evaluations, self._round + 1
        sampler, lag = self._sampler([], len(self.driver.log))
        self.driver.extend(sampler, evaluations, lag)
        self.is_exact = lag is not None

    def take_back(self, trial_id: str) -> None:
        """Offer a trial again."""
        self._returned.append(self.awaited.pop(trial_id))
        self.issued -= 1

    def reach(self, fidelity: float) -> None:
        """Note how far a trial has come. Those that were stopped short of that were stopped early."""
        if fidelity > self._highest:
            self._highest = fidelity
            while self._stopped:
                (trial := self._stopped.pop()).state = State.PRUNED
                self.driver.tell(trial)

    def tell(self, trial: Trial, ended_itself: bool) -> None:
        """Note a result. A scheduler stops finished trials too, so fidelity tells them from the pruned."""
        if trial.values and trial.fidelity is not None:
            self.reach(trial.fidelity)
            if not ended_itself and trial.fidelity < self._highest:
                trial.state = State.PRUNED
            elif not ended_itself:
                self._stopped.append(trial)
        self.driver.tell(trial)

    def results_within(self, space: TuneSpace) -> list[Trial]:
        """The trials that have ended and lie in another space, in its terms."""
        trials = []
        for trial in self.driver.log.ended():
            with suppress(UserError):
                same = space.known(self.space.config(trial.parameters, constants=False))
                trials.append(replace(trial, parameters=same.parameters, point=same.point))
        return trials

    def _sampler(self, starts: Sequence[Trial], earlier: int) -> tuple[Sampler, float | None]:
        strategy, cells = self.strategy, self.space.grid
        if self._round:
            strategy = replace(strategy, seed=derive_seed(strategy.seed, "round", self._round))
        if cells == [{}]:
            return strategy.sampler(self._budget, len(starts), earlier)
        if self._budget < len(cells):
            raise UserError(
                f"The grid has {len(cells)} cells, which share {self._budget} trials. With MetaSearch, "
                f"num_samples counts all trials: give each cell its share, such as {30 * len(cells)}."
            )
        samplers, shares, owners = [], [], [cell_of(trial, cells) for trial in starts]
        for index in range(len(cells)):
            share, given = len(range(index, self._budget, len(cells))), owners.count(index)
            own = replace(strategy, seed=derive_seed(strategy.seed, "cell", index))
            sampler, lag = own.sampler(share, given, earlier // len(cells))
            samplers.append(sampler)
            shares.append(share - given)
        return GridSampler(cells, samplers, shares), lag and lag * len(cells)
