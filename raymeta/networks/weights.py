"""The fitness of a population of weight vectors: one stacked forward pass."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from raymeta.networks.folds import Rows
from raymeta.networks.network import TRAINING_PASSES, Network
from raymeta.networks.schedule import Schedule
from raymeta.networks.stack import Stack, open_stack
from raymeta.networks.trainer import train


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
    _on_gpu: Any = field(default=None, repr=False)

    @property
    def passes(self) -> int:
        """About how many forward passes over the rows one point takes."""
        epochs = self.schedule.epochs if self.schedule else 0
        return 1 + TRAINING_PASSES * epochs

    @property
    def cost(self) -> int:
        """About how many multiply-adds one point takes."""
        return self.passes * self.rows.inputs.shape[1] * self.network.cost

    def __call__(self, points: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            vectors = np.asarray(points, np.float32)
        if self.schedule:
            trained = train(
                self.network,
                vectors,
                self.schedule,
                self.rows,
                seed=self.seed,
                device=self.device,
                may_diverge=True,
            )
            vectors = trained.vectors
        with open_stack(self.network, vectors, self.device) as stack:
            values = stack.score(self._table(stack), self.measure)
        return np.where(np.isfinite(vectors).all(axis=1) & np.isfinite(values), values, np.inf)

    def gradient(self, point: np.ndarray) -> np.ndarray:
        """The gradient of the loss at one (size,) point."""
        count = self.rows.inputs.shape[1]
        with open_stack(self.network, point[None], self.device) as stack:
            stack.start(Schedule(solver="sgd", batch_size=count), [None] * (len(self.network.sizes) - 1))
            stack.train_epoch(self._table(stack), np.arange(count), np.zeros(1, np.int64), rate=0.0)
            return stack.gradient().astype(float)

    def _table(self, stack: Stack) -> Any:
        if self.device == "cpu":
            return stack.take(self.rows)
        if self._on_gpu is None:
            self._on_gpu = stack.take(self.rows)
        return self._on_gpu
