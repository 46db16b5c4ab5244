"""The numba types of Lanes and Doubles with their + - * /, and helpers that write LLVM code on them."""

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


class _VectorType(types.Type):
    """So many values of one numba float type, in vector registers."""

    def __init__(self, name: str, number: Any, vector: Any) -> None:
        super().__init__(name)
        self.number, self.vector = number, vector

    def can_convert_from(self, context: Any, other: Any) -> Conversion | None:
        """A number may stand wherever lanes are expected, as in `1 - lanes`."""
        return Conversion.safe if isinstance(other, types.Integer | types.Float) else None


LANES, PLACE, COUNT = _VectorType("Lanes", types.float32, VECTOR), types.int64, types.int64
DOUBLES = _VectorType("Doubles", types.float64, ir.VectorType(ir.DoubleType(), WIDTH // 2))


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.vector)


def emit_call(builder: Any, name: str, result: Any, *arguments: Value) -> Value:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def emit_pointer(builder: Any, place: Value, to: Any = VECTOR) -> Value:
    return builder.inttoptr(builder.shl(place, place.type(2)), to.as_pointer())


def emit_shuffle(builder: Any, first: Value, second: Value, lanes: Any) -> Value:
    return builder.shuffle_vector(
        first, second, ir.VectorType(INT32, len(lanes))([int(lane) for lane in lanes])
    )


def emit_splat(builder: Any, scalar: Value, width: int = WIDTH) -> Value:
    vector = builder.insert_element(ir.VectorType(scalar.type, width)(ir.Undefined), scalar, INT32(0))
    return emit_shuffle(builder, vector, vector, [0] * width)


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


@lower_cast(types.Number, _VectorType)
def _from_number(context: Any, builder: Any, given: Any, wanted: Any, value: Value) -> Value:
    return emit_splat(builder, context.cast(builder, value, given, wanted.number), wanted.vector.count)


def _define(name: str, code: str) -> None:
    def result_type(a: Any, b: Any) -> Any:
        return next((each for each in (a, b) if isinstance(each, _VectorType)), None)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Value:
        pairs = zip(values, signature.args, strict=True)
        return getattr(builder, code)(
            *(context.cast(builder, *each, signature.return_type) for each in pairs)
        )

    for function in (getattr(operator, name), getattr(operator, f"i{name}")):
        type_callable(function)(lambda context: result_type)
        for kinds in ((_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)):
            lower_builtin(function, *kinds)(generate)


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(_name, _code)
