"""Checks on the settings of a selection."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from raymeta.errors import UserError, unknown_name

T = TypeVar("T")

CLASSES_ONLY = ("class-f-test", "limma", "naive-bayes", "knn", "scatter-ratio")


def look_up(
    kind: str, name: str, known: Mapping[str, Callable[..., T]], parameters: Mapping[str, Any] | None
) -> Callable[..., T]:
    """The function of that name, with some of its keyword-only parameters set."""
    if not isinstance(name, str) or name not in known:
        raise unknown_name(kind, name, known)
    settable = inspect.getfullargspec(known[name]).kwonlyargs
    for given in parameters or {}:
        if not settable:
            raise UserError(f"The {kind} {name!r} has no parameters, but was given {given!r}.")
        if given not in settable:
            raise unknown_name(f"{name} parameter", given, settable)
    return partial(known[name], **(parameters or {}))


def check_suits(name: object, has_classes: bool) -> None:
    """Refuse a filter or fitness that compares classes, for an outcome without any."""
    if not has_classes and isinstance(name, str) and name in CLASSES_ONLY:
        raise UserError(f"{name!r} compares classes, and this outcome has none. Leave it at its default.")
