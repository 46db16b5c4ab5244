"""The features that a search chooses from, and the panels that it starts with."""

import numpy as np

from raymeta.selection.pairs import outshines_single_columns
from raymeta.selection.training_set import TrainingSet

OUTSHONE_COST = 2.0
CHANCE_GAIN = 4.0


class Pool:
    """`features` (best first) and `keep`, which is in every panel. A panel is a mask over `features`.

    `room` is the most that a panel may hold beside `keep`, or None for no limit. `pairs` (pairs, 2) are
    columns whose features join the pool wherever the filter put them.
    """

    def __init__(
        self,
        data: TrainingSet,
        ranking: np.ndarray,
        pairs: np.ndarray,
        keep: np.ndarray,
        room: int | None,
    ) -> None:
        self.keep, self.room, self.ranked = keep, room, len(ranking)
        self.paired = data.sources[pairs.ravel()]
        self.outshone = len(pairs) > 0 and outshines_single_columns(data, pairs[0])
        self.features = np.concatenate([ranking, np.setdiff1d(self.paired, np.concatenate([ranking, keep]))])
        size = len(self.features)
        place_of = np.full(data.sources.max() + 1, -1)
        place_of[self.features], place_of[keep] = np.arange(size), size
        columns = np.flatnonzero(place_of[data.sources] >= 0)
        self.data = data.with_pairs(pairs).with_columns(columns)
        self._places = place_of[self.data.sources]

    def starting_panels(self) -> np.ndarray:
        """The filter's own panel, and where there are pairs, that panel with them first."""
        places = np.arange(len(self.features))
        paired = [places[self.features == feature] for feature in self.paired]
        orders = [places[: self.ranked], *([np.concatenate([*paired, places])] if paired else [])]
        return np.array([np.isin(places, list(dict.fromkeys(order))[: self.room]) for order in orders])

    def costs(self, prior: float) -> np.ndarray:
        """What each feature adds to a panel's loss, (features,).

        Nothing for the filter's own panel or for pairs; from there it rises to `prior` over the number of
        groups, so that the filter's opinion counts for less the more data there is. Where pairs far
        outdo every single feature, the filter has mostly ranked noise, and all its features pay more.
        Numbers and survival can be far noisier than classes, so there a feature outside must also gain what
        the luckiest of many would gain by chance.
        """
        unit = prior / (self.data.groups.max() + 1)
        costs = np.full(len(self.features), OUTSHONE_COST * unit * self.outshone)
        outside = costs[self.room or self.ranked : self.ranked]
        outside += np.linspace(0, unit, len(outside) + 1)[1:]
        if not self.data.has_classes:
            outside += CHANCE_GAIN * unit * self._unexplained()
        return np.where(np.isin(self.features, self.paired), 0, costs)

    def _unexplained(self) -> float:
        """The share of the outcome's variance that least squares on the filter's own panel leaves."""
        values = self.data.with_columns(
            np.flatnonzero(self.columns(self.starting_panels()[:1])[0])
        ).balanced()
        errors = self.data.targets - values @ np.linalg.lstsq(values, self.data.targets)[0]
        return float(np.sum(errors**2) * len(values) / max(1, len(values) - values.shape[1]))

    def columns(self, panels: np.ndarray) -> np.ndarray:
        """Panels (n, features) -> masks (n, columns) over the columns of `data`."""
        kept = np.ones((len(panels), 1), dtype=bool)
        return np.concatenate([panels, kept], axis=1).take(self._places, axis=1)

    def members(self, panel: np.ndarray) -> np.ndarray:
        """One panel's feature numbers."""
        return np.concatenate([self.keep, self.features[panel]])
