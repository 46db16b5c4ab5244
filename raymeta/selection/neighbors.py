"""The balanced error of k nearest neighbours, compiled. Imported only when used: numba is slow to load."""

import numpy as np
from numba import njit

from raymeta.selection.classifiers import balanced_error
from raymeta.selection.training_set import TrainingSet

CHUNK = 256  # columns multiplied at once, few enough to stay in the cache


class NearestNeighbors:
    """A majority of the nearest rows in other folds. One product of a mask's columns serves every fold."""

    def __init__(self, data: TrainingSet, folds: np.ndarray, neighbors: int) -> None:
        tested = folds >= 0
        voting = ~tested if folds.max() == 0 else np.ones_like(tested)
        self.tested, self.voters = (data.standardised(rows, np.float32).T.copy() for rows in (tested, voting))
        self.half_squares = self.voters**2 / 2
        self.labels, self.votes = data.labels[tested], data.labels[voting]
        self.folds, self.voter_folds = folds[tested], folds[voting]
        self.neighbors = min(neighbors, len(folds) - np.bincount(self.folds).max())

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        """Masks (n, columns) -> losses (n,)."""
        predicted = np.empty((len(masks), len(self.labels)), dtype=np.int64)
        lengths = masks.astype(np.float32) @ self.half_squares
        arrays = self.tested, self.voters, self.folds, self.voter_folds, self.votes
        _predict(np.ascontiguousarray(masks), lengths, *arrays, self.neighbors, predicted)
        return balanced_error(predicted, self.labels)


@njit(cache=True)
def _predict(
    masks: np.ndarray,
    lengths: np.ndarray,
    tested: np.ndarray,
    voters: np.ndarray,
    folds: np.ndarray,
    voter_folds: np.ndarray,
    votes: np.ndarray,
    neighbors: int,
    predicted: np.ndarray,
) -> None:
    distances, nearest = np.empty(neighbors, np.float32), np.zeros(neighbors, np.int64)
    tally = np.empty(votes.max() + 1, np.int64)
    for mask in range(len(masks)):
        products = _products(tested, voters, np.flatnonzero(masks[mask]))
        for row in range(len(folds)):
            distances[:] = furthest = np.float32(np.inf)
            for voter in range(len(votes)):
                # Half the squared distance, less the tested row's own term, which changes no order.
                distance = lengths[mask, voter] - products[row, voter]
                if distance < furthest and voter_folds[voter] != folds[row]:
                    place = neighbors - 1
                    while place and distances[place - 1] > distance:
                        distances[place], nearest[place] = distances[place - 1], nearest[place - 1]
                        place -= 1
                    distances[place], nearest[place] = distance, voter
                    furthest = distances[-1]
            tally[:] = 0
            for neighbor in nearest:
                tally[votes[neighbor]] += 1
            predicted[mask, row] = tally.argmax()


@njit(cache=True)
def _products(tested: np.ndarray, voters: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Two tables (all columns, rows) -> the products of their rows over `columns`, (tested, voters)."""
    products = _gathered(tested, columns[:CHUNK]).T @ _gathered(voters, columns[:CHUNK])
    for start in range(CHUNK, len(columns), CHUNK):
        chunk = columns[start : start + CHUNK]
        products += _gathered(tested, chunk).T @ _gathered(voters, chunk)
    return products


@njit(cache=True)
def _gathered(table: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`table[columns]`, as a loop that compiles to vector copies."""
    gathered = np.empty((len(columns), table.shape[1]), table.dtype)
    for place, column in enumerate(columns):
        source, target = table[column], gathered[place]
        for row in range(len(source)):
            target[row] = source[row]
    return gathered
