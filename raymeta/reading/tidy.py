"""Rows and columns that are on the page but are not data."""

import re

import numpy as np

from raymeta.errors import UserError
from raymeta.moments import count_missing
from raymeta.reading.table import Table
from raymeta.wording import counted

_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|median):?", re.IGNORECASE)
_FOOTNOTE = re.compile(r"\W|.*\s")


def numeric_columns(table: Table) -> np.ndarray:
    """(p,): which columns hold more numbers than words."""
    numbers = len(table) - count_missing(table.numbers)
    for position in np.flatnonzero(numbers).tolist():
        if position in table.text and 2 * numbers[position] <= len(table):
            numbers[position] *= numbers[position] >= table.column(position).is_word.sum()
    return numbers > 0


def without_margins(table: Table) -> Table:
    """`table` without empty columns on the left, and footnotes and totals at the end."""
    end = len(table)
    while end > 1 and len(table.names) > 1 and (word := _only_word(table, end - 1)):
        if _SUMMARY.fullmatch(word) and all(_only_word(table, row) != word for row in range(end - 1)[-9:]):
            table.decide("layout", "summary_row", f"The row {word!r} at the end is not a sample.")
        elif not (np.isnan(table.numbers[end - 1]).all() and _FOOTNOTE.match(word)):
            break
        end -= 1
    if not (end and table.names):
        raise UserError("The table has no rows of data.")
    table = table.take(np.arange(end))
    margin = 0
    while margin < len(table.names) - 1 and _is_blank(table, margin):
        margin += 1
    return table.select(range(margin, len(table.names))) if margin else table


def _is_blank(table: Table, position: int) -> bool:
    return (
        not (table.names[position] or position in table.text) and np.isnan(table.numbers[:, position]).all()
    )


def _only_word(table: Table, row: int) -> str | None:
    texts = [
        (text, text.codes[row])
        for position, text in table.text.items()
        if np.isnan(table.numbers[row, position])
    ]
    words = [text.levels[code] for text, code in texts if code >= 0]
    return words[0] if len(words) == 1 else None


def without_heading_rows(table: Table) -> Table:
    """`table`, whose rows are samples, without a row of units below the header or the header repeated."""
    named = [(text, table.names[position]) for position, text in table.text.items()]
    repeats = np.zeros(len(table), dtype=np.int64)
    for text, name in named:
        if (found := np.flatnonzero(text.levels == name)).size:
            repeats += text.codes == found[0]
    heading = repeats > max(1, len(table.names) / 2)
    if len(table) > 1 and _holds_units(table):
        heading[0] = True
    if not heading.any() or heading.all():
        return table
    table.decide(
        "layout",
        "heading_rows",
        f"Skipped {counted(int(heading.sum()), 'row')} of units or repeated column names.",
    )
    return table.take(np.flatnonzero(~heading))


def _holds_units(table: Table) -> bool:
    numeric = ~np.isnan(table.numbers[1:10]).all(axis=0)
    words = sum(text.codes[0] >= 0 for position, text in table.text.items() if numeric[position])
    categories = [text for position, text in table.text.items() if not numeric[position]]
    usual = any(text.codes[0] >= 0 and text.codes[0] in text.codes[1:] for text in categories)
    return bool(np.isnan(table.numbers[0]).all() and words >= max(1, numeric.sum() / 3) and not usual)
