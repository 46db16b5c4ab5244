"""The box that an optimizer searches when its points stand for something else."""

import numpy as np

from raymeta.seeds import derive_seed


def shifted_unit_box(dim: int, seed: int) -> np.ndarray:
    """Bounds (dim, 2) of unit width, placed so that the origin is a uniformly random point inside them.

    Several optimizers drift to the origin. Here that favours no setting, and, unlike wrapping the
    range around, it leaves neighbouring settings neighbours. `points - bounds[:, 0]` lies in [0, 1].
    """
    # Multiples of 2^-20, so that the width is exactly 1 and the subtraction above is exact at the ends.
    low = -np.random.default_rng(derive_seed(seed, "box")).integers(1, 2**20, dim) / 2**20
    return np.column_stack([low, low + 1])
