"""Which samples come from one patient.

What the user, a repeated ID or a naming convention says is taken as it is. Other parts of IDs, and other
columns, only propose a grouping, which the values must confirm. Near-copies need no ID at all.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from raymeta.data.decisions import Decision
from raymeta.data.options import DataOptions
from raymeta.errors import UserError
from raymeta.reading.inference.grouping import FALSE_ALARMS, Grouping
from raymeta.reading.inference.identifiers import FEWEST_STEMS, Identifier, annotation_kind
from raymeta.reading.inference.likeness import Profiles
from raymeta.reading.inference.outcome import Outcome
from raymeta.reading.roles import Roles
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


class _Sources(NamedTuple):
    """The columns that say something about the patients."""

    patient_ids: list[Column]  # named like a patient's ID
    stated: list[Column]  # IDs whose repeats are one patient, the most trusted first
    with_parts: list[Column]  # IDs and titles, a part of which may name the patient
    repeating: list[Column]  # other columns, whose repeats may be patients
    skip: set[int]  # the positions of columns that do not describe a sample


def find_patients(
    table: Table,
    identifiers: list[Identifier],
    roles: Roles,
    outcome: Outcome | None,
    options: DataOptions,
    left_out: Collection[Column] = (),
) -> Patients:
    """The patients of the rows that have an `outcome`, or of all rows.

    The outcome, the batch and the columns that are `left_out` neither propose a grouping nor confirm one.
    """
    rows = outcome.rows if outcome else np.arange(len(table))
    group, pattern = roles.group, options.group_pattern
    ignored = [column for column in (*roles.outcomes, roles.batch, *left_out) if column]
    sources = _sources(table, identifiers, group, pattern, ignored)
    if pattern is not None and not sources.stated:
        raise UserError("`--group-pattern` needs sample IDs or a `--group` column to apply to.")

    grouping = Grouping(Profiles(table, rows, sources.skip), outcome.labels if outcome else None)
    for place, column in enumerate(sources.stated):
        first = place == 0
        endings = pattern is None and (group is None or first)
        grouping.take_ids(column, pattern if first else None, endings=endings, first=first)
    if group and grouping.count == len(rows) > 1:
        summary = (
            f"No value of {group.name!r} repeats. If a part of it names the patient, use --group-pattern."
        )
        grouping.decide("no_repeats", summary, column=group.name)
    _try_values(grouping, sources.with_parts, sources.repeating)
    found = [column for column in sources.repeating if grouping.is_named_by(column)]
    if not grouping.decisions:
        summary = "Neither IDs nor values show a patient with several rows."
        grouping.decide("independent", summary, option="group")

    label = group or next(iter(sources.patient_ids + found), None)
    names = label.cells.spread(label.cells.levels, "")[rows].astype(str) if label else None
    # Several such columns are measurements made once for each patient.
    positions = [column.position for column in found if len(found) == 1 or identifier_kind(column.name)]
    return Patients(grouping.codes, names, positions, grouping.decisions)


def _sources(
    table: Table,
    identifiers: list[Identifier],
    group: Column | None,
    pattern: str | None,
    ignored: list[Column],
) -> _Sources:
    barred = {column.name for column in ignored if column.position < 0}
    annotations = [column for column in table.annotations if column.name not in barred]
    by_kind: dict[str | None, list[Column]] = defaultdict(list)
    for identifier in identifiers:
        by_kind[identifier.kind].append(identifier.column)
    for column in annotations:
        by_kind[annotation_kind(column)].append(column)
    patient_ids, others = by_kind["patient"], by_kind["other"]

    stated = [*patient_ids, *by_kind["sample"]]
    if group:
        stated.insert(0, group)
    elif not patient_ids:
        stated += others
    stated = _one_of_each_name(stated)
    skip = {column.position for column in (*ignored, *stated, *(each.column for each in identifiers))}

    if pattern is not None:
        return _Sources(patient_ids, stated, [], [], skip)
    if group:
        return _Sources(patient_ids, stated, [group], [], skip)
    titles = [each for each in annotations if each.is_word.any() and len(each.cells.levels) > len(table) / 2]
    with_parts = _one_of_each_name([*stated, *others, *by_kind["text"], *titles])
    repeating = [*others, *_repeating_columns(table, annotations, skip)]
    return _Sources(patient_ids, stated, with_parts, repeating, skip)


def _one_of_each_name(columns: list[Column]) -> list[Column]:
    return list({column.name: column for column in columns}.values())


def _repeating_columns(table: Table, annotations: list[Column], skip: set[int]) -> Iterator[Column]:
    """Columns of text or whole numbers with enough values to be a patient's ID, under any name."""
    fewest = max(FEWEST_STEMS, min(len(table) / MANY_ROWS, MANY_VALUES), len(table) / MOST_ROWS_A_VALUE)
    sample = table.numbers[:: 1 + len(table) // 100]
    is_whole = ~(np.floor(sample) < sample).any(axis=0)
    with np.errstate(invalid="ignore"):
        numbers = np.flatnonzero(is_whole & (np.fmax.reduce(sample) + 1 >= fewest / 2)).tolist()
    if len(numbers) > MOST_NUMBER_COLUMNS:
        numbers = [each for each in numbers if table.names[each].casefold().endswith("id")]
    texts = [position for position, text in table.text.items() if len(text.levels) >= FEWEST_STEMS]
    positions = sorted({*numbers[:MOST_NUMBER_COLUMNS], *texts} - skip, key=table.names.__getitem__)
    for column in (*annotations, *map(table.column, positions[:100])):
        if has_fractions(column.numbers):
            continue
        distinct = len(column.cells.levels if column.text else pd.unique(column.numbers))
        needed = FEWEST_STEMS if identifier_kind(column.name) else fewest
        if needed <= distinct < len(table):
            yield column


def _try_values(grouping: Grouping, with_parts: list[Column], repeating: list[Column]) -> None:
    """Try the groupings that only the values can confirm, the likeliest first."""
    for column in with_parts:
        grouping.try_parts(column)
    false_alarms = FALSE_ALARMS / max(len(repeating), 1)
    for column in repeating:
        if identifier_kind(column.name):
            grouping.try_column(column, false_alarms)
    # Before the other columns: a patient's age repeats too, but several patients share it.
    grouping.try_near_copies()
    for column in repeating:
        if not identifier_kind(column.name):
            grouping.try_column(column, false_alarms)
