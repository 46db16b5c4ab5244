"""Different candidates in one torch stack, whose steps need nothing from the host within an epoch."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from raymeta.networks.array_layers import Layer
from raymeta.networks.dropout import MASK_OFFSETS
from raymeta.networks.folds import Rows
from raymeta.networks.network import backward, forward
from raymeta.networks.schedule import BETA2, EPSILON
from raymeta.networks.torch_graph import replayable
from raymeta.networks.torch_stack import GPU_BLOCK_FLOATS, loss_gradient, losses_of, to_device
from raymeta.networks.training import Epoch, Training

ALIGNMENT = 8  # floats; products are faster on layers that start at such a multiple


class CandidateStack:
    """Each candidate's folds, trained as they would be alone: from its own weights, batches and masks.

    The candidates share their depth, activation and solver. A narrower layer is padded with units whose
    weights stay zero, a smaller batch with rows of no weight, and a shorter epoch with steps of no effect.
    All that a step needs lies on the device in arrays with one entry a step, and a counter there picks it.
    """

    # Set by `_lay_out`, whenever the candidates change.
    _layers: list[Layer]
    _batch_sizes: np.ndarray
    _places: Tensor
    _picked: Tensor
    _offsets: Tensor
    _factors: Tensor
    _counter: Tensor
    _loss: Tensor
    _replay: Callable[[], None] | None

    def __init__(self, trainings: Sequence[Training], rows: Rows, held_out: Rows) -> None:
        self._rows, self._held_out, self._device = rows, held_out, str(rows.inputs.device)
        self._folds, self._count = rows.inputs.shape[:2]
        self._labels = torch.cat([rows.weights, rows.targets], 1).mT.flatten(0, 1).contiguous()
        first, *hidden, last = np.max([each.network.sizes for each in trainings], axis=0).tolist()
        self._network = replace(trainings[0].network, sizes=(first, *map(_aligned, hidden), last))
        self._is_adam = trainings[0].schedule.solver == "adam"
        weights = self._tensor(np.array([self._padded(each, each.vectors) for each in trainings]))
        shape = len(trainings), self._folds, last, held_out.inputs.shape[1]
        self._weights, self._saved, self._saved_logits = weights, weights.clone(), weights.new_zeros(shape)
        self._mean, self._square = torch.zeros_like(weights), torch.zeros_like(weights)  # of the gradient
        self._epochs_done = 0
        self._lay_out(trainings)

    def keep(self, indices: Sequence[int]) -> None:
        """Go on with only these candidates."""
        kept = self._tensor(np.array(indices))
        self._weights, self._mean, self._square = self._weights[kept], self._mean[kept], self._square[kept]
        self._saved, self._saved_logits = self._saved[kept], self._saved_logits[kept]
        self._lay_out([self.trainings[index] for index in indices])

    def start_epoch(self, epochs: Sequence[Epoch]) -> None:
        """Set off an epoch of each candidate. On a GPU this returns before they have run."""
        steps, candidates, _ = self._places.shape
        offsets = np.zeros((steps, candidates), np.int64)
        factors = np.zeros((steps, 4, candidates), np.float32)
        factors[:, 0] = not self._is_adam  # so that a step past the candidate's last changes nothing
        for index, (training, epoch) in enumerate(zip(self.trainings, epochs, strict=True)):
            own, momentum = len(epoch.offsets), training.schedule.momentum
            offsets[:own, index] = epoch.offsets
            columns: tuple[float | np.ndarray, ...]
            if self._is_adam:
                step = self._epochs_done * own + np.arange(1, own + 1)
                columns = 1 - momentum, 1 - BETA2, 1 / (1 - BETA2**step), epoch.rate / (1 - momentum**step)
            else:
                columns = momentum, 1, 0, epoch.rate
            factors[:own, :, index] = np.column_stack(np.broadcast_arrays(*columns))
        orders = self._tensor(np.array([epoch.order for epoch in epochs]))
        self._picked.copy_(orders.flatten()[self._places])
        self._offsets.copy_(self._tensor(offsets))
        self._factors.copy_(self._tensor(factors))
        self._counter.zero_()
        self._loss.zero_()
        if self._replay is None:
            state = self._weights, self._mean, self._square, self._loss, self._counter
            self._replay = replayable(self._step, state, min(steps, 2))
        for _ in range(steps):
            self._replay()
        self._epochs_done += 1

    def losses(self) -> tuple[np.ndarray, np.ndarray]:
        """The epoch's (candidates,) training losses, and the (candidates, folds) validation losses."""
        candidates, blocks = len(self.trainings), []
        size = max(1, GPU_BLOCK_FLOATS // (candidates * self._folds * max(self._network.sizes)))
        for inputs in self._held_out.inputs.split(size, 1):
            blocks.append(forward(self._layers, inputs.repeat(candidates, 1, 1).mT, None))
        logits = torch.cat(blocks, 2)
        targets = self._held_out.targets.repeat(candidates, 1, 1)
        self._logits = logits.view_as(self._saved_logits)
        losses = losses_of(self._network.loss, logits, targets).view_as(self._logits) * self._held_out.weights
        training = self._loss.cpu().numpy() / self._folds * self._batch_sizes / self._count
        return training, losses.sum((2, 3)).cpu().numpy().astype(float)

    def save(self, indices: Sequence[int]) -> None:
        """Remember these candidates' weights, and the logits behind their latest `losses`."""
        chosen = self._tensor(np.array(indices, np.int64))
        self._saved[chosen], self._saved_logits[chosen] = self._weights[chosen], self._logits[chosen]

    def saved(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """A candidate's remembered (folds, size) weights and (folds, outputs, rows) logits."""
        network, padded = self.trainings[index].network, self._saved[index].cpu().numpy()
        pieces = (piece for layer in self._network.layers(padded) for piece in layer)
        own = (
            piece[:, :rows, :columns] for piece, (rows, columns) in zip(pieces, network.shapes, strict=True)
        )
        vectors = np.hstack([piece.reshape(self._folds, -1) for piece in own])
        return vectors, self._saved_logits[index].cpu().numpy().copy()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return to_device(array, self._device)

    def _padded(self, training: Training, vectors: np.ndarray) -> np.ndarray:
        padded = np.zeros((self._folds, _aligned(self._network.size)), np.float32)
        for layer, own in zip(self._network.layers(padded), training.network.layers(vectors), strict=True):
            for piece, values in zip(layer, own, strict=True):
                piece[:, : values.shape[1], : values.shape[2]] = values
        return padded

    def _lay_out(self, trainings: Sequence[Training]) -> None:
        """Make all that depends on which candidates are in the stack."""
        self.trainings, self._replay = list(trainings), None
        self._gradient = torch.zeros_like(self._weights)
        weights, gradients = (self._network.layers(v.flatten(0, 1)) for v in (self._weights, self._gradient))
        pairs = zip(weights, gradients, strict=True)
        self._layers = [Layer(*own, self._network.activation, *gradient) for own, gradient in pairs]
        decays = np.array([each.schedule.weight_decay for each in trainings], np.float32)
        self._decays, self._real = self._tensor(decays)[:, None, None], None
        if self._network.activation == "sigmoid":  # where a padding unit gives 0.5, and so has a gradient
            real = [self._padded(each, np.ones_like(each.vectors))[:1] for each in trainings]
            self._real = self._tensor(np.array(real))

        sizes = self._batch_sizes = np.minimum([each.schedule.batch_size for each in trainings], self._count)
        steps, size = math.ceil(self._count / sizes.min()), int(sizes.max())
        own, within = self._tensor(sizes)[:, None], self._tensor(np.arange(size))
        places = self._tensor(np.arange(steps))[:, None, None] * own + within  # (steps, candidates, rows)
        used = (within < own) & (places < self._count)
        self._places = places * used + self._tensor(np.arange(len(trainings)))[:, None] * self._count
        self._row_factors, self._batch_rows = used * (self._count / own).float(), used.sum(2)
        self._fold_starts = self._tensor(np.arange(self._folds))[:, None] * self._count
        self._masks = [self._mask_table(index, size) for index in range(len(self._layers))]

        self._picked, self._offsets = torch.zeros_like(places), torch.zeros_like(self._batch_rows)
        self._factors = self._weights.new_zeros((steps, 4, len(trainings)))
        self._counter, self._loss = places.new_zeros(1), self._weights.new_zeros(len(trainings))

    def _mask_table(self, layer: int, size: int) -> tuple[Tensor, Tensor, Tensor] | None:
        """Every run of `size` draws, where each candidate's draws begin, and the numbers of its units."""
        if all(each.draws[layer] is None for each in self.trainings):
            return None
        ones, width = np.ones(MASK_OFFSETS + size, np.float32), self._network.sizes[layer + 1]
        draws = [ones if (own := each.draws[layer]) is None else own for each in self.trainings]
        numbers = np.zeros((len(draws), self._folds, width), np.int64)
        for index, each in enumerate(self.trainings):
            if each.draws[layer] is not None:
                units = each.network.sizes[layer + 1]
                numbers[index, :, :units] = np.arange(self._folds * units).reshape(-1, units)
        starts = np.cumsum([0, *map(len, draws[:-1])])
        runs = self._tensor(np.concatenate([*draws, ones])).unfold(0, size, 1)
        return runs, self._tensor(starts), self._tensor(numbers)

    def _now(self, by_step: Tensor) -> Tensor:
        return by_step.index_select(0, self._counter)[0]

    def _step(self) -> None:
        candidates, size = self._places.shape[1:]
        picked = (self._now(self._picked)[:, None] + self._fold_starts).flatten()
        inputs = self._rows.inputs.flatten(0, 1).index_select(0, picked).unflatten(0, (-1, size)).mT
        labels = self._labels.index_select(0, picked).unflatten(0, (-1, size)).mT
        weights = labels[:, 0].view(candidates, -1, size) * self._now(self._row_factors)[:, None]
        weights, targets = weights.view(-1, 1, size), labels[:, 1:]
        if any(self._masks):
            self._cut_masks()
        logits = forward(self._layers, inputs, 0)
        self._loss += (
            (losses_of(self._network.loss, logits, targets) * weights).reshape(candidates, -1).sum(1)
        )
        backward(self._layers, loss_gradient(self._network.loss, logits, targets).mul_(weights), 0)
        self._update(*self._now(self._factors)[..., None, None])
        self._counter += 1

    def _cut_masks(self) -> None:
        offsets, rows = self._now(self._offsets), self._now(self._batch_rows)[:, None, None]
        for layer, table in zip(self._layers, self._masks, strict=True):
            if table:
                runs, starts, numbers = table
                places = torch.addcmul((starts + offsets)[:, None, None], numbers, rows)
                layer.draws = runs[places.flatten()].flatten()

    def _update(self, first: Tensor, second: Tensor, correction: Tensor, rate: Tensor) -> None:
        """torch.optim's Adam or SGD, from the four factors of each candidate that `start_epoch` made."""
        gradient = self._gradient.addcmul_(self._weights, self._decays)
        if self._real is not None:
            gradient.mul_(self._real)
        if self._is_adam:
            self._mean.lerp_(gradient, first)
            self._square.lerp_(gradient.square_(), second)
            spread = (self._square * correction).sqrt_().add_(EPSILON)
            self._weights.addcdiv_(self._mean * rate, spread, value=-1)
        else:
            self._mean.mul_(first).addcmul_(gradient, second)
            self._weights.addcmul_(self._mean, rate, value=-1)


def _aligned(count: int) -> int:
    return -(-count // ALIGNMENT) * ALIGNMENT
