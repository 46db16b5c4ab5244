"""Breiman's random forest and Friedman's boosting, with cuts only between bins.

On a short table scikit-learn spends most of its time outside the trees, and on a long one in sorting.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from raymeta.models.trees import grow_binned_tree
from raymeta.models.trees.growing import BINS

ROWS_PER_TREE = 20_000
FEWEST_BINS = 32
BOOSTED_NODES = 15  # a tree of three levels
LEAST_CURVATURE = 1e-3  # of a row's loss; it bounds a leaf's step


class Binned(NamedTuple):
    """Training rows and new rows in bins of equal width. Heavy tails should have been ranked first."""

    training: np.ndarray  # (columns, rows) bytes
    new: np.ndarray  # (new rows, columns)

    @classmethod
    def of(cls, X: np.ndarray, X_new: np.ndarray) -> Self:
        count = int(np.clip(len(X) // 4, FEWEST_BINS, BINS))
        low, spans = X.min(axis=0), np.ptp(X, axis=0)
        density = (count - 1) / np.where(spans > 0, spans, np.inf)
        bins = np.rint((X - low) * density).astype(np.uint8)
        return cls(np.ascontiguousarray(bins.T), ((X_new - low) * density).astype(np.float32))


def forest_leaf(rows: int) -> int:
    """On many rows, fully grown trees give poor probabilities and a model of gigabytes."""
    return min(10, 1 + rows // 1000)


def forest_predictions(
    bins: Binned, values: np.ndarray, odds: np.ndarray, *, trees: int, tried: int, seed: int
) -> np.ndarray:
    """(new rows, outputs), for `values` (rows, outputs) that are standardised numbers or one-hot classes.

    As in scikit-learn, each tree has a bootstrap sample in which rows are drawn with these `odds`.
    """
    rows, rng = len(values), np.random.default_rng(seed)
    total = np.zeros((len(bins.new), values.shape[1]))
    for tree_seed in rng.integers(2**31, size=trees).tolist():
        times_drawn = rng.multinomial(min(rows, ROWS_PER_TREE), odds / odds.sum())
        tree = grow_binned_tree(
            bins.training, values, times_drawn, tried=tried, leaf=forest_leaf(rows), seed=tree_seed
        )
        total += tree.predict(bins.new)
    return total / trees


def boosted_probabilities(bins: Binned, codes: np.ndarray, *, rate: float, leaf: int) -> Iterator[np.ndarray]:
    """(new rows, classes) after each round, without end. In a round, each class takes a Newton step."""
    columns, rows = bins.training.shape
    indicators = np.eye(codes.max() + 1)[codes]
    every_row = np.vstack([bins.training.T, bins.new])
    logits = np.tile(np.log(indicators.mean(axis=0)), (len(every_row), 1))
    boosted = [1] if indicators.shape[1] == 2 else range(indicators.shape[1])  # two classes have one logit
    probabilities = softmax(logits, axis=1)
    while True:
        for code in boosted:
            chances = probabilities[:rows, code]
            curvatures = np.maximum(chances * (1 - chances), LEAST_CURVATURE)
            steps = (indicators[:, code] - chances) / curvatures
            tree = grow_binned_tree(
                bins.training,
                steps[:, None],
                curvatures,
                tried=columns,
                leaf=leaf,
                seed=0,
                most_nodes=BOOSTED_NODES,
            )
            logits[:, code] += rate * tree.predict(every_row)[:, 0]
        probabilities = softmax(logits, axis=1)
        yield probabilities[rows:]
