"""Any population optimizer as a sampler."""

from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

import numpy as np

from raymeta.errors import UserError
from raymeta.optimizers import Optimizer
from raymeta.optimizers.box import Box
from raymeta.search.samplers.base import Allowed, Sampler, Space
from raymeta.search.samplers.unseen import Unseen
from raymeta.search.trial import Scores, State, Trial
from raymeta.seeds import derive_seed

SPARE = -1  # the row of a trial that belongs to no generation


class PopulationSampler(Sampler):
    """Hands out an optimizer's generations trial by trial.

    Parameters
    ----------
    create : makes the optimizer from `evaluations` and `x0`.
    evaluations : how many trials it will be asked for.
    known : how many of the best results from outside join the first generation.
    asynchronous : go on once a generation has been handed out, not once it has ended. A result that comes
        late takes the place of a running trial, the same agent's if possible, in the next generation told.
    distinct : move a candidate that has been tried to a new one nearby. The optimizer is told of the move.
    allowed : a candidate that this refuses is moved likewise.
    """

    def __init__(
        self,
        create: Callable[..., Optimizer],
        space: Space,
        *,
        evaluations: int,
        seed: int,
        known: int,
        objectives: int = 1,
        asynchronous: bool = False,
        distinct: bool = True,
        allowed: Allowed | None = None,
    ) -> None:
        self._create, self._space, self._evaluations, self._known = create, space, evaluations, known
        self._objectives, self._asynchronous = objectives, asynchronous
        self._unseen = Unseen(space, seed, allowed, distinct) if distinct or allowed else None
        self._rng = np.random.default_rng(derive_seed(seed, "spare"))
        self._outside: dict[int, Trial] = {}  # by number
        self._x0: np.ndarray | None = None
        self._unplaced: dict[bytes, int] = {}  # the numbers of the x0 still to come in a generation
        self._pending: dict[int, int] = {}  # number: row
        self._ended: defaultdict[int, deque[Trial]] = defaultdict(deque)  # by row, until told
        self._latest: dict[int, Trial] = {}  # by row
        self._told: list[tuple[list[Any], Scores]] = []  # these lead a new optimizer to the same state
        self._optimizer: Optimizer | None = None
        self._points, self._row = np.empty((0, 0)), 0  # this generation, and its next row to hand out
        self._parameters: Any = []
        self._constrained = self._done = False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_optimizer": None}  # it holds a generator, which cannot be pickled

    @property
    def exhausted(self) -> bool:
        return self._done or (self._unseen is not None and self._unseen.exhausted)

    def ask(self, number: int) -> Trial | None:
        while not self.exhausted:
            if self._row < len(self._points):
                row, self._row = self._row, self._row + 1
                known = self._unplaced.pop(self._points[row].tobytes(), None) if self._unplaced else None
                if known is None:
                    return self._propose(number, row, self._parameters[row], self._points[row])
                self._pending[known] = row
                self.tell(self._outside.pop(known))
            elif not self._next_generation():
                if not self._asynchronous:
                    return None
                points = Box(self._space.bounds).sample(self._rng, 1)  # while too few results have come
                return self._propose(number, SPARE, self._space.decode(points)[0], points[0])
        return None

    def tell(self, trial: Trial) -> None:
        self._constrained |= bool(trial.constraints)
        if trial.number not in self._pending:
            self._outside[trial.number] = trial
            if self._unseen is not None:
                self._unseen.add(trial.parameters)
        elif trial.state != State.RUNNING:
            self._ended[self._pending.pop(trial.number)].append(trial)

    def _propose(self, number: int, row: int, parameters: Any, point: np.ndarray) -> Trial | None:
        trial: Trial | None = Trial(number, parameters, point=point)
        if self._unseen is not None:
            trial = self._unseen.trial(number, parameters, point)
        if trial is not None:
            self._pending[number] = row
        return trial

    def _next_generation(self) -> bool:
        if self._x0 is None:
            self._choose_x0()
        else:
            trials = self._results()
            if trials is None:
                return False
            told = [t.point for t in trials], Scores.of(trials).shaped(self._objectives, self._constrained)
            self._tell(self._live(), *told)
            self._told.append(told)
        optimizer = self._live()
        self._done = optimizer.done
        if not self._done:
            self._points, self._row = optimizer.ask(), 0
            self._parameters = self._space.decode(self._points)
        return True

    def _choose_x0(self) -> None:
        outside = self._outside.values()
        results = sorted((t for t in outside if t.values), key=lambda t: t.standing)[: self._known]
        trials = [*(t for t in outside if t.state == State.RUNNING), *results]
        self._x0 = Box(self._space.bounds).starting_points(
            np.array([t.point for t in trials]) if trials else None
        )
        self._unplaced = {point.tobytes(): t.number for point, t in zip(self._x0, trials, strict=True)}

    def _results(self) -> list[Trial] | None:
        """A result for each row of this generation, if it is time to go on."""
        if self._pending and not self._asynchronous:
            return None
        rows, spare = range(len(self._points)), self._ended[SPARE]
        for row, queue in self._ended.items():
            while row != SPARE and len(queue) > (row in rows):
                spare.append(queue.popleft())
        if sum(not self._ended[row] and row not in self._latest for row in rows) > len(spare):
            return None
        # A row with nothing new repeats its last result, so those that never had one take the spare first.
        for row in sorted(rows, key=self._latest.__contains__):
            queue = self._ended[row] or spare
            if queue:
                self._latest[row] = queue.popleft()
        return [self._latest[row] for row in rows]

    def _live(self) -> Optimizer:
        if self._optimizer is None:
            assert self._x0 is not None
            x0 = self._x0 if len(self._x0) else None
            self._optimizer = self._create(evaluations=self._evaluations + len(self._x0), x0=x0)
            for told in self._told:
                self._tell(self._optimizer, *told)
        return self._optimizer

    def _tell(self, optimizer: Optimizer, points: list[Any], scores: Scores) -> None:
        proposed = np.empty(0) if optimizer.done else optimizer.ask()
        if len(proposed) != len(points):
            raise UserError("The search cannot be restored: its optimizer has changed. Start a new one.")
        for row in np.flatnonzero((proposed != points).any(axis=1)):
            optimizer.overwrite(int(row), points[row])
        optimizer.tell(scores.values, scores.constraints)
