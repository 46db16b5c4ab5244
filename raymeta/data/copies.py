"""Rows that are copies of one another, and so must not be parted by a split."""

import numpy as np
import pandas as pd

from raymeta.data.moments import row_chunks
from raymeta.data.names import counted
from raymeta.data.patients import merge

LARGEST_SHARE = 0.05
ALWAYS_ALLOWED = 4  # in a small table, even a pair passes that share
CHANCE_SHARE = 0.1  # features are correlated, so chance gives more repeats than independence predicts


def group_copies(values: np.ndarray, patients: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """`patients` (n,), merged wherever rows of `values` are equal in every feature; and what was done."""
    keys = pd.factorize(_row_hashes(values))[0]
    sizes = np.bincount(keys)
    if len(sizes) == len(values):
        return patients, []
    found = f"{counted(len(values) - len(sizes), 'row')} repeat an earlier row in every feature"
    found = found.replace("row repeat ", "row repeats ")
    if _chance_explains(values, float((sizes * (sizes - 1.0)).sum() / 2)):
        return patients, [f"{found}. The features have so few possible values that these are not grouped."]
    groups = merge(patients, keys)
    too_large = np.bincount(groups)[groups] > max(LARGEST_SHARE * len(values), ALWAYS_ALLOWED)
    too_large &= np.bincount(groups)[groups] > np.bincount(patients)[patients]
    if not too_large.any():
        return groups, [f"{found}. Such copies are grouped, and stay on one side of every split."]
    return merge(patients, np.where(too_large, -1, keys)), [
        f"{found}. Such copies are grouped, except among {counted(int(too_large.sum()), 'row')} where a "
        f"merged group would pass {LARGEST_SHARE:.0%} of the rows."
    ]


def _row_hashes(values: np.ndarray) -> np.ndarray:
    weights = np.random.default_rng(0).integers(2**64, size=values.shape[1], dtype=np.uint64) | np.uint64(1)
    hashes = np.empty(len(values), dtype=np.uint64)
    for rows in row_chunks(values):
        chunk = values[rows].astype(np.float32) + np.float32(0)  # -0 becomes 0
        chunk[np.isnan(chunk)] = np.nan
        bits = chunk.view(np.uint32)
        hashes[rows] = (bits ^ (bits >> 16)).astype(np.uint64) @ weights
    return hashes


def _chance_explains(values: np.ndarray, pairs: float) -> bool:
    """Whether about as many equal pairs would arise if each feature were drawn on its own."""
    expected = len(values) * (len(values) - 1) / 2
    for column in values.T:
        counts = np.bincount(pd.factorize(column, use_na_sentinel=False)[0])
        expected *= (counts * (counts - 1.0)).sum() / (len(column) * (len(column) - 1))
        if expected < max(CHANCE_SHARE * pairs, 1):
            return False
    return True
