"""A file, and perhaps a labels file, to a table whose rows are samples."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from raymeta.data.names import count_found
from raymeta.data.options import DataOptions
from raymeta.reading.files import TableSource, open_table
from raymeta.reading.inference.identifiers import Identifier
from raymeta.reading.joins.labels import join_labels
from raymeta.reading.layouts.long import read_long
from raymeta.reading.layouts.orientation import oriented
from raymeta.reading.layouts.programs import is_maxquant, read_program_output
from raymeta.reading.request import Request
from raymeta.reading.table import Table
from raymeta.reading.tidy import note_dated_names, without_heading_rows

LONGEST_ID = 200
LONGEST_TEXT_AS_ID = 40  # longer text that differs in most rows is a comment


def read_samples(
    source: TableSource, options: DataOptions, request: Request, features: Sequence[str] = ()
) -> Table:
    """Samples as rows. The names of `features`, where known, tell which way the file lies."""
    if options.labels:  # the columns that the user named are in that file
        table = open_table(source, replace(request, wanted=frozenset(), positions=frozenset()))
    else:
        table = open_table(source, request)
    if not table.oriented:
        table = _in_its_layout(table, options, request.usual_values, features)
    table = without_heading_rows(table)
    if options.labels:
        table = join_labels(table, _read_labels(options.labels, request), options.target, options.time)
    else:
        table = replace(table, target=options.target or table.target)
    note_dated_names(table)
    return table


def _in_its_layout(
    table: Table, options: DataOptions, usual_values: str | None, features: Sequence[str]
) -> Table:
    if usual_values and not options.values and (table.lookup(usual_values) or is_maxquant(table)):
        options = options.model_copy(update={"values": usual_values})
    known = read_program_output(table, options)
    # A table that has a column for each known feature is wide, however its rows repeat.
    is_wide = bool(features) and count_found(features, table.names) == len(features)
    if known is None and (options.values or not is_wide):
        known = read_long(table, options)
    return known or oriented(table, options, features)


def _read_labels(name: str, request: Request) -> Table:
    """`book.xlsx:Sheet` names a sheet."""
    path, _, sheet = name.rpartition(":")
    if Path(name).exists() or not Path(path).is_file():
        path, sheet = name, ""
    labels = open_table(path, Request(sheet or None, wanted=request.wanted, spell_all=True))
    return without_heading_rows(labels)


def sample_names(identifiers: list[Identifier], rows: int) -> tuple[np.ndarray, Identifier | None]:
    """(n,) names, and the identifier that gave them. Row numbers, from 1, stand in for absent ones."""
    numbers = np.arange(1, rows + 1).astype(f"U{len(str(rows))}")
    for identifier in identifiers:
        cells = identifier.column.cells
        longest = max(map(len, cells.levels), default=0)
        allowed = LONGEST_TEXT_AS_ID if identifier.kind == "text" else LONGEST_ID
        if 0 < longest <= allowed and np.mean(cells.codes >= 0) > 0.5:
            names = cells.spread(cells.levels.astype(str), "")
            if (cells.codes < 0).any():
                names = np.where(names == "", "row " + numbers, names)
            return names, identifier
    return numbers, None
