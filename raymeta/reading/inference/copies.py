"""Rows that are copies or near-copies of one another, and so must not be parted by a split."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from raymeta.data.decisions import Decision
from raymeta.data.order import row_hashes
from raymeta.reading.inference.likeness import MOST_ROWS, Profiles
from raymeta.wording import counted

LARGEST_SHARE = 0.05
ALWAYS_ALLOWED = 4  # in a small table, even a pair passes that share
CHANCE_SHARE = 0.1  # features are correlated, so chance gives more repeats than independence predicts

NEIGHBOURS = 100  # half of them can be replicates; the others show how crowded the surroundings are
FEWEST_ROWS = 12
FEWEST_MEASUREMENTS = 5
MANY_COLUMNS = 100  # among fewer, rows agree by chance in the columns that have few values
LEAST_CORRELATION = 0.6
WIDEST_RATIO = 0.8  # of the distance to the farthest replicate and that to the nearest other row
FALSE_DISCOVERIES = 0.001
# Replicates are the design if this share of the rows has a gap with such a p-value and ratio.
DESIGN, LIKELY, WIDEST_RATIO_IN_DESIGN = 0.3, 0.1, 0.85
# Among many columns all distances are about equal, so a narrow gap after less alike rows can be certain.
CERTAIN, WIDEST_CERTAIN_RATIO, LEAST_CERTAIN_CORRELATION = 1e-4, 0.95, 0.3
USUAL_COUNT = 5.0  # what the usual number of replicates adds to a gap's log-evidence
BLOCKS_PROBED, PASSES = 3, 4


def group_copies(values: np.ndarray, patients: np.ndarray) -> tuple[np.ndarray, list[Decision]]:
    """`patients` (n,), merged wherever rows of `values` are equal in every feature; and what was done."""
    keys = pd.factorize(row_hashes(values))[0]
    sizes = np.bincount(keys)
    repeats = len(values) - len(sizes)
    if not repeats:
        return patients, []

    def decided(choice: str, consequence: str) -> list[Decision]:
        verb = "repeats" if repeats == 1 else "repeat"
        summary = f"{counted(repeats, 'row')} {verb} an earlier row in every feature. {consequence}"
        return [Decision(topic="patients", choice=choice, summary=summary, details={"rows": repeats})]

    equal_pairs = float((sizes * (sizes - 1.0)).sum() / 2)
    if _chance_explains(values, equal_pairs):
        few_values = "The features have so few possible values that these are not grouped."
        return patients, decided("copies_by_chance", few_values)
    groups = merge(patients, keys)
    too_large = group_sizes(groups) > np.maximum(largest_group(len(values)), group_sizes(patients))
    if not too_large.any():
        return groups, decided("copies", "Such copies are grouped, and stay on one side of every split.")
    return merge(patients, np.where(too_large, -1, keys)), decided(
        "copies",
        f"Such copies are grouped, except among {counted(int(too_large.sum()), 'row')} where a merged "
        f"group would pass {LARGEST_SHARE:.0%} of the rows.",
    )


def group_sizes(groups: np.ndarray) -> np.ndarray:
    """(n,): the size of each row's group."""
    return np.bincount(groups)[groups]


def largest_group(rows: int) -> float:
    """The most rows that likeness alone may join."""
    return max(LARGEST_SHARE * rows, ALWAYS_ALLOWED)


def merge(groups: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """`groups` (n,), joined wherever rows share a key that is not -1, and numbered by first appearance."""
    if keys.min() >= 0 and keys.max() < len(keys) and np.bincount(keys).max() == 1:
        return groups
    # Each row without a key gets one of its own.
    keys = pd.factorize(np.where(keys < 0, -1 - np.arange(len(keys)), keys))[0]
    if keys.max() + 1 == len(keys):
        return groups
    if groups.max() + 1 == len(groups):
        return keys
    # In a graph whose nodes are the groups and then the keys, each row links its group to its key.
    linked = _components(groups, keys + len(groups), 2 * len(groups))
    return pd.factorize(linked[groups])[0]


def _components(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    """(size,) the connected component of each node, given the links from `first` to `second`."""
    if not len(first):
        return np.arange(size)
    from scipy.sparse import coo_array  # slow to import, and most tables do without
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


# Near-copies: rows so much closer to each other than to any other row that they must be replicates


def near_copies(profiles: Profiles, among: np.ndarray) -> np.ndarray:
    """(n,) codes, equal for the near-copies `among` those rows.

    A long table is cut into blocks of similar rows. If the first few hold near-copies, it is searched in
    several different cuts, since any one of them parts some replicates.
    """
    codes = np.arange(len(profiles))
    if len(among) < FEWEST_ROWS or len(profiles.columns) < FEWEST_MEASUREMENTS:
        return codes
    if len(among) > MOST_ROWS:
        probed = islice(_blocks(profiles, among, np.random.default_rng(0)), BLOCKS_PROBED)
        if all((_clusters(profiles, rows) < 0).all() for rows in probed):
            return codes
    for seed in range(PASSES if len(among) > MOST_ROWS else 1):
        keys = np.full(len(codes), -1)
        for rows in _blocks(profiles, among, np.random.default_rng(seed)):
            found = _clusters(profiles, rows)
            keys[rows] = np.where(found < 0, -1, rows[found])
        codes = merge(codes, keys)
    return codes


def _blocks(profiles: Profiles, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The leaves of a random k-d tree."""
    if len(rows) <= MOST_ROWS:
        yield rows
        return
    for column in rng.permutation(profiles.columns)[:20]:
        values = np.nan_to_num(profiles.numbers[profiles.rows[rows], column].astype(np.float32))
        low = values <= np.median(values)
        if 0.2 < low.mean() < 0.8:
            break
    else:  # no column halves the rows, so their hashes do
        low = np.zeros(len(rows), dtype=bool)
        low[np.argsort(profiles.hashes(rows))[: len(rows) // 2]] = True
    yield from _blocks(profiles, rows[low], rng)
    yield from _blocks(profiles, rows[~low], rng)


def _clusters(profiles: Profiles, rows: np.ndarray) -> np.ndarray:
    """For each of `rows`, the place among them of one row of its cluster; -1 if it has no near-copy."""
    _, distinct, copy_of = np.unique(profiles.hashes(rows), return_index=True, return_inverse=True)
    scores = profiles.scores(rows[distinct])
    if scores.shape[1] < MANY_COLUMNS:
        ordered = np.sort(profiles.values(rows[distinct]), axis=0)
        levels = 1 + np.count_nonzero(np.diff(ordered, axis=0) > 0, axis=0)
        scores = scores[:, levels >= min(20, len(distinct) / 2)]
    if len(distinct) < FEWEST_ROWS or scores.shape[1] < FEWEST_MEASUREMENTS:
        return np.full(len(rows), -1)

    nearest, gaps = _neighbours(scores)
    # A link needs both rows to see each other before their gap.
    first, place = np.nonzero(np.arange(nearest.shape[1]) < _replicate_counts(gaps)[:, None])
    second = nearest[first, place]
    mutual = np.isin(first * len(scores) + second, second * len(scores) + first)
    codes = _components(first[mutual], second[mutual], len(distinct))
    leader = np.unique(codes, return_index=True)[1]
    return np.where(group_sizes(codes) > 1, distinct[leader[codes]], -1)[copy_of]


class _Gaps(NamedTuple):
    """In each (rows, counts) array, column k is about the gap after a row's k + 1 nearest neighbours."""

    radius: np.ndarray  # the log of the distance to the last neighbour before the gap
    correlation: np.ndarray  # with that neighbour
    width: np.ndarray  # the log of the ratio of the distances after and before it
    surprise: np.ndarray  # minus the log of its p-value

    def wider_than(self, ratio: float) -> np.ndarray:
        return self.width > -np.log(ratio)


def _neighbours(scores: np.ndarray) -> tuple[np.ndarray, _Gaps]:
    """Each row's nearest neighbours in order, and the gaps in the distances to them.

    Where rows are spread smoothly in D dimensions, the ratio of the distances to the k-th and to the next
    neighbour, raised to the power k D, is uniform on (0, 1). That gives each gap a p-value.
    """
    most = min(NEIGHBOURS, len(scores) - 1)
    norms = np.einsum("ij,ij->i", scores, scores)
    squares = norms[:, None] + norms - 2 * (scores @ scores.T)
    np.fill_diagonal(squares, np.inf)
    nearest = np.argpartition(squares, most - 1, axis=1)[:, :most]
    order = np.take_along_axis(squares, nearest, 1).argsort(axis=1)
    nearest = np.take_along_axis(nearest, order, 1)
    squares = np.take_along_axis(squares, nearest, 1).astype(np.float64)
    logs = np.log(np.maximum(squares, 1e-4 * norms.mean())) / 2
    correlations = 1 - squares / np.maximum(norms[:, None] + norms[nearest], 1e-12)

    # D comes from how fast the neighbours beyond the gap multiply with distance.
    counts = np.arange(1, most // 2 + 1)
    beyond = np.minimum(2 * counts + 10, most)
    dimension = np.log(beyond / (counts + 1)) / np.maximum(logs[:, beyond - 1] - logs[:, counts], 1e-6)
    dimension = np.minimum(dimension, np.minimum(np.median(dimension, axis=0), scores.shape[1]))
    width = logs[:, counts] - logs[:, counts - 1]
    return nearest, _Gaps(logs[:, counts - 1], correlations[:, counts - 1], width, width * counts * dimension)


def _replicate_counts(gaps: _Gaps) -> np.ndarray:
    """(rows,): how many of each row's nearest neighbours are its replicates."""
    rows = len(gaps.width)
    clear = gaps.surprise * (gaps.correlation >= LEAST_CORRELATION)
    counts = _before_clearest_gap(clear * gaps.wider_than(WIDEST_RATIO))

    # Where a gap after the same number of neighbours is the rule, each row needs less evidence of its own.
    likely = (clear > -np.log(LIKELY)) & gaps.wider_than(WIDEST_RATIO_IN_DESIGN)
    certain = (gaps.surprise > -np.log(CERTAIN)) & gaps.wider_than(WIDEST_CERTAIN_RATIO)
    certain &= gaps.correlation >= LEAST_CERTAIN_CORRELATION
    support = np.mean(likely | certain, axis=0)
    if max(support.max(), 2 * np.mean(counts > 0)) <= DESIGN + 2 / np.sqrt(rows):
        return counts
    among_widest = gaps.width > gaps.width.max(axis=1, keepdims=True) / 2
    evidence = gaps.surprise * among_widest + USUAL_COUNT * support / support.max()
    found = evidence.max(axis=1) > USUAL_COUNT + 0.5
    if not found.any():
        return counts
    best = evidence.argmax(axis=1)
    radius = gaps.radius[np.arange(rows), best]
    tight = radius < np.median(radius[found]) + np.log(2)
    return np.where(found & tight, best + 1, counts)


def _before_clearest_gap(surprise: np.ndarray) -> np.ndarray:
    """How many neighbours lie before each row's clearest gap; 0 unless Benjamini-Hochberg accepts it."""
    p_values = np.exp(-surprise.max(axis=1))
    ordered = np.sort(p_values)
    accepted = ordered[ordered <= FALSE_DISCOVERIES * np.arange(1, len(ordered) + 1) / len(ordered)]
    return np.where(p_values <= accepted.max(initial=-1), surprise.argmax(axis=1) + 1, 0)
