"""Calling other libraries' readers."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

from raymeta.errors import UserError


def import_extra(module: str, extra: str, files: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise UserError(
            f"Reading {files} needs the package {module.partition('.')[0]}. "
            f'In the folder of raymeta, run: pip install ".[{extra}]"'
        ) from None


@contextmanager
def reading(kind: str) -> Iterator[None]:
    """A damaged file makes a library raise errors of any type, and its warnings are for programmers."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).strip().rstrip(".")[:200] or type(error).__name__
        raise UserError(f"This {kind} file cannot be read ({cause}). Save it again, or as CSV.") from error
