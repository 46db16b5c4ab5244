"""A stack of models in torch: each layer of all models is one batched product."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from raymeta.errors import UserError
from raymeta.networks.array_layers import Layer
from raymeta.networks.folds import Rows
from raymeta.networks.heads import LARGEST_LOG_HAZARD
from raymeta.networks.network import BLOCK_FLOATS, Network, backward, forward
from raymeta.networks.schedule import Schedule
from raymeta.networks.torch_solvers import Adam, Momentum

GPU_BLOCK_FLOATS = 2**27
GATHER_FLOATS = 2**18  # shuffled rows are copied out this many values at a time


@contextmanager
def torch_mode(device: str = "cpu") -> Iterator[None]:
    """One thread, no autograd and no denormals, which decayed weights reach. Restores all three."""
    if device != "cpu" and not torch.cuda.is_available():
        raise UserError(
            f"device is {device!r}, but torch finds no GPU. Install torch for CUDA, or use 'cpu'."
        )
    on_device = nullcontext() if device == "cpu" else torch.cuda.device(device)
    threads = torch.get_num_threads()
    was_flushing = sys.float_info.min / 2 == 0  # torch has no getter
    if threads != 1:
        torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with torch.inference_mode(), on_device:
            yield
    finally:
        torch.set_flush_denormal(was_flushing)
        if threads != 1:
            torch.set_num_threads(threads)


def to_device(array: np.ndarray, device: str) -> Tensor:
    """`array` as a tensor that is only read."""
    return torch.from_numpy(np.require(array, requirements="W")).to(device)  # Ray's arrays are read-only


@contextmanager
def open_torch_stack(
    network: Network, vectors: np.ndarray, device: str, precision: str
) -> Iterator["TorchStack"]:
    with torch_mode(device):
        yield TorchStack(network, vectors, device, getattr(torch, precision))


class TorchStack:
    """A Stack whose weights lie in one buffer, layer after layer, so that an update is one operation.

    Products are taken in `dtype`, on a rounded copy if need be. Weights, updates and losses stay in float32.
    """

    def __init__(self, network: Network, vectors: np.ndarray, device: str, dtype: torch.dtype) -> None:
        self._network = network
        self._models = len(vectors)
        self._device = device
        self._dtype = dtype
        given = network.layers(to_device(np.asarray(vectors, np.float32), device))
        self._weights = torch.cat([piece.flatten() for layer in given for piece in layer])
        self._saved = self._weights
        self._gradient = torch.empty_like(self._weights)
        self._used_weights = self._weights.to(dtype)
        self._found_gradient = self._gradient.to(dtype)
        used, found = self._pieces(self._used_weights), self._pieces(self._found_gradient)
        self._layers = [
            Layer(used[n], used[n + 1], network.activation, found[n], found[n + 1])
            for n in range(0, len(used), 2)
        ]

    def _pieces(self, buffer: Tensor) -> list[Tensor]:
        shapes = self._network.shapes
        pieces = buffer.split([self._models * rows * columns for rows, columns in shapes])
        return [piece.view(-1, *shape) for piece, shape in zip(pieces, shapes, strict=True)]

    def take(self, rows: Rows) -> Rows:
        inputs, targets, weights = (to_device(array, self._device) for array in rows)
        return Rows(inputs.to(self._dtype), targets, weights)

    def start(self, schedule: Schedule, draws: Sequence[np.ndarray | None]) -> None:
        self._batch_size = schedule.batch_size
        solver = Adam if schedule.solver == "adam" else Momentum
        self._solver = solver(self._weights, self._gradient, schedule)
        for layer, drawn in zip(self._layers, draws, strict=True):
            layer.draws = None if drawn is None else to_device(drawn, self._device).to(self._dtype)

    def train_epoch(self, table: Rows, order: np.ndarray, offsets: np.ndarray, rate: float) -> float:
        size = min(self._batch_size, len(order))
        gathered = size * max(1, GATHER_FLOATS // (size * table.inputs.shape[2]))
        remaining = iter(offsets.tolist())
        losses = []
        for picked in to_device(order, self._device).split(gathered):
            part = Rows(table.inputs[:, picked], table.targets[..., picked], table.weights[..., picked])
            batches = part._replace(weights=part.weights * (len(order) / size)).blocks(size)
            logits = [self._step(batch, next(remaining), rate) for batch in batches]
            losses.append(self._loss(torch.cat(logits, 2), part).mean())
        return sum(torch.stack(losses).tolist())  # the epoch's only wait for the device

    def _step(self, batch: Rows, offset: int, rate: float) -> Tensor:
        logits = self._forward(batch, offset)
        errors = loss_gradient(self._network.loss, logits, batch.targets)
        backward(self._layers, errors.mul_(batch.weights).to(self._dtype), offset)
        self._gradient.copy_(self._found_gradient)  # in float32 these are one tensor, and nothing is copied
        self._solver.step(rate)
        self._used_weights.copy_(self._weights)
        return logits

    def _forward(self, rows: Rows, offset: int | None = None) -> Tensor:
        return forward(self._layers, rows.inputs.expand(self._models, -1, -1).mT, offset).float()

    def _loss(self, logits: Tensor, rows: Rows) -> Tensor:
        return (losses_of(self._network.loss, logits, rows.targets) * rows.weights).sum((1, 2))

    def _blocks(self, table: Rows) -> Iterator[Rows]:
        floats = BLOCK_FLOATS if self._device == "cpu" else GPU_BLOCK_FLOATS
        return table.blocks(self._network.block_rows(self._models, floats))

    def score(self, table: Rows, measure: str = "loss") -> np.ndarray:
        of_block = self._loss if measure == "loss" else _error_rate
        values = torch.stack([of_block(self._forward(block), block) for block in self._blocks(table)])
        return values.sum(0).cpu().numpy().astype(float)

    def logits(self, table: Rows) -> np.ndarray:
        return torch.cat([self._forward(block) for block in self._blocks(table)], 2).cpu().numpy()

    def save(self) -> None:
        self._saved = self._weights.clone()

    def restore(self) -> None:
        self._weights.copy_(self._saved)
        self._used_weights.copy_(self._weights)

    def vectors(self) -> np.ndarray:
        return torch.cat([piece.flatten(1) for piece in self._pieces(self._weights)], 1).cpu().numpy()

    def gradient(self) -> np.ndarray:
        return self._gradient.cpu().numpy()


def losses_of(kind: str, logits: Tensor, targets: Tensor) -> Tensor:
    if kind == "squared":
        return (logits - targets).square() / 2
    if kind == "hazard":
        beyond = 1 + (logits - LARGEST_LOG_HAZARD).relu()
        return _expected_events(logits, targets) * beyond - (targets > 0) * logits
    if logits.shape[1] == 1:
        return functional.softplus(logits) - logits * targets
    return -logits.log_softmax(1) * targets


def loss_gradient(kind: str, logits: Tensor, targets: Tensor) -> Tensor:
    if kind == "squared":
        return logits - targets
    if kind == "hazard":
        return _expected_events(logits, targets).sub_((targets > 0).float())
    return (logits.sigmoid() if logits.shape[1] == 1 else logits.softmax(1)).sub_(targets)


def _expected_events(logits: Tensor, targets: Tensor) -> Tensor:
    return logits.clamp(max=LARGEST_LOG_HAZARD).exp_().mul_(targets.abs())


def _error_rate(logits: Tensor, rows: Rows) -> Tensor:
    if logits.shape[1] == 1:
        wrong = (logits > 0) != (rows.targets > 0)
    else:
        wrong = logits.argmax(1, keepdim=True) != rows.targets.argmax(1, keepdim=True)
    return (wrong * rows.weights).sum((1, 2))
