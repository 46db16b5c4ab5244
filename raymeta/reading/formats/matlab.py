"""MATLAB files with a matrix of measurements and vectors about its samples."""

import math
import re
from typing import IO, Any

import numpy as np
from scipy.io.matlab import loadmat, matfile_version, whosmat

from raymeta.errors import UserError, listing, unknown_name
from raymeta.reading.formats import limits
from raymeta.reading.formats.cells import parse_column
from raymeta.reading.formats.libraries import dense, reading
from raymeta.reading.request import TARGET_NAMES, Request
from raymeta.reading.table import Table, position_name

_NUMBER_CLASS = re.compile(r"double|single|u?int\d+|logical|sparse")


def read_matlab(stream: IO[bytes], request: Request) -> Table:
    """The largest matrix, or the one that `request.sheet` names, turned to fit the vector of labels."""
    with reading("MATLAB"):
        chosen, numbers, vectors = _load(stream, request)
    fitting = [name for name, cells in vectors.items() if len(cells) in numbers.shape]
    target = next((name for name in fitting if name.casefold() in TARGET_NAMES), None)
    if target and len(vectors[target]) != len(numbers):
        numbers = np.ascontiguousarray(numbers.T)
    rows, width = numbers.shape
    # With as many samples as features, a vector of distinct entries could name either.
    namings = [cells for cells in vectors.values() if len(set(cells)) == len(cells) == width != rows]
    table = Table(
        namings[0] if namings else [position_name(position) for position in range(width)],
        numbers,
        has_header=bool(namings),
        oriented=target is not None,
        target=target,
        annotations=[parse_column(name, cells) for name, cells in vectors.items() if len(cells) == rows],
    )
    table.decide("format", "matrix", f"Read the matrix {chosen!r}.", option="sheet")
    return table


def _load(stream: IO[bytes], request: Request) -> tuple[str, np.ndarray, dict[str, list[str]]]:
    """The chosen matrix with its name, and the vectors as long as one of its sides. Nothing else is read."""
    if matfile_version(stream)[0] == 2:
        raise UserError("MATLAB 7.3 files are not read. Save it again with save(..., '-v7').")
    variables = whosmat(stream)
    shapes = {
        name: shape
        for name, shape, kind in variables
        if _NUMBER_CLASS.fullmatch(kind) and len(shape) == 2 and shape[1] > 1
    }
    chosen = _choose(shapes, request.sheet)
    rows, columns = shapes[chosen]
    limits.check_shape(rows, columns)
    vectors = [
        name
        for name, shape, kind in variables
        if name != chosen and kind != "struct" and math.prod(shape) == max(shape) in (rows, columns)
    ]
    loaded = loadmat(stream, variable_names=[chosen, *vectors])
    if loaded[chosen].dtype.kind == "c":
        raise UserError(f"The matrix {chosen!r} holds complex numbers. Save their real parts or sizes.")
    return chosen, dense(loaded[chosen], request.dtype), {name: _cells(loaded[name]) for name in vectors}


def _choose(shapes: dict[str, tuple[int, int]], sheet: str | None) -> str:
    if not shapes:
        raise UserError(
            "The file holds no matrix of numbers, other than inside a struct, a cell array or a table. "
            "Save the measurements as X and the classes as Y."
        )
    if sheet:
        if sheet not in shapes:
            raise unknown_name("matrix", sheet, shapes)
        return sheet
    cells = {name: math.prod(shape) for name, shape in shapes.items()}
    if max(cells.values()) <= limits.MOST_CELLS < sum(cells.values()):
        raise UserError(
            f"The file's matrices hold {sum(cells.values()):,} cells, past the limit of "
            f"{limits.MOST_CELLS:,}. Name one with `--sheet`: {listing(shapes)}."
        )
    return max(cells, key=cells.__getitem__)


def _cells(vector: Any) -> list[str]:
    """The entries of a vector of numbers or strings. A cell array wraps each in an array of its own."""
    if not isinstance(vector, np.ndarray):
        vector = dense(vector, np.float64)
    entries = [np.ravel(entry) for entry in vector.ravel()]
    if any(entry.size > 1 for entry in entries):
        return []
    return [str(entry.item()) if entry.size else "" for entry in entries]
