"""Columns that name samples or patients, and so are never features."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from raymeta.reading.kinds import as_measurements, holds_dates
from raymeta.reading.spelling import has_fractions
from raymeta.reading.table import Column, Table
from raymeta.reading.vocabulary import identifier_kind, is_covariate

REASONS = {
    "patient": "a patient identifier",
    "sample": "a sample identifier",
    "other": "an identifier",
    "text": "text that differs in most rows",
    "row": "a row number",
}
FEWEST_PATIENTS = 5
FEWEST_IDS = 10
FEW_ROWS = 6  # that share an ID; more could be a site or a batch
_PLAIN_ID = re.compile(r"id|(sample|patient|subject)([ _]?id)?")  # may hold 12.1 and 12.2
_NUMBERED = re.compile(r"([^\W\d]+[-_. #]*)\d+")


@dataclass(frozen=True, eq=False)
class Identifier:
    column: Column
    kind: str  # a key of REASONS


def find_identifiers(table: Table, skip: frozenset[int] = frozenset()) -> list[Identifier]:
    """The identifiers among the columns that are not in `skip`, the best names for the samples first."""
    start = table.numbers[:6]
    counting = (
        np.flatnonzero(((start[1:] - 1 == start[:-1]) & (start[1:] > start[:-1])).all(axis=0)).tolist()
        if len(table) > 5
        else []
    )
    varied = [position for position, text in table.text.items() if len(text.levels) >= min(4, len(table))]
    named = [position for position in table.text if identifier_kind(table.names[position])]
    found = []
    for position in sorted({0, len(table.names) - 1, *counting, *varied, *named} - skip):
        column = table.column(position)
        if kind := _kind(column, table):
            found.append(Identifier(column, kind))
    found.sort(key=lambda each: (each.kind == "row", each.kind == "text", -_distinct(each.column)))
    return ([Identifier(table.ids, "sample")] if table.ids else []) + found


def annotation_kind(column: Column) -> str | None:
    """Whose identifier an annotation is, by its name and its number of values."""
    kind = identifier_kind(column.name)
    return kind if kind and _enough(_distinct(column), len(column.numbers), kind) else None


def _distinct(column: Column) -> int:
    return (
        len(column.cells.levels) if column.text else len(np.unique(column.numbers[~np.isnan(column.numbers)]))
    )


def _kind(column: Column, table: Table) -> str | None:
    name, rows = table.names[column.position], len(table)
    kind = identifier_kind(name)
    if column.is_word.any() and as_measurements(column) is None:
        return None if holds_dates(column) else _text_kind(column, kind, rows)
    numbers = column.numbers[np.isfinite(column.numbers)]
    if not len(numbers) or (has_fractions(numbers) and not _PLAIN_ID.fullmatch(name.casefold())):
        return None
    if name == "IDS" and len(table.names) > 100:  # a gene
        return None
    counts_rows = len(numbers) == rows > 5 and (np.diff(numbers) == 1).all()
    if counts_rows and (
        (kind is None and not is_covariate(name))
        or re.match(r"unnamed|index|idx|row|no$|nr$|#|$", name.casefold())
    ):
        return "row"
    if kind and _enough(_distinct(column), rows, kind):
        return kind if name else "row"
    if column.text and any(re.match(r"0\d", level) for level in column.text.levels[:999]):
        return "sample" if _distinct(column) >= min(max(FEWEST_IDS, rows / 2), 1000, rows) else None
    return _first_column_kind(numbers, table) if column.position == 0 else None


def _enough(distinct: int, rows: int, kind: str) -> bool:
    """An `id` with few values is a code for a category, such as a hospital or a type of admission."""
    fewest = {"patient": FEWEST_PATIENTS, "sample": FEWEST_IDS}.get(
        kind, min(max(FEWEST_IDS, rows / FEW_ROWS), 1000)
    )
    return distinct >= min(fewest, rows)


def _text_kind(column: Column, kind: str | None, rows: int) -> str | None:
    levels, filled = column.cells.levels, np.count_nonzero(column.cells.codes >= 0)
    if kind and _enough(len(levels), rows, kind):
        return kind
    matches = [_NUMBERED.fullmatch(level) for level in levels[:999]]
    prefixes = Counter(match[1].casefold() for match in matches if match)
    numbered = max(prefixes.values(), default=0) > 0.9 * len(matches)
    if levels[0].upper().startswith("TCGA") or (numbered and len(levels) >= max(15, rows / 10)):
        return "sample" if _enough(len(levels), rows, "sample") else None
    if len(levels) >= min(FEWEST_IDS, max(rows, 4)) and len(levels) > 0.7 * filled:
        return "sample" if column.position == 0 and filled > 0.9 * rows else "text"
    return None


def _first_column_kind(numbers: np.ndarray, table: Table) -> str | None:
    """Distinct whole numbers alone make no identifier: they must count the rows, or dwarf the rest."""
    rows, distinct = len(table), np.unique(numbers)
    if rows < 2 * FEWEST_IDS or len(distinct) < 0.8 * rows:
        return None
    if len(distinct) == rows and distinct[0] in (0, 1) and distinct[-1] - distinct[0] == rows - 1:
        return "row"
    if table.has_header and table.names[0] not in ("X", "x", "V1", "...1", "0"):
        return None
    if (np.diff(numbers) > 0).all() and distinct[-1] < 2 * rows:
        return "row"
    others = np.nan_to_num(np.abs(table.numbers[:1000, 1:1000]))
    return "sample" if distinct[0] >= 1000 and np.median(numbers) > 20 * others.max(initial=0) else None
