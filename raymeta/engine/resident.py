"""A costly task argument that each worker unpickles once, and keeps from task to task."""

import hashlib
import pickle
import uuid
from typing import Any, Generic, TypeVar

import numpy as np
from ray import cloudpickle

from raymeta.engine.shipping import users_modules_by_value

T = TypeVar("T")

_kept: dict[str, "Resident[Any]"] = {}  # in a worker: only the latest, by its token


class Resident(Generic[T]):
    """Send it inside a `Shared`. A task may change its worker's copy of `value`."""

    def __init__(self, value: T) -> None:
        self.value = value
        self._token = uuid.uuid4().hex

    def __reduce__(self) -> tuple[Any, ...]:
        # As an array, the bytes stay in Ray's shared memory, and cost nothing unless they are read.
        content = np.frombuffer(cloudpickle.dumps(self.value), np.uint8)
        return _arrive, (self._token, content)


def _arrive(token: str, content: np.ndarray) -> Resident[Any]:
    if token not in _kept:
        _kept.clear()
        _kept[token] = Resident(pickle.loads(content.data))
    return _kept[token]


def state_digest(value: Any) -> bytes | None:
    """A hash of all that a worker would get of `value`, or None if it cannot be sent."""
    try:
        with users_modules_by_value():
            return hashlib.sha256(cloudpickle.dumps(value)).digest()
    except Exception:  # an object's own pickling may raise anything
        return None
