"""Where a table starts in its first rows, and whether it has column names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high
from typing import NamedTuple

from raymeta.data.names import name_key
from raymeta.errors import UserError
from raymeta.reading.formats import limits
from raymeta.reading.request import EDGE, Request
from raymeta.reading.spelling import MISSING_MARKS, WEAK_MARKS
from raymeta.reading.table import Table, position_name
from raymeta.wording import counted

HEAD_ROWS = 300
HEADER_CANDIDATES = 12
ROWS_JUDGED = 40
COLUMNS_JUDGED = 120  # spread over the width
END_COLUMNS = 4  # at each end, which are always judged
_NUMBER = re.compile(r"[-+\u2212(<>]?[\d.,'\s]*\d\.?([eE][-+]?\d+)?[)%-]?|[-+]?[iI]nf")
_CODE = re.compile(r"0\d+|\d{6,}")
_NO_VALUE = MISSING_MARKS | WEAK_MARKS

Row = list[str]


@dataclass(frozen=True)
class Layout:
    names: list[str]
    has_header: bool
    start: int  # the first row of data
    skipped: int  # rows of titles and the like above the table
    spelled: list[int]  # columns whose text must survive, such as IDs with leading zeros

    def describe(self, table: Table) -> Table:
        """`table`, with what was found here."""
        table.has_header = self.has_header
        if self.skipped:
            lines = counted(self.skipped, "line")
            table.decide("format", "titles", f"Skipped {lines} of text above the table.")
        if not self.has_header:
            summary = "The table has no header, so columns are named by position, from 1."
            table.decide("format", "no_header", summary, option="header")
        return table


class _Numbers(NamedTuple):
    """A column of numbers, whose top cell may yet be its name."""

    top: str
    below: list[str]


def find_layout(head: Sequence[Sequence[str]], request: Request) -> Layout:
    """The layout of a table whose first rows are `head`."""
    rows = []
    for cells in head:
        row = list(map(str.strip, cells))
        while row and not row[-1]:
            row.pop()
        rows.append(row)
    filled = {index: len(row) - row.count("") for index, row in enumerate(rows) if row}
    if not filled:
        raise UserError("The file is empty.")
    later_half = list(filled.values())[len(filled) // 2 :]
    usual_width = median_high(later_half[-15:])
    # Titles have few cells. A header may lack its first, which then counts all the same.
    widths = {index: count if rows[index][0] else count + 1 for index, count in filled.items()}
    wide = [index for index, width in widths.items() if width > usual_width / 2]

    header = None if request.header == "no" else _find_header(rows, wide, usual_width, request)
    top = _first_data_row(rows, wide, usual_width) if header is None else header
    start = top if header is None else top + 1
    body = [row for row in rows[start:] if row]
    if not body:
        raise UserError("The table has a header but no rows of data.")
    if header is None:
        names = [position_name(position) for position in range(max(map(len, body)))]
    else:
        names = _names(rows[header], len(head[header]), body, request)
    limits.check_shape(0, len(names))
    return Layout(
        names=names,
        has_header=header is not None,
        start=start,
        skipped=sum(index < top for index in filled),
        spelled=sorted({*request.spelled(names), *_code_columns(body, len(names))}),
    )


def _first_data_row(rows: list[Row], wide: list[int], usual_width: int) -> int:
    """Of a table without a header. A row of data may have many gaps, but a title starts with no number."""
    for index, row in enumerate(rows):
        if not row or row[0].startswith("#"):
            continue
        if index in wide or len(row) >= usual_width or _NUMBER.fullmatch(row[0]):
            return index
    return wide[0]


def _names(header: Row, fields: int, body: list[Row], request: Request) -> list[str]:
    """`fields` counts the header's empty cells at the end too."""
    width = median_high(map(len, body))
    names = [" ".join(name.split()) for name in header]
    names[0] = names[0].removeprefix("# ")
    if width == len(names) + 1 and names[0]:
        # R writes no name over its row names. A spreadsheet then pads the header at the wrong end.
        first_cells = [row[0] for row in body]
        are_distinct = len(set(first_cells)) == len(first_cells)
        are_row_names = are_distinct and (not _are_numbers(first_cells) or first_cells[:3] == ["1", "2", "3"])
        if fields < width or (are_row_names and not request.is_key(names[0])):
            return ["", *names]
    return names + [""] * (width - len(names))


def _find_header(rows: list[Row], wide: list[int], usual_width: int, request: Request) -> int | None:
    """Of the rows above the data, the one with the most names: not group names, units or classes."""
    above = []
    for place, index in enumerate(wide[:HEADER_CANDIDATES]):
        row = rows[index]
        body = [rows[later] for later in wide[place + 1 :][-ROWS_JUDGED:]]
        body = [later for later in body if len(later) < 3 or later != row]  # a header may be repeated
        if _holds_names(row, body, request) or (request.header == "yes" and place == 0):
            above.append(index)
        elif len(row) >= usual_width and not row[0].startswith("#"):
            break
        if above and place == len(wide) - 2:
            break  # the last row is data
    if len(above) < 2:
        return above[0] if above else None

    names = {index: len(set(rows[index][1:]) - {""}) for index in above}
    # R's header lacks the name of its first column, which a later row that starts with `sample` does not.
    later_starts = [rows[index][0] for index in above[1:]]
    has_key = any(start[:1].isalpha() and request.is_key(start) for start in later_starts)
    if len(rows[above[0]]) == usual_width - 1 and not has_key:
        names[above[0]] += 1
    return max(above, key=lambda index: (names[index], not rows[index][0].startswith("#")))


def _holds_names(row: Row, body: list[Row], request: Request) -> bool:
    is_one_short = bool(body) and median_high(map(len, body)) == len(row) + 1
    if is_one_short and all(row) and len(row) > 1:  # as R's header is
        without_row_names = [later[1:] for later in body]
        return _stands_out(["", *row], body, request) and _stands_out(row, without_row_names, request)
    return _stands_out(row, body, request)


def _stands_out(row: Row, body: list[Row], request: Request) -> bool:
    """Whether more cells of `row` stand out from their columns than fit in."""
    # An odd step meets both kinds of column where two alternate, as a value and its flag do.
    step = max(1, len(row) // COLUMNS_JUDGED) | 1
    positions = range(len(row))
    votes = 0
    numeric = []
    for position in sorted({*positions[::step], *positions[:END_COLUMNS], *positions[-END_COLUMNS:]}):
        cell = row[position]
        below = [later[position] for later in body if position < len(later)]
        below = [value for value in below if value.casefold() not in _NO_VALUE]
        has_value = cell.casefold() not in _NO_VALUE
        if not below or (position > 0 and not has_value):
            continue
        distinct = set(map(str.casefold, below))
        if _NUMBER.fullmatch(cell):
            if _are_numbers(below):
                numeric.append(_Numbers(cell, below))
        elif not cell:
            if len(distinct) == len(body) > 2:  # the empty corner above row names
                votes += 1
        elif cell.casefold() in distinct:
            votes -= 1
        elif name_key(cell) in request.wanted or request.is_key(cell):
            return True
        elif has_value and (_are_numbers(below) or len(distinct) <= len(below) / 2):
            votes += 1
    if _numbers_are_names(numeric):
        return True
    votes -= len(numeric)
    return votes > 0 or (votes == 0 and not any(map(_NUMBER.fullmatch, row)))


def _are_numbers(cells: Row) -> bool:
    return sum(map(bool, map(_NUMBER.fullmatch, cells))) > len(cells) / 2


def _numbers_are_names(columns: list[_Numbers]) -> bool:
    """Numbers head columns when they count them, run along an axis or are whole above fractions."""
    tops = [column.top for column in columns]
    if len(tops) < 5 or len(set(tops)) < len(tops):
        return False
    if all(map(str.isdecimal, tops)):
        below = [cell for column in columns for cell in column.below]
        fractions = sum(not cell.lstrip("-").isdecimal() for cell in below)
        if fractions > 0.7 * len(below):
            return True
    is_no_accident = len(tops) >= 10 or tops[:5] == list("01234")
    last_row = [column.below[-1] for column in columns]
    return is_no_accident and _are_ordered(tops) and not _are_ordered(last_row)


def _are_ordered(cells: Row) -> bool:
    try:
        numbers = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return False
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    return min(steps) > 0 or max(steps) < 0


def _code_columns(body: list[Row], width: int) -> list[int]:
    """The columns of whole numbers that could be IDs, and would not survive single precision."""
    positions = range(width)
    columns = []
    for position in {*positions[:EDGE], *positions[-END_COLUMNS:]}:
        cells = [row[position] for row in body if position < len(row) and row[position]]
        codes = list(filter(_CODE.fullmatch, cells))
        if not codes:
            continue
        would_change = any(code[0] == "0" or len(code) > 7 for code in codes)
        if would_change or position == 0 or len(codes) == len(cells):
            columns.append(position)
    return columns
