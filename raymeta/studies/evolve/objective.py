"""The user's loss as a function of points: one at a time, or many in one call under `torch.vmap`."""

import logging
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from raymeta.engine.workers import running_task
from raymeta.errors import UserError
from raymeta.studies.evolve.records import Points
from raymeta.studies.evolve.side_effects import Buffers, attributes_kept, generators_kept, seed_generators
from raymeta.studies.evolve.weights import Weights
from raymeta.values import as_numbers

logger = logging.getLogger(__name__)

Loss = Callable[[Any], Any]
CELLS_AT_ONCE = 2**18  # of a population that is evaluated one by one
VMAP_REFUSALS = ("vmap", "doesn't have storage")  # torch has no type of error for these


class Objective:
    """Values are lower where better, and infinite where the loss is NaN. Use it inside `evaluating`.

    Every call of the loss meets the same buffers, and global generators that were just seeded. Candidates
    that share a seed thus meet the same dropout masks, rows or episodes, and differ only by their weights.

    Attributes
    ----------
    batch : the most points in one call of the loss.
    """

    def __init__(self, module: nn.Module, loss: Loss, sign: int) -> None:
        self.module = module
        self.weights = Weights(module)
        self.batch = 1
        self._bound = _BoundLoss(module, loss)
        self._places = _places(module)
        self._sign = sign
        self._default_dtype = torch.get_default_dtype()
        self._buffers = Buffers(module)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Set torch up alike in every process. Afterwards, all but the weights is as it was."""
        with generators_kept(self.weights.accelerators), torch.no_grad(), ExitStack() as undo:
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            undo.callback(torch.set_default_dtype, torch.get_default_dtype())
            undo.callback(self._buffers.restore, check_all=True)
            for layer in self.module.modules():  # the loss may call eval()
                undo.callback(setattr, layer, "training", layer.training)
            torch.set_num_threads(1)
            torch.set_default_dtype(self._default_dtype)
            undo.enter_context(running_task())
            yield

    def values(self, points: Points, rows: range, seed: int) -> np.ndarray:
        """The rows must begin at a multiple of `batch`, since last bits depend on a call's shape."""
        step = self.batch if self.batch > 1 else max(CELLS_AT_ONCE // self.weights.size, 1)
        values: list[float] = []
        for start in rows[::step]:
            values += self._block_values(points[start : min(start + step, rows.stop)], seed)
        return np.array(values)

    def value(self, point: np.ndarray, seed: int) -> float:
        return self.as_value(self.call(point, seed))

    def call(self, point: np.ndarray, seed: int) -> Any:
        """What the loss returns, with the point in the module."""
        self.weights.write(point.astype(self.weights.dtype, copy=False))
        seed_generators(seed, self.weights.accelerators)
        try:
            returned = self._bound.forward()
            return returned.clone() if isinstance(returned, Tensor) else returned  # it may be a buffer
        finally:
            self._buffers.restore()

    def as_value(self, returned: Any) -> float:
        numbers = () if returned is None else as_numbers(returned)
        if len(numbers) != 1:
            given = "None" if returned is None else f"{len(numbers):,} numbers"
            raise UserError(f"The loss returned {given}. It must return one number, such as a mean.")
        return self._signed(numbers[0])

    def batched_values(self, points: np.ndarray, seed: int) -> list[float]:
        """The values of all the points, from one call of the loss."""
        tensors = self.weights.stacked(points.astype(self.weights.dtype, copy=False))
        tensors |= self._buffers.stacked(len(points))
        named = {place: tensors[name] for place, name in self._places.items() if name in tensors}
        seed_generators(seed, self.weights.accelerators)
        try:
            with attributes_kept(self.module), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "There is a performance drop")  # vmap loops over one step
                returned = torch.vmap(self._call_with, randomness="same")(named)
        finally:
            self._buffers.restore()
        return [self._signed(number) for number in returned.reshape(len(points)).tolist()]

    def _call_with(self, tensors: dict[str, Tensor]) -> Tensor:
        return torch.func.functional_call(self._bound, tensors, tie_weights=False)

    def _block_values(self, points: np.ndarray, seed: int) -> list[float]:
        if not points.flags.writeable:  # as arrays come from Ray, and torch would warn
            points = points.copy()
        if self.batch > 1:
            try:
                return self.batched_values(points, seed)
            except RuntimeError as error:  # a loss may read its value only now and then, to print it
                if not any(words in str(error) for words in VMAP_REFUSALS):
                    raise
                logger.info("A batch is evaluated one by one: %s", error)
        return [self.value(point, seed) for point in points]

    def _signed(self, number: float) -> float:
        return math.inf if math.isnan(number) else self._sign * float(number)


class _BoundLoss(nn.Module):
    """The loss as a forward pass, for `functional_call`. That swaps the tensors of the user's own module, so
    a loss that closes over the module sees them too.
    """

    def __init__(self, module: nn.Module, loss: Loss) -> None:
        super().__init__()
        self.module = module
        self._loss = (loss,)  # hidden, since torch would adopt a loss that is itself a module

    def forward(self) -> Any:
        return self._loss[0](self.module)


def _places(module: nn.Module) -> dict[str, str]:
    """Each place in a `_BoundLoss` that holds a tensor, and that tensor's first name in the module.

    torch's own tying would swap the tensors of a repeated layer twice, and then fail to put them back.
    """
    names = {id(tensor): name for name, tensor in (*module.named_parameters(), *module.named_buffers())}
    places = {}
    for prefix, layer in module.named_modules(prefix="module"):
        for members in (layer.named_parameters, layer.named_buffers):
            for place, tensor in members(prefix, recurse=False, remove_duplicate=False):
                places[place] = names[id(tensor)]
    return places
