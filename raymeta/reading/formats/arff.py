"""Weka's ARFF, dense or sparse. SciPy's reader takes neither sparse rows nor strings."""

import datetime
import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from raymeta.errors import UserError
from raymeta.reading.formats import limits
from raymeta.reading.formats.frames import read_frame
from raymeta.reading.formats.streams import TextBlocks
from raymeta.reading.request import Request
from raymeta.reading.table import Table, Text

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_COMMENT = re.compile(rf"({_QUOTED})|%.*")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_DATA = re.compile(r"^[ \t]*@data\b.*\n?", re.IGNORECASE | re.MULTILINE)
_BETWEEN_COMMAS = re.compile(rf"\s*({_QUOTED}|[^,]*?)\s*,")
_BETWEEN_SPACES = re.compile(rf"{_QUOTED}|\S+")
_SPARSE_CELL = re.compile(rf"(\d+)\s+({_QUOTED}|[^,]*?)\s*[,}}]")
_WEIGHT = re.compile(r",?\s*\{[\d.eE+-]+\}$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_DATE_FIELDS = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMM": "%b",
    "MM": "%m",
    "dd": "%d",
    "HH": "%H",
    "mm": "%M",
    "ss": "%S",
}


@dataclass(frozen=True)
class _Attribute:
    name: str
    is_numeric: bool = False
    levels: dict[str | None, None] | None = None  # of a nominal attribute, in order
    date_format: str | None = None  # for `strptime`

    def read(self, cell: str | None) -> str | None:
        """The text of a cell that is no number. None is a cell that a sparse row leaves out."""
        if cell is None:
            return next(iter(self.levels)) if self.levels else None
        word = _unquoted(cell)
        if word is None:
            return None
        if self.levels is not None and word not in self.levels:
            raise ValueError(f"{word!r} is not among the declared values of {self.name!r}")
        if self.date_format:
            return _iso_date(word, self.date_format)
        return word


def read_arff(blocks: TextBlocks, request: Request) -> Table:
    """The implied target is the attribute called `class` or else, if it is nominal, the last."""
    header = blocks.read_through(_DATA)
    if header is None:
        raise UserError("This ARFF file has no @data line. Check that it is whole.")
    attributes = [_attribute(line) for line in _lines(header) if line.lower().startswith("@attribute")]
    numbers, words = _read_rows(blocks, attributes)
    frame = pd.DataFrame(numbers, copy=False)
    for position, cells in words.items():
        frame[position] = cells
    names = [attribute.name for attribute in attributes]
    table = read_frame(frame.set_axis(names, axis=1), replace(request, decimal="point"))
    table.nominal = {position for position in words if attributes[position].levels is not None}
    for position in table.nominal:  # a declared value is never missing, even one called NA
        table.text[position] = Text.of([cell or None for cell in words[position]])
    last = names[-1] if len(names) - 1 in table.nominal else None
    table.target = next((name for name in names if name.casefold() == "class"), last)
    return table


def _lines(text: str) -> list[str]:
    """The lines that hold more than a comment."""
    lines = (_COMMENT.sub(r"\1", line) if "%" in line else line for line in text.split("\n"))
    return [line.strip() for line in lines if line.strip()]


def _attribute(line: str) -> _Attribute:
    declaration = _ATTRIBUTE.match(line)
    if declaration:
        name, kind = _unquoted(declaration[1]) or "", declaration[2]
        # Weka keeps the fraction of an integer, and ignores a range after the type.
        if kind.lower().startswith(("numeric", "real", "integer")):
            return _Attribute(name, is_numeric=True)
        if kind.startswith("{") and kind.endswith("}"):
            return _Attribute(name, levels=dict.fromkeys(map(_unquoted, _cells(kind[1:-1].strip()))))
        if kind.lower().startswith("date"):
            return _Attribute(name, date_format=_date_format(kind[len("date") :]))
        if kind.lower() == "string":
            return _Attribute(name)
    raise UserError(
        f"This ARFF file declares {line[:100]!r}. Only numeric, nominal, string and date attributes are read."
    )


def _read_rows(
    blocks: TextBlocks, attributes: list[_Attribute]
) -> tuple[np.ndarray, dict[int, list[str | None]]]:
    """The (n, p) numbers, and the cells of each attribute that is not numeric."""
    words: dict[int, list[str | None]] = {
        position: [] for position, attribute in enumerate(attributes) if not attribute.is_numeric
    }
    rows: list[np.ndarray] = []
    for block in blocks:
        lines = _lines(block)
        limits.check_shape((len(rows) + len(lines)) / blocks.share_read(), len(attributes))
        for line in lines:
            try:
                numbers, row_words = _read_row(line, attributes, list(words))
            except ValueError as error:
                raise UserError(
                    f"This ARFF file cannot be read (row {len(rows) + 1:,} of its data: {error}). Correct it."
                ) from None
            rows.append(numbers)
            for cells, word in zip(words.values(), row_words, strict=True):
                cells.append(word)
    return np.reshape(rows, (len(rows), len(attributes))), words


def _read_row(
    line: str, attributes: list[_Attribute], worded: list[int]
) -> tuple[np.ndarray, list[str | None]]:
    """The row's numbers, and its words at the `worded` positions."""
    if line.endswith("}"):
        line = _WEIGHT.sub("", line)
    if line.startswith("{"):
        return _read_sparse_row(line, attributes, worded)
    cells = _cells(line)
    if len(cells) != len(attributes):
        raise ValueError(f"it has {len(cells):,} values for {len(attributes):,} attributes")
    words = [attributes[position].read(cells[position].strip()) for position in worded]
    for position in worded:
        cells[position] = "nan"
    return _numbers(cells), words


def _read_sparse_row(
    line: str, attributes: list[_Attribute], worded: list[int]
) -> tuple[np.ndarray, list[str | None]]:
    cells = {int(position): cell for position, cell in _SPARSE_CELL.findall(line)}
    if not line.endswith("}") or max(cells, default=0) >= len(attributes):
        raise ValueError("it is cut short, or has a position past the last attribute")
    words = [attributes[position].read(cells.pop(position, None)) for position in worded]
    numbers = np.zeros(len(attributes))
    numbers[list(cells)] = _numbers(list(cells.values()))
    return numbers, words


def _cells(line: str) -> list[str]:
    """Weka takes spaces in place of commas, and a comma at the end."""
    line = line.removesuffix(",")
    if "," not in line:
        return _BETWEEN_SPACES.findall(line)
    if "'" in line or '"' in line:
        return _BETWEEN_COMMAS.findall(line + ",")
    return line.split(",")


def _numbers(cells: list[str]) -> np.ndarray:
    try:
        return np.array(cells, dtype=float)
    except ValueError:
        return np.array([float(_unquoted(cell) or "nan") for cell in cells])


def _unquoted(cell: str) -> str | None:
    """None for a missing value: a bare question mark, or nothing."""
    cell = cell.strip()
    if cell in ("?", ""):
        return None
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), cell[1:-1])
    return cell


def _date_format(pattern: str) -> str:
    """Python's format for Java's `pattern`."""
    pattern = re.sub("|".join(_DATE_FIELDS), lambda field: _DATE_FIELDS[field[0]], pattern.strip(' \t"'))
    return pattern.replace("'", "")


def _iso_date(cell: str, date_format: str) -> str:
    """ISO 8601, which is also Weka's default."""
    try:
        return datetime.datetime.strptime(cell, date_format).isoformat()
    except ValueError:
        return cell
