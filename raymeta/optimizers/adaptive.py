"""What the self-adapting differential evolutions share."""

import numpy as np

from raymeta.optimizers.base import Optimizer
from raymeta.optimizers.box import Array
from raymeta.optimizers.moves import HUGE

USUAL_CELLS = 4_000_000  # agents times dimensions: caps the default population past about 450 dimensions


class ShrinkingDE(Optimizer):
    """A population that starts in proportion to the dimension and falls linearly to four."""

    min_population = 4
    agents_per_dimension: int

    def usual_population(self) -> int:
        return min(self.agents_per_dimension * self.dim, USUAL_CELLS // self.dim)

    def current_population(self) -> int:
        return round(
            self.population - (self.population - self.min_population) * self.spent / self.evaluations
        )


def improvements(before: Array, after: Array) -> Array:
    """Finite weights in proportion to before - after, where after < before."""
    return np.minimum(before / 2 - after / 2, HUGE)  # halves cannot overflow


def lehmer_mean(values: Array, weights: Array, undefined: float) -> float:
    """sum(w v^2) / sum(w v)."""
    weighted = weights * values
    total = weights.dot(values)
    return weighted.dot(values) / total if total > 0 else undefined
