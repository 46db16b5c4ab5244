"""Tables that have genes as rows and samples as columns."""

from collections import defaultdict

import numpy as np

from raymeta.data.names import counted
from raymeta.data.table import Column, Table, Text
from raymeta.data.tidy import numeric_columns
from raymeta.data.vocabulary import describes_features, identifier_kind
from raymeta.errors import UserError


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
        raise UserError("No column holds numbers, so the samples cannot be in columns. Check --orientation.")
    candidates = ([names] if names else []) + name_columns(table, samples)
    labels = np.full(len(table), "", dtype=object)
    for column in candidates:
        labels = np.where(labels == "", column.cells.spread(column.cells.levels, ""), labels)
    numbers = np.empty((len(samples), len(table)), dtype=table.numbers.dtype)
    for start in range(0, len(table), 256):
        numbers[:, start : start + 256] = table.numbers[start : start + 256, samples].T
    used = {*samples, *(column.position for column in candidates[:1])}
    others = [name for position, name in enumerate(table.names) if name and position not in used]
    named_by = (
        f", named by {candidates[0].name!r}" if candidates and table.names[candidates[0].position] else ""
    )
    turned = Table(
        [label or (f"row {row + 1}" if not candidates else "") for row, label in enumerate(labels)],
        numbers,
        _transposed_words(table, samples),
        oriented=True,
        ids=Column.of_text("sample", [table.names[each] for each in samples]) if table.has_header else None,
        dropped=dict.fromkeys(others, "an annotation of the features"),
        measure=table.measure,
        decisions=table.decisions,
    )
    summary = f"Samples are in columns, with {counted(len(table), 'row')}{named_by}."
    turned.decide("layout", "samples_in_columns", summary, option="orientation")
    return turned


def _transposed_words(table: Table, samples: list[int]) -> dict[int, Text]:
    """The words in the sample columns, such as a row of classes, by the row that they were in."""
    words: dict[int, np.ndarray] = defaultdict(lambda: np.full(len(samples), None, dtype=object))
    for sample, position in enumerate(samples):
        if text := table.text.get(position):
            for row in np.flatnonzero(table.column(position).is_word).tolist():
                words[row][sample] = text.levels[text.codes[row]]
    return {row: Text.of(cells) for row, cells in words.items()}
