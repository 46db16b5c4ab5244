"""Parquet files."""

from typing import IO

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from raymeta.reading.formats import limits
from raymeta.reading.formats.frames import NO_CELLS, read_frame
from raymeta.reading.formats.libraries import reading
from raymeta.reading.request import Request
from raymeta.reading.table import Table

BATCH_ROWS = 256


def read_parquet(stream: IO[bytes], request: Request) -> Table:
    with reading("Parquet"):
        file = ParquetFile(stream)
        limits.check_shape(file.metadata.num_rows, file.metadata.num_columns)
        fields = list(file.schema_arrow)
        _check_size(file, [field.name for field in fields if not pa.types.is_primitive(field.type)])
        frame = file.read(use_threads=False).to_pandas(use_threads=False)
    nested = [field.name for field in fields if pa.types.is_nested(field.type)]
    table = read_frame(frame.drop(columns=nested) if nested else frame, request)
    table.dropped = dict.fromkeys(nested, NO_CELLS)
    return table


def _check_size(file: ParquetFile, columns: list[str]) -> None:
    """Text and lists may be of any length, which the file does not declare. So they are read in steps."""
    if not columns:
        return
    rows = 0
    size = 0
    for batch in file.iter_batches(BATCH_ROWS, columns=columns, use_threads=False):
        rows += batch.num_rows
        size += batch.get_total_buffer_size()
        limits.check_bytes(size * file.metadata.num_rows / rows, limits.MOST_PACKED_BYTES)
