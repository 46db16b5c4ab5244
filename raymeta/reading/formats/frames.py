"""DataFrames: the user's own, and those that other libraries read from files."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from raymeta.reading.formats import limits
from raymeta.reading.formats.cells import CellParser, as_cells
from raymeta.reading.request import EDGE, Request
from raymeta.reading.spelling import MISSING_MARKS, WEAK_MARKS
from raymeta.reading.table import Column, Table, Text, number_text

BLOCK_CELLS = 2_000_000
NO_CELLS = "lists or objects in place of numbers or text"
_NO_ANSWER = (MISSING_MARKS | WEAK_MARKS) - {"none", ""}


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
        parsed = _parse(frame.take(others, axis=1), parser)
        numbers[:, others] = parsed.numbers
        table.text |= {int(others[index]): text for index, text in parsed.text.items()}
    return table


def _long_whole_numbers(frame: pd.DataFrame, numbers: np.ndarray, numeric: np.ndarray) -> set[int]:
    """Of the first few columns, those that could be IDs with more digits than single precision holds."""
    large = [each for each in numeric[:EDGE].tolist() if len(frame) and (numbers[:50, each] >= 2**24).all()]
    return {each for each in large[:3] if (frame.iloc[:50, each] % 1 == 0).all()}


def _parse(frame: pd.DataFrame, parser: CellParser) -> Table:
    """Columns of objects, read as the cells of a file are."""
    for position, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.CategoricalDtype):  # so that its cells share their strings
            column = frame.iloc[:, position]
            frame.isetitem(position, column.cat.rename_categories(dtype.categories.astype(object)))
    step = max(1, BLOCK_CELLS // frame.shape[1])
    for start in range(0, len(frame), step):
        cells = frame.iloc[start : start + step].to_numpy(object).ravel()
        parser.add(as_cells([cell if type(cell) is str else cell_text(cell) for cell in cells]))
    return parser.table()


def cell_text(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return "" if cell is None else number_text(cell) if isinstance(cell, float) else str(cell)


def as_annotations(frame: pd.DataFrame) -> list[Column]:
    """The columns of a table about the samples. They keep their spelling."""
    table = read_frame(frame.reset_index(drop=True), Request(dtype=np.float64, spell_all=True))
    return [replace(table.column(position), position=-1) for position in range(len(table.names))]


def with_labels(codes: pd.Series, label_of: Mapping[Any, str]) -> pd.Series:
    """The value labels as categories. A scale with labels at its ends alone keeps its numbers."""
    absent = [code for code, label in label_of.items() if label.strip().casefold() in _NO_ANSWER]
    answers = codes.mask(codes.isin([*absent, ""]))
    if answers.isna().all() or not answers.dropna().isin(list(label_of)).all():
        return answers
    return codes.map({code: label or cell_text(code) for code, label in label_of.items()}).astype("category")
