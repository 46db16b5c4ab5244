"""A network's shape and its forward pass, for a stack of models, in NumPy or torch.

Signals are (models, units, rows). Rows come last, as layers are often too narrow to fill a vector register.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from raymeta.networks.folds import Array, Rows

ACTIVATIONS = ("relu", "tanh", "sigmoid")
CPU_BLOCK = 2**18  # floats in one layer's signal, so that it stays in the cache
GPU_BLOCK = 2**27
MIN_BLOCK_ROWS = 128

Layer = tuple[Array, Array]  # weights (models, outputs, inputs) and biases (models, outputs, 1)


class Library(NamedTuple):
    """The few operations that NumPy and torch spell differently. Activations work in place."""

    module: Any
    affine: Callable[[Array, Array, Array], Array]
    relu: Callable[[Array], Array]
    tanh: Callable[[Array], Array]
    sigmoid: Callable[[Array], Array]


def _affine(biases: np.ndarray, weights: np.ndarray, signal: np.ndarray) -> np.ndarray:
    if signal.strides[0] == 0:  # every model reads the same rows, so one large product does for all
        result = (weights.reshape(-1, weights.shape[2]) @ signal[0]).reshape(*weights.shape[:2], -1)
    else:
        result = weights @ signal
    result += biases
    return result


def _sigmoid(signal: np.ndarray) -> np.ndarray:
    signal *= 0.5  # through tanh, which cannot overflow
    np.tanh(signal, out=signal)
    signal += 1
    signal *= 0.5
    return signal


NUMPY = Library(np, _affine, lambda x: x.clip(0, np.inf, out=x), lambda x: np.tanh(x, out=x), _sigmoid)


@functools.cache
def _torch_library() -> Library:
    import torch

    return Library(torch, torch.baddbmm, torch.relu_, torch.tanh_, torch.sigmoid_)


def library_of(array: Array) -> Library:
    return NUMPY if isinstance(array, np.ndarray) else _torch_library()


@dataclass(frozen=True)
class Network:
    """Dense layers of `sizes` units, inputs first. A model is a vector: each layer's weights, then biases."""

    sizes: tuple[int, ...]
    activation: str = "relu"

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """The shape of each piece of a vector."""
        return [shape for fan_in, units in pairwise(self.sizes) for shape in ((units, fan_in), (units, 1))]

    @property
    def size(self) -> int:
        """The length of a vector."""
        return sum(rows * columns for rows, columns in self.shapes)

    def layers(self, vectors: Array) -> list[Layer]:
        """Views of (models, size) `vectors`."""
        pieces, start = [], 0
        for rows, columns in self.shapes:
            pieces.append(vectors[:, start : start + rows * columns].reshape(-1, rows, columns))
            start += rows * columns
        return list(zip(pieces[::2], pieces[1::2], strict=True))

    def random_vectors(self, models: int, rng: np.random.Generator) -> np.ndarray:
        """(models, size) starting points, uniform within 1 / sqrt(fan-in) as in torch.nn.Linear."""
        vectors = rng.random((models, self.size), np.float32)
        vectors -= 0.5
        for weights, biases in self.layers(vectors):
            span = 2 / weights.shape[2] ** 0.5
            weights *= span
            biases *= span
        return vectors

    def narrowed(self, vectors: np.ndarray, columns: int) -> np.ndarray:
        """`vectors` for the same network on only its first `columns` inputs."""
        first = self.layers(vectors)[0][0]
        return np.hstack([first[..., :columns].reshape(len(vectors), -1), vectors[:, first[0].size :]])

    def forward(
        self,
        layers: Sequence[Layer],
        signal: Array,
        masks: Sequence[Array | None] = (),
        tape: list[tuple[Array, Array]] | None = None,
    ) -> Array:
        """(models, outputs, rows) logits for the (models, columns, rows) `signal`.

        `masks` has a dropout mask, or None, for each hidden layer. `tape` receives each hidden layer's
        output before and after its mask.
        """
        library = library_of(signal)
        activate = getattr(library, self.activation)
        for index, (weights, biases) in enumerate(layers[:-1]):
            signal = active = activate(library.affine(biases, weights, signal))
            if masks and masks[index] is not None:
                signal = active * masks[index]
            if tape is not None:
                tape.append((active, signal))
        weights, biases = layers[-1]
        return library.affine(biases, weights, signal)

    def logits(self, layers: Sequence[Layer], inputs: Array) -> Array:
        """(models, outputs, rows) for (models or 1, rows, columns) `inputs`, without dropout."""
        xp, models = library_of(inputs).module, len(layers[0][0])
        signal = (
            inputs.mT if len(inputs) == models else xp.broadcast_to(inputs.mT, (models, *inputs.mT.shape[1:]))
        )
        size, rows = self.block_rows(models, inputs), inputs.shape[1]
        if rows <= size:
            return self.forward(layers, signal)
        return xp.concatenate(
            [self.forward(layers, signal[..., i : i + size]) for i in range(0, rows, size)], 2
        )

    def block_rows(self, models: int, inputs: Array) -> int:
        """How many rows to pass forward at once."""
        floats = GPU_BLOCK if getattr(inputs, "is_cuda", False) else CPU_BLOCK
        return max(MIN_BLOCK_ROWS, floats // (models * max(self.sizes[1:])) // 16 * 16)


def log_loss(logits: Array, rows: Rows) -> Array:
    """(models,) weighted cross-entropy."""
    xp = library_of(logits).module
    if logits.shape[1] == 1:
        losses = xp.log(xp.exp(-abs(logits)) + 1) + (logits.clip(0, np.inf) - logits * rows.targets)
    else:
        shifted = logits - xp.amax(logits, 1, keepdims=True)
        losses = xp.log(xp.exp(shifted).sum(1, keepdims=True)) - (shifted * rows.targets).sum(
            1, keepdims=True
        )
    return (losses * rows.weights).sum((1, 2))


def error_rate(logits: Array, rows: Rows) -> Array:
    """(models,) weighted share of rows whose most probable class is the wrong one."""
    if logits.shape[1] == 1:
        wrong = (logits > 0) != (rows.targets > 0)
    else:
        wrong = (logits.argmax(1) != rows.targets.argmax(1))[:, None]
    return (wrong * rows.weights).sum((1, 2))


def probabilities(logits: np.ndarray) -> np.ndarray:
    """(models, rows, classes) for (models, outputs, rows) logits."""
    scores = logits.astype(float)
    if scores.shape[1] == 1:
        scores = np.concatenate([np.zeros_like(scores), scores], axis=1)
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return (odds / odds.sum(axis=1, keepdims=True)).mT
