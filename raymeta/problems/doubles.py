"""Instructions for compiled code on Doubles: 8 float64 values, each rounded as it would be by itself."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from raymeta.kernels.emitting import INT32, Value, emit_call, instruction

WIDTH = 8
VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
DATA_FIELD = 4  # of numba's array structure

Doubles = Any


class _DoublesType(types.Type):
    def can_convert_from(self, context: Any, other: Any) -> Conversion | None:
        return Conversion.safe if isinstance(other, types.Integer | types.Float) else None


DOUBLES, ROWS = _DoublesType("Doubles"), types.float64[:, ::1]
register_model(_DoublesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


@lower_cast(types.Number, _DoublesType)
def _from_number(context: Any, builder: Any, given: Any, _: Any, value: Value) -> Value:
    number = context.cast(builder, value, given, types.float64)
    vector = builder.insert_element(VECTOR(ir.Undefined), number, INT32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT32, WIDTH)(None))


def _define(name: str, code: str) -> None:
    for function in (getattr(operator, name), getattr(operator, f"i{name}")):
        type_callable(function)(lambda context: lambda a, b: DOUBLES if DOUBLES in (a, b) else None)
        for kinds in ((DOUBLES, DOUBLES), (DOUBLES, types.Number), (types.Number, DOUBLES)):
            lower_builtin(function, *kinds)(
                lambda context, builder, signature, values: getattr(builder, code)(
                    *(
                        context.cast(builder, v, t, DOUBLES)
                        for v, t in zip(values, signature.args, strict=True)
                    )
                )
            )


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(_name, _code)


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
