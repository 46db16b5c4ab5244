"""Points that stand for themselves."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from raymeta.optimizers.box import Box
from raymeta.spaces.dimensions import Real
from raymeta.spaces.settings import SettingsSpace


class VectorSpace:
    """A box in its own units. `snap` moves points to the `steps` (dim,), where those are not 0."""

    def __init__(
        self,
        bounds: ArrayLike,
        steps: np.ndarray | None = None,
        snap: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> None:
        self._box, self._snap = Box(bounds), snap
        self.bounds = self._box.bounds
        self._steps = np.zeros(self._box.dim) if steps is None else steps
        finite = np.all((self._steps > 0) | (self._box.span == 0))
        self.size = math.prod(each.size for each in self.named_dimensions().values()) if finite else math.inf

    def decode(self, points: np.ndarray) -> np.ndarray:
        return np.array(self._snap(points))

    def encode(self, vectors: ArrayLike) -> np.ndarray:
        return self._box.starting_points(vectors)

    def key(self, vector: np.ndarray) -> bytes:
        return (vector + 0.0).tobytes()  # -0.0 is 0.0

    def configs(self) -> Iterator[np.ndarray]:
        return map(self.from_settings, SettingsSpace(self.named_dimensions(), seed=0).configs())

    def named_dimensions(self) -> dict[Any, Real]:
        """The same box as named settings."""
        ranges = zip(self.bounds.tolist(), self._steps.tolist(), strict=True)
        return {index: Real(*ends, step=step or None) for index, (ends, step) in enumerate(ranges)}

    def from_settings(self, settings: Mapping[Any, float]) -> np.ndarray:
        return self.decode(np.array([[settings[index] for index in range(self._box.dim)]]))[0]

    def to_settings(self, vector: np.ndarray) -> dict[Any, float]:
        return dict(enumerate(vector.tolist()))
