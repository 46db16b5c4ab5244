"""What a spreadsheet adds to a table: margins, totals, footnotes, rows of units, and dates for names."""

import re

import numpy as np

from raymeta.errors import UserError, listing
from raymeta.reading.table import Table
from raymeta.wording import counted

ROWS_COMPARED = 9
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|median):?", re.IGNORECASE)
_FOOTNOTE = re.compile(r"\W|.*\s")
# The months of the symbols FEB, MARCH, APR, SEPT, OCT, NOV and DEC, as Excel stores and as it shows them.
_MONTH = "(feb|mar|apr|sep|oct|nov|dec)"
_DATE = re.compile(
    rf"\d{{4}}-(0[2349]|1[012])-[01]\d(T00:00:00)?|\d\d?-{_MONTH}|{_MONTH}-\d\d", re.IGNORECASE
)


def without_margins(table: Table) -> Table:
    """`table` without empty columns on the left, and footnotes and totals at the end."""
    end = len(table)
    while end > 1 and len(table.names) > 1:
        last = end - 1
        word = _only_word(table, last)
        if not word:
            break
        # A word that the rows above have too, such as "average", is a class.
        above = range(last)[-ROWS_COMPARED:]
        if _SUMMARY.fullmatch(word) and all(_only_word(table, row) != word for row in above):
            table.decide("layout", "summary_row", f"The row {word!r} at the end is not a sample.")
        elif not (np.isnan(table.numbers[last]).all() and _FOOTNOTE.match(word)):
            break
        end = last
    if not (end and table.names):
        raise UserError("The table has no rows of data.")
    table = table.take(np.arange(end))

    width = len(table.names)
    for margin in range(width):
        if table.names[margin] or margin in table.text or not np.isnan(table.numbers[:, margin]).all():
            break
    return table.without(range(margin))


def _only_word(table: Table, row: int) -> str | None:
    words = [
        text.levels[text.codes[row]]
        for position, text in table.text.items()
        if text.codes[row] >= 0 and np.isnan(table.numbers[row, position])
    ]
    return words[0] if len(words) == 1 else None


def without_heading_rows(table: Table) -> Table:
    """`table`, whose rows are samples, without a row of units below the header or the header repeated."""
    names_repeated = np.zeros(len(table), dtype=np.int64)
    for position, text in table.text.items():
        for code in np.flatnonzero(text.levels == table.names[position])[:1]:
            names_repeated += text.codes == code
    is_heading = names_repeated > max(1, len(table.names) / 2)
    if len(table) > 1 and _starts_with_units(table):
        is_heading[0] = True
    if not is_heading.any() or is_heading.all():
        return table
    rows = counted(int(is_heading.sum()), "row")
    table.decide("layout", "heading_rows", f"Skipped {rows} of units or repeated column names.")
    return table.take(np.flatnonzero(~is_heading))


def _starts_with_units(table: Table) -> bool:
    """Whether the first row has words above the numbers, and no category that a sample has."""
    if not np.isnan(table.numbers[0]).all():
        return False
    is_numeric = ~np.isnan(table.numbers[1 : 1 + ROWS_COMPARED]).all(axis=0)
    units = 0
    for position, text in table.text.items():
        first = text.codes[0]
        if first < 0:
            continue
        if is_numeric[position]:
            units += 1
        elif first in text.codes[1:]:
            return False
    return units >= max(1, is_numeric.sum() / 3)


def note_dated_names(table: Table) -> None:
    """The names stay, since `1-Mar` was either MARCH1 or MARC1. Mostly dates are meant as dates."""
    dated = list(filter(_DATE.fullmatch, table.names))
    if dated and len(dated) < sum(name[:1].isalpha() for name in table.names):
        table.decide(
            "columns",
            "names_as_dates",
            f"Excel seems to have turned {counted(len(dated), 'gene name')} into dates: {listing(dated, 5)}.",
            evidence="It does so to symbols such as MARCH1 and SEPT2. Their values are kept; restore the "
            "names from the original file.",
            details={"names": dated},
        )
