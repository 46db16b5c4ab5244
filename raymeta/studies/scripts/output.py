"""One trial's output on the driver's side: kept in a file, read for the metric, and reported."""

import math
import re
from pathlib import Path

from raymeta.errors import UserError
from raymeta.search.driver import Search
from raymeta.search.trial import Trial
from raymeta.studies.scripts.metric import BREAK, ESCAPE, MetricReader

# A bar is redrawn up to 100 times a second. The file gets the last frame of each piece of output.
REDRAWN_FRAME = re.compile(rb"\r[^\r\n]*(?:it/s|s/it)[^\r\n]*(?=\r[^\r\n]*(?:it/s|s/it))")
SPARE_VALUES = 2  # beyond the steps: a script may print the metric before it trains, and in a summary
TAIL_BYTES = 20_000


class TrialOutput:
    """Listens to a running command.

    Attributes
    ----------
    values : the metric's, one for each step.
    is_stopped : whether the command was told to stop, so that its exit status means nothing.
    is_cut : whether that was because it went on beyond the search's `steps`.
    """

    def __init__(self, search: Search, trial: Trial, metric: str, file: Path) -> None:
        self._search = search
        self._trial = trial
        self._metric = metric
        self._file = file
        self._start()

    def __call__(self, bytes_before: int, output: bytes) -> bool:
        """Take more output, and say whether the command should go on."""
        if not bytes_before:  # it may have lost its worker, and started again
            self._start()
        self._write("ab", REDRAWN_FRAME.sub(b"", output))
        self._take(self._reader.feed(output))
        return not self.is_stopped

    def close(self) -> None:
        """Take the value that only the end of the output settles. It is too late to stop anything."""
        if not self.is_stopped:
            self._take(self._reader.close(), can_stop=False)

    def _start(self) -> None:
        self.values: list[float] = []
        self.is_stopped = self.is_cut = False
        self._reader = MetricReader(self._metric, self._search.steps)
        self._write("wb", b"")

    def _take(self, values: list[float], can_stop: bool = True) -> None:
        for value in values:
            if self.is_stopped:
                return
            self.values.append(value)
            goes_on = self._report(value)
            self.is_stopped = can_stop and not goes_on

    def _report(self, value: float) -> bool:
        step, steps = len(self.values), self._search.steps
        if steps is None:
            return True
        if step <= steps:
            goes_on = self._search.report(self._trial, value if math.isfinite(value) else math.nan, step)
            return goes_on or step == steps  # after its last step, it may still have a model to save
        self.is_cut = step > steps + SPARE_VALUES
        if self.is_cut:
            del self.values[steps:]
        return not self.is_cut

    def _write(self, mode: str, content: bytes) -> None:
        try:
            self._file.parent.mkdir(exist_ok=True)
            with self._file.open(mode) as stream:
                stream.write(content)
        except OSError as error:
            raise UserError(
                f"Cannot write {self._file}: {error.strerror}. Mend that, then run the same command again."
            ) from error


def last_lines(file: Path) -> list[str]:
    """The end of a trial's output, as a terminal would show it."""
    try:
        with file.open("rb") as stream:
            stream.seek(max(file.stat().st_size - TAIL_BYTES, 0))
            text = stream.read().decode(errors="replace")
    except FileNotFoundError:  # the user has deleted it
        return []
    lines = []
    for line in ESCAPE.sub("", text).split("\n"):
        frames = [frame.rstrip() for frame in BREAK.split(line)[::2] if frame.strip()]
        lines += frames[-1:]
    return ["".join(filter(str.isprintable, line.expandtabs())) for line in lines]
