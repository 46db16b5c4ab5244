"""The numba type of Lanes with its + - * /, and helpers that write LLVM code on it."""

import inspect
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable

WIDTH = 16
FLOAT, INT32 = ir.FloatType(), ir.IntType(32)
VECTOR, INTEGERS = ir.VectorType(FLOAT, WIDTH), ir.VectorType(INT32, WIDTH)

Value = Any  # in LLVM's intermediate code


class _LanesType(types.Type):
    def can_convert_from(self, context: Any, other: Any) -> Conversion | None:
        """A number may stand wherever lanes are expected, as in `1 - lanes`."""
        return Conversion.safe if isinstance(other, types.Integer | types.Float) else None


LANES, PLACE, COUNT = _LanesType("Lanes"), types.int64, types.int64


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


def emit_call(builder: Any, name: str, result: Any, *arguments: Value) -> Value:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def emit_pointer(builder: Any, place: Value, to: Any = VECTOR) -> Value:
    return builder.inttoptr(builder.shl(place, place.type(2)), to.as_pointer())


def emit_shuffle(builder: Any, first: Value, second: Value, lanes: Any) -> Value:
    return builder.shuffle_vector(first, second, INTEGERS([int(lane) for lane in lanes]))


def emit_splat(builder: Any, scalar: Value) -> Value:
    vector = builder.insert_element(ir.VectorType(scalar.type, WIDTH)(ir.Undefined), scalar, INT32(0))
    return emit_shuffle(builder, vector, vector, [0] * WIDTH)


def emit_multiply_add(builder: Any, a: Value, b: Value, c: Value) -> Value:
    return emit_call(builder, f"llvm.fmuladd.v{WIDTH}f32", VECTOR, a, b, c)


def _first_lanes(builder: Any, count: Value) -> Value:
    return builder.icmp_signed(
        "<", INTEGERS(list(range(WIDTH))), emit_splat(builder, builder.trunc(count, INT32))
    )


def emit_load_first(builder: Any, pointer: Value, count: Value) -> Value:
    mask = _first_lanes(builder, count)
    return emit_call(
        builder, f"llvm.masked.load.v{WIDTH}f32.p0", VECTOR, pointer, INT32(4), mask, VECTOR(None)
    )


def emit_store_first(builder: Any, pointer: Value, count: Value, lanes: Value) -> None:
    mask = _first_lanes(builder, count)
    emit_call(builder, f"llvm.masked.store.v{WIDTH}f32.p0", ir.VoidType(), lanes, pointer, INT32(4), mask)


def instruction(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *values)` into a function for compiled code."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Value:
            result = emit(builder, *values)
            return context.get_dummy_value() if signature.return_type == types.void else result

        def typer(context: Any, *given: Any) -> Any:
            return signature, generate

        typer.__name__, typer.__qualname__, typer.__doc__ = emit.__name__, emit.__qualname__, emit.__doc__
        typer.__signature__ = inspect.signature(emit)  # type: ignore[attr-defined]
        return intrinsic(typer)

    return decorate


@lower_cast(types.Number, _LanesType)
def _from_number(context: Any, builder: Any, given: Any, _: Any, value: Value) -> Value:
    return emit_splat(builder, context.cast(builder, value, given, types.float32))


def _define(name: str, code: str) -> None:
    for function in (getattr(operator, name), getattr(operator, f"i{name}")):
        type_callable(function)(lambda context: lambda a, b: LANES if LANES in (a, b) else None)
        for kinds in ((LANES, LANES), (LANES, types.Number), (types.Number, LANES)):
            lower_builtin(function, *kinds)(
                lambda context, builder, signature, values: getattr(builder, code)(
                    *(context.cast(builder, v, t, LANES) for v, t in zip(values, signature.args, strict=True))
                )
            )


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(_name, _code)
