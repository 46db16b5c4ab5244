"""Where a table starts in its first rows, and whether it has column names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high

from raymeta.data.names import name_key
from raymeta.errors import UserError
from raymeta.reading.formats import limits
from raymeta.reading.request import Request
from raymeta.reading.spelling import MISSING_MARKS, WEAK_MARKS
from raymeta.reading.table import Table, position_name
from raymeta.wording import counted

HEAD_ROWS = 300
HEADER_CANDIDATES = 12
COLUMNS_JUDGED = 120
ROWS_JUDGED = 40
_NUMBER = re.compile(r"[-+\u2212(<>]?[\d.,'\s]*\d\.?([eE][-+]?\d+)?[)%-]?|[-+]?[iI]nf")
_CODE = re.compile(r"0\d+|\d{6,}")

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
            table.decide(
                "format", "titles", f"Skipped {counted(self.skipped, 'line')} of text above the table."
            )
        if not self.has_header:
            table.decide(
                "format",
                "no_header",
                "The table has no header, so columns are named by position, from 1.",
                option="header",
            )
        return table


def find_layout(head: Sequence[Sequence[str]], request: Request) -> Layout:
    """The layout of a table whose first rows are `head`."""
    rows = [_trimmed(row) for row in head]
    filled = {index: len(row) - row.count("") for index, row in enumerate(rows) if row}
    if not filled:
        raise UserError("The file is empty.")
    typical = median_high(list(filled.values())[len(filled) // 2 :][-15:])
    # Titles have few cells. A header may lack its first.
    wide = [i for i, count in filled.items() if count + (rows[i][0] == "") > typical / 2]
    header = None if request.header == "no" else _find_header(rows, wide, typical, request)
    if header is None:
        data = (i for i in filled if i in wide or len(rows[i]) >= typical or _NUMBER.fullmatch(rows[i][0]))
        top = start = next((i for i in data if not rows[i][0].startswith("#")), wide[0])
    else:
        top, start = header, header + 1
    body = [row for row in rows[start:] if row]
    if not body:
        raise UserError("The table has a header but no rows of data.")
    if header is None:
        names = [position_name(position) for position in range(max(map(len, body)))]
    else:
        names = _names(rows[header], len(head[header]), body, request)
    limits.check_shape(0, len(names))
    skipped = sum(index < top for index in filled)
    return Layout(names, header is not None, start, skipped, _spelled(names, body, request))


def _trimmed(row: Sequence[str]) -> Row:
    cells = list(map(str.strip, row))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _names(header: Row, fields: int, body: list[Row], request: Request) -> list[str]:
    """`fields` counts the header's empty cells at the end too."""
    width = median_high(map(len, body))
    names = [" ".join(name.split()) for name in header]
    names[0] = names[0].removeprefix("# ")
    if width == len(names) + 1 and names[0]:
        # R writes no name over its row names. A spreadsheet then pads the header at the wrong end.
        first = [row[0] for row in body]
        row_names = len(set(first)) == len(first) and (
            not _are_numbers(first) or first[:3] == ["1", "2", "3"]
        )
        if fields < width or (row_names and not request.is_key(names[0])):
            return ["", *names]
    return names + [""] * (width - len(names))


def _find_header(rows: list[Row], wide: list[int], typical: int, request: Request) -> int | None:
    """Of the rows above the data, the one with the most names: not group names, units or classes."""
    above = []
    for place, index in enumerate(wide[:HEADER_CANDIDATES]):
        body = [rows[later] for later in wide[place + 1 :][-ROWS_JUDGED:]]
        body = [row for row in body if len(row) < 3 or row != rows[index]]  # a header may be repeated
        if _holds_names(rows[index], body, request) or (request.header == "yes" and not place):
            above.append(index)
        elif len(rows[index]) >= typical and not rows[index][0].startswith("#"):
            break
        if len(wide) - place == 2 and above:
            break  # the last row is data

    # R's header lacks the name of its first column, which a later row that starts with `sample` does not.
    may_lack_first = not any(rows[i][0][:1].isalpha() and request.is_key(rows[i][0]) for i in above[1:])

    def richness(index: int) -> tuple[int, bool, int]:
        row = rows[index]
        names = len(set(row[1:]) - {""}) + (may_lack_first and len(row) == typical - 1 and index == above[0])
        return names, not row[0].startswith("#"), -index

    return max(above, key=richness, default=None)


def _holds_names(row: Row, body: list[Row], request: Request) -> bool:
    if body and median_high(map(len, body)) == len(row) + 1 and all(row) and len(row) > 1:
        return _vote(["", *row], body, request) and _vote(row, [each[1:] for each in body], request)
    return _vote(row, body, request)


def _vote(row: Row, body: list[Row], request: Request) -> bool:
    """Whether more cells of `row` stand out from their columns than fit in."""
    step = max(1, len(row) // COLUMNS_JUDGED) | 1
    votes, numeric = 0, []
    for position in sorted({*range(0, len(row), step), *range(len(row))[:4], *range(len(row))[-4:]}):
        cell = row[position]
        below = [each[position] for each in body if position < len(each) and _has_value(each[position])]
        distinct = {each.casefold() for each in below}
        if not below or (position and not _has_value(cell)):
            continue
        if _NUMBER.fullmatch(cell):
            numeric += [(cell, below)] if _are_numbers(below) else []
        elif not cell:
            votes += len(distinct) == len(body) > 2
        elif cell.casefold() in distinct:
            votes -= 1
        elif _is_usual_name(cell, request):
            return True
        else:
            votes += _has_value(cell) and (_are_numbers(below) or len(distinct) <= len(below) / 2)
    if _numbers_are_names(numeric):
        return True
    votes -= len(numeric)
    return votes > 0 or (votes == 0 and not any(map(_NUMBER.fullmatch, row)))


def _has_value(cell: str) -> bool:
    return cell.casefold() not in MISSING_MARKS and cell.casefold() not in WEAK_MARKS


def _are_numbers(cells: Row) -> bool:
    return sum(_NUMBER.fullmatch(cell) is not None for cell in cells) > len(cells) / 2


def _is_usual_name(cell: str, request: Request) -> bool:
    return name_key(cell) in request.wanted or request.is_key(cell)


def _numbers_are_names(columns: list[tuple[str, Row]]) -> bool:
    """Numbers head columns when they count them, run along an axis or are whole above fractions."""
    cells = [cell for cell, _ in columns]
    if len(cells) < 5 or len(set(cells)) < len(cells):
        return False
    if all(map(str.isdecimal, cells)):
        fractional = sum(not each.lstrip("-").isdecimal() for _, below in columns for each in below)
        if fractional > 0.7 * sum(len(below) for _, below in columns):
            return True
    last_row = [below[-1] for _, below in columns]
    return (len(cells) >= 10 or cells[:5] == list("01234")) and _ordered(cells) and not _ordered(last_row)


def _ordered(cells: Row) -> bool:
    try:
        steps = [float(b.replace(",", ".")) - float(a.replace(",", ".")) for a, b in pairwise(cells)]
    except ValueError:
        return False
    return min(steps) > 0 or max(steps) < 0


def _spelled(names: list[str], body: list[Row], request: Request) -> list[int]:
    def has_codes(position: int) -> bool:
        cells = [row[position] for row in body if position < len(row) and row[position]]
        codes = [cell for cell in cells if _CODE.fullmatch(cell)]
        inexact = any(code[0] == "0" or len(code) > 7 for code in codes)
        return inexact or (bool(codes) and (position == 0 or len(codes) == len(cells)))

    edges = {*range(len(names))[:COLUMNS_JUDGED], *range(len(names))[-4:]}
    return sorted({*request.spelled(names), *filter(has_codes, edges)})
