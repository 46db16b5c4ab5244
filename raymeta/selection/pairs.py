"""Finding features that help only in pairs, such as a marker and the reference it is read against."""

import numpy as np

from raymeta.models.columns import descending
from raymeta.selection.training_set import TrainingSet

LEADERS = 50  # the most relevant columns, each of which is tried with every other column
MAX_PAIRS = 5
SYNERGY = 3.0
FALSE_ALARMS = 0.01


def find_pairs(data: TrainingSet) -> np.ndarray:
    """Pairs of columns (pairs, 2), best first and none in common, that matter far more together than apart.

    Such a pair explains more of the outcome than any one column does, and `SYNERGY` times what its two
    explain alone, by a margin that passes a likelihood-ratio test with Bonferroni's correction.
    """
    values = data.weighted(dtype=np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->j", values, values))
    values /= np.where(lengths > 0, lengths, np.inf)
    with_outcome = values.T @ data.residuals.astype(np.float32)
    alone = (with_outcome**2).sum(axis=1)
    leaders = descending(alone)[:LEADERS]
    correlations = values[:, leaders].T @ values
    apart = alone[leaders, None] + alone
    shared = 2 * correlations * np.dot(with_outcome[leaders], with_outcome.T)
    # The R squared of each leader with each column, by least squares on the two.
    together = (apart - shared) / np.maximum(1 - correlations**2, 1e-4)

    places = np.flatnonzero(together > np.maximum(SYNERGY * apart, alone.max()))
    gained = together.ravel()[places]
    before = apart.ravel()[places]
    # A patient's rows are not independent, and weighted rows count for less.
    weights = np.bincount(data.groups, data.weights)
    samples = weights.sum() ** 2 / (weights @ weights)
    significant = 1 - gained < (1 - before) * (FALSE_ALARMS / together.size) ** (2 / samples)
    rows, columns = np.divmod(places[significant][descending(gained[significant])], len(alone))
    return _disjoint(np.column_stack([leaders[rows], columns]))


def outshines_single_columns(data: TrainingSet, pair: np.ndarray) -> bool:
    """Whether a pair of columns explains `SYNERGY` times as much of the outcome as any one column does."""
    values = data.with_columns(pair).weighted()
    fitted = values @ np.linalg.lstsq(values, data.residuals)[0]
    return bool((fitted**2).sum() > SYNERGY * data.explained.max())


def _disjoint(pairs: np.ndarray) -> np.ndarray:
    chosen: list[np.ndarray] = []
    while len(pairs) and len(chosen) < MAX_PAIRS:
        chosen.append(pairs[0])
        pairs = pairs[~np.isin(pairs, pairs[0]).any(axis=1)]
    return np.array(chosen, dtype=int).reshape(-1, 2)
