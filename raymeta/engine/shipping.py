"""Gets data, and a user's own modules, to workers that share no disk with the driver."""

import os
import pickle
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import ModuleType
from typing import Any

import ray
from ray import cloudpickle

INLINE_BYTES = 16_000


@dataclass(frozen=True)
class _Pickled:
    """Arrives as the value that it holds."""

    content: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.content,)


def as_argument(value: Any) -> Any:
    """What to pass to many tasks in place of `value`. Fetching from the store costs more than a few kB do."""
    arrays: list[pickle.PickleBuffer] = []
    rest = cloudpickle.dumps(value, protocol=5, buffer_callback=arrays.append)
    if len(rest) + sum(memoryview(array).nbytes for array in arrays) > INLINE_BYTES:
        return ray.put(value)
    return _Pickled(cloudpickle.dumps(value))


@contextmanager
def users_modules_by_value() -> Iterator[None]:
    """Pickle code from modules that are not installed by its contents, not by its name."""
    modules = _users_modules()
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _users_modules() -> list[ModuleType]:
    libraries = [entry for entry in sys.path if entry and any(Path(entry).glob("*.dist-info"))]
    installed = tuple(entry + os.sep for entry in (*libraries, sysconfig.get_path("stdlib")))
    files = dict(_module_files())
    # A package with compiled parts cannot travel by value, wherever it lies.
    compiled = {
        name.partition(".")[0] for name, file in files.items() if file.endswith(tuple(EXTENSION_SUFFIXES))
    }
    skipped = {"raymeta", "__main__", *compiled, *cloudpickle.list_registry_pickle_by_value()}
    return [
        sys.modules[name]
        for name, file in files.items()
        if not file.startswith(installed) and skipped.isdisjoint((name, name.partition(".")[0]))
    ]


def _module_files() -> Iterator[tuple[str, str]]:
    """The name and file of each loaded module, without those that are a second name for another."""
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")  # asking a lazy module would load it
        if isinstance(file, str) and module.__name__ == name:
            yield name, file
