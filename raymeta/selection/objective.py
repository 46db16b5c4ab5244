"""What a search of a pool minimises, and its memory of the panels that it has met."""

import numpy as np

from raymeta.selection.pool import Pool

HISTORY = ("evaluations", "best", "size", "mean_size")
ALIKE_DECIMALS = 10  # losses that differ by rounding only are equal


def empty_history() -> dict[str, np.ndarray]:
    return {name: np.empty(0) for name in HISTORY}


class PanelObjective:
    """With `size_penalty` s, a panel's value is (1 - s) (loss + its costs) + s (its share of the pool).

    For each batch of panels, call `enter`, then `set_losses` for those that are new, then `latest_values`.
    """

    def __init__(self, pool: Pool, size_penalty: float, prior: float) -> None:
        self.pool = pool
        self._size_penalty = size_penalty
        self._costs = pool.costs(prior)
        self._known: dict[bytes, float] = {}  # by the panel's packed bits
        self._batches: list[np.ndarray] = []  # of packed panels
        self._values: list[np.ndarray] = []
        self._keys: list[bytes] = []  # of the latest batch
        self._new: dict[bytes, int] = {}  # a row of that batch for each key that is not known

    def enter(self, panels: np.ndarray) -> np.ndarray:
        """Begin a batch (n, features), and return those of its panels that have no loss yet, once each."""
        packed = np.packbits(panels, axis=1)
        self._batches.append(packed)
        self._keys = [row.tobytes() for row in packed]
        self._new = {key: row for row, key in enumerate(self._keys) if key not in self._known}
        return panels[list(self._new.values())]

    def set_losses(self, new: np.ndarray, losses: np.ndarray) -> None:
        kept = len(self.pool.keep)
        shares = (np.count_nonzero(new, axis=1) + kept) / (new.shape[1] + kept)
        with_costs = (losses + new @ self._costs).round(ALIKE_DECIMALS)
        values = (1 - self._size_penalty) * with_costs + self._size_penalty * shares
        values = np.fmin(values, np.inf)  # a failed panel's NaN becomes the worst value
        self._known.update(zip(self._new, values.tolist(), strict=True))

    def latest_values(self) -> np.ndarray:
        """End the batch, and return the value of each of its panels."""
        self._values.append(np.array([self._known[key] for key in self._keys]))
        return self._values[-1].copy()

    def best_and_history(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The best panel's feature numbers, and the state of the search after each batch.

        Of panels with the same value the smaller is best, and then the earlier.
        """
        packed, values = np.concatenate(self._batches), np.concatenate(self._values)
        counts = np.array([len(batch) for batch in self._batches])
        spent = counts.cumsum()
        sizes = np.bitwise_count(packed).sum(axis=1, dtype=int)
        order = np.lexsort((sizes, values))
        best_rank_so_far = np.minimum.accumulate(order.argsort())
        leaders = order[best_rank_so_far[spent - 1]]
        kept = len(self.pool.keep)
        mean_sizes = np.add.reduceat(sizes, spent - counts) / counts + kept
        history = dict(zip(HISTORY, (spent, values[leaders], sizes[leaders] + kept, mean_sizes), strict=True))
        best = np.unpackbits(packed[order[0]], count=len(self.pool.features)).view(bool)
        return self.pool.members(best), history
