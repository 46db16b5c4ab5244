"""A space that holds the configs of an experiment whose `param_space` is not known."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from raymeta.errors import UserError
from raymeta.spaces import Categorical, Dimension, Integer, Real, SettingsSpace
from raymeta.spaces.nesting import flattened

REPEAT_INDEX = "__trial_index__"  # which Tune's `Repeater` adds to a config
MOST_LISTED = 10  # distinct numbers that count as a list of choices, if they repeat
LEAST_LOG_RATIO = 10  # of the ends of a range on a log scale

Settings = dict[str, Any]


def varying_settings(configs: Sequence[Mapping[str, Any]]) -> list[Settings]:
    """The configs with names such as "net/depth", and without what is the same in all."""
    rows = _split_lists([flattened(config) for config in configs])
    constant = {REPEAT_INDEX}
    for name in rows[0]:
        if all(name in row for row in rows) and len(_distinct([row[name] for row in rows])) == 1:
            constant.add(name)
    return [{name: value for name, value in row.items() if name not in constant} for row in rows]


def observed_space(rows: Sequence[Settings], known: Mapping[str, Real]) -> SettingsSpace:
    """The space of these settings. Each set of names that occurs is an alternative of its own.

    A range runs from the lowest value to the highest, unless it is `known`.
    """
    ranges = {}
    for name, values in _columns(rows).items():
        ranges[name] = known[name] if name in known and _holds(known[name], values) else _range(values)
    groups: dict[frozenset[str], list[Settings]] = {}
    for row in rows:
        groups.setdefault(frozenset(row), []).append(row)
    alternatives = []
    for group in groups.values():
        columns = _columns(group)
        alternatives.append({name: _dimension(values, ranges[name]) for name, values in columns.items()})
    if not any(alternatives):
        raise UserError("All the trials of this experiment have the same config, so it is no search.")
    whole = alternatives[0] if len(alternatives) == 1 else Categorical(alternatives)
    return SettingsSpace.of_ranges(whole, seed=0)


def _columns(rows: Sequence[Settings]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for row in rows:
        for name, value in row.items():
            columns.setdefault(name, []).append(value)
    return columns


def _split_lists(rows: list[Settings]) -> list[Settings]:
    """Lists of one length become a setting for each item, unless they are a few choices that repeat."""
    split = set()
    for name, values in _columns(rows).items():
        are_lists = all(isinstance(value, list) and value for value in values)
        if are_lists and len(set(map(len, values))) == 1 and not _are_choices(values):
            split.add(name)
    if not split:
        return rows
    nested = [
        {name: dict(enumerate(value)) if name in split else value for name, value in row.items()}
        for row in rows
    ]
    return _split_lists([flattened(row) for row in nested])


def _distinct(values: Sequence[Any]) -> list[Any]:
    return list({json.dumps(value, sort_keys=True): value for value in values}.values())


def _are_choices(values: Sequence[Any]) -> bool:
    return len(_distinct(values)) <= min(MOST_LISTED, max(len(values) / 2, 1))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _holds(known: Real, values: Sequence[Any]) -> bool:
    return all(_is_number(value) and known.low <= value <= known.high for value in values)


def _range(values: Sequence[Any]) -> Real | None:
    """The range of the numbers among the values. None if there are none, or only a few that repeat."""
    numbers = [value for value in values if _is_number(value)]
    if not numbers or _are_choices(numbers):
        return None
    low, high = min(numbers), max(numbers)
    array = np.array(numbers, float)
    log = low > 0 and high >= LEAST_LOG_RATIO * low and _unevenness(np.log(array)) < _unevenness(array)
    kind = Integer if all(type(number) is int for number in numbers) else Real
    return kind(low, high, log)


def _unevenness(numbers: np.ndarray) -> float:
    """How far they lie from evenly spaced ones, as a share of their range."""
    shares = (np.sort(numbers) - numbers.min()) / np.ptp(numbers)
    return float(np.abs(shares - np.linspace(0, 1, len(numbers))).mean())


def _dimension(values: Sequence[Any], numbers: Real | None) -> Dimension:
    if numbers is None or not any(map(_is_number, values)):
        return Categorical(_distinct(values))
    others = _distinct([value for value in values if not _is_number(value)])  # such as None for "no limit"
    return Categorical([*others, numbers]) if others else numbers
