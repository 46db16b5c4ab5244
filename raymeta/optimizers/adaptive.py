"""What the self-adapting differential evolutions share."""

from raymeta.optimizers.base import Optimizer
from raymeta.optimizers.box import Array
from raymeta.optimizers.compiled import helper
from raymeta.optimizers.moves import HUGE

USUAL_CELLS = 4_000_000  # agents times dimensions: caps the default population past about 450 dimensions


class ShrinkingDE(Optimizer):
    """A population that starts in proportion to the dimension and falls linearly to four."""

    min_population = 4
    agents_per_dimension: int

    def usual_population(self) -> int:
        return min(self.agents_per_dimension * self.dim, USUAL_CELLS // self.dim)

    def current_population(self) -> int:
        dropped = (self.population - self.min_population) * self.spent / self.evaluations
        return round(self.population - dropped)


@helper
def lehmer_mean(settings: Array, before: Array, after: Array, undefined: float) -> float:
    """sum(w v^2) / sum(w v) of the successes' settings v, where w = before - after."""
    squares, total = 0.0, 0.0
    for i in range(len(after)):
        if after[i] < before[i]:
            weighted = min(before[i] / 2 - after[i] / 2, HUGE) * settings[i]  # halves cannot overflow
            squares += weighted * settings[i]
            total += weighted
    return squares / total if total > 0 else undefined
