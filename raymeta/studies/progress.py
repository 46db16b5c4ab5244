"""How far a study is: a bar in a terminal, a plain line now and then elsewhere, and a file for `status`."""

import sys
import time
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn
from rich.progress import Progress as Bar

from raymeta.errors import UserError
from raymeta.results.folder import ResultsFolder

PROGRESS = "progress.json"
SECONDS_BETWEEN_SAVES = 1
SECONDS_BETWEEN_LINES = 15


class SavedProgress(NamedTuple):
    finished: bool = False
    share: float = 0.0
    seconds_left: float | None = None

    def write(self, folder: ResultsFolder) -> None:
        folder.write_json(PROGRESS, self._asdict())


def read_progress(folder: ResultsFolder) -> SavedProgress:
    return SavedProgress(**folder.read_json(PROGRESS)) if folder.has(PROGRESS) else SavedProgress()


class Progress:
    def __init__(self, folder: ResultsFolder, title: str, total: float, visible: bool) -> None:
        self._folder = folder
        self._title = title
        self._total = max(total, 1)
        self._done = 0.0
        # When the first new work ended, and the count then.
        self._pace_from: tuple[float, float] | None = None
        self._saved = 0.0
        self._printed = time.monotonic()
        self._visible = visible
        self._prints_lines = visible and not sys.stderr.isatty()
        self._bar = Bar(
            TextColumn(title, markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.description}"),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            disable=not visible or self._prints_lines,
        )
        self._row = self._bar.add_task("starting", total=1)

    def __enter__(self) -> "Progress":
        if not self._bar.disable:
            self._bar.start()
        self.advance(0)
        return self

    def __exit__(self, *failure: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    @property
    def share(self) -> float:
        """Of the work that is done. It stops short of 1, since the report comes after."""
        return min(self._done / self._total, 0.99)

    def note_new_work(self) -> None:
        """Start-up and replayed work say nothing about the pace, so it is measured from the first call."""
        self._pace_from = self._pace_from or (time.monotonic(), self._done)

    def say(self, line: str) -> None:
        """Print a line above the bar."""
        if self._visible:
            self._bar.console.out(line, highlight=False)

    def advance(self, amount: float) -> None:
        self._done += amount
        now = time.monotonic()
        if now - self._saved < SECONDS_BETWEEN_SAVES:
            return
        self._saved = now
        share, left = self.share, self._seconds_left(now)
        self._bar.update(self._row, completed=share, description=describe_time_left(left))
        with suppress(UserError):  # a full disk is the journal's to report
            SavedProgress(False, share, left).write(self._folder)
        if self._prints_lines and now - self._printed >= SECONDS_BETWEEN_LINES:
            self._printed = now
            print(f"{self._title}: {share:.0%} done, {describe_time_left(left)}", file=sys.stderr, flush=True)

    def _seconds_left(self, now: float) -> float | None:
        if self._pace_from is None or self._done <= self._pace_from[1]:
            return None
        since, done_then = self._pace_from
        return max(self._total - self._done, 0) * (now - since) / (self._done - done_then)


def describe_time_left(seconds: float | None) -> str:
    return "time left not known yet" if seconds is None else f"about {timedelta(seconds=round(seconds))} left"
