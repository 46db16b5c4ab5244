"""R's .rds and .RData files."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
import pandas as pd

from raymeta.data.names import name_key
from raymeta.errors import UserError, listing, unknown_name
from raymeta.extras import import_optional
from raymeta.reading.formats import limits
from raymeta.reading.formats.frames import NO_CELLS, as_annotations, read_frame
from raymeta.reading.formats.libraries import dense, reading
from raymeta.reading.formats.r_values import CELL_KINDS, RValue
from raymeta.reading.request import TARGET_NAMES, Request
from raymeta.reading.table import Table, position_name

# How a string starts in a binary file: in ASCII, in UTF-8, and missing.
STRING_STARTS = (b"\0\x04\0\x09\0\0", b"\0\0\x80\x09\0\0", b"\0\0\0\x09\xff\xff\xff\xff")
# The general matrices of the package Matrix: of doubles, logicals or a bare pattern, sparse or dense.
MATRIX_CLASS = re.compile(r"[dln]g[CRTe]Matrix")
SAVE_ALONE = "In R, save the table alone, with saveRDS or write.csv."


@dataclass(frozen=True)
class _Found:
    """A table somewhere in a file."""

    name: str  # as R would reach it: study$data
    value: RValue
    beside: list[tuple[str, RValue]]  # the other elements of its list or workspace
    is_part: bool  # of an object with a class, such as a fitted model


def read_r(stream: IO[bytes], request: Request) -> Table:
    """A data frame or matrix. Of several in lists or a workspace, the largest, or the one that is named."""
    saved = _parse(stream)
    with reading("R"):
        tables = list(_find_tables(saved))
        if not tables:
            raise _no_table(saved)
        chosen = _choose(tables, request.sheet)
        rows, cells = _size(chosen.value)
        limits.check_shape(rows, cells // max(rows, 1))
        if _is_frame(chosen.value):
            table = _read_data_frame(chosen, request)
        else:
            table = _read_matrix(chosen, request)
    if len(tables) > 1:
        table.decide(
            "format",
            "sheet",
            f"Read the table {chosen.name!r}, one of {len(tables)}.",
            evidence=f"The file also holds {listing(each.name for each in tables if each is not chosen)}.",
            option="sheet",
        )
    return table


def _parse(stream: IO[bytes]) -> RValue:
    parser = import_optional("rdata", "Reading an R file").parser
    limits.check_bytes(stream.seek(0, 2), limits.MOST_PACKED_BYTES)
    stream.seek(0)
    content = stream.read()
    if len(content) > limits.MOST_R_STRINGS:
        limits.check_count(sum(map(content.count, STRING_STARTS)), limits.MOST_R_STRINGS, "cells of text")
    if content.startswith(b"RDA"):  # the library takes only one kind of line end after this mark
        content = content.replace(b"\r\n", b"\n", 1)
    with reading("R"):
        try:
            parsed = parser.parse_data(content, expand_altrep=False, extension=None)
        except NotImplementedError as error:
            raise UserError(
                f"The file holds an object that the library rdata cannot read ({error}). {SAVE_ALONE}"
            ) from None
        except RecursionError:
            raise UserError(
                f"The file holds more objects, or deeper ones, than the library rdata can read. {SAVE_ALONE}"
            ) from None
    return RValue(parsed.object, parsed.extra.encoding or "utf-8")


def _is_frame(value: RValue) -> bool:
    return value.kind == "VEC" and "data.frame" in value.classes


def _is_survival(value: RValue) -> bool:
    return "Surv" in value.classes


def _is_list(value: RValue) -> bool:
    return value.kind in ("VEC", "LIST")


def _matrix_shape(value: RValue) -> tuple[int, int] | None:
    if value.kind == "S4" and any(map(MATRIX_CLASS.fullmatch, value.classes)):
        sizes = value.attributes["Dim"]
    elif value.kind in CELL_KINDS and "dim" in value.attributes:
        sizes = value.attributes["dim"]
    else:
        return None
    if sizes.length != 2:
        return None
    rows, columns = sizes.numbers()
    return int(rows), int(columns)


def _size(value: RValue) -> tuple[int, int]:
    """The rows and the cells of a table or a column, without expanding it."""
    if shape := _matrix_shape(value):
        return shape[0], math.prod(shape)
    if _is_frame(value):
        sizes = [_size(column) for column in value.elements()]
        return max((rows for rows, _ in sizes), default=0), sum(cells for _, cells in sizes)
    length = value.length if value.kind in CELL_KINDS else 0
    return length, length


def _find_tables(saved: RValue) -> Iterator[_Found]:
    if _is_frame(saved) or _matrix_shape(saved):
        yield _Found("", saved, [], is_part=False)
    elif _is_list(saved):
        yield from _tables_in_list(saved, prefix="", is_part=False)


def _tables_in_list(holder: RValue, prefix: str, is_part: bool) -> Iterator[_Found]:
    items = holder.items()
    for place, (name, value) in enumerate(items, 1):
        path = prefix + (name or str(place))
        if _is_frame(value) or (_matrix_shape(value) and not _is_survival(value)):
            yield _Found(path, value, items, is_part)
        elif _is_list(value):
            yield from _tables_in_list(value, f"{path}$", is_part or bool(value.classes))


def _choose(tables: list[_Found], sheet: str | None) -> _Found:
    if not sheet or not tables[0].name:
        return max(tables, key=lambda table: (not table.is_part, _size(table.value)[1]))
    named = [table for table in tables if table.name == sheet]
    named = named or [table for table in tables if table.name.endswith(f"${sheet}")]
    if len(named) != 1:
        raise unknown_name("table", sheet, (table.name for table in tables))
    return named[0]


def _no_table(saved: RValue) -> UserError:
    objects = saved.elements() if _is_list(saved) else [saved]
    for value in objects:
        if value.kind == "S4":
            return UserError(
                f"The file holds an object of the class {listing(value.classes)}, which is not read. In R, "
                "take its values out, with assay(), exprs() or as.matrix(), and save those with saveRDS."
            )
    return UserError(
        "The file holds no data frame and no matrix of two dimensions. "
        "Save one with saveRDS(as.data.frame(...))."
    )


def _read_data_frame(found: _Found, request: Request) -> Table:
    """A column of the class Surv is an outcome, so its time and event are annotations."""
    items = found.value.items()
    frame, left_out = _as_frame([(name, value) for name, value in items if not _is_survival(value)])
    survival, other_survival = _as_frame([(name, value) for name, value in items if _is_survival(value)])
    if row_names := found.value.words("row.names"):
        frame.index = pd.Index(row_names, dtype=object)
    table = read_frame(frame, request)
    table.dropped = left_out | other_survival
    table.annotations = as_annotations(survival) + as_annotations(_vectors_beside(found, frame))
    return table


def _read_matrix(found: _Found, request: Request) -> Table:
    """Packages keep a matrix and its outcome side by side, as in list(x = genes, y = classes)."""
    frame = _matrix(found.value)
    outcomes = {
        name: _size(value)[0]
        for name, value in found.beside
        if not _matrix_shape(value) and (name.casefold() in TARGET_NAMES or name_key(name) in request.wanted)
    }
    fitting = [name for name, length in outcomes.items() if length in frame.shape]
    if fitting and outcomes[fitting[0]] != len(frame):
        frame = frame.T
    table = read_frame(frame, request)
    if isinstance(frame.columns, pd.RangeIndex):
        table.has_header = False
        table.names = [position_name(position) for position in range(len(table.names))]
    table.annotations = as_annotations(_vectors_beside(found, frame))
    if fitting:
        table.oriented = True
        table.target = fitting[0]
    return table


def _vectors_beside(found: _Found, frame: pd.DataFrame) -> pd.DataFrame:
    """The vectors of the table's list or workspace that have a value for each of its rows."""
    vectors = {}
    for name, value in found.beside:
        is_vector = value.kind in CELL_KINDS and (_is_survival(value) or not _matrix_shape(value))
        if not is_vector or not name or name in frame.columns or _size(value)[0] != len(frame):
            continue
        columns, _ = _as_frame([(name, value)])
        names = pd.Index(value.words("names"), dtype=object)
        if names.is_unique and names.isin(frame.index).any():
            columns = columns.set_axis(names).reindex(frame.index).reset_index(drop=True)
        vectors.update(columns.items())
    return pd.DataFrame(vectors)


def _as_frame(items: list[tuple[str, RValue]]) -> tuple[pd.DataFrame, dict[str, str]]:
    """The columns, and why any was left out. A column may itself be a table, with several."""
    names: list[str] = []
    columns: list[pd.Series] = []
    left_out: dict[str, str] = {}
    for name, value in items:
        if _is_frame(value):
            inner, inner_left_out = _as_frame(value.items())
            left_out |= inner_left_out
        elif _is_survival(value) and value.words("type") not in (["right"], ["mright"], ["counting"]):
            left_out[name] = "survival times that are not right-censored"
            continue
        elif _matrix_shape(value):
            inner = _matrix(value).reset_index(drop=True)
            if isinstance(inner.columns, pd.RangeIndex):
                inner.columns += 1
            if _is_survival(value) and "states" not in value.attributes:  # then 1 always means the event
                inner = inner.rename(columns={"status": "event"})
        elif value.kind in CELL_KINDS:
            names.append(name)
            columns.append(value.cells())
            continue
        else:
            left_out[name] = NO_CELLS
            continue
        # R's `scale` leaves a matrix of one column in place of a vector.
        names += [name] if inner.shape[1] == 1 else [f"{name}.{part}" for part in inner.columns]
        columns += [column for _, column in inner.items()]
    if len(set(map(len, columns))) > 1:
        raise UserError(f"The columns of the data frame differ in length. {SAVE_ALONE}")
    return pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1), left_out


def _matrix(value: RValue) -> pd.DataFrame:
    shape = _matrix_shape(value)
    assert shape is not None
    if value.kind == "S4":
        cells = _expanded(value, shape)
    elif value.kind == "STR":
        cells = np.array(value.strings(), dtype=object).reshape(shape, order="F")
    else:
        cells = value.numbers().reshape(shape, order="F")
    frame = pd.DataFrame(cells, copy=False)
    labels = value.attributes.get("Dimnames") or value.attributes.get("dimnames")
    if labels is not None:
        (row_title, rows), (_, columns) = labels.items()
        if rows.kind == "STR":
            frame.index = pd.Index(rows.strings(), dtype=object, name=row_title or None)
        if columns.kind == "STR":
            frame.columns = pd.Index([name or "" for name in columns.strings()], dtype=object)
    return frame


def _expanded(value: RValue, shape: tuple[int, int]) -> np.ndarray:
    """A matrix of the package Matrix, whose slots are `x` for values, `i` and `j` for places, and `p`."""
    from scipy import sparse

    slots = value.attributes
    places = {name: slots[name].numbers().astype(int) for name in ("i", "j", "p") if name in slots}
    if not places:
        return slots["x"].numbers().reshape(shape, order="F")
    indices = places["i"] if "i" in places else places["j"]
    values = slots["x"].numbers() if "x" in slots else np.ones(len(indices))
    if "p" not in places:
        return dense(sparse.coo_array((values, (places["i"], places["j"])), shape), np.float64)
    compressed = sparse.csc_array if "i" in places else sparse.csr_array
    return dense(compressed((values, indices, places["p"]), shape), np.float64)
