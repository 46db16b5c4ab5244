"""Columns that belong to the outcome, and so are not known when a prediction is needed.

These are found mostly by name, since their values may look like any others. Inside an assay a name is no
evidence: TTR and EFS are genes.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from raymeta.data.decisions import Decision
from raymeta.data.names import name_words
from raymeta.errors import listing
from raymeta.reading.inference.association import could_be_duration, is_significant, rank_correlation
from raymeta.reading.inference.classes import names_fate
from raymeta.reading.inference.outcome import Outcome
from raymeta.reading.inference.peers import ASSAY, FEW_LEVELS, Peers
from raymeta.reading.kinds import as_measurements, as_ordered
from raymeta.reading.roles import Roles
from raymeta.reading.table import Column, Table
from raymeta.reading.vocabulary import OUTCOME_HINT, named_like, names_event, outcome_kind, subject_words

FOLLOW_UP, SIBLING = "a follow-up time", "another outcome"
FEW_STATES = 6  # values of an event column
LONGEST_SYMBOL = 3  # letters of a name that could be a gene's as well as an endpoint's
MOST_NAMESAKES = 5  # a word in more names than this is no outcome's own
# Rank correlations: of a namesake with the outcome, and of one endpoint with another.
CLOSE, SAME_COURSE = 0.8, 0.5
ROWS_COMPARED = 5000


@dataclass(frozen=True, eq=False)
class Siblings:
    reasons: dict[int, str] = field(default_factory=dict)  # position -> why the column is no feature
    columns: list[Column] = field(default_factory=list)  # those that the user does not vouch for
    events: np.ndarray | None = None  # if the two classes are an event and its absence: who had it
    decisions: list[Decision] = field(default_factory=list)

    @property
    def times(self) -> list[Column]:
        return [column for column in self.columns if self.reasons[column.position] == FOLLOW_UP]


def find_siblings(table: Table, outcome: Outcome, roles: Roles) -> Siblings:
    """The follow-up times and the other outcomes in `table`."""
    if roles.target is None:
        return Siblings()
    events = _events(outcome, roles.target)
    by_name = _by_name(table, outcome, roles, events)
    markers, in_doubt = _markers(table, outcome, roles, list(by_name))
    reasons = dict.fromkeys(_shared_times(table, roles.time) if roles.time else (), FOLLOW_UP)
    reasons |= dict.fromkeys(_namesakes(table, outcome, roles.target), SIBLING)
    reasons |= {position: why for position, why in by_name.items() if position not in markers}
    for column in roles.outcomes:
        reasons.pop(column.position, None)

    vouched = {column.position for column in roles.vouched}
    columns = [table.column(position) for position in sorted(reasons.keys() - vouched)]
    decisions = []
    names = [table.names[each] for each in in_doubt if each not in {*reasons, *vouched, *roles.excluded}]
    if names:
        summary = f"Though named like an outcome, {listing(names, 8)} passed for part of the assay."
        decisions.append(Decision(topic="columns", choice="marker", summary=summary, option="drop"))
    return Siblings(reasons, columns, events, decisions)


def _events(outcome: Outcome, target: Column) -> np.ndarray | None:
    if outcome.positive is None:
        return None
    if names_event(target.name) or any(map(names_fate, outcome.classes)):
        return outcome.y == outcome.positive
    return None


def _by_name(table: Table, outcome: Outcome, roles: Roles, events: np.ndarray | None) -> dict[int, str]:
    own_kinds = {outcome_kind(column.name) for column in roles.outcomes} - {None, "duration"}
    has_time = roles.time is not None or bool(own_kinds & {"follow-up", "time", "span"})
    has_follow_up = has_time or bool(own_kinds) or events is not None or any(map(names_fate, outcome.classes))
    own = {column.position for column in roles.outcomes}
    found = {}
    for position in named_like(table.names, OUTCOME_HINT):
        kind = outcome_kind(table.names[position])
        if kind is None or position in own:
            continue
        column = table.column(position)
        has_few_values = len(column.cells.levels) <= FEW_STATES
        is_state = has_few_values or as_measurements(column) is None
        match kind:
            case "follow-up":
                is_sibling = True
            case "event":  # with many values, PFS or `survival` is a time
                is_sibling = is_state or _ends_early(column, outcome, events)
            case "status":
                is_sibling = is_state and has_time
            case "time":
                is_sibling = not has_few_values and (has_follow_up or len(outcome.classes) == 2)
            case "span":
                is_sibling = has_follow_up
            case _:
                is_sibling = has_follow_up and _ends_early(column, outcome, events)
        if is_sibling:
            has_states = is_state if kind in ("event", "status") else has_few_values and kind == "follow-up"
            found[position] = SIBLING if has_states else FOLLOW_UP
    return found


def _ends_early(column: Column, outcome: Outcome, events: np.ndarray | None) -> bool:
    """Whether a duration behaves as follow-up does. A risk such as pack-years is longer with the event."""
    values = as_ordered(column)[outcome.rows]
    if len(pd.unique(values)) <= FEW_LEVELS or not could_be_duration(values):
        return False
    if outcome.task != "classification":
        times = outcome.y["time"] if outcome.task == "survival" else outcome.y
        return rank_correlation(values, times) >= SAME_COURSE
    correlation = rank_correlation(values, outcome.y if events is None else events)
    return (events is None or correlation < 0) and is_significant(correlation, len(values), 0.05)


def _markers(table: Table, outcome: Outcome, roles: Roles, named: list[int]) -> tuple[list[int], list[int]]:
    """Which of the columns `named` like outcomes are part of an assay; and which of those are in doubt."""
    if not named or len(table.names) < ASSAY:
        return [], []
    peers = Peers(table.numbers, table.names, {}, table.part_numbers())
    names = [table.names[position] for position in named] + [column.name for column in roles.outcomes]
    uses = Counter(word for name in set(names) for word in name_words(name))
    courses = []
    if outcome.task == "survival":
        courses = [outcome.y["time"], outcome.y["event"]]
    elif any(outcome_kind(column.name) for column in roles.outcomes):
        courses = [outcome.y]

    certain, in_doubt = [], []
    for position in named:
        name, column = table.names[position], table.column(position)
        follows_depth = peers.follows_depth(position)
        if follows_depth:
            certain.append(position)
        elif follows_depth is None and len(name) <= LONGEST_SYMBOL and peers.could_be_marker(position):
            has_companion = uses[name.casefold()] > 1  # as PFS has in PFS_STATUS
            values = column.numbers[outcome.rows]
            is_endpoint = any(abs(rank_correlation(values, each)) >= SAME_COURSE for each in courses)
            if not (has_companion or is_endpoint or column.is_word.any()):
                in_doubt.append(position)
    return certain + in_doubt, in_doubt


def _namesakes(table: Table, outcome: Outcome, target: Column) -> list[int]:
    """Columns such as `motor_score` beside the target `total_score`: a word of its name, and its values."""
    words = subject_words(target.name)
    if not words or outcome.task == "survival" or len(outcome.classes) > 2:
        return []
    positions = named_like(table.names, "|".join(words))
    shared = {position: words & subject_words(table.names[position]) for position in positions}
    uses = Counter(word for each in shared.values() for word in each)
    found = []
    for position in positions:
        if any(uses[word] <= MOST_NAMESAKES for word in shared[position]):
            values = as_ordered(table.column(position))[outcome.rows]
            if abs(rank_correlation(values, outcome.y)) >= CLOSE:
                found.append(position)
    return found


def _shared_times(table: Table, time: Column) -> list[int]:
    """Another endpoint's time, under any name, is the same wherever follow-up ended without an event."""
    rows_compared = min(ROWS_COMPARED, max(50, 5_000_000 // len(table.names)))
    step = 1 + len(table) // rows_compared
    times = time.numbers[::step].astype(np.float32)
    by_chance = pd.Series(times).value_counts(normalize=True).max()
    equal = (table.numbers[::step].astype(np.float32) == times[:, None]).mean(axis=0)
    return np.flatnonzero(equal >= max(0.25, 3 * by_chance)).tolist()
