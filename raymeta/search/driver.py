"""Ask, evaluate and tell: by whole generations of an optimizer, or trial by trial from a sampler."""

import math
import time
from collections import deque
from collections.abc import Callable
from copy import copy
from itertools import islice
from typing import Any

from raymeta.engine.plan import Future, Plan, start, wait
from raymeta.search.evaluator import Evaluator
from raymeta.search.log import Log
from raymeta.search.samplers.base import Sampler
from raymeta.search.trial import Scores, State, Trial


class Driver:
    """Spends a budget trial by trial, and decides what the sampler knows when it proposes each.

    Parameters
    ----------
    sampler : proposes the trials.
    evaluations : the budget.
    lag : trial n is proposed from the trials before n - lag, and from later ones only if the sampler waits
        for them. So the order in which trials end cannot change the result. With None, the sampler learns
        of each trial as it ends, and nothing waits.

    Attributes
    ----------
    log : every trial, in order.
    left : what remains of the budget.
    """

    def __init__(self, sampler: Sampler, evaluations: int, lag: float | None) -> None:
        self.log = Log()
        self._sampler, self.left, self._lag = sampler, evaluations, lag
        self._queued: deque[Trial] = deque()
        self._untold: deque[Trial] = deque()
        self._running: dict[Future[Scores], list[Trial]] = {}

    @property
    def done(self) -> bool:
        """Whether there will be no further trial."""
        return self.left <= 0 or (not self._queued and self._sampler.exhausted)

    def add(self, trial: Trial) -> None:
        """Take in a trial from outside. If it has no result yet it is tried next, within the budget."""
        trial.number = len(self.log)
        self.log.add(trial)
        self._sampler.tell(copy(trial))
        if trial.state == State.RUNNING:
            self._queued.append(trial)

    def extend(self, sampler: Sampler, evaluations: int, lag: float | None) -> None:
        """Go on with another sampler and a new budget. The sampler starts from every trial so far."""
        self._sampler, self.left, self._lag = sampler, evaluations, lag
        self._untold = deque(trial for trial in self._untold if trial.state == State.RUNNING)
        for trial in self.log:
            sampler.tell(copy(trial))

    def ask(self) -> Trial | None:
        """The next trial. None if the search is `done`, or must wait for a result."""
        if self.left <= 0:
            return None
        trial = self._queued.popleft() if self._queued else self._propose()
        if trial is not None:
            self.left -= 1
            if self._lag is not None:
                self._untold.append(trial)
        return trial

    def tell(self, trial: Trial) -> None:
        """Note that a trial has ended. Under a lag, the sampler learns of it when its turn comes."""
        if self._lag is None and self.left > 0:
            self._sampler.tell(copy(trial))

    def run(
        self,
        evaluator: Evaluator,
        observe: Callable[[list[Trial]], Any],
        inputs: Callable[[list[Trial]], tuple[Any, ...]],
        deadline: float = math.inf,
    ) -> Plan[None]:
        """Evaluate trials until none is left, `observe` returns true, or `time.monotonic()` is `deadline`.

        `inputs` gives the evaluator's arguments for the trials of one call. `observe` sees those trials
        when they have ended: under a lag in order, so that it too knows the same at every run.
        """
        ordered, running = self._lag is not None, self._running
        while time.monotonic() < deadline:
            # Without a lag, trials are proposed as workers have room, to use the latest results.
            trials = list(islice(iter(self.ask, None), None if ordered else evaluator.batch or 1))
            for cut in evaluator.cuts(len(trials)):
                running[(yield from start(evaluator(*inputs(trials[cut]))))] = trials[cut]
            if not running:
                return
            awaited = [next(iter(running))] if ordered else list(running)
            yield from wait(awaited, 0 if trials and not ordered else deadline - time.monotonic())
            for future in awaited:
                if future.done:
                    if observe(trials := self._enter(future)):
                        return
                    for trial in trials:
                        self.tell(trial)

    def enter_finished(self) -> None:
        """After a run that was cut short, keep the results that were waiting for their turn."""
        for future in [each for each in self._running if each.done]:
            self._enter(future)

    def _enter(self, future: Future[Scores]) -> list[Trial]:
        return [future.result.enter(row, trial) for row, trial in enumerate(self._running.pop(future))]

    def _propose(self) -> Trial | None:
        while self._lag is not None and len(self._untold) > self._lag:
            if not self._tell_oldest():
                return None
        while (trial := self._sampler.ask(len(self.log))) is None:
            if not self._tell_oldest():
                return None
        self.log.add(trial)
        return trial

    def _tell_oldest(self) -> bool:
        if not self._untold or self._untold[0].state == State.RUNNING:
            return False
        self._sampler.tell(copy(self._untold.popleft()))
        return True
