"""The columns that could join two tables, and how far a match between two of them can be trusted."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd

from raymeta.data.names import match_names, name_key
from raymeta.reading.inference.identifiers import find_identifiers
from raymeta.reading.joins.spellings import match_ids
from raymeta.reading.kinds import holds_dates
from raymeta.reading.spelling import has_fractions
from raymeta.reading.table import Column, Table
from raymeta.reading.vocabulary import describes_features

END_COLUMNS = 6  # at each end of a table, whose whole numbers are tried as IDs
MOST_TRIED = 100  # of the columns that both tables have, and of those of words
MOST = 0.7
NEARLY_ALL = 0.9
_SAVED_INDEX = re.compile(r"(unnamed|index|idx|rows?|rownames?|no|nr|x|v|column|level|n|obs|s[lr]?no|#)?\d*")


class Trust(IntEnum):
    NONE = 0
    DOUBTFUL = 1  # the numbers match, but row numbers would too
    INDEX = 2  # row numbers that were kept through a filter or a shuffle
    COUNTER = 3  # IDs by name, though they count the rows
    ID = 4


@dataclass(frozen=True, eq=False)
class Key:
    """A column that could be an ID."""

    column: Column
    is_id: bool  # an identifier by its name or its look, and no row number
    is_header: bool = False

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """The cells that are filled, if all are whole numbers."""
        cells = self.column.cells
        if not all(level.removesuffix(".0").isdecimal() for level in cells.levels):
            return None
        return cells.levels.astype(float)[cells.codes[cells.codes >= 0]]

    @cached_property
    def like_row_numbers(self) -> bool:
        """Whether these are small numbers with few gaps, which match other small numbers by chance."""
        if self.numbers is None:
            return False
        values = np.unique(self.numbers)
        return len(values) > 1 and values[0] <= len(values) and np.mean(np.diff(values) == 1) > 0.4

    @cached_property
    def counts_rows(self) -> bool:
        return self.numbers is not None and self.numbers[0] <= 1 and bool((np.diff(self.numbers) == 1).all())

    @property
    def is_saved_index(self) -> bool:
        return not self.is_id and _SAVED_INDEX.fullmatch(name_key(self.column.name)) is not None

    @property
    def rules_out_position(self) -> bool:
        """Whether this is so like an ID that, unmatched, it shows the files to hold different samples."""
        if self.is_id:
            return True
        if self.counts_rows:
            return False
        levels = self.column.cells.levels[:999]
        if self.numbers is None:
            return all(level.count(" ") < 3 for level in levels)  # and so no comments
        have_one_length = len(set(map(len, levels))) == 1
        return self.is_saved_index or (have_one_length and len(levels[0]) >= 4)


def find_keys(table: Table, other_names: list[str], skip: frozenset[int] = frozenset()) -> list[Key]:
    """The identifiers of `table`, then its other columns of words or whole numbers that hardly repeat."""
    identifiers = find_identifiers(table, skip)
    keys = [Key(found.column, is_id=found.kind not in ("row", "text")) for found in identifiers]
    positions = range(len(table.names))
    in_both = [found[0] for found in match_names(other_names[:MOST_TRIED], table.names[:MOST_TRIED]) if found]
    worded = [position for position, text in table.text.items() if len(text.levels) > len(table) / 2]
    tried = {*positions[:END_COLUMNS], *positions[-END_COLUMNS:], *in_both, *worded[:MOST_TRIED]}
    for position in sorted(tried - skip - {key.column.position for key in keys}):
        column = table.column(position)
        if has_fractions(column.numbers) or (column.text is None and len(pd.unique(column.numbers)) < 3):
            continue
        if len(column.cells.levels) >= NEARLY_ALL * len(table) and not holds_dates(column):
            keys.append(Key(column, is_id=False))
    return [key for key in keys if len(key.column.cells.levels)]


def header_key(names: list[str]) -> Key:
    """The column names as sample IDs. pandas numbers the columns that have none, from 0."""
    are_numbered = names == list(map(str, range(len(names))))
    return Key(Column.of_text("", names), is_id=not are_numbered, is_header=True)


@dataclass(frozen=True, eq=False)
class Match:
    ours: Key  # in the data
    theirs: Key  # in the labels file
    rows: np.ndarray  # for each sample, its row of the labels file or -1
    cut: bool  # whether our IDs matched only without their paths, endings or prefix

    @classmethod
    def of(cls, ours: Key, theirs: Key) -> "Match":
        wanted, available = ours.column.cells, theirs.column.cells
        numbered = [key for key in (ours, theirs) if key.numbers is not None]
        if len(numbered) == 1 and numbered[0].is_saved_index and numbered[0].like_row_numbers:  # 7 is not S07
            return cls(ours, theirs, np.full(len(wanted.codes), -1), False)
        level_of, cut = match_ids(wanted.levels.tolist(), available.levels.tolist())
        row_of = np.full(len(available.levels) + 1, -1)
        row_of[available.codes] = np.arange(len(available.codes))
        row_of[-1] = -1  # an empty cell matches nothing
        return cls(ours, theirs, row_of[wanted.spread(level_of, -1)], cut)

    @property
    def share(self) -> float:
        """Of the samples, those that have a row."""
        return float(np.mean(self.rows >= 0))

    @cached_property
    def used(self) -> float:
        """Of the labels file's IDs, those that a sample has."""
        return len(np.unique(self.rows[self.rows >= 0])) / len(self.theirs.column.cells.levels)

    @property
    def same_name(self) -> bool:
        return same_name(self.ours, self.theirs)

    @property
    def weight(self) -> float:
        """Of equally trusted matches, the best tells the most samples apart, under one name in both files."""
        samples = self.used * len(self.theirs.column.cells.levels)
        return 1.5 * samples if self.same_name else samples

    @cached_property
    def trust(self) -> Trust:
        ours, theirs = self.ours, self.theirs
        by_chance = ours.like_row_numbers or theirs.like_row_numbers
        could_be_features = ours.is_header or describes_features(ours.column.name)
        if self.share < 0.5 and (self.used < 0.5 or (by_chance and could_be_features)):
            return Trust.NONE
        if not by_chance:
            return Trust.ID
        if ours.is_saved_index or theirs.is_saved_index:
            return self._trust_in_index()
        if self.same_name or (ours.is_id and theirs.is_id):
            return self._trust_in_named_numbers()
        # Under an unknown name, only numbers that are nearly the same on both sides can be IDs.
        return self._trust_in_named_numbers() if min(self.share, self.used) >= MOST else Trust.NONE

    def _trust_in_named_numbers(self) -> Trust:
        ours, theirs = self.ours, self.theirs
        if not (ours.counts_rows or theirs.counts_rows):
            return Trust.ID
        if ours.numbers is None or theirs.numbers is None:  # 1 to 30 may only count the rows of S01 to S30
            unsure = self._as_long and not self._in_order
        else:  # 0 to 29 against 1 to 30
            shared = {step: len(np.intersect1d(ours.numbers + step, theirs.numbers)) for step in (-1, 0, 1)}
            unsure = max(shared.values()) > shared[0] and (self._as_long or not self.same_name)
        return Trust.DOUBTFUL if unsure else Trust.COUNTER

    def _trust_in_index(self) -> Trust:
        ours, theirs = self.ours, self.theirs
        if theirs.numbers is None or (ours.counts_rows and theirs.counts_rows):
            return Trust.NONE
        was_reset = any(key.counts_rows and key.is_saved_index for key in (ours, theirs))
        if self.share == self.used == 1 and not was_reset:
            return Trust.INDEX
        # Some of the labels file's rows. Its index from 0 is no ID, but may be the same index as ours.
        is_filtered = self.share == 1 and theirs.is_saved_index and not (self._as_long or ours.counts_rows)
        could_be_ours = ours.is_saved_index or (ours.is_id and theirs.numbers.min() > 0)
        if is_filtered and could_be_ours:
            return Trust.INDEX
        return Trust.DOUBTFUL if min(self.share, self.used) >= NEARLY_ALL else Trust.NONE

    @property
    def _as_long(self) -> bool:
        return len(self.rows) == len(self.theirs.column.numbers)

    @property
    def _in_order(self) -> bool:
        return bool((self.rows == np.arange(len(self.rows))).all())


def same_name(ours: Key, theirs: Key) -> bool:
    return name_key(ours.column.name) == name_key(theirs.column.name) and not ours.is_saved_index
