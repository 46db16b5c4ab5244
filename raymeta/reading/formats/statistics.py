"""Stata, SPSS and SAS files, through ReadStat."""

import re
from collections.abc import Mapping
from functools import partial
from typing import IO, Any

import pandas as pd

from raymeta.errors import listing
from raymeta.reading.formats import limits
from raymeta.reading.formats.frames import cell_text, read_frame
from raymeta.reading.formats.libraries import reading
from raymeta.reading.request import Request
from raymeta.reading.spelling import MISSING_MARKS, WEAK_MARKS
from raymeta.reading.table import Table

_NO_ANSWER = (MISSING_MARKS | WEAK_MARKS) - {"none", ""}


def _read(kind: str, function: str, stream: IO[bytes], request: Request) -> Table:
    """ReadStat gives NaN for every value that the file declares missing."""
    import pyreadstat

    read = getattr(pyreadstat, function)
    with reading(kind):
        _, about = read(stream, metadataonly=True)
        limits.check_shape(about.number_rows or 0, about.number_columns)
        stream.seek(0)
        frame, about = read(stream)
    labelled = about.variable_value_labels
    for name, label_of in labelled.items():
        frame[name] = with_labels(frame[name], label_of)
    table = read_frame(frame, request)
    if named := [name for name in labelled if frame[name].dtype == "category"]:
        summary = f"The value labels of {listing(named, 5)} stand in for their codes."
        table.decide("format", "value_labels", summary, details={"columns": named})
    return table


READERS = {  # by a file's first bytes. Before version 13, Stata's are its release, the byte order and 1.
    re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"): partial(_read, "Stata", "read_dta"),
    re.compile(rb"\$FL[23]"): partial(_read, "SPSS", "read_sav"),
    re.compile(rb"\0{12}\xc2\xea\x81\x60"): partial(_read, "SAS", "read_sas7bdat"),
    re.compile(rb"HEADER RECORD\*{7}LIB"): partial(_read, "SAS", "read_xport"),
}


def with_labels(codes: pd.Series, label_of: Mapping[Any, str]) -> pd.Series:
    """The value labels as categories. A scale with labels at its ends alone keeps its numbers."""
    absent = [code for code, label in label_of.items() if label.strip().casefold() in _NO_ANSWER]
    answers = codes.mask(codes.isin([*absent, ""]))
    if answers.isna().all() or not answers.dropna().isin(list(label_of)).all():
        return answers
    return codes.map({code: label or cell_text(code) for code, label in label_of.items()}).astype("category")
