"""The logarithm that assays are put on."""

import numpy as np

from raymeta.moments import row_chunks


def take_logs(values: np.ndarray, columns: np.ndarray, *, zero_is_missing: bool = False) -> None:
    """In place: the mirrored log2(1 + x) of the `columns` (p,)."""
    for rows in row_chunks(values):
        chunk = values[rows].astype(np.float32)
        if zero_is_missing:
            chunk[chunk == 0] = np.nan
        np.copyto(values[rows], np.copysign(np.log2(1 + np.abs(chunk)), chunk), where=columns)
