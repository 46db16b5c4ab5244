"""How alike rows are, by their values alone: the evidence for or against a grouping into patients."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from raymeta.data.order import scrambled_bits
from raymeta.moments import CHUNK_CELLS, column_range
from raymeta.reading.inference.association import standard_ranks
from raymeta.reading.table import Table

MOST_COLUMNS = 1000
MOST_ROWS = 2048  # that are compared at once
WIDE = 50  # columns


class Resemblance(NamedTuple):
    correlation: float  # within groups: 0 if their rows are no more alike than others, 1 for copies
    p_value: float


class Profiles:
    """The numbers that describe each of a table's `rows`, without the columns at the positions in `skip`."""

    def __init__(self, table: Table, rows: np.ndarray, skip: set[int]) -> None:
        low, high = column_range(table.numbers)
        with np.errstate(invalid="ignore", over="ignore"):
            span = np.nan_to_num(high.astype(np.float32) - low.astype(np.float32), posinf=1)
        span[[position for position in skip if position >= 0]] = 0
        # Names break ties, so that the order of the file's columns does not matter.
        widest = np.lexsort((np.array(table.names), -span))[:MOST_COLUMNS]
        self.numbers = table.numbers
        self.rows = rows
        self.columns = widest[span[widest] > 0]

    def __len__(self) -> int:
        return len(self.rows)

    def values(self, rows: np.ndarray) -> np.ndarray:
        return self.numbers[np.ix_(self.rows[rows], self.columns)].astype(np.float32)

    def hashes(self, rows: np.ndarray) -> np.ndarray:
        """An order for `rows` that does not depend on the file's."""
        parts = np.array_split(rows, 1 + len(rows) * len(self.columns) // CHUNK_CELLS)
        return np.concatenate([scrambled_bits(self.values(part)).sum(axis=1) for part in parts])

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """(len(rows), columns) standardised ranks, which neither units nor outliers affect; 0 if missing."""
        return self._all_scores[rows] if len(self) <= MOST_ROWS else _rank_scores(self.values(rows))

    @cached_property
    def _all_scores(self) -> np.ndarray:
        return _rank_scores(self.values(np.arange(len(self))))

    def resemblance(self, members: np.ndarray, keys: np.ndarray, without: int = -1) -> Resemblance:
        """Whether the rows `members` are more alike where their `keys`, which ascend, are equal.

        Each row and the next of its group are set against that row and the next one's counterparts in the
        two neighbouring groups. What neighbours share, such as a class or a site, cancels out; so does what
        counterparts share, such as a tissue or a visit. The column at the position `without` has no say.
        """
        _, group, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        starts = np.cumsum(sizes) - sizes
        place = np.arange(len(keys)) - starts[group]
        second = np.flatnonzero(place > 0)  # each row that follows another of its group
        used = self.columns != without
        if np.count_nonzero(sizes > 1) < 3 or not used.any():
            return Resemblance(0, 1)
        scores = self.scores(members)[:, used]

        def similarity(others: np.ndarray) -> np.ndarray:
            return np.einsum("ij,ij->i", scores[second - 1], scores[others], dtype=np.float64)

        baseline = np.zeros(len(second))
        for step in (-1, 1):
            neighbour = (group[second] + step) % len(sizes)
            counterpart = starts[neighbour] + place[second] % sizes[neighbour]
            baseline += similarity(counterpart) / 2
        gain = similarity(second) - baseline
        room = similarity(second - 1) - baseline  # the gain of an exact copy
        if gain.mean() <= 0 or room.mean() <= 0:
            return Resemblance(0, 1)

        # A one-sided t-test, in which each group counts once.
        repeated = sizes > 1
        gains = np.bincount(group[second], gain, len(sizes))[repeated] / (sizes[repeated] - 1)
        t = gains.mean() / max(gains.std(ddof=1) / np.sqrt(len(gains)), 1e-12)
        return Resemblance(min(float(gain.mean() / room.mean()), 1), float(stdtr(len(gains) - 1, -t)))


def _rank_scores(values: np.ndarray) -> np.ndarray:
    scores = standard_ranks(values)
    if values.shape[1] >= WIDE:  # sequencing depth or loading moves a whole row
        scores -= scores.mean(axis=1, keepdims=True)
    return scores.astype(np.float32)
