"""Excel and OpenDocument workbooks."""

import datetime
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from raymeta.data.names import match_names, name_key
from raymeta.errors import UserError, unknown_name
from raymeta.reading.formats import limits
from raymeta.reading.formats.cells import CellParser, as_cells, without_blank_rows
from raymeta.reading.formats.header import HEAD_ROWS, HEADER_CANDIDATES, find_layout
from raymeta.reading.request import Request
from raymeta.reading.table import Table, number_text

BLOCK_CELLS = 500_000
PROCESS = Path(__file__).with_name("workbook_process.py")
# What Rust and Python say when they run out of memory, and the library when a sheet is past its own limit.
_TOO_LARGE = re.compile("memory allocation|MemoryError|capacity overflow|Cell limit exceeded")

Rows = list[list[Any]]


class Workbook(NamedTuple):
    is_visible: dict[str, bool]  # by the names of the sheets, in order
    rows_of: Callable[[str], Rows]


def read_workbook(stream: IO[bytes], request: Request) -> Table:
    with _opened(stream) as workbook:
        name, rows = _choose_sheet(workbook, request)
    table = _read_sheet(rows, request)
    sheets = len(workbook.is_visible)
    if sheets > 1 and request.sheet is None:
        table.decide("format", "sheet", f"Read the sheet {name!r}, one of {sheets}.", option="sheet")
    return table


@contextmanager
def _opened(stream: IO[bytes]) -> Iterator[Workbook]:
    """The workbook, in a process of its own. `workbook_process.py` says why."""
    with tempfile.TemporaryDirectory() as folder:
        # Only when the file's name tells it the kind does the library say why it cannot read it.
        book = Path(folder, "book" + _suffix(stream))
        log = Path(folder, "log")
        stream.seek(0)
        with book.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        # With our path it needs no `site` (-S), which is slow. Its own folder must shadow nothing (-P).
        command = [
            sys.executable,
            "-S",
            "-P",
            PROCESS,
            book,
            limits.MOST_WORKBOOK_MEMORY,
            limits.MOST_SHEET_CELLS,
        ]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "RUST_BACKTRACE": "0"}
        with (
            log.open("wb") as errors,
            subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=environment,
            ) as process,
        ):
            try:
                yield Workbook(_answer(process, log), partial(_answer, process, log))
            finally:
                process.kill()


def _suffix(stream: IO[bytes]) -> str:
    if not zipfile.is_zipfile(stream):
        stream.seek(0)
        # A password puts a new workbook into the container of the old ones.
        return ".xlsx" if "EncryptedPackage".encode("utf-16-le") in stream.read() else ".xls"
    with zipfile.ZipFile(stream) as archive:
        limits.check_bytes(sum(part.file_size for part in archive.infolist()), limits.MOST_PACKED_BYTES)
        parts = archive.namelist()
    if "mimetype" in parts:
        return ".ods"
    return ".xlsb" if "xl/workbook.bin" in parts else ".xlsx"


def _answer(process: subprocess.Popen[bytes], log: Path, sheet: str | None = None) -> Any:
    """The process's next answer: its sheets at first, and then the rows of each `sheet` asked for."""
    assert process.stdin is not None and process.stdout is not None
    try:
        if sheet is not None:
            os.write(process.stdin.fileno(), pickle.dumps(sheet))
        answer = pickle.load(process.stdout)
    except (OSError, EOFError, pickle.UnpicklingError):
        process.kill()
        process.wait()
        answer = f"This workbook cannot be read ({_last_words(log)}). Save it again, or as CSV."
    if not isinstance(answer, str):
        return answer
    if _TOO_LARGE.search(answer):
        raise UserError(
            f"A sheet expands past the limit of {limits.MOST_SHEET_CELLS:,} cells or "
            f"{limits.MOST_WORKBOOK_MEMORY / 2**30:.1f} GB, as it does when a cell lies far from the table. "
            "Delete the unused rows and columns, or save it as CSV."
        )
    raise UserError(answer)


def _last_words(log: Path) -> str:
    lines = log.read_text(errors="replace").splitlines()
    causes = [line for line in lines if line and not line.startswith("note:")]  # Rust's advice to programmers
    return causes[-1] if causes else "the process that read it was ended"


def _choose_sheet(workbook: Workbook, request: Request) -> tuple[str, Rows]:
    """The sheet named; or else the first visible table with a wanted column, or the likeliest other."""
    if request.sheet is None:
        names = [name for name, is_visible in workbook.is_visible.items() if is_visible]
    else:
        names = [_named_sheet(request.sheet, list(workbook.is_visible))]
    wanted = request.expected or request.wanted
    best_rank = (False, False, 0)
    best: tuple[str, Rows] | None = None
    for name in names:
        rows = workbook.rows_of(name)
        is_table = len(rows) > 2 and len(rows[0]) > 1
        mentions = _mentions(rows, wanted)
        # A data dictionary names the wanted columns too, but has no numbers.
        has_numbers = any(type(cell) in (int, float) for row in rows[-9:] for cell in row)
        if is_table and has_numbers and (mentions or not wanted):
            return name, rows
        rank = (mentions, is_table, len(rows))
        if rank > best_rank:
            best_rank, best = rank, (name, rows)
    if best is None:
        raise UserError("The sheet is empty.")
    return best


def _named_sheet(sheet: str, names: list[str]) -> str:
    """By its name, or else by its position from 1."""
    [matches] = match_names([sheet], names)
    if matches:
        return names[matches[0]]
    if sheet.isdecimal() and 0 < int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise unknown_name("sheet", sheet, names)


def _mentions(rows: Rows, wanted: frozenset[str]) -> bool:
    """Whether a wanted name is where a header could be, or in the first column."""
    if not wanted:
        return False
    cells = chain(*rows[:HEADER_CANDIDATES], (row[0] for row in rows if row))
    return any(isinstance(cell, str) and name_key(cell) in wanted for cell in cells)


def _read_sheet(rows: Rows, request: Request) -> Table:
    width = len(rows[0])
    head_rows = max(HEADER_CANDIDATES, min(HEAD_ROWS, BLOCK_CELLS // width))
    head = list(map(_texts, rows[:head_rows]))
    layout = find_layout(head, request)
    names = layout.names + [""] * (width - len(layout.names))
    parser = CellParser(names, request, layout.spelled)
    body = chain(head[layout.start :], map(_texts, rows[head_rows:]))
    block_rows = max(1, BLOCK_CELLS // len(names))
    while block := list(chain.from_iterable(islice(body, block_rows))):
        parser.add(without_blank_rows(as_cells(block), len(names)))
    return layout.describe(parser.table())


def _texts(cells: Iterable[Any]) -> list[str]:
    # Most cells are fractions, which are spared a call.
    return [repr(cell) if type(cell) is float and not cell.is_integer() else _text(cell) for cell in cells]


def _text(cell: Any) -> str:
    if type(cell) is float:
        return number_text(cell)
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)
