"""A numeric outcome without its unit, for models whose thresholds or precision would depend on it."""

from typing import NamedTuple, Self

import numpy as np

# In standard deviations. A change of unit moves the last bits of a standardised value, and those would
# decide between the equally good splits of a tree. On this grid they are gone, and sums are exact.
GRID = 2.0**-20


class OutcomeScale(NamedTuple):
    mean: float
    deviation: float

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        deviation = float(y.std()) if np.ptp(y) else 1.0
        return cls(float(y.mean()), deviation)

    def standardize(self, y: np.ndarray) -> np.ndarray:
        return np.round((y - self.mean) / self.deviation / GRID) * GRID

    def restore(self, standardized: np.ndarray) -> np.ndarray:
        """Back in the outcome's unit, in double precision: single would lose a small spread to the offset."""
        return self.mean + self.deviation * np.asarray(standardized, float)
