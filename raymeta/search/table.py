"""Trials as a table with a column for each named setting, whatever the kind of their space."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Real as Number
from typing import Any, TypeVar

import numpy as np

from raymeta.search.trial import Trial
from raymeta.spaces import Categorical, Integer, JoinedSpace, Real, SettingsSpace
from raymeta.spaces.columns import Column
from raymeta.spaces.dimensions import Dimension, Range, chosen_indices
from raymeta.spaces.nesting import ABSENT, KeyPath, flattened, leaves, name_of, value_at
from raymeta.spaces.translation import holds_range
from raymeta.spaces.vectors import VectorSpace

T = TypeVar("T")
UNNAMED_CHOICE = "alternative"  # among whole spaces that no setting of theirs tells apart
LOG_SKEW = 0.1  # a distribution whose median lies in this share of its range is shown on a log scale


@dataclass(frozen=True)
class Setting:
    """One name of a space. Several alternatives may each have a column for it.

    Attributes
    ----------
    numbers : a range that holds all its values, or None if it is a choice.
    choices : else its values: numbers in order, then the others by name. An object is given by its name.
    values : for each trial; `ABSENT` where the setting has no effect.
    """

    name: str
    columns: list[Column]
    numbers: Real | None
    choices: list[Any]
    values: list[Any]

    @property
    def is_searched(self) -> bool:
        return len(self.choices) > 1 if self.numbers is None else self.numbers.low < self.numbers.high


class TrialTable:
    """The `settings` of these `trials`. A vector has one for each of its numbers, and a panel has none.

    Attributes
    ----------
    space : has the columns of the settings. None if there are none.
    units : (trials, columns), the snapped positions in that space.
    """

    def __init__(self, space: Any, trials: Sequence[Trial]) -> None:
        self.trials = list(trials)
        self.space, configs = _as_named(space, [trial.parameters for trial in trials])
        self.settings: list[Setting] = []
        self.units = np.empty((len(trials), 0))
        if self.space is None:
            return
        self.units = self.space.snap(self.space.to_units(configs))
        active = self.space.active(self.units)
        by_name: dict[str, list[Column]] = {}
        for column in self.space.columns:
            by_name.setdefault(name_of(column.path) or _name_of_root(column), []).append(column)
        for name, columns in by_name.items():
            values = [ABSENT] * len(configs)
            for column in columns:  # one within a choice comes later, and says more
                for row in np.flatnonzero(active[:, column.index]):
                    values[row] = _value(column, name, configs[row], self.units[row, column.index])
            self.settings.append(_setting(name, columns, values))


def _as_named(space: Any, parameters: list[Any]) -> tuple[SettingsSpace | None, list[Any]]:
    if isinstance(space, SettingsSpace):
        return space, parameters
    if isinstance(space, VectorSpace):
        ranges = {f"x_{index}": each for index, each in space.named_dimensions().items()}
        configs = [dict(zip(ranges, point.tolist(), strict=True)) for point in parameters]
        return SettingsSpace.of_ranges(ranges, seed=0), configs
    assert isinstance(space, JoinedSpace)
    by_path = space.dimensions if space.has_panel else space.named_dimensions()
    configs = [{name_of(path): value_at(each, path) for path in by_path} for each in parameters]
    named = {name_of(path): each for path, each in by_path.items()}
    return SettingsSpace.of_ranges(named, seed=0) if named else None, configs


def _name_of_root(column: Column) -> str:
    """A choice among whole spaces is named for the setting that tells them apart, as `kernel` does."""
    assert isinstance(column.dimension, Categorical)
    alternatives = [flattened(each) for each in column.dimension.choices]
    for name in sorted(set(alternatives[0]).intersection(*alternatives)):
        values = [_listed_values(each[name]) for each in alternatives]
        if all(values) and all(a.isdisjoint(b) for a, b in combinations(values, 2)):
            return name
    return UNNAMED_CHOICE


def _listed_values(value: Any) -> set[str]:
    if isinstance(value, Categorical):
        return set(map(repr, value.choices))
    return set() if isinstance(value, Range) else {repr(value)}


def _value(column: Column, name: str, config: Mapping[Any, Any], position: float) -> Any:
    dimension = column.dimension
    if not isinstance(dimension, Categorical):
        return _value_at(config, column.path)
    if not column.path and name != UNNAMED_CHOICE:
        return _label(flattened(config)[name])
    return _labels(dimension)[int(chosen_indices(np.array(position), dimension.size))]


def _value_at(config: Mapping[Any, Any], path: KeyPath) -> Any:
    value = value_at(config, path)
    return value.item() if isinstance(value, np.generic) else value


def _labels(dimension: Categorical) -> list[Any]:
    """Distinct choices get distinct labels, also if they are objects of one class."""
    labels = [_label(choice) for choice in dimension.choices]
    texts = [label for label in labels if isinstance(label, str)]
    if len(set(texts)) == len(texts):
        return labels
    return [
        f"{label} ({texts[:place].count(label) + 1})" if texts.count(label) > 1 else label
        for place, label in enumerate(labels)
    ]


def _label(choice: Any) -> Any:
    """A number, a text or None as it is. A group of settings is known by what is fixed in it."""
    if isinstance(choice, np.generic):
        choice = choice.item()
    if choice is None or isinstance(choice, str | int) or is_number(choice):
        return choice
    if not (isinstance(choice, Mapping) or holds_range(choice)):
        return getattr(choice, "__name__", None) or str(choice)
    fixed = [str(leaf) for _, leaf in leaves(choice) if not isinstance(leaf, Range)]
    searched = [name_of(path) for path, leaf in leaves(choice) if isinstance(leaf, Range)]
    return ", ".join(fixed or searched) or "none"


def is_number(value: Any) -> bool:
    return isinstance(value, Number) and not isinstance(value, bool) and math.isfinite(value)


def _setting(name: str, columns: list[Column], values: list[Any]) -> Setting:
    ranges = [_range(each.dimension) for each in columns if not isinstance(each.dimension, Categorical)]
    known = [value for value in values if value is not ABSENT]
    for column in columns:
        if isinstance(column.dimension, Categorical) and column.path:
            pairs = zip(column.dimension.choices, _labels(column.dimension), strict=True)
            known += [label for choice, label in pairs if not isinstance(choice, Range)]
    if ranges and all(map(is_number, known)):
        return Setting(name, columns, _hull(ranges, known), [], values)
    distinct = dict.fromkeys(known)
    choices = sorted(filter(is_number, distinct))
    choices += sorted((each for each in distinct if not is_number(each)), key=str)
    return Setting(name, columns, None, choices, values)


def _range(dimension: Dimension) -> Real:
    if isinstance(dimension, Real):
        return dimension
    low, median, high = dimension.decode(np.array([0, 0.5, 1]))
    kind = Integer if isinstance(low, int) else Real
    return kind(low, high, log=low > 0 and median - low < LOG_SKEW * (high - low))


def _hull(ranges: list[Real], values: list[Any]) -> Real:
    """The least range that holds these ranges and values."""
    ends = [end for each in ranges for end in (each.low, each.high)] + values
    low, high = min(ends), max(ends)
    first = ranges[0]
    if all(each == first for each in ranges) and (low, high) == (first.low, first.high):
        return first
    is_whole = all(isinstance(each, Integer) for each in ranges) and all(end == int(end) for end in ends)
    return (Integer if is_whole else Real)(low, high, log=low > 0 and any(each.log for each in ranges))


def at_most(count: int, items: Sequence[T]) -> list[T]:
    """The items, or this many of them, evenly spaced from the first to the last."""
    if len(items) <= count:
        return list(items)
    return [items[row] for row in np.linspace(0, len(items) - 1, count).astype(int)]
