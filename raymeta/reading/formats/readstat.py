"""Stata, SPSS and SAS files, through the library ReadStat."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import IO, Any

import pandas as pd

from raymeta.errors import listing
from raymeta.extras import import_optional
from raymeta.reading.formats import limits
from raymeta.reading.formats.frames import read_frame, with_labels
from raymeta.reading.formats.libraries import reading
from raymeta.reading.request import Request
from raymeta.reading.table import Table

# The file's own word, or UTF-8 if it has none; then that of Windows, which most older files are from.
ENCODINGS = (None, "WINDOWS-1252", "ISO-8859-1")
ROWS_MEASURED = 100


def _read(kind: str, function: str, stream: IO[bytes], request: Request) -> Table:
    """ReadStat gives NaN for every value that the file declares missing."""
    pyreadstat = import_optional("pyreadstat", f"Reading this {kind} file")
    with reading(kind):
        frame, about, encoding = _read_in_any_encoding(pyreadstat, function, stream)
    for name, label_of in about.variable_value_labels.items():
        frame[name] = with_labels(frame[name], label_of)
    table = read_frame(frame, request)
    labelled = [name for name in about.variable_value_labels if frame[name].dtype == "category"]
    if labelled:
        summary = f"The value labels of {listing(labelled, 5)} stand in for their codes."
        table.decide("format", "value_labels", summary, details={"columns": labelled})
    if encoding:
        table.decide("format", "encoding", f"The file's text was read as {encoding}.")
    return table


def _read_in_any_encoding(
    pyreadstat: ModuleType, function: str, stream: IO[bytes]
) -> tuple[pd.DataFrame, Any, str | None]:
    def read(**options: Any) -> Any:
        stream.seek(0)
        return getattr(pyreadstat, function)(stream, **options)

    failures = []
    for encoding in ENCODINGS:
        read_so = partial(read, encoding=encoding) if encoding else read
        try:
            _check_size(read_so)
            frame, about = read_so()
        except (UnicodeDecodeError, pyreadstat.ReadstatError) as error:
            failures.append(error)
            if function == "read_por":  # its format fixes the encoding
                break
        else:
            return frame, about, encoding
    raise failures[0]


def _check_size(read: Callable[..., Any]) -> None:
    _, about = read(metadataonly=True)
    rows = about.number_rows or 0
    limits.check_shape(rows, about.number_columns)
    # Stata stores a long text once, however many cells hold it.
    worded = [name for name, kind in about.readstat_variable_types.items() if kind == "string"]
    if worded and rows > ROWS_MEASURED and about.file_format == "dta":
        start, _ = read(usecols=worded, row_limit=ROWS_MEASURED)
        characters = sum(len(cell) for cell in start.to_numpy().ravel() if isinstance(cell, str))
        limits.check_bytes(characters * rows / ROWS_MEASURED, limits.MOST_PACKED_BYTES)


read_stata = partial(_read, "Stata", "read_dta")
read_spss = partial(_read, "SPSS", "read_sav")
read_spss_portable = partial(_read, "SPSS", "read_por")
read_sas = partial(_read, "SAS", "read_sas7bdat")
read_sas_transport = partial(_read, "SAS", "read_xport")
