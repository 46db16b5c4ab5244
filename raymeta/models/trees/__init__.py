"""Extremely randomised trees (Geurts, Ernst and Wehenkel 2006) for weighted least squares.

A search grows thousands of small forests. scikit-learn spends a millisecond on each tree before it sees a
row, which is thirty times what growing it takes.
"""

from typing import NamedTuple

import numpy as np

from raymeta.models.outcome_scale import OutcomeScale
from raymeta.models.trees.growing import BINS, SUMS_AT_ONCE, add_leaves, grow, shrink

LEAVES = 400  # about the most in a tree: more rows make larger leaves


class Forest(NamedTuple):
    """Nodes of all trees. A row goes to `child` if its `column` is at most `threshold`, else to the next."""

    roots: np.ndarray  # (trees,)
    column: np.ndarray  # (nodes,), -1 at a leaf
    threshold: np.ndarray
    child: np.ndarray
    values: np.ndarray  # (nodes, outputs)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """(rows, outputs): the mean over the trees."""
        sums = np.zeros((len(X), self.values.shape[1]))
        # Read-only arrays would be compiled for once more.
        nodes = map(np.array, (self.roots, self.column, self.threshold, self.child))
        add_leaves(np.require(X, np.float32, ["C", "W"]), *nodes, self.values.astype(float), sums)
        return sums / len(self.roots)

    def check(self, columns: int) -> None:
        """Raise ValueError if a walk could leave the arrays or never end, as in a damaged file."""
        nodes, splits = len(self.values), np.flatnonzero(self.column >= 0)
        if not (
            self.column.shape == self.threshold.shape == self.child.shape == (nodes,)
            and self.column.max() < columns
            and 0 <= self.roots.min() <= self.roots.max() < nodes
            and ((splits < self.child[splits]) & (self.child[splits] < nodes - 1)).all()
        ):
            raise ValueError("its trees are damaged")


class Grown(NamedTuple):
    forest: Forest
    rows: np.ndarray  # (nodes,)
    importances: np.ndarray  # (columns,) the squared error that each column's splits removed
    scale: OutcomeScale | None = None  # if the trees were grown on a standardised outcome

    def shrunk(self, *amounts: float) -> Forest:
        """Each split's effect over 1 + amount / its rows (Agarwal et al. 2022): small leaves count less.

        The outputs for several amounts stand side by side, so that one walk serves them all.
        """
        values = [self.forest.values.copy() for _ in amounts]
        for amount, each in zip(amounts, values, strict=True):
            shrink(self.forest.child, self.forest.values, self.rows, float(amount), each)
        stacked = np.hstack(values)
        return self.forest._replace(values=stacked if self.scale is None else self.scale.restore(stacked))


def grow_forest(
    X: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    *,
    trees: int,
    seed: int,
    most_rows: int,
    tried: int | None = None,
    leaf: int = 1,
) -> Grown:
    """Trees for `values` (rows, outputs) on centred columns. Each split is the best of `tried` random ones.

    A threshold falls between two random rows of the node, so a column's scale hardly matters. A tree draws
    at most `most_rows` rows.
    """
    rows, columns = X.shape
    drawn = min(rows, most_rows)
    return grown_by(
        np.array(X.T, dtype=np.float32, order="C"),
        values,
        weights,
        np.arange(rows),
        trees,
        drawn,
        min(columns, tried or int(np.ceil(columns**0.5))),
        max(leaf, drawn // (2 * LEAVES)),
        seed,
    )


def grown_by(
    columns: np.ndarray, values: np.ndarray, weights: np.ndarray, rows: np.ndarray, *settings: int
) -> Grown:
    """Call `grow`, whose arguments from `trees` to `seed` are the `settings`.

    Columns of bytes are bins, between which it takes the best cuts.
    """
    outputs = values.shape[1]
    weighted = np.zeros((len(values), -(-(outputs + 1) // SUMS_AT_ONCE), SUMS_AT_ONCE))
    flat = weighted.reshape(len(values), -1)
    flat[:, 0], flat[:, 1 : outputs + 1] = weights, values * weights[:, None]
    histogram = np.zeros((BINS, flat.shape[1] + 1)) if columns.dtype == np.uint8 else None
    column, threshold, child, means, counts, roots, importances = grow(
        columns, weighted, outputs, rows.astype(np.uint32), *settings, histogram
    )
    return Grown(Forest(roots, column, threshold, child, means), counts, importances)
