"""A file, and perhaps a labels file, to a table whose rows are samples."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from raymeta.data.names import match_names
from raymeta.data.options import DataOptions
from raymeta.reading.files import TableSource, open_table
from raymeta.reading.inference.identifiers import Identifier
from raymeta.reading.joins.labels import join_labels
from raymeta.reading.layouts.dated_names import note_dated_names
from raymeta.reading.layouts.long import read_long
from raymeta.reading.layouts.orientation import name_columns, sample_columns, transposed
from raymeta.reading.layouts.programs import is_maxquant, read_program_output
from raymeta.reading.request import Request
from raymeta.reading.table import Column, Table
from raymeta.reading.tidy import without_heading_rows
from raymeta.reading.vocabulary import describes_features


def read_samples(
    source: TableSource, options: DataOptions, request: Request, features: Sequence[str] = ()
) -> Table:
    """Samples as rows. The names of `features`, where known, tell which way the file lies."""
    table = open_table(
        source, replace(request, wanted=frozenset(), positions=frozenset()) if options.labels else request
    )
    if not table.oriented:
        usual = request.usual_values
        if usual and not options.values and (table.lookup(usual) or is_maxquant(table)):
            options = options.model_copy(update={"values": usual})
        known = read_program_output(table, options)
        # A table that has a column for each known feature is wide, however its rows repeat.
        is_wide = (
            bool(features) and not options.values and _found(list(features), table.names) == len(features)
        )
        if known is None and not is_wide:
            known = read_long(table, options)
        table = known or _oriented(table, options, features)
    table = without_heading_rows(table)
    if options.labels:
        table = join_labels(table, _read_labels(options.labels, request), options.target, options.time)
    else:
        table = replace(table, target=options.target or table.target)
    note_dated_names(table)
    return table


def _read_labels(name: str, request: Request) -> Table:
    """`book.xlsx:Sheet` names a sheet."""
    path, _, sheet = name.rpartition(":")
    if Path(name).exists() or not Path(path).is_file():
        path, sheet = name, ""
    return without_heading_rows(
        open_table(path, Request(sheet or None, wanted=request.wanted, spell_all=True))
    )


def _oriented(table: Table, options: DataOptions, features: Sequence[str]) -> Table:
    """`table` the right way round, unless only the labels file can tell."""
    if options.orientation == "samples-in-rows":
        return replace(table, oriented=True)
    sought = list(features) or ([options.target] if options.target and not options.labels else [])
    in_header = _found(sought, [*table.names, *(column.name for column in table.annotations)])
    if in_header and not features and _header_holds_classes(table, sought[0]):
        table = transposed(table)
        return replace(table, ids=None, annotations=[replace(table.ids, name=sought[0])] if table.ids else [])
    if options.orientation == "auto" and (in_header or options.labels) and in_header == len(sought):
        return replace(table, oriented=bool(sought))
    samples = sample_columns(table)
    names, in_rows = _naming_column(table, samples, sought)
    if options.orientation == "samples-in-columns" or in_rows > in_header:
        return transposed(table, samples, names if features else None)
    genes_first = describes_features(table.names[0]) and len(table) > len(samples) > len(table.names) / 3
    if not sought and table.target is None and genes_first:
        return transposed(table, samples)
    return replace(table, oriented=bool(in_header))


def _header_holds_classes(table: Table, target: str) -> bool:
    """As in `class,tumour,tumour,normal`, above genes as rows."""
    few_names = 2 <= len(set(table.names[1:])) <= min(10, (len(table.names) - 1) / 3)
    return few_names and bool(_found([target], table.names[:1]))


def _naming_column(table: Table, samples: list[int], sought: list[str]) -> tuple[Column | None, int]:
    """The column that holds the most of the `sought` names, and how many."""
    best: tuple[Column | None, int] = None, 0
    for column in name_columns(table, samples) if sought and samples else []:
        if len(sought) > 1 or column.is_word.any():  # `--target 3` is no row called 3
            best = max(best, (column, _found(sought, column.cells.levels.tolist())), key=lambda each: each[1])
    return best


def _found(sought: list[str], names: list[str]) -> int:
    return sum(map(bool, match_names(sought, names)))


def sample_names(identifiers: list[Identifier], rows: int) -> tuple[np.ndarray, Identifier | None]:
    """(n,) names, and the identifier that gave them. Row numbers, from 1, stand in for absent ones."""
    numbers = np.arange(1, rows + 1).astype(f"U{len(str(rows))}")
    for identifier in identifiers:
        cells = identifier.column.cells
        longest = max(map(len, cells.levels), default=0)
        if 0 < longest <= (40 if identifier.kind == "text" else 200) and np.mean(cells.codes >= 0) > 0.5:
            names = cells.spread(cells.levels.astype(str), "")
            if (cells.codes < 0).any():
                names = np.where(names == "", "row " + numbers, names)
            return names, identifier
    return numbers, None
