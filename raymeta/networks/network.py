"""A network's shape, the layout of its weights, and its logits."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from raymeta.networks import array_layers
from raymeta.networks.folds import Array
from raymeta.networks.passes import passes_of

ACTIVATIONS = ("relu", "tanh", "sigmoid")
MEASURES = ("loss", "error")  # the weighted loss, and the weighted share of wrong classes
BLOCK_FLOATS = 2**18  # in one layer's signal, so that it stays in the cache
MIN_BLOCK_ROWS = 128
UNIT_COST = 16  # a unit's bias and activation, in multiply-adds
TRAINING_PASSES = 3  # an epoch costs about three forward passes

forward, backward = passes_of(array_layers)


@dataclass(frozen=True)
class Network:
    """Dense layers of `sizes` units, inputs first. A model is a vector: each layer's weights, then biases."""

    sizes: tuple[int, ...]
    activation: str = "relu"
    loss: str = "log"  # among heads.LOSSES

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        """The shape of each piece of a vector."""
        return [shape for fan_in, units in pairwise(self.sizes) for shape in ((units, fan_in), (units, 1))]

    @cached_property
    def size(self) -> int:
        """The length of a vector."""
        return sum(rows * columns for rows, columns in self.shapes)

    @property
    def cost(self) -> int:
        """About how many multiply-adds it takes to pass one row forward."""
        return self.size + UNIT_COST * sum(self.sizes[1:])

    def layers(self, vectors: Array) -> list[tuple[Array, Array]]:
        """Views of `vectors`: weights (models, units, inputs) and biases (models, units, 1)."""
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

    def logits(self, vectors: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """(models, outputs, rows) for (models, size) `vectors` and (rows, columns) `inputs`."""
        layers = [array_layers.Layer(*each, self.activation) for each in self.layers(vectors)]
        size = self.block_rows(len(vectors), BLOCK_FLOATS)
        blocks = (inputs[start : start + size].T for start in range(0, len(inputs), size))
        return np.concatenate([forward(layers, block, None) for block in blocks], 2)

    def block_rows(self, models: int, floats: int) -> int:
        """How many rows to pass forward at once, for signals of this many floats."""
        return max(MIN_BLOCK_ROWS, floats // (models * max(self.sizes[1:])) // 16 * 16)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
