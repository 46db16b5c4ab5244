"""Any supported file to a table."""

import os
from dataclasses import replace
from itertools import chain
from typing import TypeAlias

import numpy as np
import pandas as pd

from raymeta.data.formats import arff, geo
from raymeta.data.formats.delimited import read_delimited
from raymeta.data.formats.excel import read_excel
from raymeta.data.formats.frames import read_frame, read_parquet
from raymeta.data.formats.matlab import read_matlab
from raymeta.data.formats.streams import Source, open_source, text_blocks
from raymeta.data.kinds import as_measurements
from raymeta.data.names import make_unique
from raymeta.data.request import Request
from raymeta.data.table import Table
from raymeta.data.tidy import without_heading_rows, without_margins
from raymeta.data.vocabulary import identifier_kind
from raymeta.errors import UserError

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame
BINARY_FORMATS = {
    b"PK\x03\x04": read_excel,
    b"\xd0\xcf\x11\xe0": read_excel,
    b"PAR1": read_parquet,
    b"MATLAB ": read_matlab,
}


def open_table(source: TableSource, request: Request) -> Table:
    """The cells of a DataFrame or of a file, whose contents tell its format, whatever its name."""
    if isinstance(source, pd.DataFrame):
        return without_margins(read_frame(source, request))
    if not isinstance(source, str | os.PathLike):
        raise UserError(f"The data must be a file's path or a pandas DataFrame, not {type(source).__name__}.")
    with open_source(source, request.sheet) as opened:
        if opened.member is None:
            return without_margins(_read(opened, request))
        table = without_margins(_read(opened, replace(request, sheet=None)))
        table.decide("format", "member", f"Read {opened.member!r} from the archive.", option="sheet")
        return table


def _read(source: Source, request: Request) -> Table:
    magic = source.start(8)
    for mark, reader in BINARY_FORMATS.items():
        if magic.startswith(mark):
            return reader(source.seekable(), request)
    blocks = text_blocks(source)
    first = next(blocks, "")
    read = (
        geo.read_geo
        if geo.START.match(first)
        else arff.read_arff
        if arff.START.match(first)
        else read_delimited
    )
    return read(chain([first], blocks), source.share_read, request)


def read_table(source: TableSource, sheet: str | None = None) -> pd.DataFrame:
    """A plain table. Columns of numbers are float64; the others, and IDs, are text with None for missing."""
    table = without_heading_rows(open_table(source, Request(sheet=sheet, dtype=np.float64)))
    columns = [
        *([table.ids] if table.ids else []),
        *table.annotations,
        *map(table.column, range(len(table.names))),
    ]
    cells = []
    for column in columns:
        padded = column.text and any(
            level[:1] == "0" and level[1:2].isdigit() for level in column.text.levels[:999]
        )
        measured = None if padded or identifier_kind(column.name) else as_measurements(column)
        if measured is None:
            cells.append(pd.Series(column.cells.spread(column.cells.levels, None), dtype=object))
        else:
            cells.append(pd.Series(measured.numbers))
    return pd.DataFrame(dict(zip(make_unique([column.name for column in columns]), cells, strict=True)))
