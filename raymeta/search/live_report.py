"""Keeps the report in a search's folder up to date, for a hundredth of the search's time."""

import atexit
import concurrent.futures.thread  # noqa: F401  # pandas needs it, and it cannot be imported at exit
import logging
import time
from importlib import import_module
from pathlib import Path

from raymeta.errors import UserError
from raymeta.search.storage import EVENTS

logger = logging.getLogger(__name__)

WRITER = "raymeta.report.search"  # which reads searches, and so is a layer above this one
LEAST_PAUSE = 10.0  # seconds between two reports
PAUSE_RATIO = 100  # or this many times as long as the last one took
TRIAL_COST = 1e-4  # about the seconds that each trial adds to a report

_OUTDATED: set[Path] = set()  # the folders in which this process has stored more than the report shows


class LiveReport:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._due = time.monotonic() + LEAST_PAUSE

    def note_change(self, trials: int = 0) -> None:
        _OUTDATED.add(self._path)
        self._due += PAUSE_RATIO * TRIAL_COST * trials

    def refresh(self, at_once: bool = False) -> None:
        """Write the report, if it is outdated and its time has come."""
        start = time.monotonic()
        if self._path in _OUTDATED and (at_once or start >= self._due):
            self._due = start + LEAST_PAUSE  # or other threads would write it too
            _write(self._path)
            end = time.monotonic()
            self._due = end + max(LEAST_PAUSE, PAUSE_RATIO * (end - start))


def _write(path: Path) -> None:
    """A report that cannot be written must not end the search, whose trials are safe."""
    _OUTDATED.discard(path)
    try:
        if (path / EVENTS).exists():  # at exit, a temporary folder is gone
            import_module(WRITER).write_search_report(path)
    except Exception as error:
        is_explained = isinstance(error, UserError)
        logger.warning("The report in %s is not up to date: %s", path, error, exc_info=not is_explained)


@atexit.register
def _write_outdated() -> None:
    for path in list(_OUTDATED):
        _write(path)
