"""Gene names that a spreadsheet took for dates."""

import re

from raymeta.errors import listing
from raymeta.reading.table import Table
from raymeta.wording import counted

# The months of the symbols FEB, MARCH, APR, SEPT, OCT, NOV and DEC, as Excel stores and as it shows them.
_MONTH = "(feb|mar|apr|sep|oct|nov|dec)"
_DATE = re.compile(
    rf"\d{{4}}-(0[2349]|1[012])-[01]\d(T00:00:00)?|\d\d?-{_MONTH}|{_MONTH}-\d\d", re.IGNORECASE
)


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
