"""Labels from a second file."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from raymeta.data.identifiers import Identifier, find_identifiers
from raymeta.data.kinds import as_categories
from raymeta.data.layouts.orientation import sample_columns, transposed
from raymeta.data.names import counted, match_names
from raymeta.data.table import Column, Table
from raymeta.errors import UserError, listing


class Join(NamedTuple):
    rows: np.ndarray  # for each sample, its row of the labels file or -1
    key: Column  # in the labels file
    share: float  # of the samples that have a row


def join_labels(table: Table, labels: Table, target: str | None) -> Table:
    """`table`, with samples as rows and the columns of `labels` as annotations. Its target is set."""
    named = labels.find(target, "--target (in the labels file)") if target else None
    keys = find_identifiers(labels, frozenset([named.position] if named else []))
    if len(labels.names) == 1:
        keys = []
    column = named or _only_column(labels, keys)
    ids = find_identifiers(table)
    samples = [] if table.oriented else sample_columns(table)
    header = Column.of_text("sample", [table.names[each] for each in samples]) if table.has_header else None
    by_row = _best_join([each.column for each in ids], keys, labels)
    by_column = _best_join([header] if header and samples else [], keys, labels)
    if by_row and by_column and by_row.share == by_column.share:
        raise _unclear("The sample IDs match both the rows and the columns.")
    if by_column and (not by_row or by_column.share > by_row.share):
        table, join = transposed(table, samples), by_column
    elif by_row:
        join = by_row
    else:
        table, join = _by_position(table, labels, samples, ids, keys), None
    if join:
        _check_repeats(join.key, column)
        table.decide("join", "by_id", f"Labels were joined by the sample ID {join.key.name!r}.")
    rows = join.rows if join else np.arange(len(table))
    others = [each for each in range(len(labels.names)) if each != column.position]
    joined = [column, *labels.annotations, *map(labels.column, others)]
    annotations = [replace(each.take(rows), position=-1) for each in joined]
    if not labels.has_header:  # "column 1" would be a column of the data too
        annotations = [replace(each, name=f"labels {each.name}") for each in annotations]
    return replace(
        table, annotations=annotations + table.annotations, target=annotations[0].name, oriented=True
    )


def _only_column(labels: Table, keys: list[Identifier]) -> Column:
    others = sorted(set(range(len(labels.names))) - {each.column.position for each in keys})
    if len(others) != 1:
        raise UserError(
            f"Name the labels file's column of classes with --target: one of {listing(labels.names)}."
        )
    return labels.column(others[0])


def _best_join(ids: list[Column], keys: list[Identifier], labels: Table) -> Join | None:
    best = None
    for column in ids:
        for key in keys:
            rows = _match_rows(column, key.column)
            matched, share = np.count_nonzero(rows >= 0), float(np.mean(rows >= 0))
            # Numbers in a header match by chance, so they must cover most of it, not just most labels.
            by_chance = key.kind == "row" or (column.position < 0 and not key.column.is_word.any())
            enough = share >= 0.5 or (matched >= len(labels) / 2 and not by_chance)
            if enough and (best is None or share > best.share):
                best = Join(rows, key.column, share)
    return best


def _match_rows(ids: Column, key: Column) -> np.ndarray:
    """For each of `ids`, a row of `key` with that ID, or -1."""
    wanted, available = ids.cells.levels.tolist(), key.cells.levels.tolist()
    level_of = np.full(len(wanted), -1)
    for spell in (str, _without_padding, _tcga_sample):
        rest = np.flatnonzero(level_of < 0)
        if not len(rest) or (spell is not str and len(rest) <= len(wanted) - len(available)):
            break
        matches = match_names([spell(wanted[each]) for each in rest], [spell(each) for each in available])
        taken = set(level_of.tolist())
        level_of[rest] = [found[0] if len(found) == 1 and found[0] not in taken else -1 for found in matches]
    row_of = np.full(len(available) + 1, -1)
    row_of[key.cells.codes] = np.arange(len(key.numbers))
    row_of[-1] = -1
    return row_of[ids.cells.spread(level_of, -1)]


def _without_padding(name: str) -> str:
    """A spreadsheet turns 007 into 7, and a column with gaps turns it into 7.0."""
    digits = name.removesuffix(".0")
    return digits.lstrip("0") or "0" if digits.isdecimal() else name


def _tcga_sample(name: str) -> str:
    """A barcode as far as its sample type. A patient's barcode alone stands for the primary tumour."""
    return (name + "-01")[:15] if name.upper().startswith("TCGA") else name


def _check_repeats(key: Column, target: Column) -> None:
    ids, classes = key.cells, as_categories(target).codes
    last = np.full(len(ids.levels) + 1, -1)
    last[ids.codes] = classes
    clash = (last[ids.codes] != classes) & (ids.codes >= 0)
    if clash.any():
        raise UserError(
            f"The labels file gives {listing(ids.levels[np.unique(ids.codes[clash])])} more than one "
            f"{target.name!r}. Give each sample its own ID, or remove the wrong rows."
        )


def _by_position(
    table: Table, labels: Table, samples: list[int], ids: list[Identifier], keys: list[Identifier]
) -> Table:
    in_rows, in_columns = len(labels) == len(table), len(labels) == len(samples)
    theirs = [each.column.cells.levels for each in keys if each.kind not in ("row", "text")]
    ours = [each.column.cells.levels for each in ids if each.kind not in ("row", "text")]
    if table.has_header and samples and not in_rows and (in_columns or len(table) > len(samples)):
        ours = [np.array([table.names[each] for each in samples]), *ours]
    if theirs and ours:
        raise UserError(
            f"The IDs in the labels file ({listing(theirs[0], 3)}) do not match those in the data "
            f"({listing(ours[0], 3)}). Make them agree, or remove the labels' IDs to match by position."
        )
    if in_rows and in_columns:
        raise _unclear(f"The table has {len(table):,} rows and as many columns, so the labels fit either.")
    if not (in_rows or in_columns):
        raise UserError(
            f"The labels file has {counted(len(labels), 'row')}, but the data has "
            f"{counted(len(table), 'row')} and {counted(len(table.names), 'column')}. "
            "Give one label a sample, or sample IDs in both files."
        )
    table = table if in_rows else transposed(table, samples)
    table.decide(
        "join", "by_position", "Labels were matched to samples by position, for want of IDs in both files."
    )
    return table


def _unclear(problem: str) -> UserError:
    return UserError(f"{problem} Add --orientation samples-in-rows or --orientation samples-in-columns.")
