"""Settings that are whole lists and take several coordinates: a vector of numbers, or a panel of features."""

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from raymeta.errors import UserError, listing, unknown_name
from raymeta.optimizers.box import Box
from raymeta.spaces.dimensions import Range
from raymeta.spaces.panels import PanelSpace


class Vector(Range):
    """A list of numbers, one for each (low, high) pair. The numbers are their own coordinates."""

    def __init__(self, bounds: ArrayLike) -> None:
        box = Box(bounds)
        self.bounds = box.bounds
        self.size = math.inf if box.span.any() else 1

    def decode(self, points: np.ndarray) -> list[Any]:
        return points.tolist()

    def encode(self, vectors: Sequence[Any]) -> np.ndarray:
        low, high = self.bounds.T
        for vector in vectors:
            if np.shape(vector) != low.shape or not np.all((low <= vector) & (vector <= high)):
                raise UserError(
                    f"A starting point needs {len(low)} numbers within their bounds, not {vector!r}."
                )
        return np.array(vectors, float)

    def key(self, vector: Any) -> Hashable:
        return np.array(vector, float).tobytes()

    def configs(self) -> Iterator[Any]:
        yield self.bounds[:, 0].tolist()  # only ranges of no width are finite


@dataclass
class Panel(Range):
    """A list of 1 to `max_features` of the `features`."""

    features: list[Any]
    max_features: int


class PanelLists:
    """The points of a `PanelSpace` as lists of the features' names."""

    def __init__(self, panel: Panel, *, seed: int) -> None:
        self._features = panel.features
        self._lengths = range(1, panel.max_features + 1)
        self._masks = PanelSpace(len(panel.features), panel.max_features, seed=seed)
        self.bounds = self._masks.bounds
        self.size: float = sum(math.comb(len(panel.features), length) for length in self._lengths)

    def decode(self, points: np.ndarray) -> list[Any]:
        masks = self._masks.decode(points)
        return [[self._features[index] for index in np.flatnonzero(mask)] for mask in masks]

    def encode(self, panels: Sequence[Any]) -> np.ndarray:
        for panel in panels:
            unknown = set(panel).difference(self._features)
            if unknown:
                raise unknown_name("feature", unknown.pop(), self._features)
            if len(panel) not in self._lengths:
                raise UserError(
                    f"A starting panel holds 1 to {self._lengths[-1]} features, not [{listing(panel)}]."
                )
        masks = np.array([[name in panel for name in self._features] for panel in panels])
        return self._masks.encode(masks)

    def key(self, panel: Any) -> Hashable:
        return frozenset(panel)

    def configs(self) -> Iterator[Any]:
        for length in self._lengths:
            yield from map(list, itertools.combinations(self._features, length))
