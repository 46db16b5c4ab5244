"""GEO series matrices."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

from raymeta.data.formats.cells import parse_column
from raymeta.data.formats.delimited import Dialect, read_delimited
from raymeta.data.formats.streams import split_at
from raymeta.data.layouts.orientation import transposed
from raymeta.data.names import fold
from raymeta.data.request import Request
from raymeta.data.table import Column, Table
from raymeta.data.tidy import without_margins
from raymeta.errors import UserError

START = re.compile(r'"?!(Series|Sample)_\w+"?\t')
_TABLE = re.compile(r'^"?!series_matrix_table_begin.*\n', re.MULTILINE)


def read_geo(blocks: Iterator[str], share_read: Callable[[], float], request: Request) -> Table:
    """Samples as rows, with their characteristics and other `!Sample_` lines as annotations."""
    top, rest = split_at(blocks, _TABLE, "This GEO file has no table. Use the series matrix file.")
    if len(rest.split("\n", 3)) < 4:
        raise UserError(
            "This series matrix holds no measurements, as is usual for sequencing. "
            "Use the series' table of counts, with the classes in a --labels file."
        )
    probes = read_delimited(chain([rest], blocks), share_read, replace(request, header="yes"))
    table = transposed(without_margins(probes), samples=list(range(1, len(probes.names))))
    table.annotations = _annotations(top, len(table))
    return table


def _annotations(text: str, samples: int) -> list[Column]:
    """A characteristic is found by the key in each cell, since GEO does not keep one key to a line."""
    found: dict[str, tuple[str, list[str]]] = {}
    others = []
    for key, *cells in Dialect("\t").rows(line for line in text.split("\n") if "!Sample_" in line[:9]):
        name, cells = key.removeprefix("!Sample_"), (cells + [""] * samples)[:samples]
        if not name.startswith("characteristics"):
            others.append((name, cells))
            continue
        for sample, cell in enumerate(cells):
            label, colon, value = cell.partition(":")
            label, value = (label.strip(), value) if colon else (name, cell)
            if value.strip():
                found.setdefault(fold(label), (label, [""] * samples))[1][sample] = value
    varying = [(name, cells) for name, cells in others if len(set(cells)) > 1]
    return [parse_column(name, cells) for name, cells in [*found.values(), *varying]]
