"""Layer operations for `passes` on whole stacks, in torch or, forward only, in NumPy.

Signals are (models, units, rows). The batch is the offset of its dropout masks, or None for no dropout.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from raymeta.networks.folds import Array


@dataclass
class Layer:
    weights: Array  # (models, units, inputs)
    biases: Array  # (models, units, 1)
    activation: str
    weight_gradient: Array = None
    bias_gradient: Array = None
    draws: Array = None  # see Dropout
    input: Array = None
    active: Array = None


_NUMPY_ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda signal: np.maximum(signal, 0),
    "tanh": np.tanh,
    "sigmoid": lambda signal: (np.tanh(signal / 2) + 1) / 2,  # which cannot overflow
}


def affine(layer: Layer, signal: Array, batch: int | None) -> Array:
    if isinstance(signal, np.ndarray):
        return layer.weights @ signal + layer.biases
    return layer.biases.baddbmm(layer.weights, signal)


def activate(layer: Layer, signal: Array, batch: int | None) -> Array:
    if isinstance(signal, np.ndarray):
        return _NUMPY_ACTIVATIONS[layer.activation](signal)
    return getattr(signal, f"{layer.activation}_")()


def drop_out(layer: Layer, signal: Array, batch: int | None) -> Array:
    if batch is None or layer.draws is None:
        return signal
    return signal * layer.draws[batch : batch + signal.numel()].view(signal.shape)


def take_gradient(layer: Layer, error: Array, batch: int | None) -> None:
    import torch

    torch.bmm(error, layer.input.mT, out=layer.weight_gradient)
    torch.sum(error, 2, keepdim=True, out=layer.bias_gradient)


def pass_back(layer: Layer, error: Array, batch: int | None) -> Array:
    return layer.weights.mT.bmm(error)


def through_activation(layer: Layer, error: Array, batch: int | None) -> Array:
    import torch

    if layer.activation == "relu":
        return error.mul_(layer.active.sign())
    return getattr(torch.ops.aten, f"{layer.activation}_backward")(error, layer.active)
