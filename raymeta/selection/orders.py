"""Orders of features that need no search: by ridge, the lasso, a forest or forward selection.

Each takes standardised columns X, the `values` and `weights` of a target's response, and each column's
feature. It returns features, strongest first.
"""

import numpy as np
from scipy.linalg import solve

from raymeta.models.columns import descending, first_appearances
from raymeta.models.linear import elastic_net_path
from raymeta.models.trees import grow_forest

RIDGE_COLUMNS = 150
RIDGE_PENALTY = 4_000.0  # with few rows the order leans to relevance, and with many to what a feature adds
COPY_CORRELATION = 0.99  # such a column would take a place in the panel and add next to nothing

PATH_COLUMNS = 500  # the most relevant; the first few dozen to enter a path are among them
PATH_SHARES = tuple(0.85**step for step in range(1, 45))  # of the penalty at which the first column enters
L1_RATIO = 0.7  # a little ridge lets correlated features enter together

SHORTLIST = 150  # the features that the forest starts from
MOST_PAIRED = 40  # of those, the ones found in pairs
TREES = 50
TREE_ROWS = 2_500
LEAVES = 200
FEWEST_TRIED = 3  # with no choice at a split, noise is split on as often as signal, and gains importance

FEWEST_ROWS_FOR_PAIRS = 100
MOST_PAIR_OUTPUTS = 4
PAIR_OPERATIONS = 4e9  # limits the leaders, each of which is tried with every column
PAIRS_AT_ONCE = 2_000_000


def relevance(X: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(columns,): each one's squared covariance with the outcome."""
    residuals = (_centred(values, weights) * weights[:, None]).astype(X.dtype)
    return ((residuals.T @ X / len(X)) ** 2).sum(axis=0)


def _centred(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`values` (rows, outputs) with weighted mean 0 and variance 1, in as few outputs as span them."""
    values = values - weights @ values / weights.sum()
    variances, directions = np.linalg.eigh((values.T * weights) @ values / weights.sum())
    if not variances[-1] > 0:
        return np.zeros((len(values), 1))
    return values @ directions[:, variances > 1e-9 * variances[-1]] / variances.sum() ** 0.5


def _unweighted(X: np.ndarray, values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns and outputs of the same least-squares problem, without weights or an intercept."""
    roots = np.sqrt(weights)[:, None]
    return (X - weights @ X / weights.sum()) * roots, _centred(values, weights) * roots


def ridge_order(
    X: np.ndarray, values: np.ndarray, weights: np.ndarray, sources: np.ndarray, count: int
) -> np.ndarray:
    """By their coefficients in a strongly penalised regression on the most relevant columns.

    The lasso takes one of several correlated columns, and another on other rows. Here they share their
    coefficient, which changes smoothly with the rows, so the order is steady.
    """
    columns = descending(relevance(X, values, weights))[: max(RIDGE_COLUMNS, 6 * count)]
    design, outputs = _unweighted(X[:, columns], values, weights)
    gram = design.T @ design
    coefficients = solve(gram + RIDGE_PENALTY * np.eye(len(gram)), design.T @ outputs, assume_a="pos")
    order = descending((coefficients**2).sum(axis=1))
    return first_appearances(sources[columns[_without_copies(order, gram)]])[:count]


def _without_copies(order: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """The same order, but a column that repeats an earlier one comes after all the others."""
    products = gram[np.ix_(order, order)]
    squares = np.diag(products)
    are_alike = products**2 >= COPY_CORRELATION**2 * np.outer(squares, squares)
    is_copy = np.tril(are_alike & (squares > 0), -1).any(axis=1)
    return order[np.argsort(is_copy, kind="stable")]


def lasso_order(
    X: np.ndarray, values: np.ndarray, weights: np.ndarray, sources: np.ndarray, count: int
) -> np.ndarray:
    """The features at the point of the L1 path where there are `count`, in the order of their entry."""
    columns = descending(relevance(X, values, weights))[: max(PATH_COLUMNS, 4 * count)]
    features = sources[columns]
    design, outputs = _unweighted(X[:, columns], values, weights)
    if len(design) > 2 * len(columns):  # the same problem, in as many rows as columns
        basis, design = np.linalg.qr(design)
        outputs = basis.T @ outputs
    design = np.asfortranarray(design)
    largest = np.linalg.norm(design.T @ outputs, axis=1).max() / len(design) / L1_RATIO
    path = elastic_net_path(
        design,
        np.asfortranarray(outputs[:, 0] if outputs.shape[1] == 1 else outputs),
        [largest * share for share in PATH_SHARES] if largest > 0 else [],
        l1_ratio=L1_RATIO,
        precompute=False,
        tol=1e-3,
        max_iter=100,
    )
    # The area under a column's path orders the columns that enter in one step, too.
    sizes, areas = np.zeros((2, len(columns)))
    for coefficients in path:
        sizes = np.linalg.norm(np.atleast_2d(coefficients), axis=0)
        areas += sizes
        if len(np.unique(features[sizes > 0])) >= count:
            break
    return first_appearances(features[descending(np.where(sizes > 0, areas, 0))])[:count]


def forward_order(
    X: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    sources: np.ndarray,
    kept: np.ndarray,
    penalty: float,
    factors: np.ndarray | float = 1.0,
) -> np.ndarray:
    """Every feature of a narrow table: `kept`, then each time the one that most lowers ridge's error.

    `factors` (columns,) scale the evidence for each column.
    """
    design, outputs = _unweighted(X, values, weights)
    gram = design.T @ design + penalty * np.eye(X.shape[1])
    products = design.T @ outputs
    features, places = np.unique(sources, return_inverse=True)
    is_kept = np.isin(features, kept)
    order: list[int] = []
    while len(order) < len(features):
        by_column = factors**2 * (products**2).sum(axis=1) / np.maximum(np.diag(gram), penalty)
        gains = np.bincount(places, by_column)
        gains[is_kept] = np.inf
        gains[order] = -np.inf
        order.append(int(gains.argmax()))
        for column in np.flatnonzero(places == order[-1]):  # a step of Gaussian elimination
            along = gram[:, column] / gram[column, column]
            products = products - np.outer(along, products[column])
            gram = gram - np.outer(along, gram[column])
    return features[order]


def joint_order(
    X: np.ndarray, values: np.ndarray, weights: np.ndarray, sources: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """Up to `count` features, also those that only matter jointly. Each round's forest keeps its better half.

    Among many features a forest seldom meets both of a pair, so the strongest pairs are never dropped.
    """
    by_relevance = descending(relevance(X, values, weights))
    outputs = _centred(values, weights)
    paired = first_appearances(sources[_paired_columns(X, outputs * weights[:, None], by_relevance)])
    never_dropped = paired[: max(2, count // 2)]
    features = first_appearances(np.concatenate([paired, sources[by_relevance]]))[: max(SHORTLIST, 2 * count)]
    while True:
        columns = np.flatnonzero(np.isin(sources, features))
        grown = grow_forest(
            X[:, columns],
            outputs,
            weights,
            trees=TREES,
            seed=seed,
            most_rows=TREE_ROWS,
            tried=max(min(len(columns), FEWEST_TRIED), len(features) // 4),
            leaf=max(1, min(len(X), TREE_ROWS) // LEAVES),
        )
        importances = np.bincount(sources[columns], grown.importances)
        features = features[descending(importances[features])]
        if len(features) <= count:
            return features
        features = first_appearances(np.concatenate([never_dropped, features]))[
            : max(count, len(features) // 2)
        ]
        seed += 1


def _paired_columns(X: np.ndarray, residuals: np.ndarray, by_relevance: np.ndarray) -> np.ndarray:
    """The columns of the pairs whose product says more about the outcome than chance explains, best first."""
    if len(X) < FEWEST_ROWS_FOR_PAIRS:
        return np.zeros(0, int)
    residuals = residuals.astype(X.dtype)[:, -MOST_PAIR_OUTPUTS:]  # the last vary most
    leaders = by_relevance[: max(1, int(PAIR_OPERATIONS / X.size / residuals.shape[1]))]
    strengths = _pair_strengths(X, residuals, leaders)
    strongest = descending(strengths)[:MOST_PAIRED]
    # Noise passes this in about one table of a hundred. A false pair would hold two places in the panel.
    return strongest[strengths[strongest] > 2 * np.log(10 * len(leaders) * X.shape[1])]


def _pair_strengths(X: np.ndarray, residuals: np.ndarray, leaders: np.ndarray) -> np.ndarray:
    """(columns,): the largest squared z-score among a column's products. One factor is always a leader."""
    leading = X[:, leaders].T
    signals = [leading * each for each in residuals.T]
    noise = leading**2 * (residuals**2).sum(axis=1)
    strengths = np.zeros(X.shape[1], X.dtype)
    step = max(1, PAIRS_AT_ONCE // max(leading.shape))
    for start in range(0, X.shape[1], step):
        block = slice(start, start + step)
        # Products of correlated or sparse columns vary more, and must not lead for that reason.
        variances = np.maximum(noise @ X[:, block] ** 2, 1e-6)
        squares = sum((each @ X[:, block]) ** 2 for each in signals) / variances
        strengths[block] = np.maximum(strengths[block], squares.max(axis=0))
        strengths[leaders] = np.maximum(strengths[leaders], squares.max(axis=1))
    return strengths
