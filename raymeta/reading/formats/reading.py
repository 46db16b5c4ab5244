"""Which reader a file gets. Its first bytes tell, whatever its name."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import IO

from raymeta.errors import UserError
from raymeta.reading.formats import arff, gct, geo, hdf5, matlab, parquet, r, readstat, workbook
from raymeta.reading.formats.delimited import read_delimited
from raymeta.reading.formats.streams import Source, open_source, text_blocks
from raymeta.reading.request import Request
from raymeta.reading.table import Table
from raymeta.reading.tidy import without_margins

BINARY_FORMATS: dict[re.Pattern[bytes], Callable[[IO[bytes], Request], Table]] = {
    workbook.START: workbook.read_workbook,
    parquet.START: parquet.read_parquet,
    matlab.START: matlab.read_matlab,
    **readstat.READERS,
    r.START: r.read_r,
    hdf5.START: hdf5.read_hdf5,
}
TEXT_FORMATS = {
    geo.START: geo.read_geo,
    arff.START: arff.read_arff,
    gct.GCT: gct.read_gct,
    gct.CLS: gct.read_cls,
    hdf5.JSON: hdf5.read_json,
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


def read_file(path: str | os.PathLike[str], request: Request) -> Table:
    with open_source(path, request.sheet) as source:
        if source.member is None:
            return without_margins(_read(source, request))
        table = without_margins(_read(source, replace(request, sheet=None)))
        table.decide("format", "member", f"Read {source.member!r} from the archive.", option="sheet")
        return table


def _read(source: Source, request: Request) -> Table:
    magic = source.start(512)
    for start, read_binary in BINARY_FORMATS.items():
        if start.match(magic):
            return read_binary(source.seekable(), request)
    for mark, what in UNREAD_FORMATS.items():
        if re.match(mark, magic):
            raise UserError(f"This is {what}, which is not read. Save the table as CSV, Excel or Parquet.")
    blocks = text_blocks(source)
    first = next(blocks, "")
    read = next((read for start, read in TEXT_FORMATS.items() if start.match(first)), read_delimited)
    return read(chain([first], blocks), source.share_read, request)
