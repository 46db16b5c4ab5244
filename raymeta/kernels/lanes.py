"""Instructions for compiled code on Lanes: 16 float32 values in vector registers.

The width is the same on every processor, and LLVM splits it over narrower registers. So sums are taken in
one order everywhere. A *place* is an address counted in floats. Nothing here checks bounds.
"""

import platform
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from raymeta.kernels.emitting import (
    COUNT,
    FLOAT,
    INT32,
    INTEGERS,
    LANES,
    PLACE,
    VECTOR,
    WIDTH,
    Value,
    emit_call,
    emit_load_first,
    emit_multiply_add,
    emit_pointer,
    emit_shuffle,
    emit_store_first,
    instruction,
)

FLUSH_DENORMALS = 0x8040  # the FTZ and DAZ bits of x86's MXCSR register

Lanes = Any


def place_of(array: np.ndarray) -> int:
    """Where a contiguous float32 array starts. The caller must keep the array alive."""
    if not (array.dtype == np.float32 and array.flags.c_contiguous and array.flags.aligned):
        raise TypeError("Kernels read contiguous, aligned float32 arrays.")
    return array.ctypes.data // 4


def aligned_zeros(count: int) -> np.ndarray:
    """(count,) float32 zeros that start on a cache line."""
    spare = np.zeros(count + WIDTH, np.float32)
    return spare[-place_of(spare) % WIDTH :][:count]


# Memory


@instruction(LANES(PLACE))
def load(builder: Any, place: Value) -> Value:
    return builder.load(emit_pointer(builder, place), align=4)


@instruction(LANES(PLACE, COUNT))
def load_first(builder: Any, place: Value, count: Value) -> Value:
    """`count` values, then zeros. Memory beyond them is not touched."""
    return emit_load_first(builder, emit_pointer(builder, place), count)


@instruction(types.void(PLACE, LANES))
def store(builder: Any, place: Value, lanes: Value) -> None:
    builder.store(lanes, emit_pointer(builder, place), align=4)


@instruction(types.void(PLACE, COUNT, LANES))
def store_first(builder: Any, place: Value, count: Value, lanes: Value) -> None:
    emit_store_first(builder, emit_pointer(builder, place), count, lanes)


@instruction(types.float32(PLACE))
def read(builder: Any, place: Value) -> Value:
    return builder.load(emit_pointer(builder, place, FLOAT))


@instruction(types.void(PLACE, types.float32))
def write(builder: Any, place: Value, number: Value) -> None:
    builder.store(number, emit_pointer(builder, place, FLOAT))


@instruction(types.void(PLACE, COUNT, PLACE, COUNT))
def transpose_square(
    builder: Any, source: Value, source_pitch: Value, target: Value, target_pitch: Value
) -> None:
    """Copy 16 x 16 values, transposed. A pitch is the distance from one row to the next."""

    def row(start: Value, pitch: Value, index: int) -> Value:
        return emit_pointer(builder, builder.add(start, builder.mul(pitch, pitch.type(index))))

    rows = [builder.load(row(source, source_pitch, index), align=4) for index in range(WIDTH)]
    halves = np.arange(2 * WIDTH).reshape(2, WIDTH).T.reshape(2, WIDTH)
    for _ in range(WIDTH.bit_length() - 1):  # each perfect shuffle moves one bit from the row to the column
        pairs = zip(rows[: WIDTH // 2], rows[WIDTH // 2 :], strict=True)
        rows = [emit_shuffle(builder, *pair, half) for pair in pairs for half in halves]
    for index, lanes in enumerate(rows):
        builder.store(lanes, row(target, target_pitch, index), align=4)


# Arithmetic


@instruction(LANES(LANES))
def splat(builder: Any, number: Value) -> Value:
    return number


@instruction(LANES(LANES, LANES, LANES))
def multiply_add(builder: Any, a: Value, b: Value, c: Value) -> Value:
    return emit_multiply_add(builder, a, b, c)


@instruction(LANES(LANES, LANES, LANES, LANES))
def where_greater(builder: Any, a: Value, b: Value, then: Value, otherwise: Value) -> Value:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


@instruction(LANES(LANES))
def absolute(builder: Any, lanes: Value) -> Value:
    return emit_call(builder, f"llvm.fabs.v{WIDTH}f32", VECTOR, lanes)


@instruction(LANES(LANES))
def sqrt(builder: Any, lanes: Value) -> Value:
    return emit_call(builder, f"llvm.sqrt.v{WIDTH}f32", VECTOR, lanes)


@instruction(types.float32(LANES))
def total(builder: Any, lanes: Value) -> Value:
    for level in range(1, WIDTH.bit_length()):
        lanes = builder.fadd(lanes, emit_shuffle(builder, lanes, lanes, np.arange(WIDTH) ^ (WIDTH >> level)))
    return builder.extract_element(lanes, INT32(0))


def _floats(number: float) -> Value:
    return VECTOR([number] * WIDTH)


def _integers(number: int) -> Value:
    return INTEGERS([number] * WIDTH)


def _polynomial(builder: Any, x: Value, coefficients: list[float]) -> Value:
    result = _floats(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        result = emit_multiply_add(builder, result, x, _floats(coefficient))
    return result


@instruction(LANES(LANES))
def exp(builder: Any, x: Value) -> Value:
    """For x <= 0, within 1e-7: 2^n e^r, where n is whole and |r| <= ln(2) / 2."""
    x = builder.select(builder.fcmp_ordered(">", _floats(-87), x), _floats(-87), x)
    rounder = _floats(1.5 * 2**23)  # a sum this large keeps n in its last bits
    rounded = emit_multiply_add(builder, x, _floats(1 / np.log(2)), rounder)
    r = emit_multiply_add(builder, builder.fsub(rounded, rounder), _floats(-np.log(2)), x)
    exponent = builder.shl(builder.add(builder.bitcast(rounded, INTEGERS), _integers(127)), _integers(23))
    taylor = _polynomial(builder, r, [1, 1, 1 / 2, 1 / 6, 1 / 24, 1 / 120, 1 / 720, 1 / 5040])
    return builder.fmul(taylor, builder.bitcast(exponent, VECTOR))


@instruction(LANES(LANES))
def log(builder: Any, x: Value) -> Value:
    """For finite x > 0: n ln(2) + 2 artanh((m - 1) / (m + 1)), where x = 2^n m and 1/2 <= m^2 < 2."""
    bits, root_of_half = builder.bitcast(x, INTEGERS), int(np.float32(0.5**0.5).view(np.int32))
    n = builder.ashr(builder.sub(bits, _integers(root_of_half)), _integers(23))
    m = builder.bitcast(builder.sub(bits, builder.shl(n, _integers(23))), VECTOR)
    s = builder.fdiv(builder.fsub(m, _floats(1)), builder.fadd(m, _floats(1)))
    series = builder.fmul(s, _polynomial(builder, builder.fmul(s, s), [2, 2 / 3, 2 / 5, 2 / 7, 2 / 9]))
    return emit_multiply_add(builder, builder.sitofp(n, VECTOR), _floats(np.log(2)), series)


@instruction(types.int32(types.int32))
def swap_denormal_mode(builder: Any, mode: Value) -> Value:
    """Set FLUSH_DENORMALS or 0, and return the mode it replaces. Only x86 is slow on denormals."""
    if platform.machine() not in ("x86_64", "AMD64"):
        return mode
    register = cgutils.alloca_once(builder, INT32)
    address = builder.bitcast(register, cgutils.voidptr_t)
    emit_call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), address)
    before = builder.load(register)
    builder.store(builder.or_(builder.and_(before, INT32(~FLUSH_DENORMALS)), mode), register)
    emit_call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), address)
    return builder.and_(before, INT32(FLUSH_DENORMALS))
