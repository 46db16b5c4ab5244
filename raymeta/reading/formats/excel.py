"""Excel and OpenDocument workbooks."""

import datetime
import re
import zipfile
from collections.abc import Iterable
from itertools import chain, islice
from typing import IO, Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from raymeta.data.names import match_names, name_key
from raymeta.errors import UserError, unknown_name
from raymeta.reading.formats import limits
from raymeta.reading.formats.cells import CellParser, without_blank_rows
from raymeta.reading.formats.header import HEAD_ROWS, find_layout
from raymeta.reading.request import Request
from raymeta.reading.table import Table, number_text

START = re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0")
BLOCK_CELLS = 500_000
_DIMENSION = re.compile(rb'<dimension ref="(?:[A-Z]+\d+:)?([A-Z]+)(\d+)"')

Sheet = list[list[Any]]


def read_excel(stream: IO[bytes], request: Request) -> Table:
    _check_size(stream)
    try:
        workbook = CalamineWorkbook.from_filelike(stream)
        name, rows = _choose_sheet(workbook, request)
    except CalamineError as error:
        raise UserError(f"This workbook cannot be read ({error}). Save it again, with no password.") from None
    head = list(map(_texts, rows[: max(12, min(HEAD_ROWS, BLOCK_CELLS // len(rows[0])))]))
    layout = find_layout(head, request)
    names = layout.names + [""] * (len(rows[0]) - len(layout.names))
    parser, step = CellParser(names, request, layout.spelled), max(1, BLOCK_CELLS // len(names))
    body = chain(head[layout.start :], map(_texts, rows[len(head) :]))
    while block := list(chain.from_iterable(islice(body, step))):
        cells = pa.array(block, pa.string())
        parser.add(without_blank_rows(cells, len(names)))
    table = layout.describe(parser.table())
    if len(workbook.sheet_names) > 1 and request.sheet is None:
        table.decide(
            "format", "sheet", f"Read the sheet {name!r}, one of {len(workbook.sheet_names)}.", option="sheet"
        )
    return table


def _check_size(stream: IO[bytes]) -> None:
    if zipfile.is_zipfile(stream):
        with zipfile.ZipFile(stream) as archive:
            limits.check_bytes(sum(info.file_size for info in archive.infolist()), limits.MOST_PACKED_BYTES)
            for name in archive.namelist():
                if name.startswith("xl/worksheets/"):
                    with archive.open(name) as part:
                        _check_dimension(part.read(4096))
    stream.seek(0)


def _check_dimension(xml: bytes) -> None:
    if corner := _DIMENSION.search(xml):
        columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
        if columns * int(corner[2]) > limits.MOST_SHEET_CELLS:
            raise UserError(
                f"A sheet reaches to cell {(corner[1] + corner[2]).decode()}, past the limit of "
                f"{limits.MOST_SHEET_CELLS:,} cells. Delete the unused rows and columns, or save it as CSV."
            )


def _choose_sheet(workbook: CalamineWorkbook, request: Request) -> tuple[str, Sheet]:
    """The sheet named; or else the first visible table with a wanted column, or the likeliest other."""
    names = workbook.sheet_names
    if request.sheet is None:
        names = [each.name for each in workbook.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    else:
        [matches] = match_names([request.sheet], names)
        if not matches and request.sheet.isdecimal() and 0 < int(request.sheet) <= len(names):
            matches = [int(request.sheet) - 1]
        if not matches:
            raise unknown_name("sheet", request.sheet, names)
        names = [names[matches[0]]]
    wanted = request.expected or request.wanted
    best: tuple[tuple[bool, bool, int], str, Sheet] = (False, False, 0), "", []
    for name in names:
        rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
        is_table = len(rows) > 2 and len(rows[0]) > 1
        mentions = _mentions(rows, wanted)
        # A data dictionary names the wanted columns too, but has no numbers.
        if (
            is_table
            and (mentions or not wanted)
            and any(type(cell) in (int, float) for row in rows[-9:] for cell in row)
        ):
            return name, rows
        if (rank := (mentions, is_table, len(rows))) > best[0]:
            best = rank, name, rows
    if not best[2]:
        raise UserError("The sheet is empty.")
    return best[1:]


def _mentions(rows: Sheet, wanted: frozenset[str]) -> bool:
    cells = chain(*rows[:12], (row[0] for row in rows if row)) if wanted else ()
    return any(isinstance(cell, str) and name_key(cell) in wanted for cell in cells)


def _texts(cells: Iterable[Any]) -> list[str]:
    return [number_text(cell) if type(cell) is float else _text(cell) for cell in cells]


def _text(cell: Any) -> str:
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)
