"""Dropout masks, cut at random offsets from one long draw a layer: fresh draws cost more than products."""

from collections.abc import Iterator

import numpy as np

from raymeta.networks.network import Network
from raymeta.networks.schedule import Schedule

MASK_OFFSETS = 2**13
SPARE_DRAWS = 16  # kernels read whole vectors
EPOCHS_AT_ONCE = 32


def mask_draws(
    network: Network, schedule: Schedule, stacked_rows: int, rng: np.random.Generator
) -> list[np.ndarray | None]:
    """For each layer, None or factors: 0 for a dropped unit, else 1 / (1 - rate).

    A batch's mask is the (models, units, rows) values from its offset on. `stacked_rows` is models x rows.
    """
    draws: list[np.ndarray | None] = [None] * (len(network.sizes) - 1)
    for index, (rate, units) in enumerate(zip(schedule.dropout, network.sizes[1:], strict=False)):
        if rate:
            kept = rng.random(stacked_rows * units + MASK_OFFSETS + SPARE_DRAWS, np.float32) >= rate
            draws[index] = kept * np.float32(1 / (1 - rate))
    return draws


def mask_offsets(schedule: Schedule, batches: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The (batches,) offsets of one epoch after another."""
    shape = EPOCHS_AT_ONCE, batches
    while True:
        if any(schedule.dropout):
            yield from rng.integers(MASK_OFFSETS, size=shape)
        else:
            yield from np.zeros(shape, np.int64)
