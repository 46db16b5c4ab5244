"""The remembered leaders of the wolf and jackal methods, and the move towards them."""

import numpy as np

from raymeta.optimizers.box import Array
from raymeta.optimizers.compiled import compiled
from raymeta.optimizers.loops import copy_row, signed_pair
from raymeta.optimizers.moves import fittest


class Leaders:
    """`points` (count, dim) and `values` (count,), best first. They start as the best agents."""

    def __init__(self, x: Array, f: Array, count: int) -> None:
        self.points, self.values = fittest(x, f, count)

    def update(self, x: Array, f: Array) -> None:
        """As if the agents came in turn, each taking the first rank it beats. A displaced leader is lost."""
        _challenge(self.points, self.values, x, f)


@compiled
def _challenge(leaders: Array, held: Array, x: Array, f: Array) -> None:
    for i in range(len(x)):
        for rank in range(len(held)):
            if f[i] < held[rank]:
                held[rank] = f[i]
                copy_row(leaders, rank, x, i)
            if f[i] == held[rank]:  # one that ties with a leader tries for no lower rank
                break


@compiled
def encircle(x: Array, leaders: Array, prey: Array, a: float, key: float) -> Array:
    """The mean over leaders g of g - a (2U - 1) |2U p - x|, where `prey` holds p: (3, dim) or (1, dim)."""
    y = np.zeros(x.shape)
    count, dim = x.shape
    share = 1 / len(leaders)
    for i in range(count):
        for g in range(len(leaders)):
            at, p = (i * len(leaders) + g) * dim, g % len(prey)
            for j in range(dim):
                pull, c = signed_pair(key, at + j)
                y[i, j] += share * (leaders[g, j] - a * pull * abs((c + 1) * prey[p, j] - x[i, j]))
    return y
