"""Finds a metric's values in what a training script prints."""

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import isclose
from typing import Any, NamedTuple

ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")  # colours, and moves of the cursor
BREAK = re.compile(r"(\n|[\r\b]+)")  # a frame is what stands between two
LONGEST_FRAME = 1 << 20  # characters

NAME_START = r"(?<![\w./@-])"  # so that loss is not found in val_loss, val/loss or val-loss
# Before a name, these words make it another's: "best val_loss", or "test accuracy" for accuracy.
RECORD = "best|min|max|prev|previous"
SPLIT = "train|training|val|valid|validation|eval|test"
SEPARATOR = r"""["']?(?:\s*+[:=│|]\s*+|\s++)"""
WRAPPER = r"""(?:[\w.]+\()?\[*["']?"""  # tensor(0.5), np.float32(0.5), array([0.5]) or '0.5'
DIGITS = r"\d{1,3}(?:,\d{3})+\.\d+|\d+\.?\d*|\.\d+"
NUMBER = rf"(?P<number>[-+]?(?:(?:{DIGITS})(?:[eE][-+]?\d+)?|(?i:nan|inf|infinity)\b))"
ANY_METRIC = re.compile(
    rf"""{NAME_START}(?P<name>(?i:(?:{RECORD}|{SPLIT}) )?[^\W\d][\w./@-]*+){SEPARATOR}{WRAPPER}{NUMBER}"""
)

TQDM_BAR = re.compile(r"\b(?P<count>\d+)(?:/(?P<total>[\d?]+)|it) \[\d+:\d\d[^]]*\]")
RICH_BAR = re.compile(r"(?P<count>\d+)/(?P<total>[\d-]+) +\d+:\d\d:\d\d •.*")  # Lightning's
EPOCH = re.compile(r"\b[Ee]poch\W{0,3}(\d+)")


class Place(NamedTuple):
    """How far a script is, as a frame tells it. Frames at one place show one step."""

    epoch: int | None = None
    total: str | None = None  # of a bar that names no epoch


@dataclass(frozen=True)
class Shown:
    """A value that a later frame may still replace."""

    value: float
    place: Place
    is_in_bar: bool


class MetricReader:
    """Takes a script's output in pieces of any size, and gives one value for each step.

    A line gives the value that a terminal would be left with. A progress bar is redrawn for every batch, and
    keeps showing the last epoch's value, so it gives only its last value in each epoch.

    `steps` lets it recognise a bar that counts the epochs themselves.
    """

    def __init__(self, name: str, steps: int | None = None) -> None:
        self._name = name
        self._hint = name.rpartition(".")[2]  # which a frame with the metric holds, also in nested JSON
        self._pattern = re.compile(f"{NAME_START}{re.escape(name)}{SEPARATOR}{WRAPPER}{NUMBER}")
        names_its_split = re.match(SPLIT, name, re.IGNORECASE) is not None  # "eval val_loss" is no other
        qualifiers = RECORD if names_its_split else f"{RECORD}|{SPLIT}"
        self._qualifier = re.compile(rf"\b(?:{qualifiers}) $", re.IGNORECASE)
        self._steps = steps
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unfinished = ""  # frame
        self._shown: Shown | None = None
        self._last_of_a_line: float | None = None
        self._new: list[float] = []

    def feed(self, output: bytes) -> list[float]:
        """The values that are settled by this piece."""
        *parts, unfinished = BREAK.split(self._unfinished + self._decoder.decode(output))
        self._unfinished = unfinished[-LONGEST_FRAME:]
        for frame, end in zip(parts[::2], parts[1::2], strict=True):
            if self._shown is not None or self._hint in frame:
                self._read_frame(ESCAPE.sub("", frame))
            # A bar stays open, since a second bar is drawn by starting a line below it.
            if end == "\n" and self._shown is not None and not self._shown.is_in_bar:
                self._settle()
        new, self._new = self._new, []
        return new

    def close(self) -> list[float]:
        """The values that are settled by the end of the output."""
        values = self.feed(b"\n")
        self._settle()
        return values + self._new

    def _read_frame(self, frame: str) -> None:
        bar = TQDM_BAR.search(frame) or RICH_BAR.search(frame)
        if bar is not None:
            self._read_bar(frame[: bar.end()], bar)
            frame = frame[bar.end() :]  # what the script printed while the bar was open
        value = self._value_in(frame)
        if value is None:
            return
        if self._shown is not None and self._shown.is_in_bar:
            self._shown = None  # the line says the same, with more digits
        self._show(Shown(value, Place(_epoch_in(frame)), is_in_bar=False))

    def _read_bar(self, text: str, bar: re.Match[str]) -> None:
        place = self._place_of(bar, _epoch_in(text))
        value = self._value_in(text)
        if value is None:
            starts_again = self._shown is not None and place.epoch is None and place == self._shown.place
            if starts_again:  # a new bar for each epoch, which has no value yet
                self._settle()
        elif self._last_of_a_line is not None and _is_rounded(self._last_of_a_line, value):
            self._shown = None
        else:
            self._show(Shown(value, place, is_in_bar=True))

    def _place_of(self, bar: re.Match[str], epoch: int | None) -> Place:
        count = int(bar["count"])
        if epoch is None:
            counts_epochs = self._steps is not None and bar["total"] == str(self._steps)
            return Place(count) if counts_epochs else Place(total=bar["total"])
        if bar.re is RICH_BAR and count == 0 and epoch > 0:
            return Place(epoch - 1)  # it shows an epoch's result only when the next one starts
        return Place(epoch)

    def _show(self, shown: Shown) -> None:
        if self._shown is not None and self._shown.place != shown.place:
            self._settle()
        self._shown = shown

    def _settle(self) -> None:
        if self._shown is not None:
            self._new.append(self._shown.value)
            self._last_of_a_line = None if self._shown.is_in_bar else self._shown.value
            self._shown = None

    def _value_in(self, text: str) -> float | None:
        record = _json_record(text)
        if record is not None:
            return _value_in_record(record, self._name)
        matches = [each for each in self._pattern.finditer(text) if not self._is_qualified(each)]
        return float(matches[-1]["number"].replace(",", "")) if matches else None

    def _is_qualified(self, match: re.Match[str]) -> bool:
        before = match.string[max(match.start() - 16, 0) : match.start()]
        return self._qualifier.search(before) is not None


def names_in(output: str) -> list[str]:
    """The names that stand before a number, for a user who gave another."""
    names: list[str] = []
    for frame in BREAK.split(ESCAPE.sub("", output)):
        record = _json_record(frame)
        if record is None:
            names += (match["name"] for match in ANY_METRIC.finditer(frame))
        else:
            names += (path for path, _ in _numbers_in(record))
    return list(dict.fromkeys(names))


def _epoch_in(text: str) -> int | None:
    epoch = EPOCH.search(text)
    return None if epoch is None else int(epoch[1])


def _is_rounded(exact: float, shown: float) -> bool:
    """Bars show three digits, or three decimals."""
    return isclose(exact, shown, rel_tol=5e-3, abs_tol=5e-4)


def _json_record(text: str) -> dict[str, Any] | None:
    if not text.lstrip().startswith('{"'):
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _value_in_record(record: dict[str, Any], name: str) -> float | None:
    """A nested number goes by its path, such as val.loss, or by the end of that if no other shares it."""
    numbers = dict(_numbers_in(record))
    if name in numbers:
        return numbers[name]
    nested = [number for path, number in numbers.items() if path.endswith(f".{name}")]
    return nested[0] if len(nested) == 1 else None


def _numbers_in(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _numbers_in(value, f"{prefix}{key}.")
        elif isinstance(value, int | float | str) and re.fullmatch(NUMBER, str(value)):
            yield prefix + key, float(str(value).replace(",", ""))
