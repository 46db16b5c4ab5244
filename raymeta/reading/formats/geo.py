"""GEO series matrices."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from raymeta.data.names import fold
from raymeta.errors import UserError, listing
from raymeta.reading.formats.cells import parse_column
from raymeta.reading.formats.delimited import Dialect, read_delimited
from raymeta.reading.formats.streams import TextBlocks
from raymeta.reading.request import Request
from raymeta.reading.table import Table
from raymeta.reading.tidy import without_margins

_TABLE = re.compile(r'^"?!series_matrix_table_begin.*\n', re.MULTILINE)
_SAMPLE_LINE = re.compile(r".?!Sample_")  # perhaps after a quotation mark


class _Line(NamedTuple):
    """What the file says about its samples under one name."""

    name: str
    cells: list[str]

    @property
    def varies(self) -> bool:
        return len(set(self.cells)) > 1


def read_geo(blocks: TextBlocks, request: Request) -> Table:
    """Samples as rows, with their characteristics and other `!Sample_` lines as annotations."""
    top = blocks.read_through(_TABLE)
    if top is None:
        raise UserError("This GEO file has no table. Use the series matrix file.")
    if blocks.peek().count("\n") < 3:  # only the header, and the line that ends the table
        raise UserError(
            "This series matrix holds no measurements, as is usual for sequencing. "
            "Use the series' table of counts, with the classes in a `--labels` file."
        )
    probes = without_margins(read_delimited(blocks, replace(request, header="yes")))
    table = probes.turned(list(range(1, len(probes.names))), [probes.column(0)])

    lines = _sample_lines(top, len(table))
    plain, of_other_channels = _characteristics([line for line in lines if _is_characteristic(line)])
    others = [line for line in lines if line.varies and not _is_characteristic(line)]
    table.annotations = [parse_column(*line) for line in [*plain, *of_other_channels, *others]]
    if of_other_channels:
        names = listing([line.name for line in of_other_channels], 5)
        table.decide(
            "format",
            "channels",
            f"The channels share characteristics, so one channel's are called {names}.",
            evidence="A plain name is the first channel's, unless only the second varies.",
        )
    return table


def _sample_lines(text: str, samples: int) -> list[_Line]:
    rows = Dialect("\t").rows(filter(_SAMPLE_LINE.match, text.split("\n")))
    return [_Line(key.removeprefix("!Sample_"), (cells + [""] * samples)[:samples]) for key, *cells in rows]


def _is_characteristic(line: _Line) -> bool:
    return line.name.startswith("characteristics")


def _characteristics(lines: list[_Line]) -> tuple[list[_Line], list[_Line]]:
    """Those under their plain name, and those that had to take their channel's name too.

    A characteristic is found by the key in each cell, since GEO does not keep one key to a line.
    """
    by_key: dict[str, dict[str, _Line]] = defaultdict(dict)  # and then by channel
    for line in lines:
        channel = line.name.rpartition("_")[2]
        for sample, cell in enumerate(line.cells):
            key, colon, value = cell.partition(":")
            key, value = (key.strip(), value) if colon else (line.name, cell)
            if value.strip():
                characteristic = by_key[fold(key)].setdefault(channel, _Line(key, [""] * len(line.cells)))
                characteristic.cells[sample] = value
    plain = []
    of_other_channels = []
    for by_channel in by_key.values():
        # Either channel may hold the reference, which is the same on every array.
        ranked = sorted((not line.varies, channel, line) for channel, line in by_channel.items())
        plain.append(ranked[0][2])
        of_other_channels += [_Line(f"{line.name} {channel}", line.cells) for _, channel, line in ranked[1:]]
    return plain, of_other_channels
