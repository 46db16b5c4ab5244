"""Text with a separator: CSV, TSV and their kin."""

import csv
import io
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from raymeta.errors import UserError
from raymeta.reading.formats import limits
from raymeta.reading.formats.cells import CellParser, without_blank_rows
from raymeta.reading.formats.header import HEAD_ROWS, find_layout
from raymeta.reading.formats.streams import TextBlocks
from raymeta.reading.request import Request
from raymeta.reading.table import Table
from raymeta.wording import counted

SEPARATORS = "\t;|,"  # a comma is last because it may also be the decimal mark
QUOTE = '"'
SNIFFED_LINES = (3, 50)  # the fewest and the most
SNIFFED_CHARACTERS = 1 << 20
MOST_COLUMNS_FOR_ARROW = 500  # its reader works by column, and loses on short ones
_USUAL_GAPS = ["", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "?", "."]
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\n')
_COMMENTS = re.compile(r"(?:#.*\n)+(?=#.*\n#)")  # all but the last two, which may be the header


@dataclass(frozen=True)
class Dialect:
    separator: str  # " " is any run of spaces

    def rows(self, lines: Iterable[str]) -> Iterator[list[str]]:
        if self.separator == " ":
            lines = map(str.strip, lines)
        try:
            yield from csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        except csv.Error as error:
            raise UserError(
                f"A cell runs on ({error}). Look for a quotation mark that is not closed."
            ) from None

    def unquoted(self, block: str) -> str | None:
        """`block` without quotation marks and padding; None if a cell needs its marks."""
        if QUOTE in block:
            quoted = "".join(block.split(QUOTE)[1::2])
            if self.separator in quoted or "\n" in quoted or QUOTE * 2 in block:
                return None
            block = block.replace(QUOTE, "")
        if self.separator != " " and " " in block:
            block = block.replace(self.separator + " ", self.separator)
        return block

    def split(self, block: str) -> pa.Array:
        """The list of cells on each row of `block`. Only real quoting needs Python's slower reader."""
        text = self.unquoted(block)
        if text is None:
            return pa.array(list(self.rows(io.StringIO(block))), pa.list_(pa.string()))
        lines = pa.array(text.removesuffix("\n").split("\n"), pa.string())
        if self.separator == " ":
            return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        return pc.split_pattern(lines, self.separator)

    def columns(self, block: str, is_numeric: np.ndarray) -> pa.Table | None:
        """`block` by Arrow's CSV reader; None unless its rows are whole and its numbers are plain."""
        text = self.unquoted(block)
        if text is None or self.separator == " ":
            return None
        types = {str(place): pa.float64() if each else pa.string() for place, each in enumerate(is_numeric)}
        try:
            return arrow_csv.read_csv(
                pa.py_buffer(text.encode()),
                arrow_csv.ReadOptions(column_names=list(types), use_threads=False),
                arrow_csv.ParseOptions(delimiter=self.separator, quote_char=False),
                arrow_csv.ConvertOptions(column_types=types, null_values=_USUAL_GAPS, check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None


class _Block(NamedTuple):
    text: str
    columns: pa.Table | None  # if Arrow could read it
    rows: pa.Array | None  # otherwise: the lists of cells
    lines: int  # more than the rows, if a quoted cell holds line breaks
    share_read: float  # of the file, up to this block's end


def read_delimited(blocks: TextBlocks, request: Request) -> Table:
    first = blocks.peek()
    hint = _EXCEL_HINT.match(first)
    top = hint.end() if hint else 0
    if comments := _COMMENTS.match(first, top):
        top = comments.end()
    dialect = Dialect(hint[1]) if hint else _sniff(first[top:])
    if dialect.separator == ";":  # which spreadsheets write where the comma is the decimal mark
        request = replace(request, usual_decimal="comma")

    stream = io.StringIO(first)
    stream.seek(top)
    head = []
    row_starts = [top]
    for row in islice(dialect.rows(stream), HEAD_ROWS):
        head.append(row)
        row_starts.append(stream.tell())
    layout = find_layout(head, request)

    start = row_starts[layout.start]
    blocks.skip(start)
    parser = CellParser(layout.names, request, layout.spelled)
    return layout.describe(read_rows(blocks, dialect, parser, line=first.count("\n", 0, start) + 1))


def _sniff(block: str) -> Dialect:
    """The separator that cuts the most lines into equally many cells.

    `csv.Sniffer` fails on titles, aligned columns, ragged rows and very long lines. CleverCSV cuts labels
    and dates at their spaces, and fails on some numbers such as `1 995,2`.
    """
    lines = [line for line in block.split("\n", HEAD_ROWS)[:HEAD_ROWS] if line.strip() and line[0] != "#"]
    affordable = SNIFFED_CHARACTERS * len(lines) // (len(block) + 1)
    lines = [line[:SNIFFED_CHARACTERS] for line in lines[-np.clip(affordable, *SNIFFED_LINES) :]]
    unquoted = [re.sub(r'"[^"]*"', "_", line) for line in lines]

    scores = {mark: _agreement([line.count(mark) + 1 for line in unquoted]) for mark in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if scores[best]:
        return Dialect(best)
    if not _agreement([len(line.split()) for line in unquoted]):
        return Dialect(",")
    # A few words on each line may be one label, such as "Luminal A". IDs and numbers show otherwise.
    starts = [line.split()[0] for line in lines[1:]]
    start_with_ids = len(set(starts)) == len(starts)
    start_with_values = all(re.match(r'["\d.-]', start) for start in starts)
    has_columns = start_with_ids or start_with_values or len(lines[-1].split()) > 3
    return Dialect(" " if has_columns else ",")


def _agreement(widths: list[int]) -> int:
    """How many lines have the width that is usual at the end, or one cell less, as R's header has."""
    if not widths:
        return 0
    [(usual, _)] = Counter(reversed(widths[-15:])).most_common(1)
    return sum(max(2, usual - 1) <= width <= usual for width in widths)


def read_rows(blocks: TextBlocks, dialect: Dialect, parser: CellParser, line: int) -> Table:
    """The table of the rows in `blocks`, the first of which is on `line` of the file.

    The first block shows which columns hold plain numbers. Later blocks that keep to that are read faster.
    """
    width = len(parser.names)
    short_rows = 0

    def prepare(text: str) -> _Block:
        is_numeric = parser.plain_columns if width <= MOST_COLUMNS_FOR_ARROW else None
        columns = None if is_numeric is None else dialect.columns(text, is_numeric)
        rows = dialect.split(text) if columns is None else None
        return _Block(text, columns, rows, text.count("\n"), blocks.share_read())

    with closing(_one_ahead(map(prepare, blocks))) as prepared:
        for text, columns, rows, lines, share_read in prepared:
            limits.check_shape((line + lines) / share_read, width)
            if columns is None or not parser.add_columns(columns):
                rows = dialect.split(text) if rows is None else rows
                lengths = pc.list_value_length(rows).to_numpy()
                cells = rows.flatten() if (lengths == width).all() else _squared(rows, lengths, width, line)
                parser.add(without_blank_rows(cells, width))
                short_rows += int(np.count_nonzero((lengths > 1) & (lengths < width)))
                if len(rows) < lines:
                    _check_quotes(rows, dialect, width, line)
            line += lines
    table = parser.table()
    if short_rows:
        summary = f"{counted(short_rows, 'row')} ended early; the cells left out count as missing."
        table.decide("format", "short_rows", summary)
    return table


def _one_ahead(blocks: Iterator[_Block]) -> Generator[_Block, None, None]:
    """Arrow releases the GIL, so a thread prepares the next block while the caller parses this."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, blocks, None)
        while current := coming.result():
            coming = thread.submit(next, blocks, None)
            yield current


def _squared(rows: pa.Array, lengths: np.ndarray, width: int, line: int) -> pa.Array:
    """The cells of `rows`, each row padded or cut to `width`. Only empty cells may be cut."""
    cells = rows.flatten()
    starts = np.cumsum(lengths) - lengths
    row_of_cell = np.repeat(np.arange(len(lengths)), lengths)
    beyond = np.flatnonzero(np.arange(len(cells)) - starts[row_of_cell] >= width)
    is_filled = pc.binary_length(pc.utf8_trim_whitespace(cells.take(beyond))).to_numpy() > 0
    if is_filled.any():
        row = row_of_cell[beyond[is_filled.argmax()]]
        raise UserError(
            f"Line {line + row:,} has {lengths[row]:,} cells, but the table has {counted(width, 'column')}. "
            "Put quotation marks around text or numbers that hold the separator, or name every column."
        )
    columns = np.arange(width)
    is_padding = columns >= lengths[:, None]
    index = pa.array((starts[:, None] + columns).ravel(), mask=is_padding.ravel())
    return cells.take(index).fill_null("")


def _check_quotes(rows: pa.Array, dialect: Dialect, width: int, line: int) -> None:
    """Refuse a cell that has swallowed whole rows."""
    cells = rows.flatten()
    for index in np.flatnonzero(pc.match_substring(cells, "\n").to_numpy(zero_copy_only=False)):
        _, *later_lines = cells[index].as_py().split("\n")
        if any(later.count(dialect.separator) >= max(2, width - 1) for later in later_lines):
            row = pc.list_parent_indices(rows)[index].as_py()
            raise UserError(
                f"A quotation mark near line {line + row:,} is not closed. Close it or remove it."
            )
