"""What a search has tried."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from raymeta.engine.failures import Failures
from raymeta.search.trial import Scores, Trial


class Log(Sequence[Trial]):
    """The trials of a search, in the order in which they were proposed.

    Whole generations stay arrays, and become trials only when they are read.
    """

    def __init__(self, decode: Callable[[np.ndarray], Any] = np.array) -> None:
        self._decode = decode
        self._batches: list[tuple[np.ndarray | None, Scores]] = []
        self._starts = [0]  # of each batch, and of the single trials after them
        self._trials: list[Trial] = []

    def add(self, trial: Trial) -> None:
        self._trials.append(trial)

    def add_batch(self, points: np.ndarray | None, scores: Scores) -> None:
        self._batches.append((points, scores))
        self._starts.append(self._starts[-1] + len(scores.values))

    def __len__(self) -> int:
        return self._starts[-1] + len(self._trials)

    def __getitem__(self, index: Any) -> Any:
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

    def failures(self) -> Failures:
        scores, failures = self.scores(), Failures()
        failures.add(scores.failed, scores.errors.values())
        return failures

    def curve(self) -> np.ndarray:
        """(batches, 2): after each batch, the evaluations spent and the lowest value so far."""
        spent = np.array(self._starts[1:], int)
        return np.column_stack([spent, np.fmin(np.fmin.accumulate(self.scores().values), np.inf)[spent - 1]])
