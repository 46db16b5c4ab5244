"""Labels from a second file."""

from dataclasses import replace
from itertools import product

import numpy as np

from raymeta.errors import UserError, listing
from raymeta.reading.joins.keys import NEARLY_ALL, Key, Match, Trust, find_keys, header_key, same_name
from raymeta.reading.kinds import as_categories
from raymeta.reading.layouts.orientation import sample_columns, transposed
from raymeta.reading.table import Column, Table
from raymeta.wording import counted

_CURE = "Give both files the same sample IDs, or remove the labels' IDs to match by position."


def join_labels(table: Table, labels: Table, target: str | None, time: str | None = None) -> Table:
    """`table`, with samples as rows and the columns of `labels` as annotations. Its target is set."""
    named = labels.find(target, "`--target` (in the labels file)") if target else None
    alone = len(labels.names) == 1 and labels.ids is None
    outcome = frozenset(each.position for each in (named, labels.lookup(time) if time else None) if each)
    theirs = [] if alone else find_keys(labels, table, outcome)
    column = named or _only_column(labels, theirs)
    theirs = [key for key in theirs if key.column.position != column.position or key.column is labels.ids]
    samples = [] if table.oriented else sample_columns(table)
    in_rows = find_keys(table, labels)
    in_header = [header_key([table.names[each] for each in samples])] if table.has_header and samples else []
    match = _either_way(_best_match(in_rows, theirs, column), _best_match(in_header, theirs, column))
    if match is None:
        table = _by_position(table, labels, samples, in_rows, in_header, theirs)
    else:
        _check_repeats(match.theirs.column, column)
        table = _by_id(transposed(table, samples) if match.ours.is_header else table, match)
    rows = match.rows if match else np.arange(len(table))
    others = [each for each in range(len(labels.names)) if each != column.position]
    joined = [column, *labels.annotations, *map(labels.column, others)]
    annotations = [replace(each.take(rows), position=-1) for each in joined]
    if not labels.has_header:  # "column 1" would be a column of the data too
        annotations = [replace(each, name=f"labels {each.name}") for each in annotations]
    return replace(
        table, annotations=annotations + table.annotations, target=annotations[0].name, oriented=True
    )


def _only_column(labels: Table, keys: list[Key]) -> Column:
    """The column that is no ID. Whole numbers that merely could be one are the target, if nothing else is."""
    everything = set(range(len(labels.names)))
    certain = {key.column.position for key in keys if key.is_id or key.is_saved_index}
    others = sorted(everything - {key.column.position for key in keys} or everything - certain)
    if len(others) != 1:
        raise UserError(
            f"Name the labels file's column to predict with `--target`: one of {listing(labels.names)}."
        )
    return labels.column(others[0])


def _best_match(ours: list[Key], theirs: list[Key], target: Column) -> Match | None:
    pairs = list(product(ours, theirs))
    likely = [pair for pair in pairs if same_name(*pair) or all(key.is_id for key in pair)]
    matches = [Match.of(*pair) for pair in likely]
    if not any(match.trust == Trust.ID for match in matches):
        matches += [Match.of(*pair) for pair in pairs if pair not in likely]
    best = max(matches, key=lambda each: (each.trust, each.weight), default=None)
    if best is None or best.trust == Trust.NONE:
        return None
    if best.trust == Trust.DOUBTFUL:
        return best
    classes = np.append(as_categories(target).codes, -1)
    for other in matches:
        differ = (classes[other.rows] != classes[best.rows]) & (other.rows >= 0) & (best.rows >= 0)
        if other.trust == best.trust and other.weight >= NEARLY_ALL * best.weight and differ.any():
            raise UserError(
                f"The files join by {_describe(best)} and by {_describe(other)}, with different labels. "
                "Give the right ID column the same name in both files, or remove the other."
            )
        real = other.ours.is_id and other.theirs.is_id and (other.same_name or best.trust <= Trust.INDEX)
        if real and other.trust == Trust.NONE and best.trust < Trust.ID:
            raise _mismatch(other.ours, other.theirs)  # row numbers do not make up for IDs that disagree
    return best


def _either_way(by_row: Match | None, by_column: Match | None) -> Match | None:
    found = [match for match in (by_row, by_column) if match]
    ranks = [(match.trust > Trust.INDEX, match.share) for match in found]
    if len(found) == 2 and ranks[0] == ranks[1]:
        raise _unclear("The sample IDs match both the rows and the columns.")
    best = found[ranks.index(max(ranks))] if found else None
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
        short, long = theirs.cells.take(match.rows), ours.column.cells
        names = np.where(match.rows >= 0, short.spread(short.levels, ""), long.spread(long.levels, ""))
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
    table: Table,
    labels: Table,
    samples: list[int],
    in_rows: list[Key],
    in_header: list[Key],
    theirs: list[Key],
) -> Table:
    fits_rows, fits_columns = len(labels) == len(table), len(labels) == len(samples)
    turned = not fits_rows and (fits_columns or len(table) > len(samples))
    ours = [
        key
        for key in (in_header if turned and fits_columns else in_header * turned + in_rows)
        if key.rules_out_position
    ]
    theirs = [key for key in theirs if key.rules_out_position]
    if ours and theirs:
        raise _mismatch(ours[0], theirs[0])
    if fits_rows and fits_columns:
        raise _unclear(f"The table has {len(table):,} rows and as many columns, so the labels fit either.")
    if not (fits_rows or fits_columns):
        raise UserError(
            f"The labels file has {counted(len(labels), 'row')}, but the data has "
            f"{counted(len(table), 'row')} and {counted(len(table.names), 'column')}. "
            "Give one label a sample, or sample IDs in both files."
        )
    table = table if fits_rows else transposed(table, samples)
    lacking = "The data have" if theirs else "The labels file has" if ours else "The files have"
    table.decide(
        "join",
        "by_position",
        "Labels were matched to samples by position.",
        evidence=f"{lacking} no sample IDs.",
    )
    return table


def _mismatch(ours: Key, theirs: Key) -> UserError:
    return UserError(
        f"The IDs in the labels file ({listing(theirs.column.cells.levels, 3)}) do not match those in the "
        f"data ({listing(ours.column.cells.levels, 3)}). {_CURE}"
    )


def _unclear(problem: str) -> UserError:
    return UserError(f"{problem} Add `--orientation samples-in-rows` or `--orientation samples-in-columns`.")
