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
        shape = (len(cells) // len(self.names), len(self.names))
        numbers = np.empty(shape)
        # Most cells are plain numbers, which Arrow converts at once. The others are read once for each word.
        plain = _end_in_digit(cells).reshape(shape) & ~self._wordy
        self._read_plain(cells, plain, numbers)
        if not plain.all():
            self._read_others(cells, ~plain, numbers)
        with np.errstate(over="ignore"):
            self._numbers += numbers.astype(self.request.dtype).data
        self.rows += shape[0]

    def _read_plain(self, cells: pa.Array, plain: np.ndarray, numbers: np.ndarray) -> None:
        """Fill `numbers` where `plain`, after clearing it for cells that turn out to be something else."""
        if self.decimal == "comma":
            plain &= ~pc.match_substring(cells, ".").to_numpy(zero_copy_only=False).reshape(plain.shape)
            cells = pc.replace_substring(cells, ",", ".")
        try:
            values = pc.cast(cells if plain.all() else cells.filter(plain.ravel()), pa.float64())
        except pa.ArrowInvalid:
            failed = plain & ~spelling.matching(cells, spelling.NUMBER).reshape(plain.shape)
            self._wordy |= failed.any(axis=0)
            plain &= ~failed
            values = pc.cast(cells.filter(plain.ravel()), pa.float64())
        numbers[plain] = values.to_numpy()

    def _read_others(self, cells: pa.Array, others: np.ndarray, numbers: np.ndarray) -> None:
        """Fill `numbers` where `others`, and keep the text of the words and of the spelled numbers."""
        encoded = pc.dictionary_encode(cells.filter(others.ravel()))
        words = pc.utf8_trim_whitespace(pc.utf8_rtrim(encoded.dictionary, "\0"))
        codes = encoded.indices.to_numpy()
        values = spelling.read_numbers(words, self.decimal)
        numbers[others] = values[codes]
        spelled = np.broadcast_to(self._spelled, others.shape)[others]
        kept = ~spelling.is_missing(words)[codes] & (spelled | np.isnan(values)[codes])
        if not kept.any():
            return
        used = np.bincount(codes[kept], minlength=len(words)) > 0
        earlier_words = sum(map(len, self._words))
        renumbered = np.cumsum(used, dtype=np.int32) + np.int32(earlier_words - 1)
        grid = np.full(others.shape, -1, dtype=np.int32)
        grid[others] = np.where(kept, renumbered[codes], -1)
        columns = np.flatnonzero(grid.max(axis=0) >= 0)
        self._texts.append(_TextBlock(self.rows, columns, grid[:, columns]))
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
    last = np.frombuffer(data, dtype=np.uint8)[ends[1:] - 1]
    is_digit = last - np.uint8(ord("0")) < 10  # what lies below "0" wraps round
    return is_digit & (ends[1:] > ends[:-1])


def parse_column(name: str, strings: Sequence[str]) -> Column:
    """An annotation from its cells, which keep their spelling."""
    parser = CellParser([name], Request(usual_decimal="point", dtype=np.float64), spelled=[0])
    parser.add(pa.array(strings, pa.string()))
    table = parser.table()
    return Column(name, table.numbers[:, 0], table.text.get(0))
