"""The features that a search chooses from: the best of a filter, and those that help only in pairs."""

import numpy as np

from raymeta.models.columns import descending, first_appearances
from raymeta.selection.training_set import TrainingSet

LEADERS = 50  # the most relevant columns, each of which is tried in a pair with every other column
MAX_PAIRS = 5
SYNERGY = 3.0
FALSE_ALARMS = 0.01
OUTSHONE_COST = 2.0


class Pool:
    """`features` (best first) and `keep`, which is in every panel. A panel is a mask over `features`.

    `room` is the most that a panel may hold beside `keep`, or None for no limit. `pairs` (pairs, 2) are
    columns whose features join the pool wherever the filter put them. `data` keeps only the pool's columns.
    """

    def __init__(
        self, data: TrainingSet, ranking: np.ndarray, pairs: np.ndarray, keep: np.ndarray, room: int | None
    ) -> None:
        self.keep = keep
        self.room = room
        self._ranked = len(ranking)  # the features after these are there only as part of a pair
        self._paired = data.sources[pairs.ravel()]
        self._is_outshone = len(pairs) > 0 and _outshines_single_columns(data, pairs[0])
        only_paired = np.setdiff1d(self._paired, np.concatenate([ranking, keep]))
        self.features = np.concatenate([ranking, only_paired])

        # Each feature's place in a panel. The kept ones share one more, which is always on.
        places = np.full(data.sources.max() + 1, -1)
        places[self.features] = np.arange(len(self.features))
        places[keep] = len(self.features)
        self.data = data.with_pairs(pairs).with_columns(np.flatnonzero(places[data.sources] >= 0))
        self._column_places = places[self.data.sources]

    def starting_panels(self) -> np.ndarray:
        """The filter's own panel, and where there are pairs, that panel with them first."""
        places = np.arange(len(self.features))
        orders = [places[: self._ranked]]
        if len(self._paired):
            paired = [places[self.features == feature] for feature in self._paired]
            orders.append(first_appearances(np.concatenate([*paired, places])))
        return np.array([np.isin(places, order[: self.room]) for order in orders])

    def costs(self, prior: float) -> np.ndarray:
        """What each feature adds to a panel's loss, (features,). Those of pairs add nothing."""
        # The filter's opinion counts for less the more data there is.
        unit = prior / (self.data.groups.max() + 1)
        # Where pairs far outdo every single feature, the filter has mostly ranked noise.
        costs = np.full(len(self.features), OUTSHONE_COST * unit if self._is_outshone else 0.0)
        # Past the filter's own panel, the cost rises with the rank.
        outside = costs[self.room or self._ranked : self._ranked]
        outside += np.linspace(0, unit, len(outside) + 1)[1:]
        # On a noisy outcome, such a feature must also gain what the best of many would gain by chance.
        chance_gain = self.data.defaults.chance_gain
        if chance_gain:
            outside += chance_gain * unit * self._unexplained()
        return np.where(np.isin(self.features, self._paired), 0, costs)

    def _unexplained(self) -> float:
        """The share of the outcome's variance that least squares on the filter's own panel leaves."""
        own_columns = self.columns(self.starting_panels())[0]
        values = self.data.with_columns(np.flatnonzero(own_columns)).weighted()
        rows, columns = values.shape
        errors = self.data.residuals - values @ np.linalg.lstsq(values, self.data.residuals)[0]
        return float(np.sum(errors**2) * rows / max(1, rows - columns))

    def columns(self, panels: np.ndarray) -> np.ndarray:
        """Panels (n, features) -> masks (n, columns) over the columns of `data`."""
        kept = np.ones((len(panels), 1), dtype=bool)
        return np.concatenate([panels, kept], axis=1).take(self._column_places, axis=1)

    def members(self, panel: np.ndarray) -> np.ndarray:
        """One panel's feature numbers."""
        return np.concatenate([self.keep, self.features[panel]])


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


def _outshines_single_columns(data: TrainingSet, pair: np.ndarray) -> bool:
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
