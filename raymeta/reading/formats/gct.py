"""GenePattern's GCT matrices and CLS label files."""

import re

import numpy as np

from raymeta.errors import UserError, listing
from raymeta.reading.formats.cells import CellParser, parse_column
from raymeta.reading.formats.delimited import Dialect, read_rows
from raymeta.reading.formats.streams import TextBlocks
from raymeta.reading.request import Request
from raymeta.reading.table import Table

_SIZES = re.compile(r".*\n(\d+)\s+(\d+)(?:\t(\d+)\t(\d+))?[ \t]*\n")
_TABS = Dialect("\t")


def read_gct(blocks: TextBlocks, request: Request) -> Table:
    """Samples as rows. Version 1.3 has any number of columns about the rows, and rows about the samples."""
    first = blocks.peek()
    sizes = _SIZES.match(first)
    assert sizes is not None
    rows, samples = int(sizes[1]), int(sizes[2])
    start = 1 + int(sizes[3] or 1)  # of the samples' columns
    width = start + samples
    annotation_rows = int(sizes[4] or 0)

    *top, body = first[sizes.end() :].split("\n", 1 + annotation_rows)
    header, *annotations = list(_TABS.rows(top)) or [[]]
    names = [name.strip() for name in header[:width]]
    blocks.skip(len(first) - len(body))
    parser = CellParser(names or [""], request, spelled=[0])
    probes = read_rows(blocks, _TABS, parser, line=4 + annotation_rows)
    if (len(probes), len(names)) != (rows, width):
        raise UserError(
            f"This GCT file declares {rows:,} rows and {samples:,} samples, but holds {len(probes):,} and "
            f"{max(0, len(names) - start):,}. Check that it is whole, or correct its second line."
        )
    table = probes.turned(list(range(start, width)), [probes.column(0)])
    padded = [row + [""] * width for row in annotations if row]
    table.annotations = [parse_column(row[0], row[start:width]) for row in padded]
    return table


def read_cls(blocks: TextBlocks, request: Request) -> Table:
    """One column, `class`; or after `#numeric`, a column for each profile."""
    first, second, *rest = [line.strip() for line in blocks.read().split("\n") if line.strip()]
    if first == "#numeric":
        profiles = [part.partition("\n") for part in "\n".join([second, *rest]).split("#")[1:]]
        columns = [parse_column(name.strip(), values.split()) for name, _, values in profiles]
        if len({len(column.numbers) for column in columns}) > 1:
            raise UserError("The profiles of this CLS file differ in length. Give one value a sample.")
    else:
        labels = " ".join(rest).split()
        declared = int(first.split()[0])
        if len(labels) != declared:
            raise UserError(f"This CLS file declares {declared:,} samples, but has {len(labels):,} labels.")
        columns = [parse_column("class", _class_names(labels, second.removeprefix("#").split()))]
    return Table(
        [column.name for column in columns],
        np.column_stack([column.numbers for column in columns]),
        {position: column.text for position, column in enumerate(columns) if column.text},
        oriented=True,
    )


def _class_names(labels: list[str], names: list[str]) -> list[str]:
    """GSEA gives the names to the labels as they first appear, and GenePattern to 0, 1, 2 and so on."""
    seen = list(dict.fromkeys(labels))
    if set(seen) <= set(names):
        return labels
    numbered = all(label.isdecimal() for label in seen)
    if len(seen) != len(names) or (numbered and seen != sorted(seen, key=int)):
        raise UserError(
            f"It is unclear which of the labels {listing(seen)} is which of the classes {listing(names)}. "
            "Write the classes' names in place of the labels on the third line."
        )
    name_of = dict(zip(seen, names, strict=True))
    return [name_of[label] for label in labels]
