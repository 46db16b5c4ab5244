"""A candidate that raises or diverges counts as worst, and is reported."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from raymeta.errors import UserError
from raymeta.values import one_each


def describe_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def attempt(function: Callable[..., Any], candidates: Any, vectorized: bool) -> tuple[np.ndarray, str | None]:
    """Values (n,) for the candidates, NaN for those that raise, and the first error."""
    if vectorized:
        try:
            returned = function(candidates)
        except Exception as error:
            if len(candidates) == 1:
                return np.array([math.nan]), describe_error(error)
            # Alone, the innocent candidates of the batch keep their values.
            each = [attempt(function, candidates[row : row + 1], True) for row in range(len(candidates))]
            return np.concatenate([values for values, _ in each]), describe_error(error)
        return _as_values(returned, len(candidates)), None
    returned, first_error = [], None
    for candidate in candidates:
        try:
            returned.append(function(candidate))
        except Exception as error:
            returned.append(math.nan)
            first_error = first_error or describe_error(error)
    return _as_values(returned, len(candidates)), first_error


def _as_values(returned: Any, count: int) -> np.ndarray:
    cure = "Set vectorized=True only if it takes an array of points and returns an array of values."
    return one_each(returned, count, "The objective must return", cure)


@dataclass
class Failures:
    """The tally of one search."""

    tried: int = 0
    failed: int = 0
    first_error: str | None = None

    def add(self, values: np.ndarray, error: str | None) -> None:
        self.tried += len(values)
        self.failed += int(np.count_nonzero(values != values))
        self.first_error = self.first_error or error

    def __str__(self) -> str:
        cause = f"The first error: {self.first_error}" if self.first_error else "Their value was NaN."
        return f"{self.failed:,} of {self.tried:,} candidates failed. {cause}"

    def raise_if_all_failed(self) -> None:
        if self.tried and self.failed == self.tried:
            raise UserError(str(self))
