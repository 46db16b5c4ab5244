"""One training's random draws and its record, whichever stack computes its steps."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np

from raymeta.errors import UserError
from raymeta.networks.dropout import mask_draws, mask_offsets
from raymeta.networks.network import Network
from raymeta.networks.schedule import Schedule


@dataclass
class Trained:
    """A stack at the epoch with the lowest mean validation loss, or at the last without validation rows."""

    vectors: np.ndarray  # (models, size)
    logits: np.ndarray  # (models, outputs, validation rows)
    losses: np.ndarray  # (models,) on the validation rows
    epoch: int = 0  # counted from 1
    training_losses: list[float] = field(default_factory=list)  # mean over models and batches, with dropout
    validation_losses: list[float] = field(default_factory=list)
    dropped: bool = False  # stopped because it missed a threshold


class Epoch(NamedTuple):
    order: np.ndarray  # of the rows
    offsets: np.ndarray  # of each batch's dropout masks
    rate: float


class Training:
    """Of (models, size) `vectors` on `rows` rows each. All its randomness comes from NumPy.

    All models stop at one shared epoch, since each one's own best epoch would be a minimum over noise.
    """

    def __init__(
        self,
        network: Network,
        vectors: np.ndarray,
        schedule: Schedule,
        rows: int,
        seed: int | np.random.Generator,
        thresholds: Mapping[int, float] | None = None,
    ) -> None:
        rng = np.random.default_rng(seed)
        self.network = network
        self.vectors = vectors
        self.schedule = schedule
        self.batch_rows = min(schedule.batch_size, rows)
        self.draws = mask_draws(network, schedule, len(vectors) * self.batch_rows, rng)
        self.epochs = _epochs(schedule, rows, rng)
        self.result = Trained(vectors, np.empty(0), np.empty(0))
        self.diverged = False
        self._thresholds = thresholds or {}
        self._lowest = math.inf
        self._records: list[float] = []  # the lowest validation loss up to each epoch

    def record(self, training_loss: float, losses: np.ndarray | None) -> bool:
        """Enter an epoch and its (models,) validation losses, if any. Returns whether to save its weights."""
        result = self.result
        result.training_losses.append(training_loss)
        epoch = len(result.training_losses)
        loss, is_best = 0.0, False
        if losses is None:
            result.epoch = epoch
        else:
            loss = sum(losses.tolist()) / len(losses)
            result.validation_losses.append(loss)
            is_best = loss < self._lowest
            if is_best:
                result.epoch = epoch
                result.losses = losses
                self._lowest = loss
            self._records.append(self._lowest)
        self.diverged = not math.isfinite(training_loss + loss)
        result.dropped = self._lowest > self._thresholds.get(epoch, math.inf)
        return is_best

    @property
    def is_over(self) -> bool:
        """Whether the epochs or patience have ended, or the lowest loss is above the epoch's threshold."""
        ended = len(self.result.training_losses) >= self.schedule.epochs
        return ended or self.result.dropped or self.schedule.out_of_patience(self._records)

    def check_finite(self) -> None:
        if self.diverged or not np.isfinite(self.result.vectors).all():
            raise UserError(
                f"Training diverged in epoch {len(self.result.training_losses)}. Lower learning_rate "
                f"(now {self.schedule.learning_rate:g}) or standardize the features."
            )


def _epochs(schedule: Schedule, rows: int, rng: np.random.Generator) -> Iterator[Epoch]:
    """Without end."""
    offsets = mask_offsets(schedule, math.ceil(rows / schedule.batch_size), rng)
    for epoch in count():
        order = rng.permutation(rows) if schedule.batch_size < rows else np.arange(rows)
        yield Epoch(order, next(offsets), schedule.rate(epoch))
