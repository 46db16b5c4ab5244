"""Tables that have genes as rows and samples as columns."""

import numpy as np

from raymeta.errors import UserError
from raymeta.reading.table import Column, Table
from raymeta.reading.tidy import numeric_columns
from raymeta.reading.vocabulary import describes_features, identifier_kind


def sample_columns(table: Table) -> list[int]:
    """The columns that would be samples: those of numbers, unless their name says otherwise."""
    numeric = np.flatnonzero(numeric_columns(table)).tolist()
    return [
        position
        for position in numeric
        if not (describes_features(table.names[position]) or identifier_kind(table.names[position]))
    ]


def name_columns(table: Table, samples: list[int]) -> list[Column]:
    """The columns that could name the rows, the likeliest first: the most distinct, then not descriptions."""
    others = [table.column(position) for position in sorted(set(range(len(table.names))) - set(samples))]
    varied = [column for column in others if len(column.cells.levels) >= len(table) / 2]

    def rank(column: Column) -> tuple[bool, bool, int]:
        levels = column.cells.levels
        unnamed_numbers = not column.is_word.any() and "id" not in column.name.casefold()
        return (
            unnamed_numbers,
            sum(" " in level for level in levels[:100]) > len(levels[:100]) / 2,
            -len(levels),
        )

    return sorted(varied, key=rank)


def transposed(table: Table, samples: list[int] | None = None, names: Column | None = None) -> Table:
    """`table` with the `samples` columns as rows, and its rows as columns called after `names`."""
    samples = sample_columns(table) if samples is None else samples
    if not samples:
        raise UserError(
            "No column holds numbers, so the samples cannot be in columns. Check `--orientation`."
        )
    return table.turned(samples, ([names] if names else []) + name_columns(table, samples))
