"""Evaluates the trials of a search, in this process or as tasks."""

import math
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from raymeta.engine.plan import Future, Plan, start, wait
from raymeta.search.driver import Search
from raymeta.search.evaluator import Evaluator
from raymeta.search.trial import Scores, State, Trial

POLL_SECONDS = 0.02  # between looks at the trials that other processes run

Call = tuple[list[Trial], tuple[Any, ...]]  # trials, and the evaluator's arguments for them


class Run:
    """Spends the budget of a search.

    A result is told, and so stored, as soon as it comes. But if the search waits, `observe` sees the trials
    in order, and a trial starts when exactly those of its basis have been seen. So `observe` and `inputs`
    know the same at every run, whatever the workers, and also if the search has been resumed.

    Parameters
    ----------
    inputs : gives the evaluator's arguments for the trials of one call.
    observe : is shown those trials when they have ended, the stored ones too. Returning true ends the run.
    negate : whether the search is told minus the evaluator's values: scores in place of losses.
    """

    def __init__(
        self,
        search: Search,
        evaluator: Evaluator,
        inputs: Callable[[list[Trial]], tuple[Any, ...]],
        observe: Callable[[list[Trial]], Any],
        negate: bool = False,
    ) -> None:
        self._search, self._evaluator, self._inputs, self._observe = search, evaluator, inputs, observe
        self._negate = negate
        self._in_order = search.strategy.waits
        self._held: list[Trial] = []  # asked for, until their basis has been seen
        self._calls: deque[Call] = deque()  # that are ready to be made
        self._futures: list[Future[None]] = []
        self._unseen: deque[list[Trial]] = deque()  # the issued trials, in batches
        self._batched = self._seen = 0

    def plan(self, deadline: float = math.inf) -> Plan[None]:
        """Go on until no trial is left, `observe` returns true, or `time.monotonic()` is `deadline`."""
        while time.monotonic() < deadline:
            has_asked = self._ask()
            if self._evaluator.spreads:
                while self._calls:
                    self._futures.append((yield from start(self._task(*self._calls.popleft()))))
            batch = self._ended_batch()
            if batch is None and self._calls:
                trials, arguments = self._calls.popleft()
                self._tell(trials, self._evaluator.here(*arguments))
                batch = self._ended_batch()
                if batch is None:
                    continue
            if batch is not None:
                self._seen += len(batch)
                if self._observe(batch):
                    return
            elif self._futures:
                # Without an order, trials are proposed as workers have room, to use the latest results.
                asks_again = has_asked and not self._in_order
                yield from wait(self._futures, 0 if asks_again else deadline - time.monotonic())
                self._futures = [future for future in self._futures if not future.done]
            elif self._unseen:
                time.sleep(POLL_SECONDS)
            else:
                return

    def _ask(self) -> bool:
        """Take trials from the search, and prepare the calls for those whose time has come."""
        room = self._room()
        asked = 0
        while asked < room and (trial := self._search.ask()) is not None:
            self._held.append(trial)
            asked += 1

        known = self._seen if self._in_order else math.inf
        ready = [trial for trial in self._held if trial.basis <= known]
        self._held = (
            [trial for trial in self._held if trial.basis > known] if len(ready) < len(self._held) else []
        )
        for trials in self._in_batches(ready):
            self._calls.append((trials, self._inputs(trials)))

        issued, first = self._search.issued, self._batched
        while self._batched < len(issued) and issued[self._batched].basis <= known:
            self._batched += 1
        self._unseen.extend(self._in_batches(list(issued[first : self._batched])))
        return asked > 0

    def _in_batches(self, trials: list[Trial]) -> list[list[Trial]]:
        return [trials] if len(trials) == 1 else [trials[cut] for cut in self._evaluator.cuts(len(trials))]

    def _room(self) -> float:
        """How many trials to take now. Those that are left can go to other processes."""
        batch = self._evaluator.batch
        if self._evaluator.spreads:
            return math.inf if self._in_order else batch or 1
        if self._in_order and batch != 1:
            return math.inf
        has_work = self._calls or self._held or self._has_ended_batch()
        return 0 if has_work else batch or 1

    def _has_ended_batch(self) -> bool:
        return bool(self._unseen) and _have_ended(self._unseen[0])

    def _ended_batch(self) -> list[Trial] | None:
        for index, batch in enumerate(self._unseen):
            if _have_ended(batch):
                del self._unseen[index]
                return batch
            if self._in_order:
                break
        return None

    def _task(self, trials: list[Trial], arguments: tuple[Any, ...]) -> Plan[None]:
        self._tell(trials, (yield from self._evaluator(*arguments)))

    def _tell(self, trials: list[Trial], scores: Scores) -> None:
        if self._negate:
            scores = scores._replace(values=-scores.values)
        for row, trial in enumerate(trials):
            scores.enter(row, trial)
            if self._negate:
                trial.curve = {step: -loss for step, loss in trial.curve.items()}
            self._search.tell(trial)


def _have_ended(trials: list[Trial]) -> bool:
    return State.RUNNING not in [trial.state for trial in trials]
