"""The one training loop. It trains a stack: a candidate's folds, an ensemble's members or a population."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from raymeta.errors import UserError
from raymeta.networks.dropout import mask_draws, mask_offsets
from raymeta.networks.folds import Rows
from raymeta.networks.network import Network
from raymeta.networks.schedule import EpochHook, Schedule
from raymeta.networks.stack import Stack, open_stack


@dataclass
class Trained:
    """A stack at the epoch with the lowest mean validation loss, or at the last without validation rows."""

    vectors: np.ndarray  # (models, size)
    logits: np.ndarray  # (models, outputs, validation rows)
    losses: np.ndarray  # (models,) on the validation rows
    epoch: int = 0  # counted from 1
    training_losses: list[float] = field(default_factory=list)  # mean over models and batches, with dropout
    validation_losses: list[float] = field(default_factory=list)
    dropped: bool = False  # stopped because it missed a bar


def train(
    network: Network,
    vectors: np.ndarray,
    schedule: Schedule,
    rows: Rows,
    validation: Rows | None = None,
    *,
    seed: int | np.random.Generator,
    device: str = "cpu",
    bars: Mapping[int, float] | None = None,
    on_epoch: EpochHook | None = None,
    may_diverge: bool = False,
) -> Trained:
    """Train from (models, size) `vectors` on `rows`, which has one table a model or one for all.

    All models stop at one shared epoch, since each one's own best epoch would be a minimum over noise.
    Training stops when patience ends, when the lowest loss is above an epoch's entry in `bars`, or when
    `on_epoch(epoch, training loss, validation loss)` returns True. A loss that is not finite is an error,
    unless `may_diverge`. All randomness comes from NumPy, so CPU and CUDA see the same batches and masks.
    """
    batch_rows = min(schedule.batch_size, rows.inputs.shape[1])
    with open_stack(network, vectors, device, schedule.precision, batch_rows) as stack:
        held_out = None if validation is None else stack.take(validation)
        result, lowest, records = Trained(vectors, np.empty(0), np.empty(0)), math.inf, []
        rng = np.random.default_rng(seed)
        stack.start(schedule, mask_draws(network, schedule, len(vectors) * batch_rows, rng))
        for epoch, training_loss in enumerate(_epochs(stack, schedule, rows, rng), 1):
            result.training_losses.append(training_loss)
            loss = math.nan
            if held_out is None:
                result.epoch = epoch
            else:
                losses = stack.score(held_out)
                result.validation_losses.append(loss := sum(losses.tolist()) / len(losses))
                if loss < lowest:
                    result.epoch, result.losses, lowest = epoch, losses, loss
                    stack.save()
                records.append(lowest)
            if not (may_diverge or math.isfinite(training_loss + (0 if held_out is None else loss))):
                raise _diverged(epoch, schedule)
            result.dropped = bars is not None and lowest > bars.get(epoch, math.inf)
            stopped = on_epoch is not None and on_epoch(epoch, training_loss, loss)
            if stopped or result.dropped or schedule.out_of_patience(records):
                break
        stack.restore()
        result.vectors = stack.vectors()
        if held_out is not None:
            result.logits = stack.logits(held_out)
    if not (may_diverge or np.isfinite(result.vectors).all()):
        raise _diverged(result.epoch, schedule)
    return result


def _diverged(epoch: int, schedule: Schedule) -> UserError:
    return UserError(
        f"Training diverged in epoch {epoch}. Lower learning_rate (now {schedule.learning_rate:g}) "
        "or standardize the features."
    )


def _epochs(stack: Stack, schedule: Schedule, rows: Rows, rng: np.random.Generator) -> Iterator[float]:
    """Train an epoch at a time, yielding its mean loss."""
    table, count = stack.take(rows), rows.inputs.shape[1]
    offsets = mask_offsets(schedule, math.ceil(count / schedule.batch_size), rng)
    for epoch in range(schedule.epochs):
        order = rng.permutation(count) if schedule.batch_size < count else np.arange(count)
        yield stack.train_epoch(table, order, next(offsets), schedule.rate(epoch))
