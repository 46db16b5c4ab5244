"""Blocks of text cells to a `Table`. The work is done on whole blocks, never on a column at a time."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raymeta.reading import spelling
from raymeta.reading.formats import limits
from raymeta.reading.request import Request
from raymeta.reading.table import Column, Table, Text


class _TextBlock(NamedTuple):
    first_row: int
    columns: np.ndarray  # those that have any text in this block
    codes: np.ndarray  # (rows, columns) indices into the words of all blocks; -1 is no text


class CellParser:
    """Collects rows of `len(names)` cells. The `spelled` columns keep the text of their numbers too."""

    def __init__(self, names: list[str], request: Request, spelled: Iterable[int] = ()) -> None:
        self.names = names
        self.request = request
        self.decimal = request.decimal
        self.rows = 0
        self.plain_columns: np.ndarray | None = None  # (p,) which began with plain numbers, if most did
        self._spelled = np.zeros(len(names), dtype=bool)
        self._spelled[list(spelled)] = True
        self._wordy = self._spelled.copy()  # columns known to hold more than plain numbers
        self._numbers = bytearray()  # grows in place, where a list of blocks would need a second copy
        self._texts: list[_TextBlock] = []
        self._words: list[pa.Array] = []

    def add(self, cells: pa.Array) -> None:
        """Take whole rows of cells, laid end to end."""
        if not len(cells):
            return
        if self.decimal == "auto":
            self.decimal = spelling.decimal_mark(cells, len(self.names), self.request.usual_decimal)
        numbers = self._read(cells, np.arange(len(self.names)))
        if not self.rows and self.decimal == "point":
            is_plain = ~self._wordy
            for block in self._texts:
                is_plain[block.columns] = False
            self.plain_columns = is_plain if is_plain.mean() > 0.5 else None
        self._append(numbers)

    def add_columns(self, columns: pa.Table) -> bool:
        """Take rows whose `plain_columns` are numbers already. Declines them if one could be blank."""
        assert self.plain_columns is not None
        plain, others = np.flatnonzero(self.plain_columns), np.flatnonzero(~self.plain_columns)
        numbers = np.full((len(self.names), len(columns)), np.nan, dtype=self.request.dtype)
        with np.errstate(over="ignore"):
            for position in plain.tolist():
                numbers[position] = columns[position].to_numpy()
        if not len(columns) or np.isnan(np.fmax.reduce(numbers)).any():
            return False
        if len(others):
            cells = pa.concat_arrays([chunk for each in others.tolist() for chunk in columns[each].chunks])
            by_row = np.arange(len(cells)).reshape(len(others), -1).T.ravel()
            numbers[others] = self._read(cells.take(by_row), others).T
        self._append(numbers.T)
        return True

    def _append(self, numbers: np.ndarray) -> None:
        self._numbers += np.ascontiguousarray(numbers).data
        self.rows += len(numbers)

    def _read(self, cells: pa.Array, columns: np.ndarray) -> np.ndarray:
        """The numbers in rows of the `cells` of these `columns`. Their text is kept."""
        numbers = np.empty((len(cells) // len(columns), len(columns)), dtype=self.request.dtype)
        # Most cells are plain numbers, which Arrow converts at once. The others are read once for each word.
        plain = _end_in_digit(cells).reshape(numbers.shape) & ~self._wordy[columns]
        with np.errstate(over="ignore"):
            self._read_plain(cells, columns, plain, numbers)
            if not plain.all():
                self._read_others(cells, columns, ~plain, numbers)
        return numbers

    def _read_plain(
        self, cells: pa.Array, columns: np.ndarray, plain: np.ndarray, numbers: np.ndarray
    ) -> None:
        """Fill `numbers` where `plain`, after clearing it for cells that turn out to be something else."""
        if self.decimal == "comma":
            plain &= ~pc.match_substring(cells, ".").to_numpy(zero_copy_only=False).reshape(plain.shape)
            cells = pc.replace_substring(cells, ",", ".")
        try:
            values = pc.cast(cells if plain.all() else cells.filter(plain.ravel()), pa.float64())
        except pa.ArrowInvalid:
            failed = plain & ~spelling.matching(cells, spelling.NUMBER).reshape(plain.shape)
            self._wordy[columns] |= failed.any(axis=0)
            plain &= ~failed
            values = pc.cast(cells.filter(plain.ravel()), pa.float64())
        numbers[plain] = values.to_numpy()

    def _read_others(
        self, cells: pa.Array, columns: np.ndarray, others: np.ndarray, numbers: np.ndarray
    ) -> None:
        """Fill `numbers` where `others`, and keep the text of the words and of the spelled numbers."""
        encoded = pc.dictionary_encode(cells.filter(others.ravel()))
        words = pc.utf8_trim_whitespace(pc.utf8_rtrim(encoded.dictionary, "\0"))
        codes = encoded.indices.to_numpy()
        values = spelling.read_numbers(words, self.decimal)
        numbers[others] = values[codes]
        spelled = np.broadcast_to(self._spelled[columns], others.shape)[others]
        kept = ~spelling.is_missing(words)[codes] & (spelled | np.isnan(values)[codes])
        if not kept.any():
            return
        used = np.bincount(codes[kept], minlength=len(words)) > 0
        earlier_words = sum(map(len, self._words))
        renumbered = np.cumsum(used, dtype=np.int32) + np.int32(earlier_words - 1)
        grid = np.full(others.shape, -1, dtype=np.int32)
        grid[others] = np.where(kept, renumbered[codes], -1)
        has_text = grid.max(axis=0) >= 0
        self._texts.append(_TextBlock(self.rows, columns[has_text], grid[:, has_text]))
        self._words.append(words.filter(used))

    def table(self) -> Table:
        numbers = np.frombuffer(self._numbers, dtype=self.request.dtype).reshape(self.rows, len(self.names))
        table = Table(self.names, numbers, self._gather_texts())
        if self.decimal == "comma":
            table.decide(
                "format", "decimal_comma", "Commas in numbers were read as decimal marks.", option="decimal"
            )
        return table

    def _gather_texts(self) -> dict[int, Text]:
        """Each column's text from all blocks, with levels of its own."""
        if not self._texts:
            return {}
        vocabulary = pc.dictionary_encode(pa.concat_arrays(self._words))
        word_of = np.append(vocabulary.indices.to_numpy(), np.int32(-1))
        words = vocabulary.dictionary.to_numpy(zero_copy_only=False)
        columns = np.unique(np.concatenate([block.columns for block in self._texts]))
        codes = np.full((len(columns), self.rows), -1, dtype=np.int32)
        while self._texts:  # frees each block as it goes
            block = self._texts.pop()
            rows = slice(block.first_row, block.first_row + len(block.codes))
            codes[np.searchsorted(columns, block.columns), rows] = word_of[block.codes].T
        texts = {}
        for position, column in zip(columns.tolist(), codes, strict=True):
            filled = column >= 0
            column[filled], used = pd.factorize(column[filled])
            texts[position] = Text(column, words[used])
        return texts


def as_cells(strings: list[str]) -> pa.Array:
    """Python may hold one long string for many cells, where Arrow holds a copy for each."""
    limits.check_bytes(sum(map(len, strings)), limits.MOST_PACKED_BYTES // 4)  # up to four bytes a character
    return pa.array(strings, pa.string())


def without_blank_rows(cells: pa.Array, width: int) -> pa.Array:
    """Rows of `width` cells, less those with nothing on them. A row of NA is a sample, and stays."""
    blank: np.ndarray = np.logical_not(_end_in_digit(cells).reshape(-1, width).any(axis=1))
    if blank.any():
        trimmed = pc.utf8_trim_whitespace(cells.filter(np.repeat(blank, width)))
        blank[blank] = ~pc.binary_length(trimmed).to_numpy().reshape(-1, width).any(axis=1)
    return cells.filter(np.repeat(~blank, width)) if blank.any() else cells


def _end_in_digit(cells: pa.Array) -> np.ndarray:
    """Read from Arrow's own buffers, which is much faster than a pattern."""
    if not len(cells):
        return np.zeros(0, dtype=bool)
    _, offsets, data = cells.buffers()
    ends = np.frombuffer(offsets, dtype=np.int32)[cells.offset : cells.offset + len(cells) + 1]
    if ends[-1] == ends[0]:
        return np.zeros(len(cells), dtype=bool)
    last = np.frombuffer(data, dtype=np.uint8).take(ends[1:] - 1)
    is_digit = last - np.uint8(ord("0")) < 10  # what lies below "0" wraps round
    return is_digit & (ends[1:] > ends[:-1])


def parse_column(name: str, strings: Sequence[str]) -> Column:
    """An annotation from its cells, which keep their spelling."""
    parser = CellParser([name], Request(usual_decimal="point", dtype=np.float64), spelled=[0])
    parser.add(pa.array(strings, pa.string()))
    table = parser.table()
    return Column(name, table.numbers[:, 0], table.text.get(0))
