"""Which samples come from one patient.

What the user, a repeated ID or a naming convention says is taken as it is. Other parts of IDs, and other
columns, only propose a grouping, which the values must confirm. Near-copies need no ID at all.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from raymeta.data.decisions import Decision
from raymeta.errors import UserError
from raymeta.reading.inference.grouping import FALSE_ALARMS, Grouping
from raymeta.reading.inference.id_parts import FEWEST_STEMS
from raymeta.reading.inference.identifiers import Identifier, annotation_kind
from raymeta.reading.inference.likeness import Profiles
from raymeta.reading.spelling import has_fractions
from raymeta.reading.table import Column, Table
from raymeta.reading.vocabulary import identifier_kind

# A column whose name does not suggest an ID may have many rows for each value only if it has many values.
MANY_ROWS, MANY_VALUES, MOST_ROWS_A_VALUE = 20, 20, 500
MOST_NUMBER_COLUMNS = 10  # more columns of many whole numbers are measurements


class Patients(NamedTuple):
    codes: np.ndarray  # (n,)
    names: np.ndarray | None  # (n,) the text of the --group column, or of one named like a patient's ID
    columns: list[int]  # the positions of columns that turned out to name the patients
    decisions: list[Decision]


def find_patients(
    table: Table,
    identifiers: list[Identifier],
    group: Column | None,
    pattern: str | None,
    rows: np.ndarray,
    *,
    ignored: Collection[Column] = (),
    classes: np.ndarray | None = None,
) -> Patients:
    """The patients of `rows`.

    The `ignored` columns, such as the outcome, may neither propose a grouping nor confirm one.
    `classes` (len(rows),) only keep a whole class, whose rows are alike too, from passing for one patient.
    """
    barred = {(column.position, column.name) for column in ignored}
    annotations = [column for column in table.annotations if (-1, column.name) not in barred]
    named = identifiers + [Identifier(each, kind) for each in annotations if (kind := annotation_kind(each))]
    own, samples, others, texts = (
        [each.column for each in named if each.kind == kind]
        for kind in ("patient", "sample", "other", "text")
    )
    stated = [*([group] if group else []), *own, *samples, *([] if own or group else others)]
    stated = list({column.name: column for column in stated}.values())
    if pattern is not None and not stated:
        raise UserError("`--group-pattern` needs sample IDs or a `--group` column to apply to.")

    skip = {column.position for column in (*ignored, *stated, *(each.column for each in identifiers))}
    grouping = Grouping(Profiles(table, rows, skip), classes)
    for place, column in enumerate(stated):
        endings = pattern is None and (group is None or place == 0)
        grouping.take_ids(column, None if place else pattern, endings=endings, first=not place)
    if group and grouping.count == len(rows) > 1:
        summary = (
            f"No value of {group.name!r} repeats. If a part of it names the patient, use `--group-pattern`."
        )
        grouping.decide("no_repeats", summary, column=group.name)

    titles = [each for each in annotations if each.is_word.any() and len(each.cells.levels) > len(table) / 2]
    ids = {column.name: column for column in ([group] if group else [*stated, *others, *texts, *titles])}
    for column in ids.values() if pattern is None else ():
        grouping.try_parts(column)
    candidates = [] if group or pattern else [*others, *_repeating_columns(table, annotations, skip)]
    for like_ids in (True, False):
        for column in candidates:
            if bool(identifier_kind(column.name)) == like_ids:
                grouping.try_column(column, FALSE_ALARMS / len(candidates))
        if like_ids:  # before the other columns: a patient's age repeats too, but several patients share it
            grouping.take_near_copies()
    found = [column for column in candidates if grouping.is_named_by(column)]

    if not grouping.decisions:
        summary = "Neither IDs nor values show a patient with several rows."
        grouping.decide("independent", summary, option="group")
    label = group or next(iter(own + found), None)
    names = label.cells.spread(label.cells.levels, "")[rows].astype(str) if label else None
    # Several such columns are measurements made once for each patient.
    positions = [column.position for column in found if len(found) == 1 or identifier_kind(column.name)]
    return Patients(grouping.codes, names, positions, grouping.decisions)


def _repeating_columns(table: Table, annotations: list[Column], skip: set[int]) -> Iterator[Column]:
    """Columns of text or whole numbers with enough values to be a patient's ID, under any name."""
    fewest = max(FEWEST_STEMS, min(len(table) / MANY_ROWS, MANY_VALUES), len(table) / MOST_ROWS_A_VALUE)
    sample = table.numbers[:: 1 + len(table) // 100]
    whole = np.flatnonzero(~(np.floor(sample) < sample).any(axis=0))
    with np.errstate(invalid="ignore"):
        whole = whole[np.fmax.reduce(sample[:, whole]) + 1 >= fewest / 2]
    if len(whole) > MOST_NUMBER_COLUMNS:
        whole = whole[[table.names[each].casefold().endswith("id") for each in whole]][:MOST_NUMBER_COLUMNS]
    texts = [position for position, text in table.text.items() if len(text.levels) >= FEWEST_STEMS]
    positions = sorted({*whole.tolist(), *texts} - skip, key=table.names.__getitem__)
    for column in (*annotations, *map(table.column, positions[:100])):
        if not has_fractions(column.numbers):
            distinct = len(column.cells.levels if column.text else pd.unique(column.numbers))
            if (FEWEST_STEMS if identifier_kind(column.name) else fewest) <= distinct < len(table):
                yield column
