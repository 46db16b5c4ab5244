"""Ends a task that runs for too long, in the main thread of a worker."""

import faulthandler
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from raymeta.engine.plan import TaskTimeout

GRACE_SECONDS = 1.0  # after which a task that its timeout could not interrupt loses its process


class _Expired(BaseException):
    """Passes an objective's `except Exception`."""


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    if seconds is None:
        yield
        return
    handler = signal.signal(signal.SIGALRM, _expire)
    # Compiled code never sees the signal. faulthandler's thread ends the process without needing the GIL.
    faulthandler.dump_traceback_later(seconds + GRACE_SECONDS, exit=True, file=2)
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds)
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except _Expired:
        raise timed_out(seconds) from None
    finally:
        faulthandler.cancel_dump_traceback_later()
        signal.signal(signal.SIGALRM, handler)


def timed_out(seconds: float) -> TaskTimeout:
    return TaskTimeout(f"it ran for longer than the limit of {seconds:g} s")


def _expire(*_: object) -> None:
    raise _Expired
