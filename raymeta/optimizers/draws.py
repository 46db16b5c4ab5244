"""Random draws that several methods share."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from raymeta.optimizers.box import Array

LEVY_SIGMA = 0.6965745  # Mantegna's, for index 1.5
DRAWN_AHEAD = 2048  # agents whose partners are drawn in one go


def signed(rng: Generator, shape: tuple[int, ...], size: float = 1.0) -> Array:
    """size (2U - 1), in steps of 2^-31: two numbers from each draw."""
    numbers = _random_bits(rng, shape, np.int32).astype(float)
    numbers *= size * 2.0**-31
    return numbers


def coarse_uniform(rng: Generator, shape: tuple[int, ...], size: float = 1.0) -> Array:
    """size U as float32, in steps of 2^-16: four numbers from each draw, for deciding bits."""
    numbers = _random_bits(rng, shape, np.uint16).astype(np.float32)
    numbers *= size * 2.0**-16
    return numbers


def _random_bits(rng: Generator, shape: tuple[int, ...], dtype: type[np.integer]) -> Array:
    words = math.prod(shape) * np.dtype(dtype).itemsize // 8 + 1
    return np.ndarray(shape, dtype, rng.bit_generator.random_raw(words))


def coins(rng: Generator, shape: tuple[int, ...]) -> Array:
    """Fair booleans, 64 from each draw."""
    count = math.prod(shape)
    words = rng.bit_generator.random_raw(count // 64 + 1)
    return np.unpackbits(words.view(np.uint8), count=count).view(bool).reshape(shape)


def indices(rng: Generator, below: int | Array, shape: int | tuple[int, ...]) -> Array:
    """Uniform integers from 0 to below - 1. On small arrays `rng.integers` takes several times as long."""
    return (rng.random(shape) * below).astype(np.intp)


def levy(rng: Generator, shape: tuple[int, ...]) -> Array:
    """Levy steps of index 1.5: sigma Z / |Z|^(2/3)."""
    above, below = rng.standard_normal((2, *shape))
    return LEVY_SIGMA * above / np.cbrt(below * below)


def cauchy(rng: Generator, shape: int | tuple[int, ...]) -> Array:
    """Standard Cauchy numbers, by inversion."""
    return np.tan(math.pi * rng.random(shape))


def partners(rng: Generator, agents: int, count: int) -> Iterator[Array]:
    """Endless (count, agents) indices: column i holds distinct agents other than i, picked uniformly."""
    rounds = max(1, DRAWN_AHEAD // agents)
    while True:
        picks = [np.arange(agents), *(indices(rng, agents - 1 - k, (rounds, agents)) for k in range(count))]
        # Pick k is a place among the agents still free; step over the earlier picks, last first.
        for earlier in reversed(range(count)):
            for later in picks[earlier + 1 :]:
                later += later >= picks[earlier]
        yield from np.stack(picks[1:], axis=1)
