"""Layer operations for `passes`, on one block of rows of one model.

A signal is the place of (units, BLOCK) values. Rows come last, as layers are often too narrow to fill a
vector. The rows that pad a block to whole vectors have zero inputs and zero weight.
"""

from typing import Any, NamedTuple

import numpy as np

from raymeta.kernels.compiling import inlined, kernel
from raymeta.kernels.lanes import (
    WIDTH,
    absolute,
    exp,
    load,
    read,
    splat,
    store,
    total,
    transpose_square,
    where_greater,
    write,
)
from raymeta.kernels.product import TILE_VECTORS, Matrix, multiply
from raymeta.networks.network import ACTIVATIONS

BLOCK = 64
RELU, TANH = ACTIVATIONS.index("relu"), ACTIVATIONS.index("tanh")
NO_DROPOUT = -1
# For a literal 0 or False, numba would compile the product once more.
NO_BIASES: Any = np.int64(0)
REPLACE: Any = np.False_

Layer = Any  # a record of LAYER
LAYER = np.dtype(
    [
        (name, np.int64)
        for name in (
            "inputs",
            "units",
            "activation",  # an index into ACTIVATIONS
            "start",  # of its weights within a vector; the biases follow
            "output",  # these three are the places of signals
            "kept",
            "input_error",
            "by_row",  # the place of the input as (BLOCK, pitch), where the first layer finds it ready
            "pitch",
            "draws",  # the place of its dropout draws, or 0
            "input",  # these two are set by the forward pass
            "active",
        )
    ]
)


class Block(NamedTuple):
    rows: int
    vector: int  # the place of the model's weights
    gradient: int
    accumulate: bool  # whether the gradient already holds earlier blocks of the batch
    model: int
    batch_rows: int
    mask_offset: int  # of the block's first row, or NO_DROPOUT


_multiply_inline = inlined(multiply.py_func)


@kernel
def _multiply_by_vectors(
    result: Matrix, left: Matrix, right: Matrix, shape: tuple[int, int, int], biases: int, accumulate: bool
) -> None:
    """`multiply`, to the same bits. Where it is known to fill a whole vector, its stores need no mask."""
    rows, depth, columns = shape
    for column in range(0, columns, WIDTH):
        into = Matrix(result.place + column, result.pitch, 1)
        factors = Matrix(right.place + column, right.pitch, 1)
        if column + WIDTH <= columns:
            _multiply_inline(into, left, factors, (rows, depth, WIDTH), biases, accumulate)
        else:
            multiply(into, left, factors, (rows, depth, columns - column), biases, accumulate)


# Without AVX-512 a tile is one vector wide, and a masked store can take longer than a narrow layer's product.
product = multiply if TILE_VECTORS > 1 else _multiply_by_vectors


@inlined
def affine(layer: Layer, signal: int, block: Block) -> int:
    weights = Matrix(block.vector + layer.start, layer.inputs, 1)
    shape = layer.units, layer.inputs, (block.rows + WIDTH - 1) & -WIDTH
    biases = weights.place + layer.units * layer.inputs
    product(Matrix(layer.output, BLOCK, 1), weights, Matrix(signal, BLOCK, 1), shape, biases, REPLACE)
    return layer.output


@kernel
def activate(layer: Layer, signal: int, block: Block) -> int:
    activation, end = layer.activation, signal + layer.units * BLOCK
    for row in range(0, block.rows, WIDTH):
        if activation == RELU:  # without the + 0, the compiler would make a masked store of it
            for at in range(signal + row, end, BLOCK):
                store(at, where_greater(0, load(at), 0, load(at)) + 0)  # NaN stays NaN
            continue
        scale = 2 if activation == TANH else 1  # tanh(x) = 2 sigmoid(2 x) - 1
        for at in range(signal + row, end, BLOCK):
            small = exp(-scale * absolute(load(at)))
            store(at, scale * where_greater(load(at), 0, 1, small) / (1 + small) - (scale - 1))
    return signal


@kernel
def through_activation(layer: Layer, error: int, block: Block) -> int:
    activation, active = layer.activation, layer.active
    for row in range(0, block.rows, WIDTH):
        for at in range(row, layer.units * BLOCK, BLOCK):
            output = load(active + at)
            if activation == RELU:
                store(error + at, where_greater(output, 0, load(error + at), 0) + 0)  # as in `activate`
            else:
                store(
                    error + at, load(error + at) * (1 - output) * (output + (1 if activation == TANH else 0))
                )
    return error


@kernel
def drop_out(layer: Layer, signal: int, block: Block) -> int:
    if not layer.draws or block.mask_offset == NO_DROPOUT:
        return signal
    kept, units = layer.kept, layer.units
    masks = layer.draws + block.mask_offset + block.model * units * block.batch_rows
    for row in range(0, block.rows, WIDTH):
        for unit in range(units):
            at = unit * BLOCK + row
            store(kept + at, load(signal + at) * load(masks + unit * block.batch_rows + row))
    return kept


@kernel
def transpose(source: Matrix, target: Matrix, rows: int, columns: int) -> None:
    """Both sides have room for whole squares."""
    for row in range(0, rows, WIDTH):
        for column in range(0, columns, WIDTH):
            transpose_square(
                source.place + row * source.pitch + column,
                source.pitch,
                target.place + column * target.pitch + row,
                target.pitch,
            )


@inlined
def take_gradient(layer: Layer, error: int, block: Block) -> None:
    by_row, units, inputs = Matrix(layer.by_row, layer.pitch, 1), layer.units, layer.inputs
    if layer.start:
        transpose(Matrix(layer.input, BLOCK, 1), by_row, inputs, block.rows)
    weights = Matrix(block.gradient + layer.start, inputs, 1)
    product(
        weights, Matrix(error, BLOCK, 1), by_row, (units, block.rows, inputs), NO_BIASES, block.accumulate
    )
    biases = weights.place + units * inputs
    for unit in range(units):
        sums = splat(0)
        for row in range(0, block.rows, WIDTH):
            sums += load(error + unit * BLOCK + row)
        write(biases + unit, total(sums) + read(biases + unit) if block.accumulate else total(sums))


@inlined
def pass_back(layer: Layer, error: int, block: Block) -> int:
    transposed = Matrix(block.vector + layer.start, 1, layer.inputs)
    shape = layer.inputs, layer.units, (block.rows + WIDTH - 1) & -WIDTH
    product(
        Matrix(layer.input_error, BLOCK, 1), transposed, Matrix(error, BLOCK, 1), shape, NO_BIASES, REPLACE
    )
    return layer.input_error
