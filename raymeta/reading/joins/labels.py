"""Labels from a second file."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from raymeta.errors import UserError, listing
from raymeta.reading.joins.keys import NEARLY_ALL, Key, Match, Trust, find_keys, header_key, same_name
from raymeta.reading.kinds import as_categories
from raymeta.reading.layouts.orientation import sample_columns, transposed
from raymeta.reading.table import Column, Table
from raymeta.wording import counted

_CURE = "Give both files the same sample IDs, or remove the labels' IDs to match by position."


@dataclass(frozen=True)
class _Keys:
    """The columns that could be IDs. The data's samples may lie either way."""

    in_rows: list[Key]
    in_header: list[Key]  # none or one
    in_labels: list[Key]


def join_labels(table: Table, labels: Table, target: str | None, time: str | None = None) -> Table:
    """`table`, with samples as rows and the columns of `labels` as annotations. Its target is set."""
    outcome, in_labels = _outcome_and_keys(labels, table, target, time)
    samples = [] if table.oriented else sample_columns(table)
    names = [table.names[position] for position in samples]
    in_header = [header_key(names)] if table.has_header and names else []
    keys = _Keys(find_keys(table, labels), in_header, in_labels)

    by_row = _best_match(keys.in_rows, keys.in_labels, outcome)
    by_column = _best_match(keys.in_header, keys.in_labels, outcome)
    match = _either_way(by_row, by_column)
    if match is None:
        table = _by_position(table, len(labels), samples, keys)
        rows = np.arange(len(table))
    else:
        _check_repeats(match.theirs.column, outcome)
        table = _by_id(transposed(table, samples) if match.ours.is_header else table, match)
        rows = match.rows

    others = [column for column in labels.columns() if column.position != outcome.position]
    joined = [column.take(rows).as_annotation() for column in [outcome, *labels.annotations, *others]]
    if not labels.has_header:  # "column 1" would be a column of the data too
        joined = [replace(column, name=f"labels {column.name}") for column in joined]
    return replace(table, annotations=joined + table.annotations, target=joined[0].name, oriented=True)


def _outcome_and_keys(
    labels: Table, table: Table, target: str | None, time: str | None
) -> tuple[Column, list[Key]]:
    """The labels file's column to predict, and those of its other columns that could be IDs."""
    named = labels.find(target, "`--target` (in the labels file)") if target else None
    times = labels.lookup(time) if time else None
    keys = []
    if len(labels.names) > 1 or labels.ids:
        keys = find_keys(labels, table, frozenset(column.position for column in (named, times) if column))
    outcome = named or _only_column(labels, keys)
    return outcome, [
        key for key in keys if key.column.position != outcome.position or key.column is labels.ids
    ]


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


def _best_match(ours: list[Key], theirs: list[Key], outcome: Column) -> Match | None:
    pairs = list(product(ours, theirs))
    # Matching is slow, so the other pairs are tried only if these fail.
    likely = [pair for pair in pairs if same_name(*pair) or all(key.is_id for key in pair)]
    matches = [Match.of(*pair) for pair in likely]
    if not any(match.trust == Trust.ID for match in matches):
        matches += [Match.of(*pair) for pair in pairs if pair not in likely]
    best = max(matches, key=lambda match: (match.trust, match.weight), default=None)
    if best is None or best.trust == Trust.NONE:
        return None
    if best.trust != Trust.DOUBTFUL:
        _check_rivals(best, matches, outcome)
    return best


def _check_rivals(best: Match, matches: list[Match], outcome: Column) -> None:
    labels = np.append(as_categories(outcome).codes, -1)
    for other in matches:
        in_both = (other.rows >= 0) & (best.rows >= 0)
        disagrees = (labels[other.rows] != labels[best.rows])[in_both].any()
        is_as_good = other.trust == best.trust and other.weight >= NEARLY_ALL * best.weight
        if is_as_good and disagrees:
            raise UserError(
                f"The files join by {_describe(best)} and by {_describe(other)}, with different labels. "
                "Give the right ID column the same name in both files, or remove the other."
            )
        # Row numbers do not make up for real IDs that disagree.
        are_ids = other.ours.is_id and other.theirs.is_id and (other.same_name or best.trust <= Trust.INDEX)
        if are_ids and other.trust == Trust.NONE and best.trust < Trust.ID:
            raise _mismatch(other.ours, other.theirs)


def _either_way(by_row: Match | None, by_column: Match | None) -> Match | None:
    def rank(match: Match) -> tuple[bool, float]:
        return match.trust > Trust.INDEX, match.share

    if by_row and by_column and rank(by_row) == rank(by_column):
        raise _unclear("The sample IDs match both the rows and the columns.")
    best = max(filter(None, (by_row, by_column)), key=rank, default=None)
    if best and best.trust == Trust.DOUBTFUL:
        raise UserError(
            f"Joining by {_describe(best)} gives other labels than joining by position, and these numbers "
            f"may only count the rows. {_CURE}"
        )
    return best


def _our_name(key: Key) -> str:
    return "the column names" if key.is_header else repr(key.column.name)


def _describe(match: Match) -> str:
    ours = _our_name(match.ours)
    return ours if match.same_name else f"{ours} with the labels' {match.theirs.column.name!r}"


def _by_id(table: Table, match: Match) -> Table:
    ours, theirs = match.ours, match.theirs.column
    if match.cut and (ours.is_header or ours.column is table.ids):
        # Our IDs are paths or the like, and the labels' make better names.
        short_names = theirs.cells.take(match.rows).strings()
        names = np.where(match.rows >= 0, short_names, ours.column.cells.strings())
        table = replace(table, ids=Column.of_text("sample", names.tolist()))
    elif not (ours.is_id or ours.is_header or ours.is_saved_index or table.ids):
        table = replace(table, ids=ours.column)  # the join has shown that it is no feature
    matched = int(np.count_nonzero(match.rows >= 0))
    table.decide(
        "join",
        "by_id",
        f"Labels were joined by the sample ID {theirs.name!r}.",
        evidence=f"It matches {_our_name(ours)} in {matched:,} of {counted(len(table), 'sample')}.",
        details={
            "data": None if ours.is_header else ours.column.name,
            "labels": theirs.name,
            "matched": matched,
        },
    )
    return table


def _check_repeats(key: Column, outcome: Column) -> None:
    ids = key.cells
    labels = as_categories(outcome).codes
    last_label = np.full(len(ids.levels) + 1, -1)
    last_label[ids.codes] = labels
    clashes = (last_label[ids.codes] != labels) & (ids.codes >= 0)
    if clashes.any():
        raise UserError(
            f"The labels file gives {listing(ids.levels[np.unique(ids.codes[clashes])])} more than one "
            f"{outcome.name!r}. Give each sample its own ID, or remove the wrong rows."
        )


def _by_position(table: Table, labels: int, samples: list[int], keys: _Keys) -> Table:
    """`table` the way round that fits so many `labels`, unless both files have IDs, which did not match."""
    fits_rows = labels == len(table)
    fits_columns = labels == len(samples)
    if fits_rows:
        ours = keys.in_rows
    elif fits_columns:
        ours = keys.in_header
    elif len(table) > len(samples):  # genes may be the rows
        ours = keys.in_header + keys.in_rows
    else:
        ours = keys.in_rows
    ours = [key for key in ours if key.rules_out_position]
    theirs = [key for key in keys.in_labels if key.rules_out_position]
    if ours and theirs:
        raise _mismatch(ours[0], theirs[0])
    if fits_rows and fits_columns:
        raise _unclear(f"The table has {len(table):,} rows and as many columns, so the labels fit either.")
    if not (fits_rows or fits_columns):
        raise UserError(
            f"The labels file has {counted(labels, 'row')}, but the data has "
            f"{counted(len(table), 'row')} and {counted(len(table.names), 'column')}. "
            "Give one label a sample, or sample IDs in both files."
        )
    if fits_columns:
        table = transposed(table, samples)
    if theirs:
        evidence = "The data have no sample IDs."
    elif ours:
        evidence = "The labels file has no sample IDs."
    else:
        evidence = "The files have no sample IDs."
    table.decide("join", "by_position", "Labels were matched to samples by position.", evidence=evidence)
    return table


def _mismatch(ours: Key, theirs: Key) -> UserError:
    return UserError(
        f"The IDs in the labels file ({listing(theirs.column.cells.levels, 3)}) do not match those in the "
        f"data ({listing(ours.column.cells.levels, 3)}). {_CURE}"
    )


def _unclear(problem: str) -> UserError:
    return UserError(f"{problem} Add `--orientation samples-in-rows` or `--orientation samples-in-columns`.")
