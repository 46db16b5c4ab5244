"""The training loops: of a stack of models that share their settings, and of many candidates at once."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from raymeta.extras import require
from raymeta.networks.devices import choose_device
from raymeta.networks.folds import Rows
from raymeta.networks.network import TRAINING_PASSES, Network
from raymeta.networks.schedule import EpochHook, Schedule
from raymeta.networks.stack import open_stack
from raymeta.networks.training import Trained, Training

if TYPE_CHECKING:
    from raymeta.networks.torch_candidates import CandidateStack

BATCH_RANGE = 4  # within one stack, where every candidate pays for the largest batch and the most steps
STACK_FLOATS = 2**26  # of a stack's weights and signals, each of which is held several times


def train(
    network: Network,
    vectors: np.ndarray,
    schedule: Schedule,
    rows: Rows,
    validation: Rows | None = None,
    *,
    seed: int | np.random.Generator,
    device: str = "cpu",
    thresholds: Mapping[int, float] | None = None,
    on_epoch: EpochHook | None = None,
    may_diverge: bool = False,
) -> Trained:
    """Train a candidate's folds, an ensemble's members or a population, from (models, size) `vectors`.

    `rows` has one table a model or one for all. Training stops when patience ends, when the lowest loss is
    above an epoch's entry in `thresholds`, or when `on_epoch(epoch, training loss, validation loss)` returns
    True. A loss that is not finite is an error, unless `may_diverge`.
    """
    count = rows.inputs.shape[1]
    training = Training(network, vectors, schedule, count, seed, thresholds)
    result = training.result
    row_cost = TRAINING_PASSES * len(vectors) * network.cost
    device = choose_device(device, row_cost * training.batch_rows, row_cost * count * schedule.usual_epochs)
    with open_stack(network, vectors, device, schedule.precision, training.batch_rows) as stack:
        table = stack.take(rows)
        held_out = None if validation is None else stack.take(validation)
        stack.start(schedule, training.draws)
        while not training.is_over:
            training_loss = stack.train_epoch(table, *next(training.epochs))
            losses = None if held_out is None else stack.score(held_out)
            is_best = training.record(training_loss, losses)
            if is_best:
                stack.save()
            if training.diverged and not may_diverge:
                break
            loss = math.nan if held_out is None else result.validation_losses[-1]
            if on_epoch is not None and on_epoch(len(result.training_losses), training_loss, loss):
                break
        stack.restore()
        result.vectors = stack.vectors()
        if held_out is not None:
            result.logits = stack.logits(held_out)
    if not may_diverge:
        training.check_finite()
    return result


def compile_kernels() -> None:
    """Train the smallest network. After an installation that compiles the kernels, for every process."""
    ones = np.ones((1, 1, 1), np.float32)
    rows = Rows(ones, ones, ones)
    train(Network((1, 1)), np.zeros((1, 2), np.float32), Schedule(epochs=1), rows, rows, seed=0)


def train_together(trainings: Sequence[Training], rows: Rows, validation: Rows, device: str) -> None:
    """Give each training the result that `train` gives, in as few torch stacks as their shapes allow.

    `rows` has a table for each model of a training. One that diverges does not disturb the others.
    """
    require("torch", "Training on a GPU")
    from raymeta.networks.torch_candidates import CandidateStack
    from raymeta.networks.torch_stack import to_device, torch_mode

    with torch_mode(device):
        tables = [Rows(*(to_device(array, device) for array in each)) for each in (rows, validation)]
        for group in _stackable(trainings):
            _train_candidates(CandidateStack(group, *tables))


def _train_candidates(stack: "CandidateStack") -> None:
    running = set(stack.trainings)
    epochs = {training: next(training.epochs) for training in running}
    while running:
        stack.start_epoch([epochs[training] for training in stack.trainings])
        for training in running:  # drawn while the device works
            epochs[training] = next(training.epochs)
        training_losses, losses = stack.losses()
        places = {index: training for index, training in enumerate(stack.trainings) if training in running}
        at_their_best = []
        for index, training in places.items():
            if training.record(float(training_losses[index]), losses[index]):
                at_their_best.append(index)
        stack.save(at_their_best)
        for index, training in places.items():
            if training.is_over or training.diverged:
                training.result.vectors, training.result.logits = stack.saved(index)
                running.remove(training)
        if 0 < len(running) <= len(stack.trainings) // 2:  # until then, those that have ended ride along
            stack.keep([index for index, training in places.items() if training in running])


def _stackable(trainings: Sequence[Training]) -> Iterator[list[Training]]:
    """Groups of one depth, activation and solver, with like batches, that fit in memory."""

    def kind(training: Training) -> tuple[int, str, str]:
        return len(training.network.sizes), training.network.activation, training.schedule.solver

    in_order = sorted(trainings, key=lambda training: (kind(training), training.batch_rows))
    for _, alike in groupby(in_order, kind):
        first, *others = alike
        group = [first]
        for training in others:
            too_unlike = training.batch_rows > BATCH_RANGE * group[0].batch_rows
            if too_unlike or _floats([*group, training]) > STACK_FLOATS:
                yield group
                group = []
            group.append(training)
        yield group


def _floats(group: list[Training]) -> int:
    widest = Network(tuple(np.max([training.network.sizes for training in group], axis=0).tolist()))
    models = len(group) * len(group[0].vectors)
    signals = group[-1].batch_rows * sum(widest.sizes)
    return models * (widest.size + signals)
