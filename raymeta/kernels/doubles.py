"""Instructions for compiled code on Doubles: 8 float64 values, each rounded as it would be by itself."""

from collections.abc import Callable
from typing import Any

from numba import types

from raymeta.kernels.emitting import DOUBLES, Value, emit_call, instruction

VECTOR, ROWS = DOUBLES.vector, types.float64[:, ::1]
WIDTH: int = VECTOR.count
DATA_FIELD = 4  # of numba's array structure

Doubles = Any


def _row_pointer(builder: Any, rows: Value, index: Value) -> Value:
    return builder.gep(builder.bitcast(builder.extract_value(rows, DATA_FIELD), VECTOR.as_pointer()), [index])


@instruction(DOUBLES(ROWS, types.int64))
def row(builder: Any, rows: Value, index: Value) -> Value:
    """One row of an (n, WIDTH) array. The index is not checked, and may not be negative."""
    return builder.load(_row_pointer(builder, rows, index), align=8)


@instruction(types.void(ROWS, types.int64, DOUBLES))
def set_row(builder: Any, rows: Value, index: Value, doubles: Value) -> None:
    builder.store(doubles, _row_pointer(builder, rows, index), align=8)


@instruction(DOUBLES(DOUBLES))
def splat(builder: Any, number: Value) -> Value:
    return number


@instruction(DOUBLES(DOUBLES, DOUBLES, DOUBLES, DOUBLES))
def where_greater(builder: Any, a: Value, b: Value, then: Value, otherwise: Value) -> Value:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


@instruction(DOUBLES(DOUBLES, DOUBLES))
def copysign(builder: Any, size: Value, sign: Value) -> Value:
    return emit_call(builder, f"llvm.copysign.v{WIDTH}f64", VECTOR, size, sign)


def _from_llvm(name: str) -> Callable[[Doubles], Doubles]:
    return instruction(DOUBLES(DOUBLES))(
        lambda builder, x: emit_call(builder, f"llvm.{name}.v{WIDTH}f64", VECTOR, x)
    )


absolute, exp, floor, rint, sqrt = map(_from_llvm, ("fabs", "exp", "floor", "rint", "sqrt"))
