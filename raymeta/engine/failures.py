"""A candidate that raises or diverges counts as worst, and is reported."""

import builtins
import signal
import traceback
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from raymeta.errors import UserError

CANDIDATE_ERRORS = (Exception, SystemExit)  # an objective that calls `sys.exit` ends only itself


def describe_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def failure_of(error: BaseException) -> str:
    """Describe why a candidate failed. An exit on SIGTERM is not the candidate's doing, and goes on."""
    if isinstance(error, SystemExit):
        handler = getattr(signal.getsignal(signal.SIGTERM), "__code__", None)
        if any(frame.f_code is handler for frame, _ in traceback.walk_tb(error.__traceback__)):
            raise error
    return describe_error(error)


def worth_retrying(errors: Iterable[str | None], *, all_failed: bool) -> bool:
    """Whether a resumed study should run failed candidates again, because the user may have mended the cause.

    That is so if none has worked, or if an error (from `describe_error`) is about a file, a connection or a
    package.
    """
    causes = [error for error in errors if error]
    return bool(causes) and (all_failed or any(map(_has_outside_cause, causes)))


def _has_outside_cause(error: str) -> bool:
    kind = getattr(builtins, error.partition(":")[0], None)
    return isinstance(kind, type) and issubclass(kind, OSError | ImportError)


@dataclass
class Failures:
    """The tally of one search."""

    tried: int = 0
    failed: int = 0
    first_error: str | None = None

    def add(self, failed: np.ndarray, errors: Iterable[str]) -> None:
        """Count a batch, from whether each candidate `failed`."""
        self.tried += len(failed)
        self.failed += int(np.count_nonzero(failed))
        self.first_error = self.first_error or next(iter(errors), None)

    def __str__(self) -> str:
        cause = f"The first error: {self.first_error}" if self.first_error else "Their value was NaN."
        return f"{self.failed:,} of {self.tried:,} candidates failed. {cause}"

    def raise_if_all_failed(self) -> None:
        if self.tried and self.failed == self.tried:
            raise UserError(str(self))
