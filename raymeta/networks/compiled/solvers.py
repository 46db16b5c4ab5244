"""One step of Adam, or of SGD with momentum, as torch.optim defines them."""

import math
from typing import NamedTuple

from raymeta.kernels.compiling import kernel
from raymeta.kernels.lanes import WIDTH, load, multiply_add, splat, sqrt, store
from raymeta.networks.schedule import BETA2, EPSILON


class Solver(NamedTuple):
    adam: bool
    momentum: float
    weight_decay: float
    batch_size: int
    moments: int  # the place of (models, 2, padded size) values


@kernel
def update(
    solver: Solver, vector: int, gradient: int, moments: int, size: int, rate: float, step: int
) -> None:
    """`step` counts from 1."""
    momentum, decay = splat(solver.momentum), splat(solver.weight_decay)
    if not solver.adam:
        for at in range(0, size, WIDTH):
            slope = multiply_add(decay, load(vector + at), load(gradient + at))
            store(moments + at, multiply_add(momentum, load(moments + at), slope))
            store(vector + at, multiply_add(-rate, load(moments + at), load(vector + at)))
        return
    correction = math.sqrt(1 - BETA2**step)
    stride, epsilon = splat(rate * correction / (1 - solver.momentum**step)), splat(EPSILON * correction)
    for at in range(0, size, WIDTH):
        slope = multiply_add(decay, load(vector + at), load(gradient + at))
        mean = multiply_add(momentum, load(moments + at), (1 - solver.momentum) * slope)
        square = multiply_add(BETA2, load(moments + size + at), (1 - BETA2) * slope * slope)
        store(moments + at, mean)
        store(moments + size + at, square)
        store(vector + at, load(vector + at) - stride * mean / (sqrt(square) + epsilon))
