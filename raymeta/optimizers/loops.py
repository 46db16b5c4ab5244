"""Pieces of the compiled loops.

A call of NumPy's generator takes as long as a whole move of a small population. So a loop is given one
draw of the optimizer's generator, its `key`, and hashes that with a counter for each number it needs.
"""

import math

import numpy as np

from raymeta.optimizers.box import Array
from raymeta.optimizers.compiled import compiled, helper
from raymeta.optimizers.draws import LEVY_SIGMA

TIES_WIN, TIES_LOSE = True, False  # for `keep_better`, as compiled functions take no keywords


@helper
def bits(key: float, counter: int) -> np.uint64:
    """Word `counter` of the SplitMix64 stream that starts at `key`."""
    z = np.uint64(key * 2.0**64) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@helper
def uniform(key: float, counter: int) -> float:
    """U, in [0, 1)."""
    return np.int64(bits(key, counter) >> np.uint64(11)) * 2.0**-53


@helper
def signed_pair(key: float, counter: int) -> tuple[float, float]:
    """Two numbers 2U - 1 from one word, in steps of 2^-31."""
    word = bits(key, counter)
    return np.int32(word) * 2.0**-31, np.int32(word >> np.uint64(32)) * 2.0**-31


@helper
def index(key: float, counter: int, below: int) -> int:
    return int(uniform(key, counter) * below)


@helper
def three_others(key: float, counter: int, agents: int, i: int) -> tuple[int, int, int]:
    """Three distinct agents other than i, from three numbers."""
    a = index(key, counter, agents - 1)
    b = index(key, counter + 1, agents - 2)
    c = index(key, counter + 2, agents - 3)
    c += c >= b  # step over the earlier picks, as `draws.partners` does
    b, c = b + (b >= a), c + (c >= a)
    return a + (a >= i), b + (b >= i), c + (c >= i)


@helper
def normal_pair(key: float, counter: int) -> tuple[float, float]:
    """Two independent normal numbers, by Marsaglia's polar method."""
    while True:
        u, v = signed_pair(key, counter)
        s = u * u + v * v
        if s < 1 and v != 0:
            scale = math.sqrt(-2 * math.log(s) / s)
            return u * scale, v * scale
        counter += 2**40  # far past any other number of this loop


@helper
def levy(key: float, counter: int) -> float:
    """As `draws.levy`."""
    above, below = normal_pair(key, counter)
    return LEVY_SIGMA * above * math.exp(math.log(below * below) / -3)  # twice as quick as a power


@helper
def cross(y: Array, row: int, x: Array, parent: int, rate: float, key: float, counter: int) -> int:
    """Binomial crossover of the mutant y[row] with x[parent], in place, from dim + 1 numbers.

    Returns how many coordinates are the mutant's.
    """
    dim = y.shape[1]
    taken = 0
    certain = index(key, counter + dim, dim)
    for j in range(dim):
        mutant, own = y[row, j], x[parent, j]
        take = (uniform(key, counter + j) < rate) | (j == certain)  # without a branch, the loop vectorises
        y[row, j] = mutant if take else own
        taken += take
    return taken


@helper
def clipped(value: float, bounds: Array, j: int) -> float:
    return min(max(value, bounds[j, 0]), bounds[j, 1])


@helper
def redrawn(bounds: Array, j: int, key: float, counter: int) -> float:
    """Coordinate j of a uniform point."""
    return min(bounds[j, 0] + uniform(key, counter) * (bounds[j, 1] - bounds[j, 0]), bounds[j, 1])


@helper
def copy_row(target: Array, place: int, source: Array, row: int) -> None:
    for j in range(source.shape[1]):
        target[place, j] = source[row, j]


@compiled
def keep_better(x: Array, f: Array, y: Array, values: Array, ties: bool) -> None:
    """The replacement of `moves.greedy`, for the methods that load compiled code anyway."""
    if y.shape != x.shape:  # compiled code checks no index
        raise ValueError("A move must give one candidate for each agent.")
    for i in range(len(x)):
        if values[i] < f[i] or (ties and values[i] == f[i]):
            f[i] = values[i]
            copy_row(x, i, y, i)


@compiled
def merged(x: Array, f: Array, y: Array, values: Array, rows: Array, size: int) -> tuple[Array, Array]:
    """The best `size` of the sorted agents x and the sorted `rows` of y; of equals, the agent."""
    top = np.empty((size, x.shape[1]))
    top_values = np.empty(size)
    old = 0
    new = 0
    for i in range(size):
        if new < len(rows) and values[rows[new]] < f[old]:
            copy_row(top, i, y, rows[new])
            top_values[i] = values[rows[new]]
            new += 1
        else:
            copy_row(top, i, x, old)
            top_values[i] = f[old]
            old += 1
    return top, top_values
