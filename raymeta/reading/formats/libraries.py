"""Calling other libraries' readers."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from raymeta.errors import UserError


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


def dense(matrix: Any, dtype: type[np.floating]) -> np.ndarray:
    """An array, or a sparse matrix of SciPy's, as an array in row order."""
    if isinstance(matrix, np.ndarray):
        return np.ascontiguousarray(matrix, dtype=dtype)
    # SciPy trusts the indices of a compressed matrix, and a wrong one would write outside the array.
    if matrix.format in ("csr", "csc"):
        matrix.check_format(full_check=True)
    numbers: np.ndarray = matrix.astype(dtype, copy=False).toarray(order="C")
    return numbers
