"""Extremely randomised trees (Geurts, Ernst and Wehenkel 2006) for weighted least squares.

A search grows thousands of small forests. scikit-learn spends a millisecond on each tree before it sees a
row, which is thirty times what growing it takes.
"""

import math
from typing import NamedTuple

import numpy as np

from raymeta.models.outcome_scale import OutcomeScale
from raymeta.models.trees.growing import BINS, SUMS_AT_ONCE, add_leaves, grow, shrink

LEAVES = 400  # about the most in a tree: more rows make larger leaves
ANY_NODES = 2**31
SCATTERED_SHARE = 0.4  # a tree that draws no more of the rows gets a copy of them, which stays in the cache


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
        nodes = len(self.values)
        splits = np.flatnonzero(self.column >= 0)
        is_sound = (
            self.column.shape == self.threshold.shape == self.child.shape == (nodes,)
            and self.column.max() < columns
            and 0 <= self.roots.min() <= self.roots.max() < nodes
            and ((splits < self.child[splits]) & (self.child[splits] < nodes - 1)).all()
        )
        if not is_sound:
            raise ValueError("its trees are damaged")


class Grown(NamedTuple):
    """A forest, with what is known of it only while it grows."""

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
    tried = min(columns, tried or int(np.ceil(columns**0.5)))
    leaf = max(leaf, drawn // (2 * LEAVES))

    def grow_on(sample: np.ndarray | slice, trees: int, seed: int) -> Grown:
        table = np.array(X[sample].T, dtype=np.float32, order="C")
        places = np.arange(table.shape[1])
        return _grow(
            table,
            values[sample],
            weights[sample],
            places,
            trees=trees,
            drawn=drawn,
            tried=tried,
            leaf=leaf,
            seed=seed,
        )

    if drawn > SCATTERED_SHARE * rows:
        return grow_on(slice(None), trees, seed)
    X, rng = np.ascontiguousarray(X), np.random.default_rng(seed)
    seeds = rng.integers(2**31, size=trees).tolist()
    return _joined([grow_on(rng.choice(rows, drawn, replace=False), 1, each) for each in seeds])


def _joined(parts: list[Grown]) -> Grown:
    """Several forests as one."""
    renumbered, first_node = [], 0
    for part in parts:
        roots, child = part.forest.roots, part.forest.child
        child = np.where(child < 0, child, child + first_node)
        renumbered.append(part.forest._replace(roots=roots + first_node, child=child))
        first_node += len(child)
    forest = Forest(*map(np.concatenate, zip(*renumbered, strict=True)))
    rows = np.concatenate([part.rows for part in parts])
    return Grown(forest, rows, np.sum([part.importances for part in parts], axis=0))


def grow_binned_tree(
    bins: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    *,
    tried: int,
    leaf: int,
    seed: int,
    most_nodes: int = ANY_NODES,
) -> Forest:
    """One tree on the rows that have weight, with the best cuts between `bins` (columns, rows) of bytes."""
    rows = np.flatnonzero(weights)
    if len(rows) <= SCATTERED_SHARE * len(weights):
        bins, values, weights = bins.take(rows, axis=1), values[rows], weights[rows]
        rows = np.arange(len(rows))
    grown = _grow(
        bins,
        values,
        weights,
        rows,
        trees=1,
        drawn=len(rows),
        tried=tried,
        leaf=leaf,
        seed=seed,
        most_nodes=most_nodes,
    )
    return grown.forest


def _grow(
    columns: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    *,
    trees: int,
    drawn: int,
    tried: int,
    leaf: int,
    seed: int,
    most_nodes: int = ANY_NODES,
) -> Grown:
    """Lay the arrays out as `grow` takes them."""
    outputs = values.shape[1]
    groups = math.ceil((1 + outputs) / SUMS_AT_ONCE)
    terms = np.zeros((len(values), groups * SUMS_AT_ONCE))
    terms[:, 0] = weights
    terms[:, 1 : outputs + 1] = values * weights[:, None]
    weighted = terms.reshape(len(values), groups, SUMS_AT_ONCE)
    histogram = np.zeros((BINS, terms.shape[1] + 1)) if columns.dtype == np.uint8 else None
    column, threshold, child, means, counts, roots, importances = grow(
        columns,
        weighted,
        outputs,
        rows.astype(np.uint32),
        trees,
        drawn,
        tried,
        leaf,
        most_nodes,
        seed,
        histogram,
    )
    return Grown(Forest(roots, column, threshold, child, means), counts, importances)
