"""Columns that belong to the outcome, and so are not known when a prediction is needed."""

from collections import Counter

import numpy as np
import pandas as pd

from raymeta.reading.inference.classes import names_fate
from raymeta.reading.inference.outcome import Outcome
from raymeta.reading.kinds import as_categories, as_measurements
from raymeta.reading.table import Column, Table
from raymeta.reading.vocabulary import OUTCOME_HINT, named_like, outcome_kind, subject_words

FOLLOW_UP, SIBLING = "a follow-up time", "another outcome"
FEW_STATES = 6  # values of an event column; a gene called EFS has more
MOST_NAMESAKES = 5  # a word in more names than this is no outcome's own
CLOSE = 0.8  # rank correlation of a namesake with the outcome
ROWS_COMPARED = 5000


def find_siblings(table: Table, outcome: Outcome, target: Column, time: Column | None) -> dict[int, str]:
    """Position -> reason, for the follow-up times and the other outcomes in `table`."""
    own = [column for column in (target, time) if column]
    kinds = {outcome_kind(column.name) for column in own}
    timed = time is not None or bool(kinds - {None}) or any(map(names_fate, outcome.classes))
    found = {}
    for position in named_like(table.names, OUTCOME_HINT):
        kind = outcome_kind(table.names[position])
        if kind == "follow-up" or (kind == "time" and (timed or len(outcome.classes) == 2)):
            if len(table.column(position).cells.levels) > FEW_STATES:
                found[position] = FOLLOW_UP
            elif kind == "follow-up":
                found[position] = SIBLING
        elif kind == "span" and timed:
            found[position] = FOLLOW_UP
        elif kind == "event" or (kind == "status" and (time or kinds & {"follow-up", "time", "span"})):
            column = table.column(position)
            if len(column.cells.levels) <= FEW_STATES or as_measurements(column) is None:
                found[position] = SIBLING
    found = _namesakes(table, outcome, own) | found
    if time is not None:
        found = dict.fromkeys(_shared_times(table, time), FOLLOW_UP) | found
    return {position: why for position, why in found.items() if position not in {c.position for c in own}}


def _namesakes(table: Table, outcome: Outcome, own: list[Column]) -> dict[int, str]:
    """Columns such as `motor_score` beside the target `total_score`: a word of its name, and its values."""
    if outcome.task == "survival" or len(outcome.classes) > 2:
        return {}
    if not (words := {word for column in own for word in subject_words(column.name)}):
        return {}
    shared = {
        each: words & subject_words(table.names[each]) for each in named_like(table.names, "|".join(words))
    }
    uses = Counter(word for each in shared.values() for word in each)
    ranks = pd.Series(outcome.y).rank()
    found: dict[int, str] = {}
    for position, each in shared.items():
        if any(uses[word] <= MOST_NAMESAKES for word in each):
            values = pd.Series(_ordered(table.column(position))[outcome.rows])
            if values.nunique() > 1 and ranks[values.notna()].nunique() > 1:
                found |= {position: SIBLING} if abs(values.rank().corr(ranks)) >= CLOSE else {}
    return found


def _ordered(column: Column) -> np.ndarray:
    if measured := as_measurements(column):
        return measured.numbers
    codes = as_categories(column).codes
    return np.where(codes < 0, np.nan, codes)


def _shared_times(table: Table, time: Column) -> list[int]:
    """Another endpoint's time, under any name, is the same wherever follow-up ended without an event."""
    step = 1 + len(table) // min(ROWS_COMPARED, max(50, 5_000_000 // len(table.names)))
    times = time.numbers[::step].astype(np.float32)
    by_chance = pd.Series(times).value_counts(normalize=True).max()
    equal = (table.numbers[::step].astype(np.float32) == times[:, None]).mean(axis=0)
    return np.flatnonzero(equal >= max(0.25, 3 * by_chance)).tolist()
