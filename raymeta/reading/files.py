"""Any supported file to a table."""

import os
from typing import TypeAlias

import numpy as np
import pandas as pd

from raymeta.data.names import make_unique
from raymeta.errors import UserError
from raymeta.reading.formats.frames import read_frame
from raymeta.reading.formats.reading import read_file
from raymeta.reading.kinds import as_measurements
from raymeta.reading.request import Request
from raymeta.reading.table import Table
from raymeta.reading.tidy import without_heading_rows, without_margins
from raymeta.reading.vocabulary import identifier_kind

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame


def open_table(source: TableSource, request: Request) -> Table:
    """The cells of a DataFrame or of a file."""
    if isinstance(source, pd.DataFrame):
        return without_margins(read_frame(source, request))
    if not isinstance(source, str | os.PathLike):
        raise UserError(f"The data must be a file's path or a pandas DataFrame, not {type(source).__name__}.")
    return read_file(source, request)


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
