"""Labels from a second file."""

from dataclasses import replace

import numpy as np

from raymeta.data.options import DataOptions
from raymeta.errors import UserError, listing
from raymeta.reading.conditions import rows_not_ruled_out
from raymeta.reading.joins.keys import Key, Match, find_keys
from raymeta.reading.joins.rows import Join, Roster, possible_occasions
from raymeta.reading.kinds import as_categories
from raymeta.reading.table import Column, Table


def join_labels(table: Table, labels: Table, options: DataOptions) -> Table:
    """`table`, with samples as rows and the columns of `labels` as annotations. Its target is set."""
    roster = labels_roster(labels, table.names, options)
    assert roster.outcome is not None
    table, match, rows, key, evidence = Join.of(table, "the data", roster).result()
    if match is None or key is None:
        table.decide("join", "by_position", "Labels were matched to samples by position.", evidence=evidence)
    else:
        ids = key.cells.codes
        row_of = one_row_each(ids, key, roster.outcome, rows_not_ruled_out(labels, options.where))
        rows = np.where(rows >= 0, row_of[ids[rows]], -1)
        table = _with_ids(table, match)
        details = {
            "data": None if match.ours.is_header else match.ours.column.name,
            "labels": key.name,
            "matched": int(np.count_nonzero(rows >= 0)),
        }
        summary = f"Labels were joined by the sample ID {key.name!r}."
        table.decide("join", "by_id", summary, evidence=evidence, details=details)
    joined = as_annotations(labels, roster.outcome, rows)
    return replace(table, annotations=joined + table.annotations, target=joined[0].name, oriented=True)


def labels_roster(labels: Table, other_names: list[str], options: DataOptions) -> Roster:
    """The labels file's column to predict, and those of its other columns that could be IDs."""
    named = labels.find(options.target, "`--target` (in the labels file)") if options.target else None
    times = labels.lookup(options.time) if options.time else None
    keys = []
    if len(labels.names) > 1 or labels.ids:
        skip = frozenset(column.position for column in (named, times) if column)
        keys = find_keys(labels, other_names, skip)
    outcome = named or _only_column(labels, keys)
    keys = [key for key in keys if key.column.position != outcome.position or key.column is labels.ids]
    return Roster("the labels file", len(labels), keys, possible_occasions(labels), outcome)


def as_annotations(labels: Table, outcome: Column, rows: np.ndarray) -> list[Column]:
    """These `rows` of every column of `labels`, the `outcome` first."""
    others = [column for column in labels.columns() if column.position != outcome.position]
    joined = [column.take(rows).as_annotation() for column in [outcome, *labels.annotations, *others]]
    if labels.has_header:
        return joined
    return [replace(column, name=f"labels {column.name}") for column in joined]  # the data has a "column 1"


def one_row_each(samples: np.ndarray, ids: Column, outcome: Column, wanted: np.ndarray) -> np.ndarray:
    """For each code among `samples`, one row that has it: a `wanted` one, if it has any.

    A sample's wanted rows must agree on the `outcome`. `ids` names the rows.
    """
    rows = np.flatnonzero(samples >= 0)
    row_of = np.full(samples.max() + 1, -1)
    row_of[samples[rows]] = rows
    rows = rows[wanted[rows]]
    row_of[samples[rows]] = rows
    labels = as_categories(outcome).codes
    clashes = rows[labels[row_of[samples[rows]]] != labels[rows]]
    if len(clashes):
        raise UserError(
            f"The labels file gives {listing(ids.cells.take(clashes).levels)} more than one "
            f"{outcome.name!r}. Give each sample its own ID, or choose among the rows with `--where`."
        )
    return row_of


def _only_column(labels: Table, keys: list[Key]) -> Column:
    """The column that is no ID. Whole numbers that merely could be one are the target, if nothing else is."""
    positions = set(range(len(labels.names)))
    possible_ids = {key.column.position for key in keys}
    certain_ids = {key.column.position for key in keys if key.is_id or key.is_saved_index}
    others = (positions - possible_ids) or (positions - certain_ids)
    if len(others) != 1:
        raise UserError(
            f"Name the labels file's column to predict with `--target`: one of {listing(labels.names)}."
        )
    return labels.column(others.pop())


def _with_ids(table: Table, match: Match) -> Table:
    ours, theirs = match.ours, match.theirs.column
    if match.cut and (ours.is_header or ours.column is table.ids):
        # Our IDs are paths or the like, and the labels' make better names.
        short_names = theirs.cells.take(match.rows).strings()
        names = np.where(match.rows >= 0, short_names, ours.column.cells.strings())
        return replace(table, ids=Column.of_text("sample", names.tolist()))
    if not (ours.is_id or ours.is_header or ours.is_saved_index or table.ids):
        return replace(table, ids=ours.column)  # the join has shown that it is no feature
    return table
