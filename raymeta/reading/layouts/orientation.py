"""Tables that have genes as rows and samples as columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from raymeta.data.names import count_found
from raymeta.data.options import DataOptions
from raymeta.errors import UserError
from raymeta.reading.table import Column, Table
from raymeta.reading.vocabulary import describes_features, identifier_kind

MOST_CLASSES_IN_HEADER = 10


def oriented(table: Table, options: DataOptions, features: Sequence[str]) -> Table:
    """`table` the right way round, unless only the labels file can tell.

    The names of the `features`, or else that of the target, are sought in the header and in the rows.
    """
    if options.orientation == "samples-in-rows":
        return replace(table, oriented=True)
    sought = list(features)
    if not features and options.target and not options.labels:
        sought = [options.target]
    in_header = count_found(sought, [*table.names, *(column.name for column in table.annotations)])
    if in_header and not features and _header_holds_classes(table, sought[0]):
        table = transposed(table)
        classes = [replace(table.ids, name=sought[0])] if table.ids else []
        return replace(table, ids=None, annotations=classes)
    if options.orientation == "auto":
        if sought and in_header == len(sought):
            return replace(table, oriented=True)
        if not sought and options.labels:
            return table

    samples = sample_columns(table)
    names, in_rows = _naming_column(table, samples, sought)
    if options.orientation == "samples-in-columns" or in_rows > in_header:
        return transposed(table, samples, names if features else None)
    starts_with_genes = (
        describes_features(table.names[0]) and len(table) > len(samples) > len(table.names) / 3
    )
    if not sought and table.target is None and starts_with_genes:
        return transposed(table, samples)
    return replace(table, oriented=bool(in_header))


def _header_holds_classes(table: Table, target: str) -> bool:
    """As in `class,tumour,tumour,normal`, above genes as rows."""
    names = table.names[1:]
    has_few_names = 2 <= len(set(names)) <= min(MOST_CLASSES_IN_HEADER, len(names) / 3)
    return has_few_names and count_found([target], table.names[:1]) == 1


def _naming_column(table: Table, samples: list[int], sought: list[str]) -> tuple[Column | None, int]:
    """The column that holds the most of the `sought` names, and how many."""
    if not (sought and samples):
        return None, 0
    best, most = None, 0
    for column in _name_columns(table, samples):
        if len(sought) == 1 and not column.is_word.any():
            continue  # `--target 3` is no row called 3
        found = count_found(sought, column.cells.levels.tolist())
        if found > most:
            best, most = column, found
    return best, most


def sample_columns(table: Table) -> list[int]:
    """The columns that would be samples: those of numbers, unless their name says otherwise."""
    return [
        position
        for position in np.flatnonzero(table.numeric_columns()).tolist()
        if not (describes_features(table.names[position]) or identifier_kind(table.names[position]))
    ]


def _name_columns(table: Table, samples: list[int]) -> list[Column]:
    """The columns that could name the rows, the likeliest first."""
    others = [table.column(position) for position in sorted(set(range(len(table.names))) - set(samples))]
    varied = [column for column in others if len(column.cells.levels) >= len(table) / 2]
    return sorted(varied, key=_doubts_as_names)


def _doubts_as_names(column: Column) -> tuple[bool, bool, int]:
    levels = column.cells.levels
    is_measurement = not column.is_word.any() and "id" not in column.name.casefold()
    first_levels = levels[:100]
    is_description = sum(" " in level for level in first_levels) > len(first_levels) / 2
    return is_measurement, is_description, -len(levels)


def transposed(table: Table, samples: list[int] | None = None, names: Column | None = None) -> Table:
    """`table` with the `samples` columns as rows, and its rows as columns called after `names`."""
    if samples is None:
        samples = sample_columns(table)
    if not samples:
        raise UserError(
            "No column holds numbers, so the samples cannot be in columns. Check `--orientation`."
        )
    naming = _name_columns(table, samples)
    return table.turned(samples, [names, *naming] if names else naming)
