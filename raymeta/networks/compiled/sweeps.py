"""The two compiled entry points: a sweep through a table that trains, and one that scores."""

from typing import NamedTuple

import numpy as np

from raymeta.kernels.compiling import entry_point, inlined, kernel
from raymeta.kernels.lanes import (
    FLUSH_DENORMALS,
    WIDTH,
    load,
    load_first,
    read,
    store,
    store_first,
    swap_denormal_mode,
    write,
)
from raymeta.kernels.product import Matrix
from raymeta.networks.compiled import layers as library
from raymeta.networks.compiled.layers import BLOCK, NO_DROPOUT, Block, Layer, transpose
from raymeta.networks.compiled.losses import block_loss, error_rate
from raymeta.networks.compiled.solvers import Solver, update
from raymeta.networks.passes import passes_of

LOSS, ERROR, LOGITS = range(3)

forward, backward = passes_of(library, inlined)


class Buffers(NamedTuple):
    models: int
    size: int  # of a vector, padded to whole lanes
    vectors: int
    gradient: int
    inputs: int  # these two are the signals of the block at hand
    labels: int


class RowPointers(NamedTuple):
    """The places of Rows' arrays, their shape, and the number of the loss that reads the targets."""

    inputs: int
    targets: int
    weights: int
    tables: int
    rows: int
    columns: int
    outputs: int
    loss: int


@kernel
def _load_block(first: Layer, buffers: Buffers, table: RowPointers, index: int, picked: np.ndarray) -> None:
    """The `picked` rows of one table, as the block's inputs and labels."""
    rows, columns, by_row = len(picked), table.columns, Matrix(first.by_row, first.pitch, 1)
    inputs, last = table.inputs + index * table.rows * columns, (columns - 1) & -WIDTH
    for row in range(rows):  # in a loop this short, all rows are on their way from memory together
        tail = load_first(inputs + picked[row] * columns + last, columns - last)
        store(by_row.place + row * by_row.pitch + last, tail)
    for row in range(rows):
        source, copy = inputs + picked[row] * columns, by_row.place + row * by_row.pitch
        for column in range(0, last, WIDTH):
            store(copy + column, load(source + column))
    for row in range(rows, (rows + WIDTH - 1) & -WIDTH):
        for column in range(0, columns, WIDTH):
            store(by_row.place + row * by_row.pitch + column, 0)
    transpose(by_row, Matrix(buffers.inputs, BLOCK, 1), rows, columns)
    weights, targets = table.weights + index * table.rows, table.targets + index * table.outputs * table.rows
    for label in range(table.outputs + 1):
        source = targets + (label - 1) * table.rows if label else weights
        store(buffers.labels + label * BLOCK + ((rows - 1) & -WIDTH), 0)
        for row in range(rows):
            write(buffers.labels + label * BLOCK + row, read(source + picked[row]))


@entry_point
def train_epoch(
    layers: np.ndarray,
    buffers: Buffers,
    table: RowPointers,
    solver: Solver,
    order: np.ndarray,
    offsets: np.ndarray,
    rate: float,
    steps_done: int,
) -> float:
    """One model after another, so that each has the caches to itself. Returns their mean loss."""
    mode, loss = swap_denormal_mode(FLUSH_DENORMALS), 0.0  # decayed weights reach them
    size = min(solver.batch_size, table.rows)
    for model in range(buffers.models):
        vector, moments = buffers.vectors + model * buffers.size, solver.moments + 2 * model * buffers.size
        for batch in range(len(offsets)):
            batch_rows = min(size, table.rows - batch * size)
            blocks = (batch_rows + BLOCK - 1) // BLOCK
            even = ((batch_rows + blocks - 1) // blocks + WIDTH - 1) & -WIDTH
            for start in range(0, batch_rows, even):
                rows, mask_offset = min(even, batch_rows - start), offsets[batch] + start
                block = Block(rows, vector, buffers.gradient, start > 0, model, batch_rows, mask_offset)
                _load_block(
                    layers[0], buffers, table, model % table.tables, order[batch * size + start :][:rows]
                )
                logits = forward(layers, buffers.inputs, block)
                loss += block_loss(table.loss, logits, table.outputs, buffers.labels, rows, table.rows / size)
                backward(layers, logits, block)
            update(solver, vector, buffers.gradient, moments, buffers.size, rate, steps_done + batch + 1)
    swap_denormal_mode(mode)
    return loss / buffers.models


@entry_point
def score(layers: np.ndarray, buffers: Buffers, table: RowPointers, wanted: int, out: int) -> np.ndarray:
    """Each model's LOSS or ERROR. LOGITS are written to the place `out` instead."""
    values, order = np.zeros(buffers.models), np.arange(table.rows)
    mode = swap_denormal_mode(FLUSH_DENORMALS)
    for index in range(table.tables):
        for start in range(0, table.rows, BLOCK):
            rows = min(BLOCK, table.rows - start)
            _load_block(layers[0], buffers, table, index, order[start : start + rows])
            for model in range(index, buffers.models, table.tables):
                block = Block(rows, buffers.vectors + model * buffers.size, 0, False, model, rows, NO_DROPOUT)
                logits = forward(layers, buffers.inputs, block)
                if wanted == LOSS:
                    values[model] += block_loss(table.loss, logits, table.outputs, buffers.labels, rows, 0.0)
                elif wanted == ERROR:
                    values[model] += error_rate(logits, table.outputs, buffers.labels, rows)
                else:
                    for output in range(table.outputs):
                        target = out + (model * table.outputs + output) * table.rows + start
                        for row in range(0, rows, WIDTH):
                            store_first(target + row, rows - row, load(logits + output * BLOCK + row))
    swap_denormal_mode(mode)
    return values
