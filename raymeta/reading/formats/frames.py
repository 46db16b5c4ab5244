"""DataFrames: the user's own, and those that other libraries read from files."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from raymeta.reading.formats import limits
from raymeta.reading.formats.cells import CellParser, as_cells
from raymeta.reading.request import EDGE, Request
from raymeta.reading.spelling import MISSING_MARKS, WEAK_MARKS
from raymeta.reading.table import Column, Table, Text, number_text

BLOCK_CELLS = 2_000_000
ROWS_JUDGED = 50
EXACT_BELOW = 2**24  # whole numbers, in single precision
NO_CELLS = "lists or objects in place of numbers or text"
_NO_ANSWER = (MISSING_MARKS | WEAK_MARKS) - {"none", ""}


def read_frame(frame: pd.DataFrame, request: Request) -> Table:
    """An index that has a name, or is not whole numbers, becomes the first column."""
    limits.check_shape(*frame.shape)
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index.dtype):
        index = frame.index.to_frame(index=False).set_axis([name or "" for name in frame.index.names], axis=1)
        frame = pd.concat([index, frame.reset_index(drop=True)], axis=1)
    table = Table([str(name).strip() for name in frame.columns], np.empty(frame.shape, dtype=request.dtype))
    is_number = np.array([dtype.kind in "fiu" for dtype in frame.dtypes], dtype=bool)
    spelled = set(request.spelled(table.names))
    _add_numbers(table, frame, np.flatnonzero(is_number).tolist(), spelled)
    if not is_number.all():
        _add_objects(table, frame, np.flatnonzero(~is_number).tolist(), spelled, request)
    return table


def _add_numbers(table: Table, frame: pd.DataFrame, positions: list[int], spelled: set[int]) -> None:
    """Columns that could be IDs keep every digit, as text."""
    step = max(1, BLOCK_CELLS // max(1, len(frame)))
    with np.errstate(over="ignore"):
        for start in range(0, len(positions), step):
            part = positions[start : start + step]
            table.numbers[:, part] = frame.iloc[:, part].to_numpy(np.float64, na_value=np.nan)
    first_rows = table.numbers[:ROWS_JUDGED]
    large = [position for position in positions[:EDGE] if (first_rows[:, position] >= EXACT_BELOW).all()]
    ids = {position for position in large[:3] if (frame.iloc[:ROWS_JUDGED, position] % 1 == 0).all()}
    if positions[:1] == [0] and frame.dtypes.iloc[0].kind != "f":
        ids.add(0)
    for position in sorted((spelled | ids).intersection(positions)):
        codes, levels = pd.factorize(frame.iloc[:, position])
        table.text[position] = Text(codes, np.array(list(map(cell_text, levels.tolist())), dtype=object))


def _add_objects(
    table: Table, frame: pd.DataFrame, positions: list[int], spelled: set[int], request: Request
) -> None:
    """Columns of text, categories and the like, which are read as the cells of a file are."""
    objects = frame.take(positions, axis=1)
    for index, dtype in enumerate(objects.dtypes):
        if isinstance(dtype, pd.CategoricalDtype):
            table.nominal.add(positions[index])
            # As Python's objects, all cells of a category share one string.
            categories = dtype.categories.astype(object)
            objects.isetitem(index, objects.iloc[:, index].cat.rename_categories(categories))
    spelled = spelled | table.nominal | {positions[0]}
    names = [table.names[position] for position in positions]
    parser = CellParser(
        names, request, [index for index, position in enumerate(positions) if position in spelled]
    )
    step = max(1, BLOCK_CELLS // len(positions))
    for start in range(0, len(objects), step):
        cells = objects.iloc[start : start + step].to_numpy(object).ravel()
        parser.add(as_cells([cell if type(cell) is str else cell_text(cell) for cell in cells]))
    parsed = parser.table()
    table.numbers[:, positions] = parsed.numbers
    table.text |= {positions[index]: text for index, text in parsed.text.items()}


def cell_text(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, float):
        return number_text(cell)
    return "" if cell is None else str(cell)


def as_annotations(frame: pd.DataFrame) -> list[Column]:
    """The columns of a table about the samples. They keep their spelling."""
    table = read_frame(frame.reset_index(drop=True), Request(dtype=np.float64, spell_all=True))
    return [column.as_annotation() for column in table.columns()]


def with_labels(codes: pd.Series, label_of: Mapping[Any, str]) -> pd.Series:
    """The value labels as categories. A scale with labels at its ends alone keeps its numbers."""
    absent = [code for code, label in label_of.items() if label.strip().casefold() in _NO_ANSWER]
    answers = codes.mask(codes.isin([*absent, ""]))
    if answers.isna().all() or not answers.dropna().isin(list(label_of)).all():
        return answers
    return codes.map({code: label or cell_text(code) for code, label in label_of.items()}).astype("category")
