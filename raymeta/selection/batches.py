"""Turning a population of masks into stacks of equal shape and bounded size."""

from collections.abc import Callable

import numpy as np

BATCH_CELLS = 2**19  # about what a core's cache holds


def padded_columns(masks: np.ndarray) -> np.ndarray:
    """Each mask's column numbers (masks, widest mask), filled up with the number after the last column."""
    sizes = np.count_nonzero(masks, axis=1)
    columns = np.full((len(masks), sizes.max()), masks.shape[1])
    columns[np.arange(sizes.max()) < sizes[:, None]] = np.flatnonzero(masks) % masks.shape[1]
    return columns


def with_blank_column(values: np.ndarray) -> np.ndarray:
    """Values (rows, columns) -> (columns + 1, rows), ending in the zeros that padding points to."""
    columns = np.zeros((values.shape[1] + 1, len(values)), dtype=values.dtype)
    columns[:-1] = values.T
    return columns


def in_batches(score: Callable[[np.ndarray], np.ndarray], masks: np.ndarray, cells: int) -> np.ndarray:
    """`score(masks)`, a few masks at a time where each needs an array of so many `cells`."""
    step = max(1, BATCH_CELLS // cells)
    return np.concatenate([score(masks[start : start + step]) for start in range(0, len(masks), step)])


def widest(masks: np.ndarray) -> int:
    """The most columns that any of the masks has on."""
    return int(np.count_nonzero(masks, axis=1).max())
