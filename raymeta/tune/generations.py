"""Hands an optimizer's generations out trial by trial, and remembers enough to do it again."""

import hashlib
import json
import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from ray.tune.search import Searcher

from raymeta import optimizers
from raymeta.errors import UserError
from raymeta.optimizers import Optimizer, OptimizerSpec
from raymeta.search.driver import scaled_population
from raymeta.seeds import derive_seed
from raymeta.tune.space import TuneSpace, Values


@dataclass
class History:
    """A search's whole state. With the seed, the values told lead the optimizer to the same place again."""

    seed: int
    budgets: list[int] = field(default_factory=list)  # of each round; a round starts from the last one's best
    endless: bool = False  # when the last round ends, add one twice as long
    told: list[list[float]] = field(default_factory=list)  # the values of each finished generation
    fingerprint: str = ""  # of the points of those generations
    values: list[float | None] = field(default_factory=list)  # of the current generation, so far
    awaited: dict[str, int] = field(default_factory=dict)  # trial id -> its place in that generation


class Generations(Searcher):
    """Minimises the values given to `record`. Every trial of a generation must end before the next begins."""

    def __init__(self, spec: OptimizerSpec, starts: Sequence[Mapping[Any, Any]], seed: int) -> None:
        super().__init__()
        self.history = History(seed)
        self.param_space: Mapping[Any, Any] | None = None
        self.restored = False
        self._spec, self._starts = spec, starts
        self._live: _Live | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_live": None}  # an optimizer holds a generator, which cannot be pickled

    def use(self, param_space: Mapping[Any, Any]) -> None:
        """Search this space. What cannot be searched is refused here, before any trial."""
        self.param_space, self._live = param_space, None
        self._current()

    @property
    def population(self) -> int:
        return self._current().optimizer.population

    def suggest(self, trial_id: str) -> Any:
        live = self._current()
        if live.optimizer.done:
            return Searcher.FINISHED
        if not live.unissued:
            return None
        place = self.history.awaited[trial_id] = live.unissued.popleft()
        return live.space.config(live.candidates[place], constants=False)

    def record(self, trial_id: str, value: float) -> None:
        """A trial's value, NaN for a failure. Tune may report an id twice, or one that it made up itself."""
        if trial_id in self.history.awaited:
            live = self._current()
            self.history.values[self.history.awaited.pop(trial_id)] = value
            if not (self.history.awaited or live.unissued):
                live.finish_generation()

    def take_back(self, trial_id: str) -> None:
        """Offer a trial's candidate again."""
        self._current().unissued.appendleft(self.history.awaited.pop(trial_id))

    def set_max_concurrency(self, max_concurrent: int) -> bool:
        return True  # the limiter around this searcher is there only to raise Tune's limit on pending trials

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).write_text(json.dumps(asdict(self.history)))

    def restore(self, checkpoint_path: str) -> None:
        self.history = History(**json.loads(Path(checkpoint_path).read_text()))
        self._live, self.restored = None, True

    def _current(self) -> "_Live":
        if self.param_space is None:
            raise UserError("MetaSearch has nothing to search. Give the Tuner a param_space.")
        if self._live is None:
            space = TuneSpace(self.param_space, seed=self.history.seed)
            self._live = _Live(self._spec, space, self._starts, self.history)
        return self._live


class _Live:
    """The optimizer, brought up to `history` by replay, and its current generation."""

    def __init__(
        self, spec: OptimizerSpec, space: TuneSpace, starts: Sequence[Mapping[Any, Any]], history: History
    ) -> None:
        self.space, self._spec, self._history = space, spec, history
        self._starts = space.starting_values(starts) if starts else []
        self._x0 = space.encode(self._starts) if starts else None
        self._round, self._digest = 0, hashlib.sha256()
        self.optimizer = self._create(history.seed, self._x0)
        if not self._replay():
            raise UserError(
                "MetaSearch no longer proposes the candidates that it recorded: the space, the optimizer or "
                "a library has changed. Start a new experiment with a new MetaSearch."
            )
        self._open_generation()

    def finish_generation(self) -> None:
        history = self._history
        history.told.append([math.nan if value is None else value for value in history.values])
        history.values = []
        self._tell(history.told[-1])
        history.fingerprint = self._digest.hexdigest()
        self._open_generation()

    def _replay(self) -> bool:
        for values in self._history.told:
            if self.optimizer.done or len(self.optimizer.ask()) != len(values):
                return False
            self._tell(values)
        return not self._history.told or self._digest.hexdigest() == self._history.fingerprint

    def _create(self, seed: int, x0: np.ndarray | None) -> Optimizer:
        budget = self._history.budgets[self._round]
        population = scaled_population(budget)
        return optimizers.create(
            self._spec, self.space.bounds, evaluations=budget, seed=seed, x0=x0, default_population=population
        )

    def _tell(self, values: list[float]) -> None:
        self._digest.update(self.optimizer.ask().astype(np.float32).tobytes())
        self.optimizer.tell(values)
        budgets = self._history.budgets
        if self.optimizer.done and self._history.endless and self._round + 1 == len(budgets):
            budgets.append(2 * budgets[-1])
        if self.optimizer.done and self._round + 1 < len(budgets):
            self._round += 1
            seed = derive_seed(self._history.seed, "round", self._round)
            self.optimizer = self._create(seed, self.optimizer.best_point)

    def _open_generation(self) -> None:
        history = self._history
        self.candidates: list[Values] = [] if self.optimizer.done else self._decode(self.optimizer.ask())
        history.values = history.values or [None] * len(self.candidates)
        awaited = set(history.awaited.values())
        self.unissued = deque(
            place for place, value in enumerate(history.values) if value is None and place not in awaited
        )

    def _decode(self, points: np.ndarray) -> list[Values]:
        candidates = self.space.decode(points)
        if self._x0 is not None and not self._history.told:
            # A starting point is tried exactly as given, not as rounded on its way through the box.
            for place, (point, start) in enumerate(zip(points, self._x0, strict=False)):
                if np.array_equal(point, start):
                    candidates[place] = self._starts[place]
        return candidates
