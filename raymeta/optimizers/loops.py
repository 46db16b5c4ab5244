"""Pieces of the compiled loops.

A call of NumPy's generator takes as long as a whole move of a small population. So a loop is given one
draw of the optimizer's generator, its `key`, and hashes that with a counter for each number it needs.
"""

import math

import numpy as np

from raymeta.optimizers.box import Array
from raymeta.optimizers.compiled import compiled, helper


@helper
def uniform(key: float, counter: int) -> float:
    """Number `counter` of the SplitMix64 stream that starts at `key`, in [0, 1)."""
    z = np.uint64(key * 2.0**64) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@helper
def index(key: float, counter: int, below: int) -> int:
    return int(uniform(key, counter) * below)


@helper
def normal(key: float, counter: int) -> float:
    """By Box and Muller's method, from numbers `counter` and `counter + 1`."""
    return math.sqrt(-2 * math.log(1 - uniform(key, counter))) * math.cos(math.pi * uniform(key, counter + 1))


@helper
def cross(y: Array, row: int, x: Array, parent: int, rate: float, key: float, counter: int) -> int:
    """Binomial crossover of the mutant y[row] with x[parent], in place, from dim + 1 numbers.

    Returns how many coordinates are the mutant's.
    """
    dim, taken = y.shape[1], 0
    certain = index(key, counter + dim, dim)
    for j in range(dim):
        mutant, own, take = y[row, j], x[parent, j], (uniform(key, counter + j) < rate) | (j == certain)
        y[row, j] = mutant if take else own
        taken += take
    return taken


@helper
def copy_row(target: Array, place: int, source: Array, row: int) -> None:
    for j in range(source.shape[1]):
        target[place, j] = source[row, j]


@compiled
def keep_better(x: Array, f: Array, y: Array, values: Array, ties: bool) -> None:
    """The replacement of `moves.greedy`, for the methods that load compiled code anyway."""
    for i in range(len(x)):
        if values[i] < f[i] or (ties and values[i] == f[i]):
            f[i] = values[i]
            copy_row(x, i, y, i)
