"""Loops that numba compiles, for the few moves that would take NumPy a dozen passes over the population."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])
_unregistered: list[Callable[..., Any]] = []
_loading = threading.Lock()


def helper(function: F) -> F:
    """Let `compiled` functions call this one."""
    _unregistered.append(function)
    return function


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, compiled on its first call. Until then numba, which is slow to load, is not imported."""

    current: Callable[..., Any]

    def load(*arguments: Any) -> Any:
        from numba.extending import register_jitable

        from raymeta.kernels.compiling import entry_point

        nonlocal current
        with _loading:
            while _unregistered:
                register_jitable(forceinline=True, error_model="numpy")(_unregistered.pop())
            if current is load:
                current = entry_point(function)
        return current(*arguments)

    current = load
    return lambda *arguments: current(*arguments)
