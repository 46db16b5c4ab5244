"""A smooth map of all space onto the unit box, so that a search without bounds can work within them.

Space is tiled with mirror images of the box. Near a bound the map bends into a parabola, so a function that
falls towards the bound has a smooth minimum there. A plain mirror would leave a kink, and clipping a plateau.
"""

import numpy as np

from raymeta.optimizers.box import Array

BEND = 0.01  # the map is the identity between BEND and 1 - BEND, and reaches the bounds at -BEND and 1 + BEND
PERIOD = 2 + 4 * BEND


def fold(points: Array) -> Array:
    """The points of the unit box that these stand for.

    >>> fold(np.array([-0.32, -0.01, 0.3, 1.01]))
    array([0.3, 0. , 0.3, 1. ])
    """
    if np.abs(points - 0.5).max() < 0.5 - BEND:
        return points
    depth = np.abs(points + BEND - _nearest_mirror(points + BEND))  # from where the map reaches 0
    near_low = np.maximum(2 * BEND - depth, 0)
    near_high = np.maximum(depth - 1, 0)
    return depth - BEND + (near_low * near_low - near_high * near_high) / (4 * BEND)


def unfold(points: Array, near: Array | float = 0.5) -> Array:
    """Of all the points that `fold` maps onto these, the ones closest to `near`."""
    depth = np.where(points < BEND, np.sqrt(4 * BEND * points), points + BEND)
    depth = np.where(points > 1 - BEND, PERIOD / 2 - np.sqrt(4 * BEND * np.abs(1 - points)), depth)
    mirror = _nearest_mirror(near + BEND)
    return mirror + np.copysign(depth, near + BEND - mirror) - BEND


def _nearest_mirror(depth: Array | float) -> Array:
    return PERIOD * np.rint(depth / PERIOD)
