"""The one training loop. It trains a stack: a candidate's folds, an ensemble's members or a population."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from raymeta.errors import UserError
from raymeta.networks.folds import Rows
from raymeta.networks.network import Network, log_loss
from raymeta.networks.schedule import EpochHook, Schedule, hopeless
from raymeta.networks.stack import (
    Adam,
    Dropout,
    Momentum,
    Stack,
    product_type,
    rows_on,
    to_device,
    torch_mode,
)

GATHER_FLOATS = 2**18  # shuffled rows are copied out this many values at a time


@dataclass
class Trained:
    """A stack at the epoch with the lowest mean validation loss, or at the last without validation rows."""

    vectors: np.ndarray  # (models, size)
    logits: np.ndarray  # (models, outputs, validation rows)
    epoch: int = 0  # counted from 1
    training_losses: list[float] = field(default_factory=list)  # mean over models and batches, with dropout
    validation_losses: list[float] = field(default_factory=list)
    dropped: bool = False  # stopped because it could not reach the bar


def train(
    network: Network,
    vectors: np.ndarray,
    schedule: Schedule,
    rows: Rows,
    validation: Rows | None = None,
    *,
    seed: int | np.random.Generator,
    device: str = "cpu",
    bar: float = math.inf,
    on_epoch: EpochHook | None = None,
    may_diverge: bool = False,
) -> Trained:
    """Train from (models, size) `vectors` on `rows`, which has one table a model or one for all.

    All models stop at one shared epoch, since each one's own best epoch would be a minimum over noise.
    Training stops when patience ends, when the loss is hopelessly far above `bar`, or when
    `on_epoch(epoch, training loss, validation loss)` returns True. A loss that is not finite is an error,
    unless `may_diverge`. All randomness comes from NumPy, so CPU and CUDA see the same batches and masks.
    """
    with torch_mode():
        batch_cost = vectors.size * min(schedule.batch_size, rows.inputs.shape[1])
        stack = Stack(
            network, to_device(vectors, device), product_type(schedule.precision, device, batch_cost)
        )
        held_out = None if validation is None else rows_on(validation, device, stack.dtype)
        result, best, records = Trained(vectors, np.empty(0)), stack.weights, [math.inf]
        losses = _epochs(stack, schedule, rows_on(rows, device, stack.dtype), np.random.default_rng(seed))
        for epoch, training_loss in enumerate(losses, 1):
            result.training_losses.append(training_loss)
            loss = math.nan
            if held_out is None:
                result.epoch = epoch
            else:
                logits = network.logits(stack.layers, held_out.inputs).float()
                loss = _mean(log_loss(logits, held_out))
                result.validation_losses.append(loss)
                if loss < records[-1]:
                    result.epoch, result.logits, best = epoch, logits.cpu().numpy(), stack.weights.clone()
                records.append(min(loss, records[-1]))
            if not (may_diverge or math.isfinite(training_loss + (0 if held_out is None else loss))):
                raise _diverged(epoch, schedule)
            result.dropped = hopeless(records[1:], bar)
            stopped = on_epoch is not None and on_epoch(epoch, training_loss, loss)
            if stopped or result.dropped or schedule.out_of_patience(records[1:]):
                break
        result.vectors = stack.vectors(best)
    if not (may_diverge or np.isfinite(result.vectors).all()):
        raise _diverged(result.epoch, schedule)
    return result


def _diverged(epoch: int, schedule: Schedule) -> UserError:
    return UserError(
        f"Training diverged in epoch {epoch}. Lower learning_rate (now {schedule.learning_rate:g}) "
        "or standardize the features."
    )


def _mean(losses: Tensor) -> float:
    return math.fsum(losses.tolist()) / len(losses)


def _epochs(stack: Stack, schedule: Schedule, rows: Rows, rng: np.random.Generator) -> Iterator[float]:
    """Train an epoch at a time, yielding its mean loss."""
    count = rows.inputs.shape[1]
    batch_size = min(schedule.batch_size, count)
    batches = count / batch_size
    rows = rows._replace(weights=rows.weights * batches)  # a row counts the same in a short last batch
    solver = (Adam if schedule.solver == "adam" else Momentum)(stack, schedule)
    dropout = Dropout(stack, schedule.dropout, batch_size, rng) if any(schedule.dropout) else None
    for epoch in range(schedule.epochs):
        rate, loss = schedule.rate(epoch), 0.0
        for part in _shuffled(rows, batch_size, rng):
            logits = []
            for inputs, targets, weights in zip(
                part.inputs.expand(stack.models, -1, -1).split(batch_size, 1),
                part.targets.split(batch_size, 2),
                part.weights.split(batch_size, 2),
                strict=True,
            ):
                masks = dropout.masks(inputs.shape[1]) if dropout else ()
                logits.append(stack.backpropagate(inputs, targets, weights, masks))
                solver.step(rate)
                stack.after_update()
            loss += _mean(log_loss(torch.cat(logits, 2), part))
        yield loss / batches


def _shuffled(rows: Rows, batch_size: int, rng: np.random.Generator) -> Iterator[Rows]:
    """All rows in random order, a whole number of batches at a time."""
    _, count, columns = rows.inputs.shape
    if batch_size == count:
        yield rows
        return
    order = torch.from_numpy(rng.permutation(count)).to(rows.inputs.device)
    for picked in order.split(batch_size * max(1, GATHER_FLOATS // (batch_size * columns))):
        yield Rows(
            rows.inputs.index_select(1, picked),
            rows.targets.index_select(2, picked),
            rows.weights.index_select(2, picked),
        )
