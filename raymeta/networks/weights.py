"""The fitness of a population of weight vectors: one stacked forward pass."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from raymeta.networks.folds import Rows
from raymeta.networks.network import Network, error_rate, log_loss
from raymeta.networks.schedule import Schedule

MEASURES = {"loss": log_loss, "error": error_rate}
TRAINING_PASSES = 3  # an epoch costs about three forward passes
UNIT_COST = 16  # a unit's bias and activation, in multiply-adds


@dataclass
class WeightFitness:
    """Scores (n, network.size) points on one table of training rows; lower is better.

    With a `schedule`, each point is first trained by it, and the trained weights are scored and dropped.
    """

    network: Network
    rows: Rows
    measure: str = "loss"
    schedule: Schedule | None = None
    seed: int = 0
    device: str = "cpu"
    _tensors: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        by_column = np.ascontiguousarray(
            self.rows.inputs.mT
        ).mT  # the forward pass then multiplies untransposed
        self.rows = self.rows if self.schedule else self.rows._replace(inputs=by_column)

    @property
    def cost(self) -> int:
        """About how many multiply-adds one point takes."""
        passes = 1 + TRAINING_PASSES * (self.schedule.epochs if self.schedule else 0)
        return (
            passes * self.rows.inputs.shape[1] * (self.network.size + UNIT_COST * sum(self.network.sizes[1:]))
        )

    def __call__(self, points: np.ndarray) -> np.ndarray:
        vectors = np.ascontiguousarray(points, np.float32)
        if self.schedule:
            from raymeta.networks.trainer import train

            vectors = train(
                self.network,
                vectors,
                self.schedule,
                self.rows,
                seed=self.seed,
                device=self.device,
                may_diverge=True,
            ).vectors
        if self.device == "cpu":
            with np.errstate(over="ignore", invalid="ignore", under="ignore"):
                values = self._score(vectors, self.rows)
        else:
            from raymeta.networks.stack import to_device

            values = self._score(to_device(vectors, self.device), self._rows_in_torch()).cpu().numpy()
        return np.where(np.isfinite(vectors.sum(axis=1) + values), values, np.inf).astype(float)

    def gradient(self, point: np.ndarray) -> np.ndarray:
        """The gradient of the log loss at one (size,) point."""
        from raymeta.networks.stack import Stack, to_device, torch_mode

        with torch_mode():
            stack = Stack(self.network, to_device(point[None].astype(np.float32), self.device))
            stack.backpropagate(*self._rows_in_torch())
            return stack.vectors(stack.gradient)[0].astype(float)

    def _score(self, vectors: Any, rows: Rows) -> Any:
        layers, measure = self.network.layers(vectors), MEASURES[self.measure]
        blocks = rows.blocks(self.network.block_rows(len(vectors), rows.inputs))
        return sum(measure(self.network.logits(layers, block.inputs), block) for block in blocks)

    def _rows_in_torch(self) -> Rows:
        from raymeta.networks.stack import rows_on

        if self._tensors is None:
            self._tensors = rows_on(self.rows, self.device)
        return self._tensors
