"""The forward and backward passes, written once for any library of layer operations.

A library is a module with the operations used below: `array_layers` for NumPy and torch, or
`compiled.layers`. What a layer, a signal and a batch are is the library's own affair.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any


def passes_of(
    library: ModuleType, prepare: Callable[[Any], Any] = lambda function: function
) -> tuple[Any, Any]:
    """`forward` and `backward` in this library. `prepare` may compile them."""

    def forward(layers: Any, signal: Any, batch: Any) -> Any:
        """The logits. Each layer keeps its `input` and its `active` output for the backward pass."""
        for index in range(len(layers)):
            layer = layers[index]
            layer.input = signal
            signal = library.affine(layer, signal, batch)
            if index + 1 < len(layers):
                layer.active = library.activate(layer, signal, batch)
                signal = library.drop_out(layer, layer.active, batch)
        return signal

    def backward(layers: Any, error: Any, batch: Any) -> None:
        """Every layer's gradient, from `error`: that of the loss at the logits."""
        for index in range(len(layers) - 1, -1, -1):
            library.take_gradient(layers[index], error, batch)
            if index:
                below = layers[index - 1]
                error = library.pass_back(layers[index], error, batch)
                error = library.through_activation(below, error, batch)
                error = library.drop_out(below, error, batch)

    return prepare(forward), prepare(backward)
