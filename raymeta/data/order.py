"""One order of rows and columns, whatever their order in the file, so that it cannot change a score."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raymeta.data.dataset import Dataset
from raymeta.moments import row_chunks

_PIECES = 4  # rows are moved this share of the columns at a time, so no second table is needed


class Order(NamedTuple):
    rows: np.ndarray
    columns: np.ndarray


def scrambled_bits(chunk: np.ndarray) -> np.ndarray:
    """A uint64 for each cell, equal for equal float32 values; sums of them seldom agree by chance."""
    cells = chunk.astype(np.float32) + np.float32(0)  # -0 becomes 0
    cells[np.isnan(cells)] = np.nan
    bits = cells.view(np.uint32).astype(np.uint64)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits ^= bits >> np.uint64(29)
    return bits


def row_hashes(values: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
    """(n,) hashes of the rows, as they would be with their columns in the order `columns`."""
    rng = np.random.default_rng(0)
    weights = np.asarray(rng.integers(2**64, size=values.shape[1], dtype=np.uint64)) | np.uint64(1)
    if columns is not None:
        weights = weights.take(np.argsort(columns))
    return np.concatenate([scrambled_bits(values[rows]) @ weights for rows in row_chunks(values)])


def canonical_order(values: np.ndarray, names: list[str], ids: np.ndarray | None, y: np.ndarray) -> Order:
    """Columns by name and rows by ID. Their contents decide only where those are absent or repeat."""
    if all(re.fullmatch(r"column \d+", name) for name in names):
        sums = np.sum([scrambled_bits(values[rows]).sum(axis=0) for rows in row_chunks(values)], axis=0)
        columns = np.argsort(sums, kind="stable")
    else:
        columns = np.array(sorted(range(len(names)), key=names.__getitem__))
    ranks = np.zeros(len(y), int) if ids is None else pc.rank(pa.array(ids), tiebreaker="dense").to_numpy()
    if ranks.max() == len(y):
        return Order(np.argsort(ranks), columns)
    outcome = [y[name] for name in y.dtype.names] if y.dtype.names else [y]
    return Order(np.lexsort([*outcome, row_hashes(values, columns), ranks]), columns)


def reordered(dataset: Dataset, order: Order) -> Dataset:
    """`dataset` in `order`. Its values are moved in place, so `dataset` itself is spent."""
    values, (rows, columns) = dataset.values, order
    for chunk in row_chunks(values):
        values[chunk] = values[chunk].take(columns, axis=1)
    step = -(-len(columns) // _PIECES)
    for start in range(0, len(columns), step):
        values[:, start : start + step] = values[rows, start : start + step]
    return dataset.select(rows, columns, values)
