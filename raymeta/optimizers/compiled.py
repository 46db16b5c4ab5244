"""Loops that numba compiles, for the few moves that would take NumPy a dozen passes over the population."""

import functools
from collections.abc import Callable
from typing import Any


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, compiled on its first call. Until then numba, which is slow to load, is not imported."""

    @functools.cache
    def load() -> Callable[..., Any]:
        from raymeta.kernels.compiling import entry_point

        return entry_point(function)

    return lambda *arguments: load()(*arguments)
