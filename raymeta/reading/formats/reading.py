"""Which reader a file gets. Its first bytes tell, whatever its name."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import IO

from raymeta.reading.formats import anndata, arff, excel, frames, gct, geo, matlab, r, statistics
from raymeta.reading.formats.delimited import read_delimited
from raymeta.reading.formats.streams import Source, open_source, text_blocks
from raymeta.reading.request import Request
from raymeta.reading.table import Table
from raymeta.reading.tidy import without_margins

BINARY_FORMATS: dict[re.Pattern[bytes], Callable[[IO[bytes], Request], Table]] = {
    excel.START: excel.read_excel,
    frames.START: frames.read_parquet,
    matlab.START: matlab.read_matlab,
    **statistics.READERS,
    r.START: r.read_r,
    anndata.START: anndata.read_anndata,
}
TEXT_FORMATS = {
    geo.START: geo.read_geo,
    arff.START: arff.read_arff,
    gct.GCT: gct.read_gct,
    gct.CLS: gct.read_cls,
}


def read_file(path: str | os.PathLike[str], request: Request) -> Table:
    with open_source(path, request.sheet) as source:
        if source.member is None:
            return without_margins(_read(source, request))
        table = without_margins(_read(source, replace(request, sheet=None)))
        table.decide("format", "member", f"Read {source.member!r} from the archive.", option="sheet")
        return table


def _read(source: Source, request: Request) -> Table:
    magic = source.start(32)
    for start, read_binary in BINARY_FORMATS.items():
        if start.match(magic):
            return read_binary(source.seekable(), request)
    blocks = text_blocks(source)
    first = next(blocks, "")
    read = next((read for start, read in TEXT_FORMATS.items() if start.match(first)), read_delimited)
    return read(chain([first], blocks), source.share_read, request)
