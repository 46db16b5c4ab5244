"""Two cheap functions on [-100, 100]^10 with a minimum of 0 away from the origin, for both sides to run."""

import numpy as np

SHIFT = np.linspace(-60, 50, 10)
BOUNDS = [(-100, 100)] * len(SHIFT)


def sphere(x):
    return np.square(x - SHIFT).sum(axis=-1)


def rastrigin(x):
    z = 0.0512 * (x - SHIFT)
    return (z * z + 10 - 10 * np.cos(2 * np.pi * z)).sum(axis=-1)


FUNCTIONS = {"sphere": sphere, "rastrigin": rastrigin}
