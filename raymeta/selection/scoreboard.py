"""What a search has scored: each panel once, the best of them, and the course of the search."""

import numpy as np

ALIKE_DECIMALS = 10  # losses that differ by rounding only are equal
HISTORY = ("evaluations", "best", "size", "mean_size")


class Scoreboard:
    """A panel's value is (1 - size_penalty) loss + size_penalty (its size / the pool's size).

    Of panels with the same value the smaller is best, and then the earlier. `kept` features are in every
    panel without being in its mask.
    """

    def __init__(self, size_penalty: float = 0.0, kept: int = 0) -> None:
        self.size_penalty, self.kept = size_penalty, kept
        self.best_panel = np.zeros(0, dtype=bool)
        self._best = (np.inf, np.inf)  # value and size
        self._values: dict[bytes, float] = {}
        self._spent = 0
        self._history: list[tuple[float, ...]] = []

    def unscored(self, panels: np.ndarray) -> np.ndarray:
        """The distinct panels among (n, features) that have no value yet."""
        rows = {key: row for row, key in enumerate(_keys(panels)) if key not in self._values}
        return panels[list(rows.values())]

    def record(self, panels: np.ndarray, losses: np.ndarray) -> None:
        """Enter the losses (n,) of new panels. NaN is the worst."""
        sizes = np.count_nonzero(panels, axis=1) + self.kept
        shares = sizes / (panels.shape[1] + self.kept)
        values = (1 - self.size_penalty) * losses.round(ALIKE_DECIMALS) + self.size_penalty * shares
        values[np.isnan(values)] = np.inf
        self._values.update(zip(_keys(panels), values.tolist(), strict=True))
        best = np.lexsort((sizes, values))[0]
        if (values[best], sizes[best]) < self._best:
            self._best, self.best_panel = (values[best], sizes[best]), panels[best]

    def close_batch(self, panels: np.ndarray) -> np.ndarray:
        """Add a batch of recorded panels to the history, and return their values (n,)."""
        self._spent += len(panels)
        self._history.append((self._spent, *self._best, np.count_nonzero(panels) / len(panels) + self.kept))
        return np.array([self._values[key] for key in _keys(panels)])

    def history(self) -> dict[str, np.ndarray]:
        """After each batch: evaluations spent, the best panel's value and size, and the batch's mean size."""
        return {name: np.array([row[place] for row in self._history]) for place, name in enumerate(HISTORY)}


def _keys(panels: np.ndarray) -> list[bytes]:
    return [row.tobytes() for row in np.packbits(panels, axis=1)]
