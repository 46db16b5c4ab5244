"""Column statistics of a large matrix, without a copy of it."""

from collections.abc import Iterator

import numpy as np

CHUNK_CELLS = 1 << 19


def row_chunks(values: np.ndarray, cells: int | None = None) -> Iterator[slice]:
    """Slices of rows small enough for their temporaries, of so many `cells` a row, to stay in the cache."""
    step = max(1, CHUNK_CELLS // max(1, cells or values.shape[1]))
    return (slice(start, start + step) for start in range(0, len(values), step))


def count_missing(values: np.ndarray) -> np.ndarray:
    """(p,): how many NaN each column of (n, p) holds."""
    counts = np.zeros(values.shape[1], dtype=np.int64)
    for rows in row_chunks(values):
        missing = np.isnan(values[rows])
        if missing.any():
            counts += missing.sum(axis=0)
    return counts


def column_moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mean and standard deviation of each column of (n, p), skipping NaN; 0 where there is no value."""
    # Sums are taken about a value of each column, so a constant column has a spread of exactly 0.
    origin = np.nan_to_num(np.fmax.reduce(values, axis=0)).astype(np.float64)
    count, total, squares = np.zeros((3, values.shape[1]))
    for rows in row_chunks(values):
        chunk = values[rows] - origin
        missing = np.isnan(chunk)
        count += len(chunk)
        if missing.any():
            chunk[missing] = 0
            count -= missing.sum(axis=0)
        total += chunk.sum(axis=0)
        squares += np.einsum("ij,ij->j", chunk, chunk)
    count = np.maximum(count, 1)
    return origin + total / count, np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))


def column_range(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest value in each column of (n, p), skipping NaN."""
    rows, width = values.shape
    # NumPy reduces row by row, so short rows are laid end to end first.
    together = 4096 // max(1, width) if values.flags.c_contiguous else 0
    if together < 2 or rows < 2 * together:
        return np.fmin.reduce(values), np.fmax.reduce(values)
    end = rows - rows % together
    long_rows = values[:end].reshape(-1, together * width)
    low, high = (
        extreme.reduce(np.vstack([extreme.reduce(long_rows).reshape(together, width), values[end:]]))
        for extreme in (np.fmin, np.fmax)
    )
    return low, high


def within_sites(values: np.ndarray, weights: np.ndarray, batch: np.ndarray) -> np.ndarray:
    """`values` (n, p), less the weighted mean of each row's site in `batch` (n,)."""
    sums = np.column_stack([np.bincount(batch, weights * each) for each in values.T])
    return values - sums[batch] / np.bincount(batch, weights)[batch, None]
