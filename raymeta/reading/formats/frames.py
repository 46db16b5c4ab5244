"""DataFrames, and Parquet files."""

import re
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from raymeta.reading.formats import limits
from raymeta.reading.formats.cells import CellParser
from raymeta.reading.formats.libraries import reading
from raymeta.reading.request import EDGE, Request
from raymeta.reading.table import Table, Text, number_text

START = re.compile(b"PAR1")
BLOCK_CELLS = 2_000_000


def read_parquet(stream: IO[bytes], request: Request) -> Table:
    from pyarrow.parquet import ParquetFile

    with reading("Parquet"):
        file = ParquetFile(stream)
        limits.check_shape(file.metadata.num_rows, file.metadata.num_columns)
        frame = file.read(use_threads=False).to_pandas(use_threads=False)
    return read_frame(frame, request)


def read_frame(frame: pd.DataFrame, request: Request) -> Table:
    """An index that has a name, or is not whole numbers, becomes the first column."""
    limits.check_shape(*frame.shape)
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index.dtype):
        index = frame.index.to_frame(index=False).set_axis([name or "" for name in frame.index.names], axis=1)
        frame = pd.concat([index, frame.reset_index(drop=True)], axis=1)
    names = [str(name).strip() for name in frame.columns]
    dtypes = frame.dtypes.tolist()
    is_number = np.array([dtype.kind in "fiu" for dtype in dtypes], dtype=bool)
    numbers = np.empty(frame.shape, dtype=request.dtype)
    numeric, others = np.flatnonzero(is_number), np.flatnonzero(~is_number)
    step = max(1, BLOCK_CELLS // max(1, len(frame)))
    with np.errstate(over="ignore"):
        for start in range(0, len(numeric), step):
            part = numeric[start : start + step]
            numbers[:, part] = frame.iloc[:, part].to_numpy(np.float64, na_value=np.nan)
    table, spelled = Table(names, numbers), set(request.spelled(names))
    long = _long_whole_numbers(frame, numbers, numeric)
    for position in numeric.tolist():
        if position in spelled or (position == 0 and dtypes[0].kind != "f") or position in long:
            codes, levels = pd.factorize(frame.iloc[:, position])
            table.text[position] = Text(
                codes, np.array([cell_text(each) for each in levels.tolist()], dtype=object)
            )
    if len(others):
        table.nominal = {int(each) for each in others if isinstance(dtypes[each], pd.CategoricalDtype)}
        spelled |= table.nominal | {int(others[0])}
        kept = [index for index, position in enumerate(others.tolist()) if position in spelled]
        parser = CellParser([names[position] for position in others], request, kept)
        parsed = _parse(frame.iloc[:, others], parser)
        numbers[:, others] = parsed.numbers
        table.text |= {int(others[index]): text for index, text in parsed.text.items()}
    return table


def _long_whole_numbers(frame: pd.DataFrame, numbers: np.ndarray, numeric: np.ndarray) -> set[int]:
    """Of the first few columns, those that could be IDs with more digits than single precision holds."""
    large = [each for each in numeric[:EDGE].tolist() if len(frame) and (numbers[:50, each] >= 2**24).all()]
    return {each for each in large[:3] if (frame.iloc[:50, each] % 1 == 0).all()}


def _parse(frame: pd.DataFrame, parser: CellParser) -> Table:
    """Columns of objects, read as the cells of a file are."""
    step = max(1, BLOCK_CELLS // frame.shape[1])
    for start in range(0, len(frame), step):
        cells = frame.iloc[start : start + step].to_numpy(object).ravel()
        parser.add(pa.array([cell if type(cell) is str else cell_text(cell) for cell in cells], pa.string()))
    return parser.table()


def cell_text(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return "" if cell is None else number_text(cell) if isinstance(cell, float) else str(cell)
