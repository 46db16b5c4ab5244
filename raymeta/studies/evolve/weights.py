"""A module's trainable parameters as one vector."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from raymeta.errors import UserError

LONE_UNIT = 0.125  # of a parameter that belongs to no matrix, such as a normalisation's gain


class _Piece(NamedTuple):
    name: str
    parameter: Tensor
    start: Tensor
    unit: float
    columns: slice

    def change(self, points: Tensor) -> Tensor:
        """Its part of one point or of several, in its own shape."""
        return points[..., self.columns].reshape(points.shape[:-1] + self.start.shape).to(self.start.device)


class Weights:
    """A point holds each weight's change from its starting value, in its parameter's own unit.

    So the origin is the module as it came, and a change of 1 matters about equally in every layer.
    A parameter that several layers share appears once.
    """

    def __init__(self, module: nn.Module) -> None:
        self._pieces = list(_pieces_of(module))
        if not self._pieces:
            raise UserError(
                "The module has no trainable parameter. Set requires_grad=True on those to evolve."
            )
        self.size = self._pieces[-1].columns.stop
        is_double = any(piece.start.dtype == torch.float64 for piece in self._pieces)
        self.dtype = np.dtype(np.float64 if is_double else np.float32)  # half would round small steps away
        self.accelerators = {piece.start.device for piece in self._pieces if piece.start.device.type != "cpu"}

    def origin(self) -> np.ndarray:
        return np.zeros(self.size, self.dtype)

    @torch.no_grad()
    def write(self, point: np.ndarray) -> None:
        """Put a point into the module. Its parameters stay the same objects, as torch's optimizers need."""
        changes = torch.from_numpy(point)
        for piece in self._pieces:
            torch.add(piece.start, piece.change(changes), alpha=piece.unit, out=piece.parameter)

    def stacked(self, points: np.ndarray) -> dict[str, Tensor]:
        """Each parameter by name, with a first axis for the points."""
        changes = torch.from_numpy(points)
        return {
            piece.name: torch.add(piece.start, piece.change(changes), alpha=piece.unit).to(piece.start.dtype)
            for piece in self._pieces
        }


def _pieces_of(module: nn.Module) -> Iterator[_Piece]:
    layers = dict(module.named_modules())
    end = 0
    for name, parameter in module.named_parameters():
        if nn.parameter.is_lazy(parameter):
            raise UserError(
                f"The parameter {name} has no shape yet. Call the module once on some input first."
            )
        if not parameter.requires_grad or not parameter.numel():
            continue
        if not parameter.is_floating_point() or not parameter.isfinite().all():
            raise UserError(f"The parameter {name} must hold finite, real numbers. Mend it, or freeze it.")
        start = parameter.detach().clone()
        layer = layers[name.rpartition(".")[0]]
        columns = slice(end, end + start.numel())
        yield _Piece(name, parameter, start, _unit(start, layer), columns)
        end = columns.stop


def _unit(start: Tensor, layer: nn.Module) -> float:
    """1 / sqrt(fan-in), the scale of a fresh layer, raised halfway to that of weights which are larger.

    The weights' own scale would not do alone: they may all be zero. A bias takes its layer's fan-in.
    """
    matrices = [each for each in (start, *layer.parameters(recurse=False)) if each.ndim > 1 and each.numel()]
    fresh = matrices[0][0].numel() ** -0.5 if matrices else LONE_UNIT
    own = float(torch.linalg.vector_norm(start.float())) / math.sqrt(start.numel())
    return math.sqrt(fresh * max(fresh, own))
