"""Steps that several methods share. Throughout, x is (N, dim) and f is (N,)."""

from collections.abc import Generator

import numpy as np

from raymeta.optimizers.box import Array
from raymeta.optimizers.draws import indices

Step = Generator[Array, Array, Array]

PAIRWISE_POPULATION = 3000  # the limit of methods that hold an (N, N) array
HUGE = 1e150  # its square is still finite


def greedy(x: Array, f: Array, y: Array, *, ties: bool = False) -> Step:
    """Evaluate y, and let each row replace its agent in place if better. Returns which did."""
    values = yield y
    won = values <= f if ties else values < f
    np.copyto(x, y, where=won[:, None])
    np.minimum(f, values, out=f)
    return won


def greedy_among(x: Array, f: Array, rows: Array, y: Array) -> Step:
    """As `greedy`, where y holds candidates for the agents at the indices `rows` only."""
    values = yield y
    won = values < f[rows]
    winners = rows[won]
    x[winners], f[winners] = y[won], values[won]
    return won


def always(x: Array, y: Array) -> Step:
    """Evaluate y, and let it replace x in place. Returns the values."""
    values = yield y
    x[:] = y
    return values


def fittest(x: Array, f: Array, count: int) -> tuple[Array, Array]:
    """The best `count` agents and their values, best first; of equals, the earlier."""
    order = f.argsort(kind="stable")[:count]
    return x.take(order, axis=0), f[order]


def survivors(x: Array, f: Array, y: Array, values: Array, count: int) -> tuple[Array, Array]:
    """The best `count` of x and y together, best first."""
    return fittest(np.concatenate([x, y]), np.concatenate([f, values]), count)


def pick(mask: Array, chosen: Array, otherwise: Array) -> Array:
    """`np.where` for float64 arrays, by their bits. Having no branch, it is quicker on a random mask."""
    bits = otherwise.view(np.int64)
    picked = (chosen.view(np.int64) ^ bits) * mask
    picked ^= bits
    return picked.view(float)


def centre(x: Array) -> Array:
    """The mean agent, (dim,), without the overhead of `mean`."""
    return np.add.reduce(x) / len(x)


def lengths(vectors: Array) -> Array:
    """The Euclidean norm of each row."""
    return np.sqrt(np.vecdot(vectors, vectors))


def finite(f: Array) -> Array:
    """Values that are safe in arithmetic: an infinite one becomes the nearest finite one among them."""
    if f[f.argmin()] > -HUGE and f[f.argmax()] < HUGE:
        return f
    usable = f[np.isfinite(f)].clip(-HUGE, HUGE)
    return f.clip(usable.min(), usable.max()) if len(usable) else np.zeros_like(f)


def inflation_rates(f: Array) -> Array:
    """q = f / ||f||, after lifting negative values to 0."""
    f = finite(f)
    lowest = f[f.argmin()]  # quicker than `min` on a small array
    if lowest < 0:
        f = f - lowest
    return f / (np.sqrt(f.dot(f)) or 1.0)


def binomial_crossover(
    rng: np.random.Generator, x: Array, mutants: Array, rate: float | Array
) -> tuple[Array, Array]:
    """Trials with each mutant coordinate at `rate`, and one for certain; and the mask of those taken.

    >>> trials, _ = binomial_crossover(np.random.default_rng(0), np.zeros((2, 5)), np.ones((2, 5)), rate=0)
    >>> trials.sum(axis=1)
    array([1., 1.])
    """
    crossed = rng.random(x.shape) < rate
    crossed.put(indices(rng, x.shape[1], len(x)) + np.arange(0, x.size, x.shape[1]), True)
    return np.where(crossed, mutants, x), crossed


def follower_chain(count: int) -> Array:
    """The (count, count) matrix that maps z to y, where y_0 = z_0 and y_i = (z_i + y_(i-1)) / 2."""
    behind = np.subtract.outer(np.arange(count), np.arange(count))
    chain = np.where((behind >= 0) & (behind < 64), 0.5 ** (behind.clip(0, 64) + 1), 0.0)  # 2^-64 is rounding
    chain[:, 0] *= 2
    return chain


def whale_spiral(u: Array, tau: float) -> Array:
    """exp(l) cos(2 pi l), where l = 1 - u (2 + tau): the factor of |b - x| in a whale's spiral about b."""
    turn = 1 - (2 + tau) * u
    return np.exp(turn) * np.cos(2 * np.pi * turn)
