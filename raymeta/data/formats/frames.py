"""DataFrames, and Parquet files."""

from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from raymeta.data.formats import limits
from raymeta.data.formats.cells import CellParser
from raymeta.data.request import Request
from raymeta.data.table import Table, Text, number_text
from raymeta.data.vocabulary import identifier_kind
from raymeta.errors import UserError

BLOCK_CELLS = 2_000_000


def read_parquet(stream: IO[bytes], request: Request) -> Table:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(stream)
        limits.check_shape(file.metadata.num_rows, file.metadata.num_columns)
        frame = file.read(use_threads=False).to_pandas(use_threads=False)
    except pa.ArrowException as error:
        raise UserError(f"This Parquet file cannot be read ({error}). Save it again.") from None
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
    table = Table(names, numbers)
    for position in numeric.tolist():
        if identifier_kind(names[position]) or (position == 0 and dtypes[0].kind != "f"):
            codes, levels = pd.factorize(frame.iloc[:, position])
            table.text[position] = Text(
                codes, np.array([_text(each) for each in levels.tolist()], dtype=object)
            )
    if len(others):
        parsed = _parse(frame.iloc[:, others], [names[position] for position in others], request)
        numbers[:, others] = parsed.numbers
        table.text |= {int(others[index]): text for index, text in parsed.text.items()}
        table.nominal = {int(each) for each in others if isinstance(dtypes[each], pd.CategoricalDtype)}
    return table


def _parse(frame: pd.DataFrame, names: list[str], request: Request) -> Table:
    """Columns of objects, read as the cells of a file are."""
    spelled = [index for index, name in enumerate(names) if index == 0 or identifier_kind(name)]
    parser, step = CellParser(names, request, spelled), max(1, BLOCK_CELLS // len(names))
    for start in range(0, len(frame), step):
        cells = frame.iloc[start : start + step].to_numpy(object).ravel()
        parser.add(pa.array([cell if type(cell) is str else _text(cell) for cell in cells], pa.string()))
    return parser.table()


def _text(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return "" if cell is None else number_text(cell) if isinstance(cell, float) else str(cell)
