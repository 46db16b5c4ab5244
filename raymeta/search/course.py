"""Where a search stands: its trials, who runs which, and what its sampler has been told."""

import math
import threading
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from raymeta.search.events import Finished, RoundStarted
from raymeta.search.log import Log
from raymeta.search.pruners import Limits, Pruner
from raymeta.search.samplers.base import Sampler
from raymeta.search.strategy import Strategy
from raymeta.search.trial import Mode, State, Trial
from raymeta.seeds import derive_seed
from raymeta.values import ShapeError

FIRST_ROUND = 100  # trials, in a search without a budget. Each later round is twice as long


class Round:
    """One sampler's share of a search. It decides what the sampler knows when it proposes each trial.

    With a `lag`, trial n is proposed from the trials before n - lag, and from later ones only if the sampler
    waits for them. So the order in which trials end cannot change the result. With None, the sampler learns
    of each trial as it ends, and nothing waits.
    """

    def __init__(self, sampler: Sampler, lag: float | None, objectives: int) -> None:
        self.sampler, self._lag, self._objectives = sampler, lag, objectives
        self._untold: deque[Trial] = deque()
        self.is_outdated = False  # a result has shown more objectives than the sampler was made for

    def propose(self, ask: Callable[[Sampler], Trial | None]) -> Trial | None:
        """What `ask` gets from the sampler. None if that must wait for a result, or has nothing left."""
        while self._lag is not None and len(self._untold) > self._lag:
            if not self._tell_oldest():
                return None
        while (trial := ask(self.sampler)) is None:
            if not self._tell_oldest():
                return None
        return trial

    def basis(self, issued: int) -> int:
        """How many of the trials handed out so far the next one has had to wait for."""
        return 0 if self._lag is None else issued - len(self._untold)

    def note_start(self, trial: Trial) -> None:
        if self._lag is not None:
            self._untold.append(trial)

    def note_end(self, trial: Trial) -> None:
        if self._lag is None:
            self.tell(trial)

    def tell(self, trial: Trial) -> None:
        if trial.values and len(trial.values) != self._objectives:
            self.is_outdated = True
        else:
            self.sampler.tell(trial.minimized())

    def _tell_oldest(self) -> bool:
        if not self._untold or self._untold[0].state == State.RUNNING:
            return False
        self.tell(self._untold.popleft())
        return not self.is_outdated


class Course:
    """The state of a search that lives in this process alone. `StoredCourse` also keeps it as events.

    Attributes
    ----------
    strategy, budget : how this process goes on. Another may have searched otherwise.
    history : every trial, by number.
    issued : those that count towards the budget, in the order in which they were first handed out.
    queued : starting points that have not been handed out.
    owners : who runs each running trial, by its number.
    released : the numbers of those that their owner has given back.
    rounds : how each round started.
    round : the last one, unless this process cannot follow its sampler.
    objectives, constraints : their numbers, once a result has shown them.
    finished : how the search ended, unless a trial has been handed out since.
    """

    def __init__(self, strategy: Strategy, budget: int | None, mode: Mode, steps: int | None) -> None:
        self.strategy, self.budget, self.mode, self.steps = strategy, budget, mode, steps
        self._threads = threading.RLock()
        self._clear()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_threads": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _threads=threading.RLock())

    def _clear(self) -> None:
        self.history = Log()
        self.issued: list[Trial] = []
        self.queued: deque[Trial] = deque()
        self.owners: dict[int, str] = {}
        self.released: set[int] = set()
        self.rounds: list[RoundStarted] = []
        self.round: Round | None = None
        self.objectives: int | None = None
        self.constraints: int | None = None
        self.finished: Finished | None = None
        self.pruner: Pruner | None = None
        if self.steps is not None:
            self.pruner = Pruner(self.steps, self.strategy.space.size, self.strategy.trusts_curves)
        self._has_run_out = False

    def turn(self) -> AbstractContextManager[Any]:
        """Within the block, nobody else changes the search, and the course is up to date."""
        return self._threads

    @property
    def has_budget_left(self) -> bool:
        return self.budget is None or len(self.issued) < self.budget

    @property
    def done(self) -> bool:
        if self.owners:
            return False
        is_exhausted = self._has_run_out or (self.round is not None and self.round.sampler.exhausted)
        return not self.has_budget_left or (is_exhausted and not self.queued)

    def abandoned(self, or_forgotten: bool) -> set[int]:
        """The numbers of the running trials that nobody runs."""
        return self.released

    # What changes it

    def add(self, trial: Trial) -> None:
        """Take in a trial from outside. If it has no result yet it is handed out next."""
        self.history.add(trial)
        if trial.state == State.RUNNING:
            self.queued.append(trial)
        elif trial.values:
            self.objectives, self.constraints = len(trial.values), len(trial.constraints)
        if self.round is not None:
            self.round.tell(trial)
        if self.pruner is not None:
            self.pruner.add(trial)

    def start_round(self, started: RoundStarted, new: Round | None) -> None:
        self.rounds.append(started)
        self.round = new
        if new is not None:
            for trial in self.history:
                new.tell(trial)

    def hand_out(self, trial: Trial) -> None:
        """Note that a trial runs: a new one, the next in the queue, or one that another gave up."""
        if trial.number in self.owners:
            self.released.discard(trial.number)
            trial.curve = {}
        else:
            if trial.number < len(self.history):
                self.queued.remove(trial)
            else:
                trial.mode = self.mode
                self.history.add(trial)
                if self.pruner is not None:
                    self.pruner.start(
                        trial.number, self.budget, self._first_unknown(trial.basis, trial.number)
                    )
            self.issued.append(trial)
            if self.round is not None:
                self.round.note_start(trial)
        self.owners[trial.number] = ""
        self.finished = None
        if self.pruner is not None:
            self.pruner.note(trial)

    def report(self, number: int, step: float, value: float) -> None:
        self.history[number].curve[step] = value
        if self.pruner is not None:
            self.pruner.note(self.history[number])

    def release(self, number: int) -> None:
        self.released.add(number)

    def end(self, ended: Trial) -> None:
        """Enter the result of a copy of a running trial."""
        del self.owners[ended.number]
        self.released.discard(ended.number)
        trial = self.history[ended.number]
        trial.state, trial.error = ended.state, ended.error
        trial.values, trial.constraints = ended.values, ended.constraints
        trial.fidelity, trial.seconds, trial.details = ended.fidelity, ended.seconds, ended.details
        if trial.values:
            self.objectives, self.constraints = len(trial.values), len(trial.constraints)
        if self.pruner is not None:
            self.pruner.note(trial)
        if self.round is not None:
            self.round.note_end(trial)

    def finish(self, finished: Finished) -> None:
        self.finished = finished

    def restart(self) -> None:
        self._clear()

    def check_widths(self, trial: Trial) -> None:
        """Refuse a result that has other objectives or constraints than the earlier ones."""
        objectives = self.objectives if isinstance(self.mode, str) else len(self.mode)
        if trial.values and objectives not in (None, len(trial.values)):
            numbers = "one number" if objectives == 1 else f"{objectives} numbers"
            raise ShapeError(f"The objective must return {numbers} for each trial, not {len(trial.values)}.")
        if trial.values and self.constraints not in (None, len(trial.constraints)):
            raise ShapeError(
                f"Each result needs {self.constraints} constraints, as the first had, not "
                f"{len(trial.constraints)}."
            )

    # Stopping early

    def limits(self, trial: Trial) -> Limits:
        """What a running trial must do to go on."""
        if self.pruner is None or not self._has_one_objective:
            return Limits()
        scouts = self.round is not None and self.round.sampler.takes_places
        before = self._first_unknown(trial.basis, trial.number)
        return self.pruner.limits(trial.number, self.budget, before, scouts)

    def stops(self, trial: Trial) -> bool:
        """Whether a running trial should stop, after its last report."""
        is_due = self.pruner is not None and self.pruner.is_due(trial.curve)
        return is_due and self.limits(trial).stops(trial.minimized().curve)

    @property
    def _has_one_objective(self) -> bool:
        """A curve follows the first objective. To stop trials by that alone would lose most of a front."""
        return (self.objectives or self.strategy.objectives) == 1

    def _first_unknown(self, basis: int, number: int) -> float:
        """The number from which on trials must have no say in the one with this basis and number."""
        if not self.strategy.waits:
            return math.inf
        return self.issued[basis].number if basis < len(self.issued) else number

    # The next trial

    def propose(self) -> Trial | None:
        """A starting point, or the sampler's next trial. None if there is none, or none for now."""
        if not self.has_budget_left:
            return None
        if self.round is None or self._needs_round(self.round):
            if self.strategy.waits and self.owners:
                return None
            started = self._next_round()
            self.start_round(started, self._round_of(started))
        current = self.round
        assert current is not None
        trial = self.queued[0] if self.queued else current.propose(self._ask)
        if trial is None and current.is_outdated:
            return self.propose()
        self._has_run_out = trial is None and not self.owners
        if trial is not None:
            trial.basis = current.basis(len(self.issued))
        return trial

    def _ask(self, sampler: Sampler) -> Trial | None:
        number = len(self.history)
        if self.pruner is not None and sampler.takes_places and self._has_one_objective:
            assert self.round is not None
            before = self._first_unknown(self.round.basis(len(self.issued)), number)
            sampler.places = self.pruner.places(number, self.budget, before)
        return sampler.ask(number)

    def _needs_round(self, current: Round) -> bool:
        last = self.rounds[-1]
        least_end = self.budget or len(self.issued) + 1
        return current.is_outdated or last.end < least_end or not self._is_own(last)

    def _is_own(self, started: RoundStarted) -> bool:
        return (started.optimizer, started.waits) == (self.strategy.label, self.strategy.waits)

    def _next_round(self) -> RoundStarted:
        strategy, start = self.strategy, len(self.issued)
        objectives = self.objectives or strategy.objectives
        if self.rounds:
            last = self.rounds[-1]
            # With the same seed, a new sampler would draw what the last one drew.
            seed = derive_seed(strategy.seed, "round", len(self.rounds))
            seed = seed if last.objectives == objectives else last.seed
            end = last.end if start < last.end else start + 2 * (last.end - last.start)
        else:
            seed, end = strategy.seed, start + FIRST_ROUND
        end = self.budget or end
        known = len(self.history) - len(self.queued)
        sampler = replace(strategy, objectives=objectives).chosen(known + end - start).label
        return RoundStarted(
            strategy.label, sampler, seed, objectives, strategy.waits, start, end, self.budget
        )

    def _round_of(self, started: RoundStarted) -> Round:
        starts = len(self.queued)
        strategy = replace(self.strategy, seed=started.seed, objectives=started.objectives)
        sampler, lag = strategy.sampler(started.end - started.start, starts, len(self.history) - starts)
        return Round(sampler, lag, started.objectives)
