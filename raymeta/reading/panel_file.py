"""The fixed panel that `--features` names."""

import re
from pathlib import Path

from raymeta.data.names import match_names
from raymeta.errors import UserError, listing
from raymeta.reading.features import Features
from raymeta.reading.formats.streams import read_text

_HEADING = re.compile(r"(feature|name|gene)s?|symbol|mirna|panel|probe|x")
_CELL = re.compile(r'\s*(?:"((?:[^"]|"")*)"|([^,;\t]*))\s*(?:[,;\t]|$)')  # quoted, or bare
_GUARD = re.compile(r"^'(?=[-=+@])")  # how spreadsheets, and results folders, keep `=1+1` as text


def find_panel(entries: tuple[str, ...], features: Features) -> list[int]:
    """Where the panel is among the `features`. `entries` are its names, or the path of a file of them."""
    names = list(entries)
    if len(entries) == 1:
        is_feature = match_names(entries, features.names)[0]
        if not is_feature or Path(entries[0]).is_file():
            names = _names_in_file(entries[0], set(features.names))
    names = list(dict.fromkeys(names))
    matches = match_names(names, features.names)
    absent = [name for name, found in zip(names, matches, strict=True) if not found]
    if absent:
        dropped = [name for name in absent[:3] if name in features.dropped]
        why = "".join(f" {name!r} was dropped: {features.dropped[name]}." for name in dropped)
        raise UserError(
            f"`--features` names {listing(absent)}, which the features lack.{why} Correct or remove them."
        )
    return list(dict.fromkeys(found[0] for found in matches))


def _names_in_file(path: str, known: set[str]) -> list[str]:
    """One name a line, all on one line, or a column of a table."""
    lines = [line.strip() for line in read_text(path).splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    rows = [[line] if line in known else _cells(line) for line in lines]
    header = [cell.casefold() for cell in rows[0]] if rows else []
    column = next((place for place, cell in enumerate(header) if _HEADING.fullmatch(cell)), None)
    if column is None or rows[0][column] in known:
        names = rows[0] if len(rows) == 1 else [row[0] for row in rows]
    else:
        rows = rows[1:]
        if "final" in header:  # a fit's panel.csv also lists the features that only some folds chose
            final = header.index("final")
            rows = [row for row in rows if final >= len(row) or row[final] not in ("False", "FALSE", "0")]
        names = [row[column] for row in rows if column < len(row)]
    if not any(names):
        raise UserError(f"`--features`: {path!r} names no feature. Write one name on each line.")
    return [name for name in names if name]


def _cells(line: str) -> list[str]:
    cells = [quoted.replace('""', '"') or bare for quoted, bare in _CELL.findall(line)]
    return [_GUARD.sub("", cell.strip()) for cell in cells[:-1]]  # the last is the empty end of the line
