"""R's .rds and .RData files."""

import re
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
import pandas as pd

from raymeta.errors import UserError, unknown_name
from raymeta.reading.formats import limits
from raymeta.reading.formats.frames import read_frame
from raymeta.reading.formats.libraries import import_extra, reading
from raymeta.reading.formats.statistics import with_labels
from raymeta.reading.request import Request
from raymeta.reading.table import Table, position_name

START = re.compile(rb"(RD[XB][23]\n)?(X\n\0\0\0[\x02\x03]|B\n[\x02\x03]\0\0\0)")


def read_r(stream: IO[bytes], request: Request) -> Table:
    """A data frame or matrix. Of several in a list or workspace, the largest, or the one that is named."""
    rdata = import_extra("rdata", "r", "R files")
    limits.check_bytes(stream.seek(0, 2), limits.MOST_PACKED_BYTES)
    stream.seek(0)
    content = stream.read()
    with reading("R"):
        parsed = rdata.parser.parse_data(content, extension=".rda" if content[:1] == b"R" else ".rds")
        classes = {**rdata.conversion.DEFAULT_CLASS_MAP, **_CLASSES}
        saved = rdata.conversion.convert(parsed, classes, default_encoding="utf-8")
    objects = saved if isinstance(saved, dict) else {"": saved}
    tables = {str(name): value for name, value in objects.items() if getattr(value, "ndim", 0) == 2}
    if not tables:
        raise UserError("The file holds no data frame or matrix. Save one with saveRDS(as.data.frame(...)).")
    chosen = (
        request.sheet if request.sheet and "" not in tables else max(tables, key=lambda n: tables[n].size)
    )
    if chosen not in tables:
        raise unknown_name("table", chosen, tables)
    table = _table(tables[chosen], request)
    if len(tables) > 1:
        table.decide("format", "sheet", f"Read the table {chosen!r}, one of {len(tables)}.", option="sheet")
    return table


def _table(value: Any, request: Request) -> Table:
    if isinstance(value, pd.DataFrame):
        return read_frame(value, request)
    frame = value.to_pandas() if hasattr(value, "to_pandas") else pd.DataFrame(value)
    named = not isinstance(frame.columns, pd.RangeIndex)
    table = read_frame(frame.rename_axis(index=None) if frame.index.name == "dim_0" else frame, request)
    if not named:
        table.has_header, table.names = False, list(map(position_name, range(len(table.names))))
    return table


def _labelled(values: Any, attributes: Mapping[str, Any]) -> Any:
    """A column that haven read from Stata, SPSS or SAS."""
    codes = pd.Series(values)
    codes = codes.mask(codes.isin(attributes.get("na_values", [])))
    if "na_range" in attributes:
        codes = codes.mask(codes.between(*attributes["na_range"]))
    given: Any = attributes.get("labels")
    names = given.coords[given.dims[0]].values.tolist() if hasattr(given, "coords") else []
    labels = dict(zip(np.asarray(given).tolist(), names, strict=True)) if names else {}
    return with_labels(codes, labels).values


def _times(unit: str) -> Any:
    return lambda values, _: pd.to_datetime(pd.Series(values, dtype=float), unit=unit).to_numpy()


def _data_frame(columns: Any, attributes: Mapping[str, Any]) -> pd.DataFrame:
    """R's `scale` leaves a matrix of one column in place of a vector."""
    from rdata.conversion import dataframe_constructor

    if isinstance(columns, dict):
        columns = {
            name: np.ravel(each) if np.shape(each)[1:] == (1,) else each for name, each in columns.items()
        }
    return dataframe_constructor(columns, attributes)


_CLASSES = {
    "data.frame": _data_frame,
    "Date": _times("D"),
    "POSIXct": _times("s"),
    "haven_labelled": _labelled,
}
