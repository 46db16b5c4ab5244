"""Any supported file to a table. Its first bytes tell the format, whatever its name."""

import os
import re
from dataclasses import replace
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from raymeta.data.names import make_unique
from raymeta.errors import UserError
from raymeta.reading.formats.delimited import read_delimited
from raymeta.reading.formats.frames import read_frame
from raymeta.reading.formats.streams import Source, TextBlocks, open_source
from raymeta.reading.kinds import as_measurements
from raymeta.reading.request import Request
from raymeta.reading.table import Column, Table
from raymeta.reading.tidy import without_heading_rows, without_margins
from raymeta.reading.vocabulary import identifier_kind

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame

START_BYTES = 512
# How a format starts, and its reader in `formats`. A reader is imported only when a file needs it.
BINARY_FORMATS = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "workbook.read_workbook",
    rb"PAR1": "parquet.read_parquet",
    rb"MATLAB ": "matlab.read_matlab",
    # Before version 13, Stata's files start with its release, the byte order and 1.
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": "readstat.read_stata",
    rb"\$FL[23]": "readstat.read_spss",
    rb"(?s).{200,480}SPSSPORT": "readstat.read_spss_portable",
    rb"\0{12}\xc2\xea\x81\x60": "readstat.read_sas",
    rb"HEADER RECORD\*{7}LIB": "readstat.read_sas_transport",
    rb"(RD[XBA][23]\r?\n)?(X\n\0\0\0[\x02\x03]|B\n[\x02\x03]\0\0\0|A\r?\n[23]\r?\n\d{6}\r?\n)": "r.read_r",
    rb"\x89HDF\r\n\x1a\n": "hdf5.read_hdf5",
}
TEXT_FORMATS = {
    r'"?!(Series|Sample)_\w+"?\t': "geo.read_geo",
    r"(?i)(?:\s*+%.*+)*+\s*@relation": "arff.read_arff",
    r"#1\.[23][ \t]*\n\d+\s+\d+(\t\d+\t\d+)?[ \t]*\n": "gct.read_gct",
    r"\d+[ \t]+\d+[ \t]+1[ \t]*\n#|#numeric\s*\n#": "gct.read_cls",
    r'\s*\{\s*"[^"\n]*"\s*:': "hdf5.read_json",
}
UNREAD_FORMATS = {
    rb"ARROW1|FEA1": "a Feather file",
    rb"\*\*COMPRESSED\*\*": "a transport file of SAS's PROC CPORT",
    rb"%%MatrixMarket": "a Matrix Market file, without the names of its rows and columns",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05][\x95c(}\]]": "a Python pickle",
    rb"SQLite format 3": "an SQLite database",
    rb"%PDF-": "a PDF document",
    rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|(?s:.{257})ustar[ \0]": "an archive (7z, rar, zstd or tar)",
}


def open_table(source: TableSource, request: Request) -> Table:
    """The cells of a DataFrame or of a file."""
    if isinstance(source, pd.DataFrame):
        return without_margins(read_frame(source, request))
    if not isinstance(source, str | os.PathLike):
        raise UserError(f"The data must be a file's path or a pandas DataFrame, not {type(source).__name__}.")
    with open_source(source, request.sheet) as file:
        if file.member is None:
            return without_margins(_read_file(file, request))
        # The option named the member of the archive, and so no sheet in it.
        table = without_margins(_read_file(file, replace(request, sheet=None)))
        table.decide("format", "member", f"Read {file.member!r} from the archive.", option="sheet")
        return table


def _read_file(file: Source, request: Request) -> Table:
    start = file.start(START_BYTES)
    for pattern, reader in BINARY_FORMATS.items():
        if re.match(pattern, start):
            return _call_reader(reader, file.seekable(), request)
    for pattern, what in UNREAD_FORMATS.items():
        if re.match(pattern, start):
            raise UserError(f"This is {what}, which is not read. Save the table as CSV, Excel or Parquet.")
    blocks = TextBlocks(file)
    for text_pattern, reader in TEXT_FORMATS.items():
        if re.match(text_pattern, blocks.peek()):
            return _call_reader(reader, blocks, request)
    return read_delimited(blocks, request)


def _call_reader(reader: str, content: Any, request: Request) -> Table:
    module, function = reader.split(".")
    table: Table = getattr(import_module(f"raymeta.reading.formats.{module}"), function)(content, request)
    return table


def read_table(source: TableSource, sheet: str | None = None, decimal: str = "auto") -> pd.DataFrame:
    """Read any supported file as a plain table, without looking for samples, features or an outcome.

    Parameters
    ----------
    source : path or DataFrame
    sheet : str, optional
        The sheet of a workbook, the file in a zip, the MATLAB or R variable, or the AnnData layer.
    decimal : {"auto", "point", "comma"}, default="auto"
        The decimal mark of a text file.

    Returns
    -------
    DataFrame
        Columns of numbers are float64. The others, and IDs, are text, with None for a missing cell.
    """
    table = without_heading_rows(open_table(source, Request(sheet=sheet, decimal=decimal, dtype=np.float64)))
    columns = [*table.annotations, *table.columns()]
    if table.ids:
        columns.insert(0, table.ids)
    names = make_unique([column.name for column in columns])
    return pd.DataFrame({name: _as_series(column) for name, column in zip(names, columns, strict=True)})


def _as_series(column: Column) -> pd.Series:
    levels = column.text.levels[:999].tolist() if column.text else []
    has_leading_zeros = any(level[:1] == "0" and level[1:2].isdigit() for level in levels)
    if not has_leading_zeros and not identifier_kind(column.name):
        measurements = as_measurements(column)
        if measurements is not None:
            return pd.Series(measurements.numbers)
    return pd.Series(column.cells.strings(blank=None), dtype=object)
