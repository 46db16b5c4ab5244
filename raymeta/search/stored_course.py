"""The course of a search that is kept as events, from which any process can follow it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import raymeta
from raymeta.errors import UserError
from raymeta.search import events
from raymeta.search.course import Course, Round
from raymeta.search.storage import Storage
from raymeta.search.strategy import Strategy
from raymeta.search.trial import Mode, State, Trial


class StoredCourse(Course):
    """Stores each change before it makes it. A turn begins by making the changes that others have stored.

    `about` is plain data on whatever else decides the values, which the stored search must match.
    """

    def __init__(
        self,
        strategy: Strategy,
        budget: int | None,
        mode: Mode,
        steps: int | None,
        storage: Storage,
        about: dict[str, Any],
    ) -> None:
        super().__init__(strategy, budget, mode, steps)
        self._storage, self._space = storage, strategy.space
        modes = mode if isinstance(mode, str) else list(mode)
        self._started = events.Started(
            self._space.to_data(), modes, strategy.seed, steps, about, raymeta.__version__
        )
        self._has_started = False
        self._is_stale = False  # whether a turn was cut short, so that the course may differ from the events

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._threads:
            self._storage.lock()
            try:
                if self._is_stale:
                    self._storage.rewind()
                    self._clear()
                self._is_stale = True
                self._catch_up()
                yield
                self._is_stale = False
            finally:
                self._storage.unlock()

    def abandoned(self, or_forgotten: bool) -> set[int]:
        is_gone = self._storage.is_forgotten if or_forgotten else self._storage.is_dead
        gone = set(filter(is_gone, set(self.owners.values())))
        return self.released | {number for number, owner in self.owners.items() if owner in gone}

    # What changes it

    def add(self, trial: Trial) -> None:
        dumped = self._space.dump(trial.parameters)
        if trial.state == State.RUNNING:
            self._storage.append(events.Queued(trial.number, dumped))
        else:
            self._storage.append(events.Added(**vars(events.Told.of(trial)), parameters=dumped))
        super().add(trial)

    def start_round(self, started: events.RoundStarted, new: Round | None) -> None:
        self._storage.append(started)
        super().start_round(started, new)

    def hand_out(self, trial: Trial) -> None:
        asked = events.Asked(trial.number, self._storage.owner(), trial.basis)
        if trial.number == len(self.history):
            assert self.round is not None and trial.point is not None
            asked.parameters, asked.point = self._space.dump(trial.parameters), trial.point.tolist()
            asked.memo = self.round.sampler.memo()
        self._storage.append(asked)
        super().hand_out(trial)
        self.owners[trial.number] = asked.owner

    def report(self, number: int, step: float, value: float) -> None:
        self._storage.append(events.Reported(number, step, value))
        super().report(number, step, value)

    def release(self, number: int) -> None:
        self._storage.append(events.Released(number))
        super().release(number)

    def end(self, ended: Trial) -> None:
        self._storage.append(events.Told.of(ended))
        super().end(ended)

    def finish(self, finished: events.Finished) -> None:
        if finished != self.finished:
            self._storage.append(finished)
        super().finish(finished)

    def restart(self) -> None:
        self._storage.append(events.Restarted())
        super().restart()

    # Following the events

    def _catch_up(self) -> None:
        new = self._storage.read()
        if not (new or self._has_started):
            self._storage.append(self._started)
        self._has_started = True
        rounds = [event for event in new if isinstance(event, events.RoundStarted)]
        for event in new:
            if isinstance(event, events.Started):
                event.refuse_other(self._started, self._storage.name)
            elif isinstance(event, events.RoundStarted):
                # Only the last sampler is needed, and only by a process that may ask it.
                is_needed = event is rounds[-1] and self._is_own(event) and self.has_budget_left
                super().start_round(event, self._round_of(event) if is_needed else None)
            elif isinstance(event, events.Restarted):
                self._clear()
            elif isinstance(event, events.Finished):
                super().finish(event)
            else:
                try:
                    self._follow(event)
                except (LookupError, TypeError, ValueError) as error:
                    raise UserError(
                        f"{self._storage.name} is damaged: an event of trial {event.number} does not fit "
                        "those before it. Restore it from a copy."
                    ) from error

    def _follow(self, event: events.Event) -> None:
        """Do to a trial what another process, or an earlier one, did."""
        if isinstance(event, events.Added):
            super().add(event.enter(self._restored(event.number, event.parameters)))
        elif isinstance(event, events.Told):
            super().end(event.enter(self.history[event.number]))
        elif isinstance(event, events.Asked):
            trial = self.history[event.number] if event.parameters is None else self._proposed(event)
            trial.basis = event.basis
            super().hand_out(trial)
            self.owners[trial.number] = event.owner
        elif isinstance(event, events.Reported):
            super().report(event.number, event.step, event.value)
        elif isinstance(event, events.Queued):
            super().add(self._restored(event.number, event.parameters))
        elif isinstance(event, events.Released):
            super().release(self.history[event.number].number)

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
        return Trial(number, parameters, point=np.array(point), mode=self.mode)
