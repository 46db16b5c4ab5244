"""Which samples come from one patient.

What the user, a repeated ID or a naming convention says is taken as it is. Other parts of IDs, and other
columns, only propose a grouping, which the values must confirm. Near-copies need no ID at all. Where the
evidence shows patients but not which they are, the user is asked.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from raymeta.data.decisions import Decision
from raymeta.data.options import DataOptions
from raymeta.errors import UserError, listing
from raymeta.reading.inference.copies import merge
from raymeta.reading.inference.grouping import ANY_GROUPS, FALSE_ALARMS, Grouping, joins_most_rows, usual_size
from raymeta.reading.inference.identifiers import FEW_ROWS, FEWEST_STEMS, Identifier, annotation_kind
from raymeta.reading.inference.likeness import Profiles
from raymeta.reading.inference.outcome import Outcome
from raymeta.reading.kinds import as_ordered
from raymeta.reading.roles import Roles
from raymeta.reading.spelling import has_fractions
from raymeta.reading.table import Column, Table
from raymeta.reading.vocabulary import identifier_kind

# A column whose name does not suggest an ID may have many rows for each value only if it has many values.
MANY_ROWS, MANY_VALUES, MOST_ROWS_A_VALUE = 20, 20, 500
MOST_NUMBER_COLUMNS = 10  # more columns of many whole numbers are measurements
EQUAL_OUTCOMES = 0.2  # the correlation of rows with one outcome, beyond that with the neighbouring outcomes
# Without it: so many outcomes, so large a share of them repeated, and at most this share evenly spaced.
FEWEST_OUTCOMES, NEARLY_ALL, EVENLY_SPACED = 15, 0.85, 0.6


class Patients(NamedTuple):
    codes: np.ndarray  # (n,)
    names: np.ndarray | None  # (n,) the text of the --group column, or of one named like a patient's ID
    columns: list[int]  # the positions of columns that turned out to name the patients
    decisions: list[Decision]
    question: str | None  # for a `UserError`: the user must answer it before any score is given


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
    other_times: Collection[Column] = (),
) -> Patients:
    """The patients of the rows that have an `outcome`, or of all rows.

    The outcome, the batch and the columns that are `left_out` neither propose a grouping nor confirm one.
    `other_times` are those of them that hold a follow-up time.
    """
    rows = outcome.rows if outcome else np.arange(len(table))
    group, pattern = roles.group, options.group_pattern
    if roles.grouped_by_target and outcome and outcome.task != "regression":
        raise UserError("`--group` names the outcome's own classes, which cannot be patients. Remove it.")
    ignored = [column for column in (*roles.outcomes, roles.batch, *left_out) if column]
    sources = _sources(table, identifiers, group, pattern, ignored)
    if pattern is not None and not sources.stated:
        raise UserError("`--group-pattern` needs sample IDs or a `--group` column to apply to.")

    grouping = Grouping(Profiles(table, rows, sources.skip), outcome.labels if outcome else None)
    for place, column in enumerate(sources.stated):
        first = place == 0
        endings = pattern is None and (group is None or first)
        grouping.take_ids(column, pattern if first else None, endings=endings, first=first)
        if first and group and pattern is None:  # before the repeats of a lesser ID can hide them
            grouping.try_parts(group)
    if group and grouping.count == len(rows) > 1:
        summary = (
            f"No value of {group.name!r} repeats. If a part of it names the patient, use --group-pattern."
        )
        grouping.decide("no_repeats", summary, column=group.name)
    question = None if group or pattern else _ask_about_crossing(grouping, sources)
    _try_values(grouping, sources.with_parts, sources.repeating)
    if outcome and not (question or options.group or pattern or sources.patient_ids):
        question = _ask_about_equal_outcomes(grouping, _continuous_outcomes(outcome, roles, other_times))
    found = [column for column in sources.repeating if grouping.is_named_by(column)]
    if not grouping.decisions:
        summary = "Neither IDs nor values show a patient with several rows."
        grouping.decide("independent", summary, option="group")

    label = group or next(iter(sources.patient_ids + found), None)
    names = label.cells.spread(label.cells.levels, "")[rows].astype(str) if label else None
    # Several such columns are measurements made once for each patient.
    positions = [column.position for column in found if len(found) == 1 or identifier_kind(column.name)]
    return Patients(grouping.codes, names, positions, grouping.decisions, question)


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

    if group or pattern is not None:
        return _Sources(patient_ids, stated, [], [], skip)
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


# Questions


def _ask_about_crossing(stated: Grouping, sources: _Sources) -> str | None:
    """A question, if the repeats of the `stated` IDs cut across another grouping that could be the patients.

    Keeping both together leaves nothing to split, and keeping the wrong one parts each patient's rows.
    """
    if not stated.columns or joins_most_rows(stated.codes):
        return None
    alone = np.arange(len(stated.codes))
    named = {column.name for column in sources.patient_ids}
    is_named = not named.isdisjoint(stated.columns)
    rivals = [
        (repr(column.name), merge(alone, keys))
        for column, keys in stated.passed_over
        if column.name in named or not is_named
    ]
    if not is_named and stated.mostly_repeated:
        # Only a fresh search can see them: among one row of each run, no patient has two.
        fresh = stated.afresh()
        with_parts = [column for column in sources.with_parts if column.name not in stated.columns]
        _try_values(fresh, with_parts, sources.repeating)
        if merge(stated.codes, fresh.codes).max() + 1 < 0.8 * min(stated.count, fresh.count):
            rivals.append((listing(fresh.columns) or "the likeness of the rows", fresh.codes))

    def are_alike(groups: np.ndarray) -> bool:
        found = stated.afresh().resemblance(groups)
        return found.p_value <= FALSE_ALARMS and found.correlation >= ANY_GROUPS

    for source, rival in rivals:
        is_batch = usual_size(rival) > max(FEW_ROWS, usual_size(stated.codes))
        if are_alike(stated.codes) and (is_batch or not are_alike(rival)):
            continue
        return (
            f"Two groupings of the rows cross, and either could be the patients: {stated.count:,} groups by "
            f"{listing(stated.columns)}, and {rival.max() + 1:,} by {source}. Name the patients' column with "
            "`--group`, or the column of runs, plates or sites with `--batch`."
        )
    return None


def _continuous_outcomes(
    outcome: Outcome, roles: Roles, other_times: Collection[Column]
) -> Iterator[tuple[str, np.ndarray]]:
    if roles.time:
        yield roles.time.name, outcome.y["time"]
    elif roles.target and outcome.task == "regression":
        yield roles.target.name, outcome.y
    else:
        yield from ((column.name, as_ordered(column)[outcome.rows]) for column in other_times)


def _ask_about_equal_outcomes(grouping: Grouping, outcomes: Iterator[tuple[str, np.ndarray]]) -> str | None:
    """A question, if rows that are not yet one patient share a number, and rounding does not explain it."""
    for name, values in outcomes:
        keys, levels = pd.factorize(values, sort=True)
        known = keys >= 0
        links = pd.unique(keys[known] * len(keys) + grouping.codes[known])
        patients = np.bincount(links // len(keys), minlength=len(levels))  # that have each value
        shared = patients > 1
        if shared.sum() < FEWEST_STEMS or patients[shared].sum() < 0.1 * grouping.count:
            continue
        # Where rounding makes nearly every value repeat, the values also fill a grid.
        steps = np.diff(levels)
        even = np.abs(np.log2(steps[1:] / steps[:-1])) < 1.01
        by_design = (
            len(levels) >= FEWEST_OUTCOMES and shared.mean() >= NEARLY_ALL and even.mean() <= EVENLY_SPACED
        )
        if not by_design:
            found = grouping.resemblance(keys)
            if found.p_value > FALSE_ALARMS or found.correlation < EQUAL_OUTCOMES:
                continue
        return (
            f"{patients[shared].sum():,} samples share {shared.sum():,} values of {name!r}, as the samples "
            "of one patient do, but no ID joins them. Name the patients' column with `--group`. If there is "
            f"none, `--group {name!r}` takes equal values for one patient, and `--group none` says that "
            "every sample is from a different one."
        )
    return None
