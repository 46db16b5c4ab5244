"""Where a search stands: its trials, who runs which, and what its sampler has been told."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from raymeta.search import events
from raymeta.search.log import Log
from raymeta.search.pruners import RankPruner
from raymeta.search.samplers.base import Sampler, Space
from raymeta.search.trial import Mode, State, Trial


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
    """All that follows from the events of a search.

    Attributes
    ----------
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

    def __init__(self, space: Space, mode: Mode, steps: int | None) -> None:
        self._space, self._mode = space, mode
        self.started: events.Started | None = None
        self.history = Log()
        self.issued: list[Trial] = []
        self.queued: deque[Trial] = deque()
        self.owners: dict[int, str] = {}
        self.released: set[int] = set()
        self.rounds: list[events.RoundStarted] = []
        self.round: Round | None = None
        self.objectives: int | None = None
        self.constraints: int | None = None
        self.finished: events.Finished | None = None
        self.pruner = None if steps is None else RankPruner(steps)

    def add(self, trial: Trial) -> None:
        """Take in a trial from outside. If it has no result yet it is handed out next."""
        self.history.add(trial)
        if trial.state == State.RUNNING:
            self.queued.append(trial)
        elif trial.values:
            self.objectives, self.constraints = len(trial.values), len(trial.constraints)
        if self.round is not None:
            self.round.tell(trial)

    def start_round(self, event: events.RoundStarted, new: Round | None) -> None:
        self.rounds.append(event)
        self.round = new
        if new is not None:
            for trial in self.history:
                new.tell(trial)

    def hand_out(self, trial: Trial, owner: str) -> None:
        """Note who runs a trial: a new one, the next in the queue, or one that another gave up."""
        if trial.number in self.owners:
            self.released.discard(trial.number)
            trial.curve = {}
        else:
            if trial.number < len(self.history):
                self.queued.remove(trial)
            else:
                trial.mode = self._mode
                self.history.add(trial)
            self.issued.append(trial)
            if self.round is not None:
                self.round.note_start(trial)
        self.owners[trial.number] = owner
        self.finished = None

    def end(self, event: events.Told) -> None:
        del self.owners[event.number]
        self.released.discard(event.number)
        trial = _with_result(self.history[event.number], event)
        if trial.values:
            self.objectives, self.constraints = len(trial.values), len(trial.constraints)
        if self.pruner is not None and trial.values and trial.curve:
            self.pruner.add(list(trial.minimized().curve.values()))
        if self.round is not None:
            self.round.note_end(trial)

    def follow(self, event: events.Event) -> None:
        """Do what another process, or an earlier one, did."""
        if isinstance(event, events.Added):
            self.add(_with_result(self._restored(event.number, event.parameters), event))
        elif isinstance(event, events.Told):
            self.end(event)
        elif isinstance(event, events.Asked):
            trial = self.history[event.number] if event.parameters is None else self._proposed(event)
            trial.basis = event.basis
            self.hand_out(trial, event.owner)
        elif isinstance(event, events.Reported):
            self.history[event.number].curve[event.step] = event.value
        elif isinstance(event, events.Queued):
            self.add(self._restored(event.number, event.parameters))
        elif isinstance(event, events.Released):
            self.released.add(self.history[event.number].number)

    def _proposed(self, event: events.Asked) -> Trial:
        """The sampler proposes the trial again. If it has changed it is dropped, and the record stands."""
        if self.round is not None and event.number == len(self.history):
            try:
                trial = self.round.propose(lambda sampler: sampler.replay(event.number, event.memo))
            except (LookupError, TypeError, ValueError):  # the memo of another release
                trial = None
            if trial is not None and self._space.dump(trial.parameters) == event.parameters:
                return trial
            self.round = None
        return self._restored(event.number, event.parameters, event.point)

    def _restored(self, number: int, dumped: Any, point: Any = None) -> Trial:
        if number != len(self.history):
            raise KeyError(number)
        space = self._space
        parameters = space.load(dumped)
        # Many points may give these parameters. The sampler's own serves as long as it still does.
        fits = point is not None and len(point) == len(space.bounds)
        if not (fits and space.dump(space.decode(np.array([point]))[0]) == dumped):
            point = space.encode([parameters])[0]
        return Trial(number, parameters, point=np.array(point), mode=self._mode)


def _with_result(trial: Trial, event: events.Told) -> Trial:
    trial.state, trial.error = State(event.state), event.error
    trial.values, trial.constraints = tuple(event.values), tuple(event.constraints)
    trial.fidelity, trial.seconds, trial.details = event.fidelity, event.seconds, event.details
    return trial
