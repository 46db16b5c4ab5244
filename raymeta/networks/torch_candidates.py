"""Different candidates in one torch stack, whose steps read nothing back from the device within an epoch."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from raymeta.networks.array_layers import Layer
from raymeta.networks.dropout import MASK_OFFSETS
from raymeta.networks.folds import Rows
from raymeta.networks.network import backward, forward, round_up
from raymeta.networks.schedule import BETA2, EPSILON
from raymeta.networks.torch_stack import GPU_BLOCK_FLOATS, loss_gradient, losses_of, to_device
from raymeta.networks.training import Epoch, Training

ALIGNMENT = 8  # floats; products are faster on layers that start at such a multiple


class _Batches(NamedTuple):
    """How the candidates' epochs are cut into steps. The tensors are (steps, candidates, rows of a batch)."""

    sizes: np.ndarray  # (candidates,)
    places: Tensor  # in the candidates' orders of rows, laid end to end
    row_factors: Tensor  # which scale the rows' weights to a batch; 0 for padding
    rows: Tensor  # (steps, candidates), without padding


class _Masks(NamedTuple):
    """The dropout draws of one layer, for all candidates."""

    runs: Tensor  # every run of a batch's length in the draws, laid end to end
    starts: Tensor  # (candidates,) where each one's draws begin
    units: Tensor  # (candidates, folds, width) the number of each unit within its own candidate


class _Factors(NamedTuple):
    """Of one update, for each candidate. Each comment gives Adam's value, and then that of SGD."""

    of_mean: Tensor  # 1 - beta 1; the momentum
    of_gradient: Tensor  # 1 - beta 2; 1
    correction: Tensor  # of the mean square's bias; unused
    rate: Tensor  # corrected for the mean's bias; as it is


class CandidateStack:
    """Each candidate's folds, trained as they would be alone: from its own weights, batches and masks.

    The candidates share their depth, activation and solver. A narrower layer is padded with units whose
    weights stay zero, a smaller batch with rows of no weight, and a shorter epoch with steps of no effect.
    """

    def __init__(self, trainings: Sequence[Training], rows: Rows, held_out: Rows) -> None:
        self._rows = rows
        self._held_out = held_out
        self._device = str(rows.inputs.device)
        self._folds, self._count = rows.inputs.shape[:2]
        self._fold_starts = self._tensor(np.arange(self._folds))[:, None] * self._count
        self._labels = torch.cat([rows.weights, rows.targets], 1).mT.flatten(0, 1).contiguous()
        inputs, *hidden, outputs = np.max([each.network.sizes for each in trainings], axis=0).tolist()
        sizes = (inputs, *(round_up(units, ALIGNMENT) for units in hidden), outputs)
        self._network = replace(trainings[0].network, sizes=sizes)
        self._is_adam = trainings[0].schedule.solver == "adam"
        self._epochs_done = 0

        self._weights = self._tensor(np.array([self._padded(each, each.vectors) for each in trainings]))
        self._mean = torch.zeros_like(self._weights)  # of the gradient
        self._square = torch.zeros_like(self._weights)
        self._saved = self._weights.clone()
        held_out_rows = held_out.inputs.shape[1]
        self._saved_logits = self._weights.new_zeros((len(trainings), self._folds, outputs, held_out_rows))
        self._lay_out(trainings)

    def keep(self, indices: Sequence[int]) -> None:
        """Go on with only these candidates."""
        kept = self._tensor(np.array(indices))
        self._weights, self._mean, self._square = self._weights[kept], self._mean[kept], self._square[kept]
        self._saved, self._saved_logits = self._saved[kept], self._saved_logits[kept]
        self._lay_out([self.trainings[index] for index in indices])

    def start_epoch(self, epochs: Sequence[Epoch]) -> None:
        """Set off an epoch of each candidate. On a GPU this returns before they have run."""
        steps = len(self._batches.places)
        offsets = np.zeros((steps, len(epochs)), np.int64)
        for index, epoch in enumerate(epochs):
            offsets[: len(epoch.offsets), index] = epoch.offsets
        orders = self._tensor(np.array([epoch.order for epoch in epochs]))
        picked = orders.flatten()[self._batches.places]
        mask_offsets = self._tensor(offsets)
        factors = self._tensor(self._update_factors(epochs, steps))[..., None, None]
        self._loss = self._weights.new_zeros(len(epochs))
        for step in range(steps):
            self._cut_masks(mask_offsets[step], self._batches.rows[step])
            self._take_gradient(picked[step], self._batches.row_factors[step])
            self._update(_Factors(*factors[step]))
        self._epochs_done += 1

    def losses(self) -> tuple[np.ndarray, np.ndarray]:
        """The epoch's (candidates,) training losses, and the (candidates, folds) validation losses."""
        candidates = len(self.trainings)
        block_rows = max(1, GPU_BLOCK_FLOATS // (candidates * self._folds * max(self._network.sizes)))
        blocks = self._held_out.inputs.split(block_rows, 1)
        logits = torch.cat(
            [forward(self._layers, each.repeat(candidates, 1, 1).mT, None) for each in blocks], 2
        )
        self._logits = logits.view_as(self._saved_logits)
        targets = self._held_out.targets.repeat(candidates, 1, 1)
        losses = losses_of(self._network.loss, logits, targets).view_as(self._logits) * self._held_out.weights
        training = self._loss.cpu().numpy() / self._folds * self._batches.sizes / self._count
        return training, losses.sum((2, 3)).cpu().numpy().astype(float)

    def save(self, indices: Sequence[int]) -> None:
        """Remember these candidates' weights, and the logits behind their latest `losses`."""
        chosen = self._tensor(np.array(indices, np.int64))
        self._saved[chosen] = self._weights[chosen]
        self._saved_logits[chosen] = self._logits[chosen]

    def saved(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """A candidate's remembered (folds, size) weights and (folds, outputs, rows) logits."""
        padded = [
            piece for layer in self._network.layers(self._saved[index].cpu().numpy()) for piece in layer
        ]
        pieces = []
        for piece, (rows, columns) in zip(padded, self.trainings[index].network.shapes, strict=True):
            pieces.append(piece[:, :rows, :columns].reshape(self._folds, -1))
        return np.hstack(pieces), self._saved_logits[index].cpu().numpy().copy()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return to_device(array, self._device)

    def _padded(self, training: Training, vectors: np.ndarray) -> np.ndarray:
        padded = np.zeros((self._folds, round_up(self._network.size, ALIGNMENT)), np.float32)
        for layer, own in zip(self._network.layers(padded), training.network.layers(vectors), strict=True):
            for piece, values in zip(layer, own, strict=True):
                piece[:, : values.shape[1], : values.shape[2]] = values
        return padded

    def _lay_out(self, trainings: Sequence[Training]) -> None:
        """Make all that depends on which candidates are in the stack."""
        self.trainings = list(trainings)
        self._gradient = torch.zeros_like(self._weights)
        weights = self._network.layers(self._weights.flatten(0, 1))
        gradients = self._network.layers(self._gradient.flatten(0, 1))
        self._layers = [
            Layer(*own, self._network.activation, *gradient)
            for own, gradient in zip(weights, gradients, strict=True)
        ]
        decays = np.array([each.schedule.weight_decay for each in trainings], np.float32)
        self._decays = self._tensor(decays)[:, None, None]
        self._is_real: Tensor | None = None
        if self._network.activation == "sigmoid":  # where a padding unit gives 0.5, and so has a gradient
            is_real = [self._padded(each, np.ones_like(each.vectors))[:1] for each in trainings]
            self._is_real = self._tensor(np.array(is_real))
        self._batches = self._cut_batches()
        self._masks = [self._masks_of(layer) for layer in range(len(self._layers))]

    def _cut_batches(self) -> _Batches:
        sizes = np.minimum([each.schedule.batch_size for each in self.trainings], self._count)
        steps = self._tensor(np.arange(math.ceil(self._count / sizes.min())))[:, None, None]
        own_size = self._tensor(sizes)[:, None]
        within_batch = self._tensor(np.arange(sizes.max()))
        within_epoch = steps * own_size + within_batch
        is_used = (within_batch < own_size) & (within_epoch < self._count)
        order_starts = self._tensor(np.arange(len(sizes)))[:, None] * self._count
        row_factors = is_used * (self._count / own_size).float()
        return _Batches(sizes, within_epoch * is_used + order_starts, row_factors, is_used.sum(2))

    def _masks_of(self, layer: int) -> _Masks | None:
        if all(each.draws[layer] is None for each in self.trainings):
            return None
        batch_rows = int(self._batches.sizes.max())
        keep_all = np.ones(MASK_OFFSETS + batch_rows, np.float32)
        numbers = np.zeros((len(self.trainings), self._folds, self._network.sizes[layer + 1]), np.int64)
        draws = []
        for index, training in enumerate(self.trainings):
            own = training.draws[layer]
            draws.append(keep_all if own is None else own)
            if own is not None:
                units = training.network.sizes[layer + 1]
                numbers[index, :, :units] = np.arange(self._folds * units).reshape(-1, units)
        starts = np.cumsum([0, *map(len, draws[:-1])])
        runs = self._tensor(np.concatenate([*draws, keep_all])).unfold(0, batch_rows, 1)
        return _Masks(runs, self._tensor(starts), self._tensor(numbers))

    def _update_factors(self, epochs: Sequence[Epoch], steps: int) -> np.ndarray:
        """(steps, fields of _Factors, candidates). A step past a candidate's last changes nothing."""
        factors = np.zeros((steps, len(_Factors._fields), len(epochs)), np.float32)
        factors[:, 0] = 0 if self._is_adam else 1
        for index, (training, epoch) in enumerate(zip(self.trainings, epochs, strict=True)):
            own_steps = len(epoch.offsets)
            momentum = training.schedule.momentum
            columns: tuple[float | np.ndarray, ...]
            if self._is_adam:
                step = self._epochs_done * own_steps + np.arange(1, own_steps + 1)
                columns = 1 - momentum, 1 - BETA2, 1 / (1 - BETA2**step), epoch.rate / (1 - momentum**step)
            else:
                columns = momentum, 1, 0, epoch.rate
            factors[:own_steps, :, index] = np.column_stack(np.broadcast_arrays(*columns))
        return factors

    def _cut_masks(self, offsets: Tensor, batch_rows: Tensor) -> None:
        for layer, masks in zip(self._layers, self._masks, strict=True):
            if masks is not None:
                starts = (masks.starts + offsets)[:, None, None]
                places = torch.addcmul(starts, masks.units, batch_rows[:, None, None])
                layer.draws = masks.runs[places.flatten()].flatten()

    def _take_gradient(self, picked: Tensor, row_factors: Tensor) -> None:
        """Of the loss on the (candidates, rows) `picked` rows of each fold."""
        candidates, size = picked.shape
        in_all_folds = (picked[:, None] + self._fold_starts).flatten()
        inputs = self._rows.inputs.flatten(0, 1).index_select(0, in_all_folds).unflatten(0, (-1, size)).mT
        labels = self._labels.index_select(0, in_all_folds).unflatten(0, (-1, size)).mT
        weights = (labels[:, 0].view(candidates, -1, size) * row_factors[:, None]).view(-1, 1, size)
        targets = labels[:, 1:]
        logits = forward(self._layers, inputs, 0)
        losses = losses_of(self._network.loss, logits, targets) * weights
        self._loss += losses.reshape(candidates, -1).sum(1)
        backward(self._layers, loss_gradient(self._network.loss, logits, targets).mul_(weights), 0)

    def _update(self, factors: _Factors) -> None:
        """torch.optim's Adam or SGD, which could not give each candidate settings of its own."""
        gradient = self._gradient.addcmul_(self._weights, self._decays)
        if self._is_real is not None:
            gradient.mul_(self._is_real)
        if self._is_adam:
            self._mean.lerp_(gradient, factors.of_mean)
            self._square.lerp_(gradient.square_(), factors.of_gradient)
            spread = (self._square * factors.correction).sqrt_().add_(EPSILON)
            self._weights.addcdiv_(self._mean * factors.rate, spread, value=-1)
        else:
            self._mean.mul_(factors.of_mean).addcmul_(gradient, factors.of_gradient)
            self._weights.addcmul_(self._mean, factors.rate, value=-1)
