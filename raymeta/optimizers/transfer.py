"""The S- and V-shaped transfer functions of Mirjalili and Lewis (2013), which make any method binary."""

from collections.abc import Callable

import numpy as np

from raymeta.optimizers.box import Array, Box

S_REACH = 4  # an S-shaped function sees each range as [-4, 4], the usual limit on a binary swarm's velocity


def _erf(x: Array) -> Array:
    from scipy.special import erf  # takes a while to import

    return erf(x)


TRANSFERS: dict[str, Callable[[Array], Array]] = {
    "s1": lambda x: 1 / (1 + np.exp(-2 * x)),
    "s2": lambda x: 1 / (1 + np.exp(-x)),
    "s3": lambda x: 1 / (1 + np.exp(-x / 2)),
    "s4": lambda x: 1 / (1 + np.exp(-x / 3)),
    "v1": lambda x: np.abs(_erf(np.sqrt(np.pi) / 2 * x)),
    "v2": lambda x: np.abs(np.tanh(x)),
    "v3": lambda x: np.abs(x) / np.sqrt(1 + x * x),
    "v4": lambda x: np.abs(np.arctan(np.pi / 2 * x)) * (2 / np.pi),
}


def to_corners(name: str, rng: np.random.Generator, box: Box, points: Array, origins: Array | None) -> None:
    """Move the points (n, dim) to corners of the box, in place. The upper bound is a bit of 1.

    An S-shaped function of the position is the chance of a 1. A V-shaped function of the step from
    `origins`, on a range of [-1, 1], is the chance that the origin's bit flips. Points without origins, the
    first of a search, go to the nearest corner.
    """
    middle, half = box.low + box.span / 2, box.unit / 2
    if origins is None:
        bits = points > middle
    elif name.startswith("s"):
        bits = rng.random(points.shape) < TRANSFERS[name](S_REACH * (points - middle) / half)
    else:
        bits = (origins > middle) ^ (rng.random(points.shape) < TRANSFERS[name]((points - origins) / half))
    points[:] = np.where(bits, box.high, box.low)
