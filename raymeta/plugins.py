"""A user's own code, named as `module:name`."""

import functools
import hashlib
import importlib
import inspect
import sys
from pathlib import Path
from typing import Any

from raymeta.errors import UserError, unknown_name


def load_object(reference: str) -> Any:
    """The object that `module:name` refers to. As with `python -m`, the working folder is searched too."""
    module_name, _, name = reference.partition(":")
    if not all(part.isidentifier() for part in [*module_name.split("."), name]):
        raise UserError(f"{reference!r} is not of the form module:name, such as my_search:Annealing.")
    added = [str(Path.cwd())] if str(Path.cwd()) not in sys.path else []
    sys.path += added
    try:
        importlib.invalidate_caches()
        module = importlib.import_module(module_name)
    except Exception as error:
        raise UserError(
            f"Cannot import {module_name!r} for {reference!r}: {type(error).__name__}: {error}. "
            "The module must be installed or in the working folder, and import without errors."
        ) from error
    finally:
        sys.path[:] = [each for each in sys.path if each not in added]
    if not hasattr(module, name):
        raise unknown_name(f"{module_name} member", name, [n for n in vars(module) if not n.startswith("_")])
    return getattr(module, name)


def source_hash(code: Any) -> str:
    """A hash of the module that defines a function, class or callable, to notice edits between runs."""
    if isinstance(identity := getattr(code, "source_identity", None), str):  # set by an adapter
        return identity
    while isinstance(code, functools.partial):
        code = code.func
    if not (inspect.isclass(code) or inspect.isroutine(code) or inspect.ismodule(code)):
        code = type(code)
    # A notebook has source for the object, but no module file.
    for holder in (inspect.getmodule(code) or code, code):
        try:
            return hashlib.sha256(inspect.getsource(holder).encode()).hexdigest()
        except (OSError, TypeError):
            continue
    return "unavailable"
