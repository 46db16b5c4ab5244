"""AnnData's .h5ad files and BIOM tables. Both are HDF5, but for the first version of BIOM, which is JSON."""

import json
from importlib.util import find_spec
from typing import IO, Any

import pandas as pd

from raymeta.errors import UserError, listing, unknown_name
from raymeta.extras import import_optional, require
from raymeta.reading.formats import limits
from raymeta.reading.formats.frames import as_annotations
from raymeta.reading.formats.libraries import dense, reading
from raymeta.reading.formats.streams import TextBlocks
from raymeta.reading.request import Request
from raymeta.reading.spelling import are_counts
from raymeta.reading.table import Column, Table


def read_hdf5(stream: IO[bytes], request: Request) -> Table:
    if find_spec("h5py") is None:  # either extra brings it, and the names of the first groups tell which
        require("biom" if b"observation" in stream.read(1 << 16) else "anndata", "Reading this HDF5 file")
    import h5py

    with reading("HDF5"), h5py.File(stream, "r") as file:
        if "observation/matrix" in file:
            return _read_biom(file, request)
        if "obs" in file:
            return _read_anndata(file, request)
        raise UserError(
            f"This HDF5 file is neither AnnData nor BIOM: it holds {listing(file) or 'nothing'}. "
            "Save it as .h5ad, or as CSV."
        )


def _arrays(element: Any) -> list[Any]:
    """The arrays in a group, at any depth; or the array itself."""
    if hasattr(element, "shape"):
        return [element]
    names: list[str] = []
    element.visit(names.append)
    return [element[name] for name in names if hasattr(element[name], "shape")]


def _check_sizes(matrix: Any, *descriptions: Any) -> None:
    """HDF5 stores nothing for an array that was never written, so a small file may declare any size."""
    for array in _arrays(matrix):
        limits.check_count(array.size or 0, limits.MOST_CELLS, "values in its matrix")
    for description in descriptions:
        arrays = _arrays(description)
        limits.check_shape(max((array.shape[0] for array in arrays if array.shape), default=0), len(arrays))
        limits.check_bytes(sum(array.nbytes for array in arrays), limits.MOST_PACKED_BYTES)


def _read_anndata(file: Any, request: Request) -> Table:
    """`X`, or the layer that `request.sheet` names. The columns of `obs` are annotations."""
    read = import_optional("anndata.io", "Reading an AnnData file").read_elem
    layers = {name: f"layers/{name}" for name in file.get("layers", ())}
    paths = {name: path for name, path in {"X": "X", **layers, "raw": "raw/X"}.items() if path in file}
    if not paths:
        raise UserError("This AnnData file holds no matrix. Save it with its X.")
    chosen = request.sheet or next(iter(paths))
    if chosen not in paths:
        raise unknown_name("layer", chosen, paths)
    matrix = file[paths[chosen]]
    about_features = file["raw/var" if paths[chosen] == "raw/X" else "var"]
    rows, columns = matrix.shape if hasattr(matrix, "shape") else matrix.attrs["shape"]
    limits.check_shape(int(rows), int(columns))
    _check_sizes(matrix, file["obs"], about_features)

    samples, features = read(file["obs"]), read(about_features)
    if (len(samples), len(features)) != (rows, columns):
        raise UserError("The matrix of this AnnData file does not fit its obs and var. Save it again.")
    table = Table(list(map(str, features.index)), dense(read(matrix), request.dtype), oriented=True)
    table.annotations = as_annotations(samples)
    ids = list(map(str, samples.index))
    # AnnData numbers the rows that were given no names.
    if ids != list(map(str, range(len(ids)))):
        table.ids = Column.of_text(samples.index.name or "sample", ids)
    if len(paths) > 1:
        table.decide("format", "matrix", f"Read the matrix {chosen!r}, one of {len(paths)}.", option="sheet")
    return table


def _read_biom(file: Any, request: Request) -> Table:
    biom = import_optional("biom", "Reading a BIOM file")
    limits.check_shape(len(file["sample/ids"]), len(file["observation/ids"]))
    for axis in (file["sample"], file["observation"]):
        _check_sizes(axis["matrix"], axis["ids"], axis["metadata"], axis["group-metadata"])
    return _from_biom(biom.Table.from_hdf5(file), request)


def read_json(blocks: TextBlocks, request: Request) -> Table:
    """The only JSON that is read is BIOM's."""
    text = blocks.read()
    if '"matrix_element_type"' not in text:
        raise UserError("This is JSON, and no BIOM table. Save the table as CSV.")
    biom = import_optional("biom", "Reading a BIOM file")
    with reading("BIOM"):
        content = json.loads(text)
        features, samples = content["shape"]
        limits.check_shape(samples, features)
        return _from_biom(biom.Table.from_json(content), request)


def _from_biom(biom_table: Any, request: Request) -> Table:
    """BIOM has its features as rows. What it says about the samples becomes annotations."""
    numbers = dense(biom_table.matrix_data.T, request.dtype)
    return Table(
        list(map(str, biom_table.ids("observation"))),
        numbers,
        oriented=True,
        ids=Column.of_text("sample", list(map(str, biom_table.ids("sample")))),
        annotations=as_annotations(pd.DataFrame(list(map(dict, biom_table.metadata() or ())))),
        measure="counts" if are_counts(numbers) else None,
    )
