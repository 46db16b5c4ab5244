"""Weka's ARFF, through liac-arff."""

import datetime
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from raymeta.reading.formats import limits
from raymeta.reading.formats.frames import read_frame
from raymeta.reading.formats.libraries import reading
from raymeta.reading.request import Request
from raymeta.reading.table import Table, Text

START = re.compile(r"(?:\s*+%.*+)*+\s*@relation", re.IGNORECASE)
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_COMMENT = re.compile(rf"({_QUOTED})|%.*")
_VALUE = re.compile(rf"{_QUOTED}|\S+")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_DATE_FIELDS = dict(yyyy="%Y", yy="%y", MMM="%b", MM="%m", dd="%d", HH="%H", mm="%M", ss="%S")  # noqa: C408


def read_arff(blocks: Iterator[str], share_read: Callable[[], float], request: Request) -> Table:
    """The implied target is the attribute called `class` or else, if it is nominal, the last."""
    import arff

    dates: dict[int, str] = {}
    with reading("ARFF"):
        parsed = arff.load(_plain_lines(blocks, dates), return_type=arff.DENSE_GEN)
        kinds = [kind for _, kind in parsed["attributes"]]
        numbers, words = _collect(parsed["data"], kinds)
    frame = pd.DataFrame(numbers, copy=False)
    for position, cells in words.items():
        frame[position] = [_date(cell, dates[position]) for cell in cells] if position in dates else cells
    frame.columns = names = [re.sub(r"\\(.)", r"\1", name) for name, _ in parsed["attributes"]]
    table = read_frame(frame, replace(request, decimal="point"))
    table.nominal = {position for position, kind in enumerate(kinds) if isinstance(kind, list)}
    for position in table.nominal:  # a declared value is never missing, even one called NA
        table.text[position] = Text.of([cell or None for cell in words[position]])
    last = names[-1] if len(names) - 1 in table.nominal else None
    table.target = next((name for name in names if name.casefold() == "class"), last)
    return table


def _plain_lines(blocks: Iterable[str], dates: dict[int, str]) -> Iterator[str]:
    """The lines, without what Weka allows and the library does not. Fills `dates` with their patterns."""
    attributes, in_data = 0, False
    for line in (line for block in blocks for line in block.removesuffix("\n").split("\n")):
        line = (_COMMENT.sub(r"\1", line) if "%" in line else line).strip()
        if in_data:
            spaced = "," not in line and not line.startswith("{")
            yield ",".join(_VALUE.findall(line)) if spaced else line.removesuffix(",")
        elif found := _ATTRIBUTE.match(line):
            name, kind = found.groups()
            if kind[:4].lower() == "date":
                dates[attributes], kind = kind[4:].strip(" \t\"'"), "string"
            elif kind.lower().startswith(("numeric", "real", "integer")):
                kind = "real"  # the library would cut an integer's fraction off, and Weka does not
            attributes += 1
            yield f"@attribute {name} {kind}"
        else:
            in_data = line.lower().startswith("@data")
            yield "@relation table" if line.lower().startswith("@relation") else line


def _collect(rows: Iterable[list], kinds: list) -> tuple[np.ndarray, dict[int, list]]:
    """The (n, p) numbers, and the cells of each column that is not numeric."""
    words: dict[int, list] = {position: [] for position, kind in enumerate(kinds) if kind != "REAL"}
    numbers = []
    for count, row in enumerate(rows, 1):
        for position, cells in words.items():
            cells.append(row[position])
            row[position] = None
        numbers.append(np.array(row, dtype=float))
        limits.check_shape(count, len(kinds))
    return np.reshape(numbers, (len(numbers), len(kinds))), words


def _date(cell: str | None, pattern: str) -> str | None:
    """ISO 8601, which is also Weka's default, for a date in Java's `pattern`."""
    python = re.sub("|".join(_DATE_FIELDS), lambda field: _DATE_FIELDS[field[0]], pattern).replace("'", "")
    with suppress(ValueError):
        return cell and datetime.datetime.strptime(cell, python).isoformat()
    return cell
