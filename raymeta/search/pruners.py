"""Which trials to stop early: those that rank low among the curves of earlier ones."""

import math
from bisect import insort
from collections.abc import Sequence

RUNGS = {4: 0.75, 8: 0.5, 16: 0.25}  # epoch: the share of trials that go on
RUNG_EPOCHS = 100  # a longer training moves the rungs out in proportion


class RankPruner:
    """Keeps the lowest loss that each trial so far had by each rung, sorted.

    A network takes its thresholds along when it starts, so no clock and no running trial decides its fate.
    """

    def __init__(self, epochs: int) -> None:
        self._shares = {
            rung * max(epochs, RUNG_EPOCHS) // RUNG_EPOCHS: share for rung, share in RUNGS.items()
        }
        self._losses: dict[int, list[float]] = {rung: [] for rung in self._shares}
        self._lowest = math.inf  # at the end of any curve

    def add(self, curve: Sequence[float]) -> None:
        for rung, losses in self._losses.items():
            insort(losses, min(curve[:rung]))
        self._lowest = min(self._lowest, curve[-1])

    def stops(self, curve: Sequence[float]) -> bool:
        """Whether a trial with these losses so far should stop now. One that leads never does."""
        return min(curve) > self.thresholds(self._lowest).get(len(curve), math.inf)

    def thresholds(self, safe: float) -> dict[int, float]:
        """Epoch: the loss to reach by then. Reaching `safe` is always enough."""
        return {
            rung: max(safe, losses[int(self._shares[rung] * len(losses))])
            for rung, losses in self._losses.items()
            if losses
        }
