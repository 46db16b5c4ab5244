"""The weights of a stack of models in torch, with their gradient and update rule."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from raymeta.errors import UserError
from raymeta.networks.folds import Rows
from raymeta.networks.network import Layer, Network
from raymeta.networks.schedule import Schedule

MASK_OFFSETS = 2**13
BFLOAT16_COST = 15_000_000  # below this, compiling and dispatching bfloat16 kernels eats their gain

# Each takes the gradient at an activation's output, and that output.
_BACKWARD: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "relu": lambda gradient, output: gradient.mul_(output.sign()),
    "tanh": torch.ops.aten.tanh_backward.default,
    "sigmoid": torch.ops.aten.sigmoid_backward.default,
}


@contextmanager
def torch_mode() -> Iterator[None]:
    """One thread, no autograd and no denormals, which decayed weights reach. Restores all three."""
    threads = torch.get_num_threads()
    was_flushing = sys.float_info.min / 2 == 0  # torch has no getter
    if threads != 1:
        torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_flush_denormal(was_flushing)
        if threads != 1:
            torch.set_num_threads(threads)


def to_device(array: np.ndarray, device: str) -> Tensor:
    """`array` as a tensor that is only read."""
    if device != "cpu" and not torch.cuda.is_available():
        raise UserError(
            f"device is {device!r}, but torch finds no GPU. Install torch for CUDA, or use 'cpu'."
        )
    return torch.from_numpy(np.require(array, requirements="W")).to(device)  # Ray's arrays are read-only


def rows_on(rows: Rows, device: str, dtype: torch.dtype = torch.float32) -> Rows:
    inputs, targets, weights = (to_device(array, device) for array in rows)
    return Rows(inputs.to(dtype), targets, weights)


def product_type(precision: str, device: str, batch_cost: int) -> torch.dtype:
    """The type to multiply in, where a batch's forward pass takes `batch_cost` multiply-adds."""
    if precision != "auto":
        return getattr(torch, precision)
    pays = device == "cpu" and batch_cost >= BFLOAT16_COST and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if pays else torch.float32


class Stack:
    """Models of one shape. Their weights lie in one buffer, layer after layer, so an update is one operation.

    Products are taken in `dtype`, on a rounded copy if need be. Weights, updates and losses stay in float32.
    """

    def __init__(self, network: Network, vectors: Tensor, dtype: torch.dtype = torch.float32) -> None:
        self.network = network
        self.models = len(vectors)
        self.weights = torch.cat([piece.flatten() for layer in network.layers(vectors) for piece in layer])
        self.gradient = torch.empty_like(self.weights)
        self.dtype, self._rounds = dtype, dtype != torch.float32
        self._used_weights, self._found_gradient = self.weights.to(dtype), self.gradient.to(dtype)
        self.layers = self._layers_of(self._used_weights)
        self._gradients = self._layers_of(self._found_gradient)
        self._transposed = [weights.mT for weights, _ in self.layers]
        self._through_activation = _BACKWARD[network.activation]

    def _pieces(self, buffer: Tensor) -> Sequence[Tensor]:
        return buffer.split([self.models * rows * columns for rows, columns in self.network.shapes])

    def _layers_of(self, buffer: Tensor) -> list[Layer]:
        shapes = self.network.shapes
        pieces = [piece.view(-1, *shape) for piece, shape in zip(self._pieces(buffer), shapes, strict=True)]
        return list(zip(pieces[::2], pieces[1::2], strict=True))

    def vectors(self, buffer: Tensor) -> np.ndarray:
        """(models, size) from `weights`, `gradient` or a copy of either."""
        return torch.cat([piece.view(self.models, -1) for piece in self._pieces(buffer)], 1).cpu().numpy()

    def after_update(self) -> None:
        """Bring `layers` up to date with `weights`."""
        if self._rounds:
            self._used_weights.copy_(self.weights)

    def backpropagate(
        self, inputs: Tensor, targets: Tensor, weights: Tensor, masks: Sequence[Tensor | None] = ()
    ) -> Tensor:
        """Fill `gradient` for the weighted log loss of a batch, shaped as in Rows. Returns the logits."""
        tape: list[tuple[Tensor, Tensor]] = []
        logits = self.network.forward(self.layers, inputs.mT, masks, tape).float()
        error = (logits.sigmoid() if logits.shape[1] == 1 else logits.softmax(1)).sub_(targets).mul_(weights)
        if self._rounds:
            error = error.to(self.dtype)
        for index in range(len(tape), 0, -1):
            active, signal = tape[index - 1]
            self._layer_gradient(index, error, signal.mT)
            error = self._through_activation(torch.bmm(self._transposed[index], error), active)
            if masks and (mask := masks[index - 1]) is not None:
                error.mul_(mask)
        self._layer_gradient(0, error, inputs)
        if self._rounds:
            self.gradient.copy_(self._found_gradient)
        return logits

    def _layer_gradient(self, index: int, error: Tensor, inputs: Tensor) -> None:
        of_weights, of_biases = self._gradients[index]
        torch.bmm(error, inputs, out=of_weights)
        torch.sum(error, 2, keepdim=True, out=of_biases)


class Adam:
    """torch.optim.Adam's fused kernel without its wrapper, which costs more than a small network's step."""

    def __init__(self, stack: Stack, schedule: Schedule) -> None:
        self._steps = stack.weights.new_zeros((), dtype=torch.float32)
        self._one = torch.ones_like(self._steps)
        moments = [torch.zeros_like(stack.weights)], [torch.zeros_like(stack.weights)]
        self._tensors: tuple[list[Tensor], ...] = (
            [stack.weights],
            [stack.gradient],
            *moments,
            [],
            [self._steps],
        )
        self._schedule = schedule

    def step(self, rate: float) -> None:
        self._steps.add_(self._one)
        torch._fused_adam_(
            *self._tensors,
            lr=rate,
            beta1=self._schedule.momentum,
            beta2=0.999,
            weight_decay=self._schedule.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )


class Momentum:
    """SGD with momentum, as torch.optim.SGD defines it."""

    def __init__(self, stack: Stack, schedule: Schedule) -> None:
        self._weights, self._gradient = stack.weights, stack.gradient
        self._velocity = torch.zeros_like(stack.weights)
        self._schedule = schedule

    def step(self, rate: float) -> None:
        if self._schedule.weight_decay:
            self._gradient.add_(self._weights, alpha=self._schedule.weight_decay)
        torch.add(self._gradient, self._velocity, alpha=self._schedule.momentum, out=self._velocity)
        self._weights.add_(self._velocity, alpha=-rate)


class Dropout:
    """Masks cut at random offsets from one long draw a layer: fresh draws cost as much as the products."""

    def __init__(
        self, stack: Stack, rates: Sequence[float], batch_size: int, rng: np.random.Generator
    ) -> None:
        self._models, self._rng = stack.models, rng
        self._offsets: list[int] = []
        self._draws: list[tuple[Tensor | None, int]] = []
        for rate, units in zip(rates, stack.network.sizes[1:], strict=False):
            kept = (
                rng.random(stack.models * units * batch_size + MASK_OFFSETS, np.float32) >= rate
                if rate
                else None
            )
            draw = (
                None if kept is None else torch.from_numpy(kept / np.float32(1 - rate)).to(stack.layers[0][0])
            )
            self._draws.append((draw, units))

    def masks(self, rows: int) -> list[Tensor | None]:
        """A (models, units, rows) mask, or None, for each hidden layer."""
        if not self._offsets:
            self._offsets = self._rng.integers(MASK_OFFSETS, size=256).tolist()
        offset = self._offsets.pop()
        return [
            None
            if draw is None
            else draw.as_strided((self._models, units, rows), (units * rows, rows, 1), offset)
            for draw, units in self._draws
        ]
