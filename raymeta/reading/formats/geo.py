"""GEO series matrices."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

from raymeta.data.names import fold
from raymeta.errors import UserError, listing
from raymeta.reading.formats.cells import parse_column
from raymeta.reading.formats.delimited import Dialect, read_delimited
from raymeta.reading.formats.streams import split_at
from raymeta.reading.request import Request
from raymeta.reading.table import Column, Table
from raymeta.reading.tidy import without_margins

START = re.compile(r'"?!(Series|Sample)_\w+"?\t')
_TABLE = re.compile(r'^"?!series_matrix_table_begin.*\n', re.MULTILINE)


def read_geo(blocks: Iterator[str], share_read: Callable[[], float], request: Request) -> Table:
    """Samples as rows, with their characteristics and other `!Sample_` lines as annotations."""
    top, rest = split_at(blocks, _TABLE, "This GEO file has no table. Use the series matrix file.")
    if len(rest.split("\n", 3)) < 4:
        raise UserError(
            "This series matrix holds no measurements, as is usual for sequencing. "
            "Use the series' table of counts, with the classes in a `--labels` file."
        )
    probes = read_delimited(chain([rest], blocks), share_read, replace(request, header="yes"))
    probes = without_margins(probes)
    table = probes.turned(list(range(1, len(probes.names))), [probes.column(0)])
    table.annotations, shared = _annotations(top, len(table))
    if shared:
        table.decide(
            "format",
            "channels",
            f"The channels share characteristics, so one channel's are called {listing(shared, 5)}.",
            evidence="A plain name is the first channel's, unless only the second varies.",
        )
    return table


def _annotations(text: str, samples: int) -> tuple[list[Column], list[str]]:
    """The columns, and the names of those that had to take their channel's name too.

    A characteristic is found by the key in each cell, since GEO does not keep one key to a line.
    """
    found: dict[str, dict[str, tuple[str, list[str]]]] = defaultdict(dict)  # by key, then by channel
    others = []
    for key, *cells in Dialect("\t").rows(line for line in text.split("\n") if "!Sample_" in line[:9]):
        name, cells = key.removeprefix("!Sample_"), (cells + [""] * samples)[:samples]
        if not name.startswith("characteristics"):
            others += [(name, cells)] if len(set(cells)) > 1 else []
            continue
        channel = name.rpartition("_")[2]
        for sample, cell in enumerate(cells):
            label, colon, value = cell.partition(":")
            label, value = (label.strip(), value) if colon else (name, cell)
            if value.strip():
                found[fold(label)].setdefault(channel, (label, [""] * samples))[1][sample] = value
    plain, shared = [], []
    for channels in found.values():
        # Either channel may hold the reference, which is the same on every array.
        first, *rest = sorted(channels, key=lambda each: (len(set(channels[each][1])) == 1, each))
        plain.append(channels[first])
        shared += [(f"{channels[each][0]} {each}", channels[each][1]) for each in rest]
    return [parse_column(*each) for each in [*plain, *shared, *others]], [name for name, _ in shared]
