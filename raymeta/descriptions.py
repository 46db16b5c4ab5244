"""Objects as plain data that is the same in every process, as an object's repr is not."""

import hashlib
import json
import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from raymeta.plugins import source_hash

INSTALLED = ("raymeta", "sklearn", "imblearn", "ray", "numpy", "builtins")  # whose source no user edits
LONGEST_LISTED = 1000  # a larger array is described by its hash


def as_json(value: Any) -> Any:
    """`value` as strict JSON holds it: lists for tuples and arrays, text for paths, null for NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def describe(value: Any, *, sources: bool = False, opened: tuple[type, ...] = (object,)) -> Any:
    """A setting as JSON can hold it.

    With `sources`, the description also changes with the source of the user's own functions and estimators.
    An object of an `opened` type is described by its public attributes, and any other by its type alone.
    """
    inner = partial(describe, sources=sources, opened=opened)
    if isinstance(value, Mapping):
        return {str(key): inner(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if isinstance(value, partial):
        return inner([value.func, value.args, value.keywords])
    if value is None or isinstance(value, str | int | float | Path):
        return as_json(value)
    if isinstance(value, np.ufunc):  # which has no __qualname__ in older NumPy
        return value.__name__
    name = getattr(value, "__qualname__", type(value).__name__)
    is_code = hasattr(value, "__qualname__")
    if sources and callable(getattr(value, "fit", value)):
        is_installed = (getattr(value, "__module__", None) or "builtins").partition(".")[0] in INSTALLED
        name += "" if is_installed else source_hash(value)
    if is_code:
        return name
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        is_listed = array.dtype == object or array.size <= LONGEST_LISTED
        return inner(array.tolist()) if is_listed else hashlib.sha256(array.tobytes()).hexdigest()
    if hasattr(value, "get_params"):
        settings = value.get_params(deep=False)
        return {
            name: {key: inner(each) for key, each in settings.items() if key not in ("workers", "address")}
        }
    if hasattr(value, "ppf"):  # a SciPy distribution
        return {"deciles": inner(value.ppf([0.1, 0.5, 0.9]))}
    if not isinstance(value, opened):
        return name
    public = {key: item for key, item in getattr(value, "__dict__", {}).items() if not key.startswith("_")}
    return {name: inner(public)} if public else str(value).partition(" at 0x")[0]


def fingerprint(value: Any, *, sources: bool = False, opened: tuple[type, ...] = (object,)) -> str:
    """A hash of what `describe` gives."""
    return hashlib.sha256(json.dumps(describe(value, sources=sources, opened=opened)).encode()).hexdigest()
