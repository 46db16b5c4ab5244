"""The two columns of a survival outcome: the time, and whether it ended in the event."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from raymeta.data.names import fold, phrase
from raymeta.errors import UserError, listing, unknown_name
from raymeta.reading.kinds import as_categories, read_measurements
from raymeta.reading.table import Column
from raymeta.reading.vocabulary import is_unknown, names_event

_CENSORED = re.compile(r"\b(no|non\w*|not|without|\w*free|alive|living|surviv\w*|censor\w*)\b")
_EVENT = re.compile(r"\b(dead|died|death|deceased|expired|event|fail\w*|relaps\w*|recurr\w*|progress\w*)\b")
_YES, _NO = {"1", "yes", "y", "true", "t"}, {"0", "no", "n", "false", "f"}


class Events(NamedTuple):
    status: np.ndarray  # (n,) 1 for the event, 0 for censoring, NaN if unknown
    events: list[str]  # the values of the column that mean the event
    censored: list[str]
    meaning: str  # a sentence that says which value is which


def read_times(column: Column) -> np.ndarray:
    """(n,) times; NaN where unknown."""
    read = read_measurements(column)
    words = [word for word in read.strays if not is_unknown(word)]
    if words:
        raise UserError(
            f"`--time {column.name!r}` holds {listing(words, 3)}. It must hold each patient's time to the "
            "event or to the last follow-up, as a number in one unit."
        )
    return read.numbers


def read_events(column: Column, event_values: Sequence[str]) -> Events:
    """The status of each row. Without `event_values`, the column itself must leave no doubt."""
    cells = as_categories(column)
    levels = [level for level in cells.levels if not is_unknown(level)]
    if not levels:
        raise UserError(f"`--event {column.name!r}` is empty. Name the column that says who had the event.")
    named = [_find_value(value, levels, column.name) for value in event_values]
    events = list(dict.fromkeys(named)) or _evident_events(column.name, levels)
    censored = [level for level in levels if level not in events]
    status_of = dict.fromkeys(events, 1.0) | dict.fromkeys(censored, 0.0)
    status = np.array([status_of.get(level, np.nan) for level in cells.levels])
    meaning = f"{column.name!r} is read as the event where it is {listing(events)}"
    meaning += f", and as censored where {listing(censored)}." if censored else "."
    return Events(cells.spread(status, np.nan), events, censored, meaning)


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
