"""Cells as they lie in a file, before anything is called a feature or a label."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from raymeta.data.decisions import Decision, Topic
from raymeta.data.names import make_unique, match_names
from raymeta.errors import UserError, unknown_name
from raymeta.moments import count_missing
from raymeta.wording import counted

TURNED_AT_ONCE = 256  # rows, which stay in the cache


class Text(NamedTuple):
    """A column of strings."""

    codes: np.ndarray  # (n,) indices into `levels`; -1 is no text
    levels: np.ndarray  # distinct str objects

    @classmethod
    def of(cls, strings: Sequence[str | None] | np.ndarray) -> "Text":
        return cls(*pd.factorize(np.asarray(strings, dtype=object)))

    def take(self, rows: np.ndarray) -> "Text":
        """The cells at `rows`, where -1 gives no text. Unused levels go."""
        codes = np.append(self.codes, np.int32(-1))[rows]
        used = np.bincount(codes + 1, minlength=len(self.levels) + 1)[1:] > 0
        renumbered = np.cumsum(used, dtype=np.int32) - 1
        return Text(Text(codes, self.levels).spread(renumbered, -1), self.levels[used])

    def renamed(self, names: Sequence[str | None] | np.ndarray) -> "Text":
        """Each level under its new name. Levels of one name merge, and None removes a level."""
        merged = Text.of(names)
        return Text(self.spread(merged.codes, -1), merged.levels)

    def spread(self, by_level: np.ndarray, blank: object) -> np.ndarray:
        """(n,): the entry of `by_level` for each cell, and `blank` where there is no text."""
        return np.append(by_level, np.array([blank], dtype=by_level.dtype))[self.codes]

    def strings(self, blank: str | None = "") -> np.ndarray:
        """(n,): the text of each cell."""
        return self.spread(self.levels, blank)

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]


def number_text(number: float | np.floating) -> str:
    """`2` for 2.0, so that a label reads the same from every format."""
    is_whole = float(number).is_integer() and abs(float(number)) < 1e18
    return str(int(number)) if is_whole else str(number)


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    numbers: np.ndarray  # (n,); NaN where a cell is missing or is a word
    text: Text | None = None  # the words, and numbers whose spelling matters
    position: int = -1  # in its table; -1 for an annotation

    @classmethod
    def of_text(cls, name: str, strings: Sequence[str]) -> "Column":
        text = Text.of([string or None for string in strings])
        return cls(name, np.full(len(strings), np.nan, np.float32), text)

    @cached_property
    def cells(self) -> Text:
        """Every cell as text."""
        text = self.text or Text(np.full(len(self.numbers), -1), np.empty(0, dtype=object))
        plain = (text.codes < 0) & ~np.isnan(self.numbers)
        if not plain.any():
            return text
        codes = text.codes.copy()
        plain_codes, numbers = pd.factorize(self.numbers[plain])
        codes[plain] = plain_codes + len(text.levels)
        return Text(codes, text.levels).renamed([*text.levels, *map(number_text, numbers)])

    @cached_property
    def is_word(self) -> np.ndarray:
        """(n,): which cells are neither missing nor a plain number."""
        if self.text is None:
            return np.zeros(len(self.numbers), dtype=bool)
        return (self.text.codes >= 0) & np.isnan(self.numbers)

    def take(self, rows: np.ndarray) -> "Column":
        """The cells at `rows`, where -1 gives a missing cell."""
        numbers = np.where(rows >= 0, self.numbers[rows], np.nan)
        return replace(self, numbers=numbers, text=self.text and self.text.take(rows))

    def as_annotation(self) -> "Column":
        return replace(self, position=-1)


# What the program that wrote a file says its values are. An intensity of zero means not detected.
Measure = Literal["counts", "intensities", "logged"]


class Part(NamedTuple):
    """The columns of a table that came from one file."""

    name: str
    columns: range
    present: np.ndarray  # (n,) which samples the file has
    measure: Measure | None

    @property
    def flag(self) -> str:
        """The name of the annotation that says which samples it has."""
        return f"has_{self.name}"


@dataclass(eq=False)
class Table:
    """A cell is a number or a word, so a column may have entries in both `numbers` and `text`."""

    names: list[str]  # may repeat, and may be empty strings
    numbers: np.ndarray  # (n, p); NaN where a cell is missing or is a word
    text: dict[int, Text] = field(default_factory=dict)
    has_header: bool = True
    oriented: bool = False  # whether rows are known to be samples
    nominal: set[int] = field(default_factory=set)  # columns that the format declares categorical
    target: str | None = None  # the column that the format implies
    ids: Column | None = None  # sample names that are not among the columns
    annotations: list[Column] = field(default_factory=list)  # about the samples; features only on request
    dropped: dict[str, str] = field(default_factory=dict)
    measure: Measure | None = None
    parts: list[Part] = field(default_factory=list)  # set once the samples are rows
    decisions: list[Decision] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.numbers)

    def decide(self, topic: Topic, choice: str, summary: str, **fields: Any) -> None:
        """Record a `Decision` about this table."""
        self.decisions = [*self.decisions, Decision(topic=topic, choice=choice, summary=summary, **fields)]

    def unique_names(self) -> list[str]:
        """The columns' names, with a position for an empty one and a number after a repeated one."""
        return make_unique([name or position_name(position) for position, name in enumerate(self.names)])

    def column(self, position: int) -> Column:
        name = self.names[position] or position_name(position)
        return Column(name, self.numbers[:, position].copy(), self.text.get(position), position)

    def columns(self) -> list[Column]:
        return [self.column(position) for position in range(len(self.names))]

    def numeric_columns(self) -> np.ndarray:
        """(p,): which columns hold numbers, and no more words than numbers."""
        numbers = len(self) - count_missing(self.numbers)
        is_numeric: np.ndarray = numbers > 0
        for position in self.text:
            if 0 < numbers[position] <= len(self) / 2:
                is_numeric[position] = numbers[position] >= self.column(position).is_word.sum()
        return is_numeric

    def part_numbers(self) -> np.ndarray:
        """(p,): which of the parts each column is in."""
        return np.searchsorted([part.columns.stop for part in self.parts], range(len(self.names)), "right")

    def take(self, rows: np.ndarray) -> "Table":
        """The table with only `rows`, which ascend."""
        return self if len(rows) == len(self) else self.at(rows)

    def at(self, rows: np.ndarray) -> "Table":
        """A copy of these `rows`, where -1 gives an empty one."""
        numbers = self.numbers[rows]
        numbers[rows < 0] = np.nan
        return replace(
            self,
            numbers=numbers,
            text={position: text.take(rows) for position, text in self.text.items()},
            ids=self.ids and self.ids.take(rows),
            annotations=[column.take(rows) for column in self.annotations],
            parts=[part._replace(present=part.present[rows]) for part in self.parts],
        )

    def without(self, positions: Collection[int]) -> "Table":
        """The table without these columns."""
        if not positions:
            return self
        kept = [position for position in range(len(self.names)) if position not in positions]
        is_run = bool(kept) and kept[-1] - kept[0] + 1 == len(kept)
        return replace(
            self,
            names=[self.names[position] for position in kept],
            numbers=self.numbers[:, kept[0] : kept[-1] + 1] if is_run else self.numbers.take(kept, axis=1),
            text={place: self.text[position] for place, position in enumerate(kept) if position in self.text},
            nominal={place for place, position in enumerate(kept) if position in self.nominal},
        )

    def put(self, column: Column) -> None:
        """Overwrite the column at the position of `column`."""
        self.numbers[:, column.position] = column.numbers
        if column.text:
            self.text[column.position] = column.text

    def turned(self, samples: list[int], naming: Sequence[Column]) -> "Table":
        """The `samples` columns as rows. A row's first cell among the `naming` columns is its new name."""
        names = np.full(len(self), "", dtype=object)
        for column in naming:
            names = np.where(names == "", column.cells.strings(), names)
        numbers = np.empty((len(samples), len(self)), dtype=self.numbers.dtype)
        for start in range(0, len(self), TURNED_AT_ONCE):
            rows = slice(start, start + TURNED_AT_ONCE)
            numbers[:, rows] = self.numbers[rows, samples].T
        used = {*samples, *(column.position for column in naming[:1])}
        others = [name for position, name in enumerate(self.names) if name and position not in used]
        table = Table(
            names.tolist() if naming else [f"row {row + 1}" for row in range(len(self))],
            numbers,
            self._words_by_row(samples),
            oriented=True,
            dropped=self.dropped | dict.fromkeys(others, "an annotation of the features"),
            measure=self.measure,
            decisions=self.decisions,
        )
        if self.has_header:
            table.ids = Column.of_text("sample", [self.names[position] for position in samples])
        named_by = f", named by {naming[0].name!r}" if naming and self.names[naming[0].position] else ""
        summary = f"Samples are in columns, with {counted(len(self), 'row')}{named_by}."
        table.decide("layout", "samples_in_columns", summary, option="orientation")
        return table

    def _words_by_row(self, samples: list[int]) -> dict[int, Text]:
        """The words in the sample columns, such as a row of classes, by the row that they were in."""
        words: dict[int, np.ndarray] = defaultdict(lambda: np.full(len(samples), None, dtype=object))
        for sample, position in enumerate(samples):
            if text := self.text.get(position):
                for row in np.flatnonzero(self.column(position).is_word).tolist():
                    words[row][sample] = text.levels[text.codes[row]]
        return {row: Text.of(cells) for row, cells in words.items()}

    def lookup(self, name: str) -> Column | None:
        """The annotation or column of this name, however it is spelt."""
        return self.lookup_all([name]).get(name)

    def lookup_all(self, names: Sequence[str]) -> dict[str, Column]:
        """The same for each of the `names` that the table has."""
        outside = [*self.annotations, self.ids] if self.ids else self.annotations
        matches = match_names(names, [*(column.name for column in outside), *self.names])
        firsts = {name: found[0] for name, found in zip(names, matches, strict=True) if found}
        return {
            name: outside[first] if first < len(outside) else self.column(first - len(outside))
            for name, first in firsts.items()
        }

    def find(self, name: str, option: str) -> Column:
        """The column that `option` names: by name, or else by position from 1, `first` or `last`."""
        if column := self.lookup(name):
            return column
        width = len(self.names)
        number = column_number(name)
        if number is None:
            error = unknown_name(
                "column", name, [*(column.name for column in self.annotations), *self.names], 12
            )
            no_header = "" if self.has_header else " The table has no header; if it has, add `--header yes`."
            raise UserError(f"{option}: {error}{no_header}")
        if not 0 < abs(number) <= width:
            raise UserError(f"{option}: there is no column {name}. Positions run from 1 to {width:,}.")
        return self.column(number - 1 if number > 0 else width + number)


def column_number(name: str) -> int | None:
    """The column that a user means by `3`, `column 3`, `first` or `last`: from 1, or back from -1."""
    place = {"first": "1", "last": "-1"}.get(name, name.removeprefix("column "))
    return int(place) if place.removeprefix("-").isdecimal() else None


def position_name(position: int) -> str:
    return f"column {position + 1}"
