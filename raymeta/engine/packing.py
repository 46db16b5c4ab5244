"""A task's result as bytes, without pickle: opening somebody's results folder must run none of their code."""

import builtins
import dataclasses
import io
from collections.abc import Mapping
from enum import IntEnum
from importlib import import_module
from typing import Any

import msgpack
import numpy as np

from raymeta.engine.plan import TaskTimeout, WorkerCrashed
from raymeta.errors import UserError

OWN_ERRORS = {error.__name__: error for error in (UserError, TaskTimeout, WorkerCrashed)}


class Extension(IntEnum):
    """What msgpack has no type for."""

    ARRAY = 1  # an .npy file
    ERROR = 2  # the names of its class and of a known base, and its message
    TUPLE = 3
    RECORD = 4  # the module and name of its class, and its fields


def pack(value: Any) -> bytes:
    """Pack None, numbers, text, arrays, lists, tuples, dicts, exceptions and raymeta's own records.

    A record is a NamedTuple or a dataclass at the top of one of raymeta's modules.
    """
    return msgpack.packb(value, default=_pack_other, strict_types=True)


def unpack(packed: bytes) -> Any:
    return msgpack.unpackb(packed, ext_hook=_unpack_extension, strict_map_key=False)


def _pack_other(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        stream = io.BytesIO()
        np.save(stream, value, allow_pickle=False)
        return msgpack.ExtType(Extension.ARRAY, stream.getvalue())
    if isinstance(value, Exception):
        return msgpack.ExtType(Extension.ERROR, _pack_error(value))
    if _is_record(type(value)):
        return msgpack.ExtType(Extension.RECORD, _pack_record(value))
    if isinstance(value, tuple):
        return msgpack.ExtType(Extension.TUPLE, pack(list(value)))
    if isinstance(value, Mapping):
        return dict(value)
    plain: Any
    for plain in (list, str, int, float):  # a subclass, such as an enum's member
        if isinstance(value, plain) and type(value) is not plain:
            return plain(value)
    raise TypeError(f"A journalled task must return plain data, not {type(value).__name__}.")


def _unpack_extension(code: int, data: bytes) -> Any:
    if code == Extension.ARRAY:
        return np.load(io.BytesIO(data))
    if code == Extension.TUPLE:
        return tuple(unpack(data))
    if code == Extension.RECORD:
        return _unpack_record(*unpack(data))
    return _unpack_error(*unpack(data))


def _pack_error(error: Exception) -> bytes:
    bases = type(error).__mro__
    known = next(base for base in bases if base in OWN_ERRORS.values() or base.__module__ == "builtins")
    return pack([type(error).__name__, known.__name__, str(error)])


def _unpack_error(name: str, base_name: str, message: str) -> Exception:
    """A look-alike, which a plan catches and describes as it did the original."""
    base = OWN_ERRORS.get(base_name) or getattr(builtins, base_name)
    look_alike: Any = type(name, (base,), {"__str__": lambda self: message})
    return look_alike.__new__(look_alike)


def _is_record(kind: Any) -> bool:
    if not (isinstance(kind, type) and kind.__module__.startswith("raymeta.")):
        return False
    return dataclasses.is_dataclass(kind) or (issubclass(kind, tuple) and hasattr(kind, "_fields"))


def _pack_record(record: Any) -> bytes:
    if isinstance(record, tuple):
        fields = record._asdict()  # type: ignore[attr-defined]
    else:
        fields = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    return pack([type(record).__module__, type(record).__name__, fields])


def _unpack_record(module: str, name: str, fields: dict[str, Any]) -> Any:
    is_ours = module.startswith("raymeta.") and not module.endswith("__main__")
    kind: Any = getattr(import_module(module), name, None) if is_ours else None
    if not _is_record(kind):
        raise UserError(f"The journal holds a {module}.{name}, which is none of raymeta's records.")
    if issubclass(kind, tuple):
        return kind(**fields)
    record = object.__new__(kind)  # as it was: __post_init__ has had its turn
    for field in dataclasses.fields(kind):
        object.__setattr__(record, field.name, fields[field.name])
    return record
