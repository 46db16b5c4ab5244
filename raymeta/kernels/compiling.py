"""How kernels are compiled, and kept on disk for the next process."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INNER_OPTIONS: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}

# Called from compiled code only, which saves compiling a wrapper for Python.
kernel: Callable[[Callable[..., Any]], Any] = njit(**_INNER_OPTIONS)
# Pasted into its caller. numba optimizes a kernel again at each level of calls above it.
inlined: Callable[[Callable[..., Any]], Any] = njit(inline="always")


def entry_point(function: Callable[..., Any]) -> Any:
    """Compile on the first call. The code is reused until a file that it may draw on changes.

    By itself numba watches only the function's own file, and would run old kernels after an upgrade.
    Those files lie in its folder, in the folders of the package above that, and in this one.
    """
    own, kernels = Path(inspect.getfile(function)).parent, Path(__file__).parent
    folders = [own, *(each for each in own.parents if kernels.parent in each.parents), kernels]
    sources = b"".join(file.read_bytes() for folder in folders for file in sorted(folder.glob("*.py")))
    function.__qualname__ += f"_{hashlib.sha256(sources).hexdigest()[:12]}"
    compiled = njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles for itself
        compiled.enable_caching()
    return compiled
