"""The remembered leaders of the wolf and jackal methods, and the move towards them."""

import numpy as np

from raymeta.optimizers.box import Array
from raymeta.optimizers.moves import fittest


class Leaders:
    """`points` (count, dim) and `values` (count,), best first. They start as the best agents."""

    def __init__(self, x: Array, f: Array, count: int) -> None:
        self.points, self.values = fittest(x, f, count)

    def update(self, x: Array, f: Array) -> None:
        """As if the agents came in turn, each taking the first rank it beats. A displaced leader is lost."""
        for rank, held in enumerate(self.values.tolist()):
            best = f.argmin()
            if f[best] >= self.values[-1]:
                return
            if f[best] < held:
                self.points[rank], self.values[rank] = x[best], f[best]
            if rank + 1 < len(self.values):  # those who held this rank or tied with it try for no other
                f = np.where(f > np.minimum(np.minimum.accumulate(f), held), f, np.inf)


def encircle(rng: np.random.Generator, x: Array, leaders: Array, prey: Array, a: float) -> Array:
    """The mean over leaders g of g - a (2U - 1) |2U p - x|, where `prey` holds p: (3, dim) or (1, dim)."""
    pull, distance = rng.random((2, len(leaders), *x.shape))
    distance *= 2 * prey[:, None]
    distance -= x
    pull -= 0.5
    pull *= distance  # the pull's sign is fair, so the absolute value would change nothing
    return (np.add.reduce(leaders) - 2 * a * np.add.reduce(pull)) / len(leaders)
