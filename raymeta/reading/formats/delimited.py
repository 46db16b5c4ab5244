"""Text with a separator: CSV, TSV and their kin."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raymeta.errors import UserError
from raymeta.reading.formats import limits
from raymeta.reading.formats.cells import CellParser, without_blank_rows
from raymeta.reading.formats.header import HEAD_ROWS, find_layout
from raymeta.reading.request import Request
from raymeta.reading.table import Table
from raymeta.wording import counted

SEPARATORS = "\t;|,"  # a comma is last because it may also be the decimal mark
QUOTE = '"'
_COMMENTS = re.compile(r"(?:#.*\n)+(?=#.*\n#)")  # all but the last two, which may be the header


@dataclass(frozen=True)
class Dialect:
    separator: str  # " " is any run of spaces

    def rows(self, lines: Iterable[str]) -> Iterator[list[str]]:
        lines = map(str.strip, lines) if self.separator == " " else lines
        try:
            yield from csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        except csv.Error as error:
            raise UserError(
                f"A cell runs on ({error}). Look for a quotation mark that is not closed."
            ) from None

    def split(self, block: str) -> pa.Array:
        """The list of cells on each row of `block`."""
        if QUOTE in block:
            quoted = "".join(block.split(QUOTE)[1::2])
            if self.separator in quoted or "\n" in quoted or QUOTE * 2 in block:
                return pa.array(list(self.rows(io.StringIO(block))), pa.list_(pa.string()))
            block = block.replace(QUOTE, "")
        if self.separator != " " and " " in block:
            block = block.replace(self.separator + " ", self.separator)
        lines = pa.array(block.removesuffix("\n").split("\n"), pa.string())
        if self.separator == " ":
            return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        return pc.split_pattern(lines, self.separator)


def read_delimited(blocks: Iterator[str], share_read: Callable[[], float], request: Request) -> Table:
    first = next(blocks, "")
    hint = re.match(r'"?sep=(.)"?[,;\t]*\n', first)  # Excel's
    top = hint.end() if hint else 0
    if comments := _COMMENTS.match(first, top):
        top = comments.end()
    dialect = Dialect(hint[1]) if hint else _sniff(first[top:])
    if dialect.separator == ";":
        request = replace(request, usual_decimal="comma")
    stream, head, offsets = io.StringIO(first), [], [top]
    stream.seek(top)
    for row in islice(dialect.rows(stream), HEAD_ROWS):
        head.append(row)
        offsets.append(stream.tell())
    layout = find_layout(head, request)
    parser, start = CellParser(layout.names, request, layout.spelled), offsets[layout.start]
    body = chain([first[start:]], blocks)
    return layout.describe(read_rows(body, dialect, parser, share_read, line=first.count("\n", 0, start) + 1))


def _sniff(block: str) -> Dialect:
    """The separator that cuts the most lines into equally many cells.

    `csv.Sniffer` fails on titles, aligned columns, ragged rows and very long lines. CleverCSV cuts labels
    and dates at their spaces, and fails on some numbers such as `1 995,2`.
    """
    lines = [line for line in block.split("\n", HEAD_ROWS)[:HEAD_ROWS] if line.strip() and line[0] != "#"]
    lines = [
        line[: 1 << 20] for line in lines[-max(3, min(50, (1 << 20) * len(lines) // (len(block) + 1))) :]
    ]
    bare = [re.sub(r'"[^"]*"', "_", line) for line in lines]

    scores = {each: _agreement([line.count(each) + 1 for line in bare]) for each in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if scores[best]:
        return Dialect(best)
    # A few words on each line may be one label, such as "Luminal A". IDs and numbers show otherwise.
    words = [line.split() for line in lines]
    starts = [line[0] for line in words[1:]]
    several = len(set(starts)) == len(starts) or all(re.match(r'["\d.-]', start) for start in starts)
    spaced = _agreement([len(line.split()) for line in bare]) and (several or len(words[-1]) > 3)
    return Dialect(" " if spaced else ",")


def _agreement(widths: list[int]) -> int:
    """How many lines have the width that is usual at the end, or one cell less, as R's header has."""
    usual = Counter(widths[-15:][::-1]).most_common(1)[0][0] if widths else 0
    return sum(max(2, usual - 1) <= width <= usual for width in widths)


def read_rows(
    blocks: Iterable[str], dialect: Dialect, parser: CellParser, share_read: Callable[[], float], line: int
) -> Table:
    """The table of the rows in `blocks`, the first of which is on `line` of the file."""
    width, short = len(parser.names), 0
    with closing(_split_ahead(iter(blocks), dialect, share_read)) as split:
        for rows, lines, share in split:
            limits.check_shape((line + lines) / share, width)
            lengths = pc.list_value_length(rows).to_numpy()
            cells = rows.flatten() if (lengths == width).all() else _squared(rows, lengths, width, line)
            parser.add(without_blank_rows(cells, width))
            short += int(np.count_nonzero((lengths > 1) & (lengths < width)))
            if len(rows) < lines:
                _check_quotes(rows, dialect, width, line)
            line += lines
    table = parser.table()
    if short:
        table.decide(
            "format",
            "short_rows",
            f"{counted(short, 'row')} ended early; the cells left out count as missing.",
        )
    return table


def _split_ahead(
    blocks: Iterator[str], dialect: Dialect, share_read: Callable[[], float]
) -> Generator[tuple[pa.Array, int, float], None, None]:
    """Each block's rows, its count of lines, and the share of the file up to its end.

    Arrow releases the GIL, so a thread reads and splits the next block while the caller parses this one.
    """
    split = ((dialect.split(block), block.count("\n"), share_read()) for block in blocks)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, split, None)
        while current := coming.result():
            coming = thread.submit(next, split, None)
            yield current


def _squared(rows: pa.Array, lengths: np.ndarray, width: int, line: int) -> pa.Array:
    """The cells of `rows`, each row padded or cut to `width`. Only empty cells may be cut."""
    cells, starts = rows.flatten(), np.cumsum(lengths) - lengths
    row_of = np.repeat(np.arange(len(lengths)), lengths)
    beyond = np.flatnonzero(np.arange(len(cells)) - starts[row_of] >= width)
    filled = pc.binary_length(pc.utf8_trim_whitespace(cells.take(beyond))).to_numpy() > 0
    if filled.any():
        row = row_of[beyond[filled.argmax()]]
        raise UserError(
            f"Line {line + row:,} has {lengths[row]:,} cells, but the table has {counted(width, 'column')}. "
            "Put quotation marks around text or numbers that hold the separator, or name every column."
        )
    places = np.arange(width)
    index = pa.array((starts[:, None] + places).ravel(), mask=(places >= lengths[:, None]).ravel())
    return cells.take(index).fill_null("")


def _check_quotes(rows: pa.Array, dialect: Dialect, width: int, line: int) -> None:
    """Refuse a cell that has swallowed whole rows."""
    cells = rows.flatten()
    for index in np.flatnonzero(pc.match_substring(cells, "\n").to_numpy(zero_copy_only=False)):
        if any(
            part.count(dialect.separator) >= max(2, width - 1)
            for part in cells[index].as_py().split("\n")[1:]
        ):
            row = pc.list_parent_indices(rows)[index].as_py()
            raise UserError(
                f"A quotation mark near line {line + row:,} is not closed. Close it or remove it."
            )
