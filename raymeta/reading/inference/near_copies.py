"""Rows so much closer to each other than to any other row that they must be replicates."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from raymeta.reading.inference.copies import components, merge
from raymeta.reading.inference.likeness import MOST_ROWS, Profiles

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
    else:
        low = np.zeros(len(rows), dtype=bool)
        low[np.argsort(profiles.hashes(rows))[: len(rows) // 2]] = True
    yield from _blocks(profiles, rows[low], rng)
    yield from _blocks(profiles, rows[~low], rng)


def _clusters(profiles: Profiles, rows: np.ndarray) -> np.ndarray:
    """For each of `rows`, the place among them of one row of its cluster; -1 if it has no near-copy."""
    _, distinct, copy_of = np.unique(profiles.hashes(rows), return_index=True, return_inverse=True)
    scores = profiles.scores(rows[distinct])
    if scores.shape[1] < MANY_COLUMNS:
        levels = 1 + np.count_nonzero(
            np.diff(np.sort(profiles.values(rows[distinct]), axis=0), axis=0) > 0, 0
        )
        scores = scores[:, levels >= min(20, len(distinct) / 2)]
    if len(distinct) < FEWEST_ROWS or scores.shape[1] < FEWEST_MEASUREMENTS:
        return np.full(len(rows), -1)
    codes = components(*_close_pairs(scores), len(distinct))
    leader = np.unique(codes, return_index=True)[1]
    return np.where(np.bincount(codes)[codes] > 1, distinct[leader[codes]], -1)[copy_of]


def _close_pairs(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of rows that each see the other before a gap in the distances to their neighbours.

    Where rows are spread smoothly in D dimensions, the ratio of the distances to the k-th and to the next
    neighbour, raised to the power k D, is uniform on (0, 1). That gives each gap a p-value.
    """
    rows, most = len(scores), min(NEIGHBOURS, len(scores) - 1)
    norms = np.einsum("ij,ij->i", scores, scores)
    squares = norms[:, None] + norms - 2 * (scores @ scores.T)
    np.fill_diagonal(squares, np.inf)
    nearest = np.argpartition(squares, most - 1, axis=1)[:, :most]
    nearest = np.take_along_axis(nearest, np.take_along_axis(squares, nearest, 1).argsort(axis=1), 1)
    squares = np.take_along_axis(squares, nearest, 1).astype(np.float64)
    logs = np.log(np.maximum(squares, 1e-4 * norms.mean())) / 2

    counts = np.arange(1, most // 2 + 1)  # of replicates
    beyond = np.minimum(2 * counts + 10, most)
    dimension = np.log(beyond / (counts + 1)) / np.maximum(logs[:, beyond - 1] - logs[:, counts], 1e-6)
    dimension = np.minimum(dimension, np.minimum(np.median(dimension, axis=0), scores.shape[1]))
    gaps = logs[:, counts] - logs[:, counts - 1]
    correlation = (1 - squares / np.maximum(norms[:, None] + norms[nearest], 1e-12))[:, counts - 1]
    surprise = gaps * counts * dimension
    clear = surprise * (correlation >= LEAST_CORRELATION)
    reach = _reach(clear * (gaps > -np.log(WIDEST_RATIO)), FALSE_DISCOVERIES)
    # Where a gap after the same number of neighbours is the rule, each row needs less evidence of its own.
    wide = (clear > -np.log(LIKELY)) & (gaps > -np.log(WIDEST_RATIO_IN_DESIGN))
    certain = (surprise > -np.log(CERTAIN)) & (gaps > -np.log(WIDEST_CERTAIN_RATIO))
    support = np.mean(wide | certain & (correlation >= LEAST_CERTAIN_CORRELATION), axis=0)
    if max(support.max(), 2 * np.mean(reach > 0)) > DESIGN + 2 / np.sqrt(rows):
        evidence = (
            surprise * (gaps > gaps.max(axis=1, keepdims=True) / 2) + USUAL_COUNT * support / support.max()
        )
        likely = evidence.argmax(axis=1)
        radius = logs[np.arange(rows), likely]
        found = evidence.max(axis=1) > USUAL_COUNT + 0.5
        if found.any():
            reach = np.where(found & (radius < np.median(radius[found]) + np.log(2)), likely + 1, reach)

    first, place = np.nonzero(np.arange(most) < reach[:, None])
    second = nearest[first, place]
    mutual = np.isin(first * rows + second, second * rows + first)
    return first[mutual], second[mutual]


def _reach(surprise: np.ndarray, rate: float) -> np.ndarray:
    """How many neighbours lie before each row's clearest gap; 0 unless Benjamini-Hochberg accepts it."""
    p_values = np.exp(-surprise.max(axis=1))
    ordered = np.sort(p_values)
    accepted = ordered[ordered <= rate * np.arange(1, len(ordered) + 1) / len(ordered)]
    return np.where(p_values <= accepted.max(initial=-1), surprise.argmax(axis=1) + 1, 0)
