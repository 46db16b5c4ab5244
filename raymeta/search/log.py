"""What a search has tried."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from raymeta.engine.failures import Failures
from raymeta.optimizers.moves import HUGE
from raymeta.optimizers.pareto import nondominated
from raymeta.search.trial import Scores, State, Trial

if TYPE_CHECKING:
    import pandas as pd


class Log(Sequence[Trial]):
    """The trials of a search, as a sequence in the order in which they were proposed.

    Whole generations stay arrays, and become trials only when they are read.

    Attributes
    ----------
    values : ndarray of shape (trials,) or (trials, objectives)
        NaN marks a failure.
    violations : ndarray of shape (trials,)
        Zero where a trial is feasible.
    parameters : list
        Each trial's point or settings.

    Examples
    --------
    >>> log = Log.of([Trial(0, {"x": 1}).finish(0.5), Trial(1, {"x": 2}).finish(0.25)])
    >>> log.values, log.best().parameters
    (array([0.5 , 0.25]), {'x': 2})
    """

    def __init__(self, decode: Callable[[np.ndarray], Any] = np.array) -> None:
        self._decode = decode
        self._batches: list[tuple[np.ndarray | None, Scores]] = []
        self._starts = [0]  # of each batch, and of the single trials after them
        self._trials: list[Trial] = []
        self._by_point: dict[bytes, list[Trial]] = {}  # filled only when `at` needs it
        self._indexed = 0

    @classmethod
    def of(cls, trials: Iterable[Trial]) -> "Log":
        log = cls()
        log._trials.extend(trials)
        return log

    def add(self, trial: Trial) -> None:
        self._trials.append(trial)

    def add_batch(self, points: np.ndarray | None, scores: Scores) -> None:
        self._batches.append((points, scores))
        self._starts.append(self._starts[-1] + len(scores.values))

    def __iter__(self) -> Iterator[Trial]:
        return super().__iter__() if self._batches else iter(self._trials)

    def __len__(self) -> int:
        return self._starts[-1] + len(self._trials)

    def __getitem__(self, index: Any) -> Any:
        if not self._batches:
            return self._trials[index]
        number = range(len(self))[index]
        if isinstance(number, range):
            return [self[each] for each in number]
        if number >= self._starts[-1]:
            return self._trials[number - self._starts[-1]]
        batch = bisect_right(self._starts, number) - 1
        (points, scores), row = self._batches[batch], number - self._starts[batch]
        if points is None:
            return scores.enter(row, Trial(number, None))
        return scores.enter(row, Trial(number, self._decode(points[row : row + 1])[0], point=points[row]))

    def scores(self) -> Scores:
        singles = [Scores.of(self._trials)] if self._trials or not self._batches else []
        return Scores.joined([*(scores for _, scores in self._batches), *singles])

    @property
    def values(self) -> np.ndarray:
        return self.scores().values

    @property
    def violations(self) -> np.ndarray:
        return self.scores().violations

    @property
    def parameters(self) -> list[Any]:
        return [trial.parameters for trial in self]

    def at(self, point: np.ndarray | None) -> list[Trial]:
        """The trials at exactly this point."""
        for trial in self._trials[self._indexed :]:
            self._by_point.setdefault(_key(trial.point), []).append(trial)
        self._indexed = len(self._trials)
        return self._by_point.get(_key(point), [])

    def ended(self) -> "Log":
        """Without the trials that are still running."""
        running = any(trial.state == State.RUNNING for trial in self._trials)
        return Log.of(trial for trial in self if trial.state != State.RUNNING) if running else self

    def best(self) -> Trial:
        """The feasible trial that is best in the first objective, or else the one that violates least.

        A trial that was stopped early is the best only if none ran to its end.
        """
        if self._batches:
            return self[self.scores().best()]
        return min(self._trials, key=lambda trial: trial.standing)

    def front(self) -> "Log":
        """The feasible trials that no other dominates, from the best in the first objective on."""
        if not self:
            return Log()
        scores = self.scores() if self._batches else Scores.of([t.minimized() for t in self._trials])
        rows = np.flatnonzero(scores.violations == 0)
        values = scores.values.reshape(len(self), -1)[rows].clip(-HUGE, HUGE)
        kept = np.flatnonzero(nondominated(values))
        return Log.of(self[row] for row in rows[kept[values[kept, 0].argsort(kind="stable")]])

    def to_frame(self) -> "pd.DataFrame":
        """A row for each trial: its number, state, values, violation, seconds, error and parameters."""
        import pandas as pd

        values = self.values
        names = ["value"] if values.ndim == 1 else [f"value_{index}" for index in range(values.shape[1])]
        rows = [
            {"number": t.number, "state": str(t.state), **dict(zip(names, np.ravel(row), strict=True))}
            | {"violation": t.violation, "seconds": t.seconds, "error": t.error, **_columns(t.parameters)}
            for t, row in zip(self, values, strict=True)
        ]
        return pd.DataFrame(rows)

    def __repr__(self) -> str:
        return f"Log({len(self):,} trials)"

    def failures(self) -> Failures:
        scores, failures = self.scores(), Failures()
        failures.add(scores.failed, scores.errors.values())
        return failures

    def curve(self) -> np.ndarray:
        """(batches, 2): after each batch, the evaluations spent and the lowest value so far."""
        lowest = np.fmin(np.fmin.accumulate(self.values), np.inf)
        return np.column_stack([self.spent, lowest[self.spent - 1]])

    @property
    def spent(self) -> np.ndarray:
        """The number of trials after each batch."""
        return np.array(self._starts[1:], int)

    @property
    def points(self) -> np.ndarray:
        """(trials, dim): the points of all the batches."""
        return np.concatenate([points for points, _ in self._batches if points is not None])


def _key(point: np.ndarray | None) -> bytes:
    return b"" if point is None else point.tobytes()


def _columns(parameters: Any) -> dict[str, Any]:
    if isinstance(parameters, dict):
        return {f"param_{name}": value for name, value in parameters.items()}
    return {} if parameters is None else {f"x_{index}": value for index, value in enumerate(parameters)}
