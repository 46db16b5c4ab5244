"""The product of two small float32 matrices, in tiles that stay in registers.

BLAS spends longer on dispatching and packing such matrices than on multiplying them. Each result is summed
from first term to last, so the shape of the tiles, which depends on the processor, does not change it.
"""

import itertools
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from raymeta.kernels.compiling import kernel
from raymeta.kernels.emitting import (
    FLOAT,
    VECTOR,
    WIDTH,
    Value,
    emit_load_first,
    emit_multiply_add,
    emit_pointer,
    emit_splat,
    emit_store_first,
    instruction,
)

# A tile's sums fill three quarters of the registers: AVX-512 has room for 32 Lanes, AVX2 and NEON for 8.
TILE_ROWS = (6, 4, 2, 1)
TILE_VECTORS = 4 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 1


class Matrix(NamedTuple):
    place: int
    pitch: int  # from one row to the next
    step: int = 1  # from one column to the next


@kernel
def multiply(
    result: Matrix, left: Matrix, right: Matrix, shape: tuple[int, int, int], biases: int, accumulate: bool
) -> None:
    """result (m, n) = left (m, k) @ right (k, n), for `shape` (m, k, n).

    `biases` is 0, or the place of m values to add to the rows. With `accumulate` the old result is added.
    Only `left` may have a step other than 1. The rows of `right` are read up to a multiple of WIDTH.
    """
    rows, depth, columns = shape
    for column in range(0, columns, TILE_VECTORS * WIDTH):
        width, row = min(columns - column, TILE_VECTORS * WIDTH), 0
        while row < rows:
            remaining = rows - row
            height = 4 if remaining in (4, 5, 8) else 6 if remaining >= 6 else min(remaining, 2)
            _tile(
                (result.place + row * result.pitch + column, result.pitch),
                (left.place + row * left.pitch, left.pitch, left.step),
                (right.place + column, right.pitch),
                (height, depth, width),
                biases + row if biases else 0,
                accumulate,
            )
            row += height


_PAIR, _TRIPLE = types.UniTuple(types.int64, 2), types.UniTuple(types.int64, 3)


@instruction(types.void(_PAIR, _TRIPLE, _PAIR, _TRIPLE, types.int64, types.boolean))
def _tile(
    builder: Any, result: Value, left: Value, right: Value, shape: Value, biases: Value, add: Value
) -> None:
    """Jump to the loop that was written out for this height and width."""
    height, depth, width = cgutils.unpack_tuple(builder, shape)
    operands = [cgutils.unpack_tuple(builder, each) for each in (result, left, right)]
    number, done = height.type, builder.append_basic_block()
    further_vectors = builder.udiv(builder.sub(width, number(1)), number(WIDTH))
    switch = builder.switch(builder.add(builder.mul(height, number(TILE_VECTORS)), further_vectors), done)
    for rows, further in itertools.product(TILE_ROWS, range(TILE_VECTORS)):
        switch.add_case(number(rows * TILE_VECTORS + further), block := builder.append_basic_block())
        builder.position_at_end(block)
        sums = _emit_sums(builder, rows, further + 1, operands[1], operands[2], depth, biases)
        _emit_stores(builder, sums, operands[0], builder.sub(width, number(further * WIDTH)), add)
        builder.branch(done)
    builder.position_at_end(done)


def _element(
    builder: Any, start: Value, *offsets: tuple[Value | int, Value | int], kind: Any = VECTOR
) -> Value:
    """A pointer to the place `start`, plus the products of `offsets`."""
    pointer = emit_pointer(builder, start, FLOAT)
    for factors in offsets:
        first, second = (start.type(each) if isinstance(each, int) else each for each in factors)
        pointer = builder.gep(pointer, [builder.mul(first, second)])
    return builder.bitcast(pointer, kind.as_pointer())


def _emit_sums(
    builder: Any, rows: int, vectors: int, left: list[Value], right: list[Value], depth: Value, biases: Value
) -> list[list[Value]]:
    starts = [cgutils.alloca_once_value(builder, FLOAT(0)) for _ in range(rows)]
    with builder.if_then(cgutils.is_not_null(builder, biases)):
        for row, start in enumerate(starts):
            builder.store(builder.load(_element(builder, biases, (row, 1), kind=FLOAT)), start)
    sums = [
        [cgutils.alloca_once_value(builder, emit_splat(builder, builder.load(start))) for _ in range(vectors)]
        for start in starts
    ]
    with cgutils.for_range(builder, depth) as loop:
        across = [
            builder.load(_element(builder, right[0], (loop.index, right[1]), (vector, WIDTH)), align=4)
            for vector in range(vectors)
        ]
        for row, row_sums in enumerate(sums):
            factor = builder.load(
                _element(builder, left[0], (loop.index, left[2]), (row, left[1]), kind=FLOAT)
            )
            for lanes, each in zip(across, row_sums, strict=True):
                builder.store(
                    emit_multiply_add(builder, emit_splat(builder, factor), lanes, builder.load(each)), each
                )
    return [[builder.load(each) for each in row_sums] for row_sums in sums]


def _emit_stores(
    builder: Any, sums: list[list[Value]], result: list[Value], last_width: Value, add: Value
) -> None:
    pointers = [
        [_element(builder, result[0], (row, result[1]), (vector, WIDTH)) for vector in range(len(sums[0]))]
        for row in range(len(sums))
    ]
    pairs = [list(zip(*each, strict=True)) for each in zip(pointers, sums, strict=True)]
    whole, last = [pair for row in pairs for pair in row[:-1]], [row[-1] for row in pairs]
    with builder.if_else(add) as (adding, replacing):
        with adding:
            for pointer, lanes in whole:
                builder.store(builder.fadd(builder.load(pointer, align=4), lanes), pointer, align=4)
            olds = [emit_load_first(builder, pointer, last_width) for pointer, _ in last]
            for (pointer, lanes), old in zip(last, olds, strict=True):
                emit_store_first(builder, pointer, last_width, builder.fadd(old, lanes))
        with replacing:
            for pointer, lanes in whole:
                builder.store(lanes, pointer, align=4)
            for pointer, lanes in last:
                emit_store_first(builder, pointer, last_width, lanes)
