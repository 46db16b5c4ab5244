"""AnnData's .h5ad files."""

import re
from dataclasses import replace
from typing import IO, Any

import numpy as np

from raymeta.errors import UserError, unknown_name
from raymeta.reading.formats import limits
from raymeta.reading.formats.frames import read_frame
from raymeta.reading.formats.libraries import import_extra, reading
from raymeta.reading.request import Request
from raymeta.reading.table import Column, Table

START = re.compile(rb"\x89HDF\r\n\x1a\n")


def read_anndata(stream: IO[bytes], request: Request) -> Table:
    """`X`, or the layer that `request.sheet` names. The columns of `obs` are annotations."""
    read = import_extra("anndata.io", "anndata", ".h5ad files").read_elem
    h5py = import_extra("h5py", "anndata", ".h5ad files")
    with reading("AnnData"), h5py.File(stream, "r") as file:
        paths = {"X": "X", **{name: f"layers/{name}" for name in file.get("layers", ())}, "raw": "raw/X"}
        paths = {name: path for name, path in paths.items() if path in file}
        if not (paths and "obs" in file):
            raise UserError("This HDF5 file is not AnnData with a matrix. Save it as .h5ad, or as CSV.")
        chosen = request.sheet or next(iter(paths))
        if chosen not in paths:
            raise unknown_name("layer", chosen, paths)
        stored = file[paths[chosen]]
        limits.check_shape(
            *map(int, stored.shape if isinstance(stored, h5py.Dataset) else stored.attrs["shape"])
        )
        numbers = _dense(read(stored), request)
        rows, columns = read(file["obs"]), read(file["raw/var" if paths[chosen] == "raw/X" else "var"])
        names, ids = list(map(str, columns.index)), list(map(str, rows.index))
    about = read_frame(rows.reset_index(drop=True), replace(request, dtype=np.float64, spell_all=True))
    table = Table(
        names,
        numbers,
        oriented=True,
        # AnnData numbers the rows that were given no names.
        ids=None
        if ids == list(map(str, range(len(ids))))
        else Column.of_text(rows.index.name or "sample", ids),
        annotations=[replace(about.column(each), position=-1) for each in range(len(about.names))],
    )
    if len(paths) > 1:
        table.decide("format", "matrix", f"Read the matrix {chosen!r}, one of {len(paths)}.", option="sheet")
    return table


def _dense(matrix: Any, request: Request) -> np.ndarray:
    matrix = matrix.astype(request.dtype, copy=False)
    return matrix.toarray(order="C") if hasattr(matrix, "toarray") else np.ascontiguousarray(matrix)
