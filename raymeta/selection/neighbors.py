"""The balanced error of k nearest neighbours, compiled. Imported only when used: numba is slow to load.

Sixteen tested rows go through every step together, one in each lane. Squared distances add over columns,
so a few masks form a bundle, and columns that the same members have on are summed once for them all.
"""

import math

import numpy as np

from raymeta.kernels.compiling import entry_point, kernel
from raymeta.kernels.emitting import WIDTH
from raymeta.kernels.lanes import (
    Lanes,
    absolute,
    aligned_zeros,
    load,
    multiply_add,
    place_of,
    read,
    splat,
    store,
    where_greater,
)
from raymeta.selection.naive_bayes import balanced_error
from raymeta.selection.training_set import TrainingSet

TILE = 8  # voters whose distances are summed at once, in registers
LARGEST_BUNDLE = 6
COLUMNS_PER_SUBSET = 32  # a bundle of n has 2^n subsets, and each needs about this many columns to pay


class NearestNeighbors:
    """A majority of the nearest rows in other folds. Of rows equally near, the earlier votes."""

    def __init__(self, data: TrainingSet, folds: np.ndarray, neighbors: int) -> None:
        tested = folds >= 0
        voting = ~tested if folds.max() == 0 else np.ones_like(tested)  # a single fold never votes
        self.tested = _strips(data.columns.standardized(tested, np.float32), WIDTH)
        self.voters = _strips(data.columns.standardized(voting, np.float32), TILE)
        self.folds = _strips(folds[tested, None], WIDTH)
        self.ballots = np.column_stack([data.y[voting], folds[voting]]).astype(np.float32)
        self.labels = data.y[tested]
        self.neighbors = int(min(neighbors, len(folds) - np.bincount(folds[tested]).max()))

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        """Masks (n, columns) -> losses (n,)."""
        masks = np.ascontiguousarray(masks, dtype=bool)
        if masks.shape[1:] != self.tested.shape[1:2]:
            raise ValueError(f"Masks must have shape (n, {self.tested.shape[1]}), not {masks.shape}.")
        subsets = int(np.count_nonzero(masks)) // (len(masks) * COLUMNS_PER_SUBSET)
        bundle = min(max(subsets.bit_length(), 1), LARGEST_BUNDLE)
        distances = aligned_zeros(bundle * len(self.voters) * TILE * WIDTH)
        nearest = aligned_zeros(2 * (self.neighbors + 1) * WIDTH)
        predicted = np.empty((len(masks), self.folds.size), np.float32)
        places = tuple(map(place_of, (self.tested, self.voters, self.folds, distances, nearest, predicted)))
        _predict(masks, bundle, len(self.tested), self.ballots, self.neighbors, places)
        return balanced_error(predicted[:, : len(self.labels)], self.labels)


def _strips(values: np.ndarray, height: int) -> np.ndarray:
    """(rows, columns) -> (strips, columns, height) in float32, with zeros after the last row."""
    count, columns = math.ceil(len(values) / height), values.shape[1]
    strips = aligned_zeros(count * columns * height).reshape(count, columns, height)
    for strip, start in zip(strips, range(0, len(values), height), strict=True):
        rows = values[start : start + height]
        strip[:, : len(rows)] = rows.T
    return strips


@entry_point
def _predict(
    masks: np.ndarray, bundle: int, strips: int, ballots: np.ndarray, neighbors: int, places: tuple[int, ...]
) -> None:
    """Write each mask's class for each tested row. `ballots` (voters, 2) holds a voter's class and fold."""
    tested, voters, folds, distances, nearest, predicted = places
    width = masks.shape[1]
    tiles = (len(ballots) + TILE - 1) // TILE
    classes = int(ballots[:, 0].max()) + 1
    pitch = tiles * TILE * WIDTH  # from one member's distances to the next
    for first in range(0, len(masks), bundle):
        members = masks[first : first + bundle]
        columns, ends = _by_subset(members)
        for strip in range(strips):
            for place in range(distances, distances + len(members) * pitch, WIDTH):
                store(place, 0)
            for tile in range(tiles):
                rows = tested + strip * width * WIDTH, voters + tile * width * TILE
                _add_distances(rows, columns, ends, distances + tile * TILE * WIDTH, pitch)
            for member in range(len(members)):
                _rank(distances + member * pitch, load(folds + strip * WIDTH), ballots, nearest, neighbors)
                winners = _majority(nearest, neighbors, classes)
                store(predicted + ((first + member) * strips + strip) * WIDTH, winners)


@kernel
def _by_subset(members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns sorted by which members have them on, as bits; and where each such subset's columns end."""
    subsets = np.zeros(members.shape[1], np.uint8)
    for member in range(len(members)):
        for column in range(len(subsets)):
            subsets[column] |= members[member, column] << member
    # A counting sort.
    ends = np.zeros((1 << len(members)) + 1, np.int64)
    columns = np.empty(len(subsets), np.int64)
    for subset in subsets:
        ends[subset + 1] += 1
    ends = ends.cumsum()
    for column, subset in enumerate(subsets):
        columns[ends[subset]] = column
        ends[subset] += 1
    return columns, ends[:-1]


@kernel
def _add_distances(
    rows: tuple[int, int], columns: np.ndarray, ends: np.ndarray, distances: int, pitch: int
) -> None:
    """Add the squared distances between a strip of tested rows and a tile of voters to each member's."""
    tested, voters = rows
    for subset in range(1, len(ends)):
        if ends[subset - 1] == ends[subset]:
            continue
        # One name for each voter of the tile, so that the sums stay in registers.
        a = b = c = d = e = f = g = h = splat(0)
        for column in columns[ends[subset - 1] : ends[subset]]:
            x, v = load(tested + column * WIDTH), voters + column * TILE
            a, b, c, d = _grown(a, x, v), _grown(b, x, v + 1), _grown(c, x, v + 2), _grown(d, x, v + 3)
            e, f, g, h = _grown(e, x, v + 4), _grown(f, x, v + 5), _grown(g, x, v + 6), _grown(h, x, v + 7)
        for member in range(LARGEST_BUNDLE):
            if subset >> member & 1:
                for voter, part in enumerate((a, b, c, d, e, f, g, h)):
                    place = distances + member * pitch + voter * WIDTH
                    store(place, load(place) + part)


@kernel
def _grown(squares: Lanes, tested: Lanes, voter: int) -> Lanes:
    gap = tested - read(voter)
    return multiply_add(gap, gap, squares)


@kernel
def _rank(distances: int, folds: Lanes, ballots: np.ndarray, nearest: int, neighbors: int) -> None:
    """Insertion sort without branches. `nearest` gets a distance and a class for each rank, from rank 1."""
    last = nearest + 2 * WIDTH * neighbors
    for place in range(nearest, last + 1, 2 * WIDTH):
        store(place, -np.inf if place == nearest else np.inf)
    for voter in range(len(ballots)):
        vote, fold = ballots[voter, 0], ballots[voter, 1]
        # A voter of the tested row's own fold is infinitely far.
        new = where_greater(absolute(folds - fold), 0, load(distances + voter * WIDTH), np.inf)
        for place in range(last, nearest, -2 * WIDTH):
            own, above = load(place), load(place - 2 * WIDTH)
            own_vote, vote_above = load(place + WIDTH), load(place - WIDTH)
            store(place, where_greater(above, new, above, where_greater(own, new, new, own)))
            kept = where_greater(own, new, vote, own_vote)
            store(place + WIDTH, where_greater(above, new, vote_above, kept))


@kernel
def _majority(nearest: int, neighbors: int, classes: int) -> Lanes:
    """The class with the most votes; of equals, the first."""
    most = winners = splat(0)
    for label in range(classes):
        votes = splat(0)
        for rank in range(1, neighbors + 1):
            votes += where_greater(absolute(load(nearest + (2 * rank + 1) * WIDTH) - label), 0, 0, 1)
        winners = where_greater(votes, most, label, winners)
        most = where_greater(votes, most, votes, most)
    return winners
