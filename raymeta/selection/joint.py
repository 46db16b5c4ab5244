"""Finding features whose effects only show jointly: a screen of pairs, then elimination by a forest."""

import numpy as np

from raymeta.models.trees import grow_forest
from raymeta.selection.training_set import descending, first_appearances
from raymeta.selection.weighted import centred, relevance

SHORTLIST, MOST_PAIRED = 150, 40  # features that the forest starts from, and those of them found in pairs
FEWEST_ROWS_FOR_PAIRS = 100
PAIR_OPERATIONS, PAIRS_AT_ONCE = 4e9, 2_000_000
TREES, LEAVES, TREE_ROWS, FEWEST_TRIED = 50, 200, 2_500, 3


def joint_order(
    X: np.ndarray, values: np.ndarray, weights: np.ndarray, sources: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """Up to `count` features, most important first. Each round's forest keeps its better half.

    Among many features a forest seldom meets both of a pair, so the strongest pairs are never dropped.
    """
    relevant, size = descending(relevance(X, values, weights)), max(SHORTLIST, 2 * count)
    paired = first_appearances(sources[_paired(X, values, weights, relevant)])
    features, safe = (
        first_appearances(np.concatenate([paired, sources[relevant]]))[:size],
        paired[: max(2, count // 2)],
    )
    targets, leaf = centred(values, weights), max(1, min(len(X), TREE_ROWS) // LEAVES)
    while True:
        columns = np.flatnonzero(np.isin(sources, features))
        # With no choice at a split, noise is split on as often as signal, and gains importance by it.
        tried = max(min(len(columns), FEWEST_TRIED), len(features) // 4)
        grown = grow_forest(
            X[:, columns],
            targets,
            weights,
            trees=TREES,
            seed=seed,
            most_rows=TREE_ROWS,
            tried=tried,
            leaf=leaf,
        )
        features = features[descending(np.bincount(sources[columns], grown.importances)[features])]
        if len(features) <= count:
            return features
        features = first_appearances(np.concatenate([safe, features]))[: max(count, len(features) // 2)]
        seed += 1


def _paired(X: np.ndarray, values: np.ndarray, weights: np.ndarray, relevant: np.ndarray) -> np.ndarray:
    """The columns of the pairs whose product says more about the outcome than chance explains, best first."""
    if len(X) < FEWEST_ROWS_FOR_PAIRS:
        return relevant[:0]
    residuals = (centred(values, weights) * weights[:, None]).astype(X.dtype)[:, -4:]
    leaders = relevant[: max(1, int(PAIR_OPERATIONS / X.size / residuals.shape[1]))]
    strengths = _pair_strengths(X, residuals, leaders)
    paired = descending(strengths)[:MOST_PAIRED]
    # Noise passes this in about one table of a hundred. A false pair would hold two places in the panel.
    return paired[strengths[paired] > 2 * np.log(10 * len(leaders) * X.shape[1])]


def _pair_strengths(X: np.ndarray, residuals: np.ndarray, leaders: np.ndarray) -> np.ndarray:
    """(columns,): the largest squared z-score among a column's products. One factor is always a leader."""
    strengths, chosen = np.zeros(X.shape[1], X.dtype), X[:, leaders].T
    signals, noise = [chosen * each for each in residuals.T], chosen**2 * (residuals**2).sum(axis=1)
    step = max(1, PAIRS_AT_ONCE // max(chosen.shape))
    for block in (slice(start, start + step) for start in range(0, X.shape[1], step)):
        # Products of correlated or sparse columns vary more, and must not lead for that reason.
        squares = sum((each @ X[:, block]) ** 2 for each in signals) / np.maximum(
            noise @ X[:, block] ** 2, 1e-6
        )
        strengths[block] = np.maximum(strengths[block], squares.max(axis=0))
        strengths[leaders] = np.maximum(strengths[leaders], squares.max(axis=1))
    return strengths
