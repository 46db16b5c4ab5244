"""MATLAB files with a matrix of measurements and vectors about its samples."""

import math
import re
from typing import IO, Any

import numpy as np

from raymeta.errors import UserError, unknown_name
from raymeta.reading.formats import limits
from raymeta.reading.formats.cells import parse_column
from raymeta.reading.formats.libraries import reading
from raymeta.reading.request import Request
from raymeta.reading.table import Table, position_name

START = re.compile(b"MATLAB ")
TARGET_NAMES = ("y", "label", "labels", "class", "classes", "gnd", "target")


def read_matlab(stream: IO[bytes], request: Request) -> Table:
    """The largest matrix, or the one that `request.sheet` names, turned to fit the vector of labels."""
    variables = _load(stream)
    matrices = {name: value for name, value in variables.items() if _is_matrix(value)}
    if not matrices:
        raise UserError(
            "The file holds no matrix of numbers. Save the measurements as X and the classes as Y."
        )
    chosen = request.sheet or max(matrices, key=lambda name: matrices[name].size)
    if chosen not in matrices:
        raise unknown_name("matrix", chosen, matrices)
    numbers = matrices[chosen]
    vectors = {
        name: cells for name, value in variables.items() if name != chosen and (cells := _cells(value))
    }
    fitting = [name for name, cells in vectors.items() if len(cells) in numbers.shape]
    target = next((name for name in fitting if name.casefold() in TARGET_NAMES), None)
    if target and len(vectors[target]) != len(numbers):
        numbers = numbers.T
    rows, width = numbers.shape
    names = next(
        (cells for cells in vectors.values() if len(set(cells)) == len(cells) == width != rows), None
    )
    table = Table(
        names or [position_name(position) for position in range(width)],
        np.ascontiguousarray(numbers, dtype=request.dtype),
        has_header=names is not None,
        oriented=target is not None,
        target=target,
        annotations=[parse_column(name, cells) for name, cells in vectors.items() if len(cells) == rows],
    )
    table.decide("format", "matrix", f"Read the matrix {chosen!r}.", option="sheet")
    return table


def _load(stream: IO[bytes]) -> dict[str, Any]:
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import matfile_version
    from scipy.sparse import issparse

    with reading("MATLAB"):
        if matfile_version(stream)[0] == 2:
            raise UserError("MATLAB 7.3 files are not read. Save it again with save(..., '-v7').")
        for _, shape, _ in whosmat(stream):
            limits.check_shape(shape[0], math.prod(shape[1:]))
        variables = loadmat(stream)
    dense = {name: value.toarray() if issparse(value) else value for name, value in variables.items()}
    return {name: value for name, value in dense.items() if isinstance(value, np.ndarray)}


def _is_matrix(value: np.ndarray) -> bool:
    return value.dtype.kind in "fiub" and value.ndim == 2 and value.shape[1] > 1


def _cells(value: np.ndarray) -> list[str]:
    """The entries of a vector of numbers or strings; none for anything else."""
    if value.dtype.names or value.size != max(value.shape, default=0):
        return []
    return ["".join(map(str, np.ravel(entry).tolist())) for entry in value.ravel()]
