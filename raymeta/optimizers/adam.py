"""Adam steps, and a slope measured without derivatives, for the gradient hybrids."""

import math

import numpy as np

from raymeta.optimizers.box import Array
from raymeta.optimizers.moves import HUGE, Step, finite


class Adam:
    """Kingma and Ba (2015), with their default decay rates."""

    def __init__(self, dim: int) -> None:
        self.mean = np.zeros(dim)
        self.square = np.zeros(dim)
        self.steps = 0

    def step(self, gradient: Array, rate: float) -> Array:
        """The change to add to the point."""
        self.steps += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.001 * (gradient * gradient - self.square)
        spread = np.sqrt(self.square / (1 - 0.999**self.steps)) + 1e-8
        return self.mean * (-rate / (1 - 0.9**self.steps)) / spread


def probe_slope(rng: np.random.Generator, point: Array, distance: float) -> Step:
    """The gradient's part along a random direction, by a central difference: two evaluations."""
    direction = rng.standard_normal(len(point))
    direction /= math.sqrt(direction.dot(direction))
    ahead, behind = finite((yield point + np.multiply.outer((distance, -distance), direction))).tolist()
    slope = (ahead - behind) / (2 * distance) if distance else 0.0
    return direction * min(max(slope, -HUGE), HUGE)
