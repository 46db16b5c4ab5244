"""Points that stand for themselves."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from raymeta.optimizers.box import Box
from raymeta.spaces.dimensions import Real
from raymeta.spaces.settings import SettingsSpace
from raymeta.spaces.steps import snapped


class VectorSpace:
    """A box in its own units. Where `steps` (dim,) is not 0, a variable takes low, low + step, and so on."""

    KIND = "box"

    def __init__(self, bounds: ArrayLike, steps: np.ndarray | None = None) -> None:
        self._box = Box(bounds)
        self.bounds = self._box.bounds
        self._steps = np.zeros(self._box.dim) if steps is None else steps
        self._is_stepped = bool(self._steps.any())
        self.size = math.inf
        if np.all((self._steps > 0) | (self._box.span == 0)):
            self.size = math.prod(each.size for each in self.named_dimensions().values())

    def decode(self, points: np.ndarray) -> np.ndarray:
        return snapped(points, self.bounds, self._steps) if self._is_stepped else points.copy()

    def encode(self, vectors: ArrayLike) -> np.ndarray:
        return self._box.starting_points(vectors)

    def key(self, vector: np.ndarray) -> bytes:
        return (vector + 0.0).tobytes()  # -0.0 is 0.0

    def configs(self) -> Iterator[np.ndarray]:
        return map(self.from_settings, SettingsSpace.of_ranges(self.named_dimensions(), seed=0).configs())

    def named_dimensions(self) -> dict[Any, Real]:
        """The same box as named settings."""
        ranges = zip(self.bounds.tolist(), self._steps.tolist(), strict=True)
        return {index: Real(low, high, step=step or None) for index, ((low, high), step) in enumerate(ranges)}

    def from_settings(self, settings: Mapping[Any, float]) -> np.ndarray:
        return self.decode(np.array([[settings[index] for index in range(self._box.dim)]]))[0]

    def to_settings(self, vector: np.ndarray) -> dict[Any, float]:
        return dict(enumerate(vector.tolist()))

    def to_data(self) -> dict[str, Any]:
        """The space as strict JSON. `space_from_data` reads it."""
        return {"kind": self.KIND, "bounds": self.bounds.tolist(), "steps": self._steps.tolist()}

    def dump(self, vector: ArrayLike) -> list[float]:
        """The point of one trial as strict JSON."""
        return np.asarray(vector, float).tolist()

    def load(self, data: list[float]) -> np.ndarray:
        return np.array(data, float)
