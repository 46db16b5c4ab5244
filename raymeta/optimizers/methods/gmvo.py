"""El kati, Wang, Taresh and Ali (2024), PeerJ Computer Science 10: e2578."""

import numpy as np

from raymeta.optimizers.box import Array
from raymeta.optimizers.methods.mvo import MVO
from raymeta.optimizers.parameters import parameter

EPSILON = np.finfo(float).eps


class GMVO(MVO):
    """Multi-verse optimizer whose jumps are scaled by the gap between the best and worst agents."""

    default_population = 50
    min_wormhole = 0.5
    alpha = parameter(0.7, 0, 1000)
    literal = parameter(False)  # eqs. 11-12 as printed: most jumps then leave the box

    def jumps(self, x: Array, distance: float, signs: Array) -> Array:
        gap = x[0] - x[-1]
        if self.literal:
            dx = 0.001 * (1 - self.rng.random((len(signs), 1)))
            scale = 1 + self.alpha * (gap + EPSILON) / (2 * dx)  # eq. 12
            return distance * scale * self.box.sample(self.rng, len(signs))  # eq. 11
        steps = super().jumps(x, distance, signs)
        steps *= 1 + self.alpha * gap / self.box.unit
        return steps
