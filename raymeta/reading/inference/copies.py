"""Rows that are copies of one another, and so must not be parted by a split."""

import numpy as np
import pandas as pd

from raymeta.data.decisions import Decision
from raymeta.data.order import row_hashes
from raymeta.wording import counted

LARGEST_SHARE = 0.05
ALWAYS_ALLOWED = 4  # in a small table, even a pair passes that share
CHANCE_SHARE = 0.1  # features are correlated, so chance gives more repeats than independence predicts


def group_copies(values: np.ndarray, patients: np.ndarray) -> tuple[np.ndarray, list[Decision]]:
    """`patients` (n,), merged wherever rows of `values` are equal in every feature; and what was done."""
    keys = pd.factorize(row_hashes(values))[0]
    sizes = np.bincount(keys)
    if not (repeats := len(values) - len(sizes)):
        return patients, []

    def decided(choice: str, consequence: str) -> list[Decision]:
        found = f"{counted(repeats, 'row')} repeat{'s' * (repeats == 1)} an earlier row in every feature."
        summary = f"{found} {consequence}"
        return [Decision(topic="patients", choice=choice, summary=summary, details={"rows": repeats})]

    if _chance_explains(values, float((sizes * (sizes - 1.0)).sum() / 2)):
        few_values = "The features have so few possible values that these are not grouped."
        return patients, decided("copies_by_chance", few_values)
    groups = merge(patients, keys)
    too_large = np.bincount(groups)[groups] > largest_group(len(values))
    too_large &= np.bincount(groups)[groups] > np.bincount(patients)[patients]
    if not too_large.any():
        return groups, decided("copies", "Such copies are grouped, and stay on one side of every split.")
    return merge(patients, np.where(too_large, -1, keys)), decided(
        "copies",
        f"Such copies are grouped, except among {counted(int(too_large.sum()), 'row')} where a merged "
        f"group would pass {LARGEST_SHARE:.0%} of the rows.",
    )


def largest_group(rows: int) -> float:
    """The most rows that likeness alone may join."""
    return max(LARGEST_SHARE * rows, ALWAYS_ALLOWED)


def merge(groups: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """`groups` (n,), joined wherever rows share a key that is not -1, and numbered by first appearance."""
    if keys.min() >= 0 and keys.max() < len(keys) and np.bincount(keys).max() == 1:
        return groups
    keys = pd.factorize(np.where(keys < 0, -1 - np.arange(len(keys)), keys))[0]
    if keys.max() + 1 == len(keys):
        return groups
    if groups.max() + 1 == len(groups):
        return keys
    return pd.factorize(components(groups, keys + len(groups), 2 * len(groups))[groups])[0]


def components(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    """(size,) the connected component of each node, given the links from `first` to `second`."""
    if not len(first):
        return np.arange(size)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first), dtype=bool), (first, second)), shape=(size, size))
    return connected_components(links, directed=False)[1]


def _chance_explains(values: np.ndarray, pairs: float) -> bool:
    """Whether about as many equal pairs would arise if each feature were drawn on its own."""
    expected = len(values) * (len(values) - 1) / 2
    for column in values.T:
        counts = np.bincount(pd.factorize(column, use_na_sentinel=False)[0])
        expected *= (counts * (counts - 1.0)).sum() / (len(column) * (len(column) - 1))
        if expected < max(CHANCE_SHARE * pairs, 1):
            return False
    return True
