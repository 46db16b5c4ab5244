"""The two columns of a survival outcome: the time, and whether it ended in the event."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from raymeta.data.decisions import Decision
from raymeta.data.names import fold, name_words, phrase
from raymeta.errors import UserError, listing, unknown_name
from raymeta.reading.inference.missing_codes import without_codes
from raymeta.reading.kinds import as_categories, as_written, read_measurements
from raymeta.reading.table import Column
from raymeta.reading.vocabulary import is_unknown, names_event

_CENSORED = re.compile(r"\b(no|non\w*|not|without|\w*free|alive|living|surviv\w*|censor\w*)\b")
_EVENT = re.compile(r"\b(dead|died|death|deceased|expired|event|fail\w*|relaps\w*|recurr\w*|progress\w*)\b")
_YES, _NO = {"1", "yes", "y", "true", "t"}, {"0", "no", "n", "false", "f"}


class FollowUp(NamedTuple):
    times: np.ndarray  # (n,) NaN if unknown
    status: np.ndarray  # (n,) 1 for the event, 0 for censoring, NaN if unknown
    events: list[str]  # the values of the event column that mean the event
    censored: list[str]
    decisions: list[Decision]  # the first says which value is which


def read_follow_up(time: Column, event: Column, event_values: Sequence[str]) -> FollowUp:
    """The time and status of each row. Without `event_values`, the `event` column must leave no doubt."""
    time, time_codes = without_codes(time)
    event, event_codes = without_codes(event, meant=event_values)
    times, open_ended, slips = _read_times(time)

    cells = as_categories(event)
    levels = [level for level in cells.levels if not is_unknown(level)]
    if not levels:
        raise UserError(f"`--event {event.name!r}` is empty. Name the column that says who had the event.")
    named = [_find_value(value, levels, event.name) for value in event_values]
    events = list(dict.fromkeys(named)) or _evident_events(event.name, levels)
    censored = [level for level in levels if level not in events]
    status_of = dict.fromkeys(events, 1.0) | dict.fromkeys(censored, 0.0)
    status = cells.spread(np.array([status_of.get(level, np.nan) for level in cells.levels]), np.nan)
    status[open_ended & (status == 1)] = 0

    summary = f"{event.name!r} is read as the event where it is {listing(events)}"
    summary += f", and as censored where {listing(censored)}." if censored else "."
    meaning = Decision(
        topic="outcome",
        choice="survival",
        summary=summary,
        option=None if event_values else "event_value",
        details={"events": events, "censored": censored},
    )
    return FollowUp(times, status, events, censored, [meaning, *slips, *time_codes, *event_codes])


def _read_times(column: Column) -> tuple[np.ndarray, np.ndarray, list[Decision]]:
    """(n,) times, NaN where unknown; which are only a lower bound, as `>60` is; and notes on such cells."""
    read = read_measurements(column)
    words = [word for word in read.strays if not is_unknown(word)] or _stray_units(column, read.decorated)
    if words:
        raise UserError(
            f"`--time {column.name!r}` holds {listing(words, 3)}. It must hold each patient's time to the "
            "event or to the last follow-up, as a number in one unit."
        )
    bounds = [cell for cell in read.decorated if cell.startswith((">", "\u2265"))]
    others = [cell for cell in read.decorated if cell not in bounds]
    open_ended = np.zeros(len(read.numbers), dtype=bool)
    notes = []
    if bounds:
        open_ended = column.cells.spread(np.isin(column.cells.levels, bounds), False)
        summary = f"In {column.name!r}, cells such as {bounds[0]!r} count as censored at that time."
        notes.append(Decision(topic="outcome", choice="open_ended", summary=summary))
    if others:
        summary = f"In {column.name!r}, cells such as {others[0]!r} count as their number."
        notes.append(Decision(topic="outcome", choice="decorated", summary=summary))
    return as_written(column, read.numbers), open_ended, notes


def _stray_units(column: Column, decorated: list[str]) -> list[str]:
    """Cells such as `5 years`, among bare numbers, unless the column's name gives that unit too."""
    if np.isnan(column.numbers).all():
        return []
    units = {cell: re.sub(r"[\W\d]", "", cell).casefold() for cell in decorated}
    named = {word[0] for word in name_words(column.name) if word.startswith(("da", "we", "mo", "ye", "yr"))}
    return [cell for cell, unit in units.items() if unit and unit[0] not in named]


def _key(value: str) -> str:
    return fold(value).removesuffix(".0")


def _find_value(value: str, levels: list[str], name: str) -> str:
    """cBioPortal's `1:DECEASED` also answers to either of its halves."""
    whole = [level for level in levels if _key(level) == _key(value)]
    found = whole or [level for level in levels if _key(value) in map(_key, level.split(":", 1))]
    if len(found) != 1:
        raise UserError(f"`--event-value`: {unknown_name(f'{name} value', value, levels)}")
    return found[0]


def _evident_events(name: str, levels: list[str]) -> list[str]:
    """Words such as Dead and Alive speak for themselves. 1 and yes do so only under a name like `death`."""
    if names_event(name) and set(map(_key, levels)) <= _YES | _NO:
        return [level for level in levels if _key(level) in _YES]
    words = {level: phrase(level) for level in levels if _key(level) not in _YES | _NO}
    censored = [level for level in words if _CENSORED.search(words[level])]
    events = [level for level in words if _EVENT.search(words[level]) and level not in censored]
    if len(events) <= 1 and len(censored) <= 1 and len(events) + len(censored) == len(levels):
        return events
    raise UserError(
        f"Say which value of {name!r} is the event, with `--event-value`. It holds {listing(levels)}. "
        "This is never guessed: in some tables 0 means death."
    )
