"""Settings, vectors and panels side by side in one box."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from raymeta.errors import UserError, listing
from raymeta.seeds import derive_seed
from raymeta.spaces.dimensions import Dimension, Range, Real
from raymeta.spaces.lists import Panel, PanelLists, Vector
from raymeta.spaces.nesting import ABSENT, KeyPath, leaves, name_of, value_at, with_values
from raymeta.spaces.plain_data import StoredRanges
from raymeta.spaces.settings import SettingsSpace

Values = dict[KeyPath, Any]


class JoinedSpace(StoredRanges):
    """Nested ranges as one box: first the single settings, then each vector or panel.

    If all the single settings are uniform ranges, they are their own coordinates, as in a list of bounds.

    Attributes
    ----------
    dimensions, lists : dict
        By path: the single settings, and the coding of each vector or panel.
    """

    KIND = "joined"

    def __init__(self, ranges: Mapping[Any, Any], *, seed: int) -> None:
        self.ranges = ranges
        by_path = {path: leaf for path, leaf in leaves(ranges) if isinstance(leaf, Range)}
        self.dimensions = {path: each for path, each in by_path.items() if isinstance(each, Dimension)}
        self.lists: dict[KeyPath, Vector | PanelLists] = {}
        for path, each in by_path.items():
            if isinstance(each, Vector):
                self.lists[path] = each
            elif isinstance(each, Panel):
                self.lists[path] = PanelLists(each, seed=derive_seed(seed, name_of(path)))
        self.has_panel = any(isinstance(each, Panel) for each in by_path.values())

        self._parts: list[Any] = [_OneList(path, coding) for path, coding in self.lists.items()]
        if not all(map(_is_uniform, self.dimensions.values())):
            self._parts.insert(0, SettingsSpace.of_ranges(self.dimensions, seed=seed))
        elif self.dimensions:
            self._parts.insert(0, _Numbers(self.dimensions))
        self.bounds = np.concatenate([part.bounds for part in self._parts])
        self._cuts = np.cumsum([len(part.bounds) for part in self._parts])[:-1]
        sizes = [part.size for part in self._parts]
        self.size = math.inf if math.inf in sizes else math.prod(sizes)

    def decode(self, points: np.ndarray) -> list[dict[Any, Any]]:
        """One dict of settings for each of the points (n, dim)."""
        rows: list[Values] = [{} for _ in points]
        for part, columns in zip(self._parts, np.split(points, self._cuts, axis=1), strict=True):
            for row, values in zip(rows, part.decode(columns), strict=True):
                row.update(values)
        return [with_values(self.ranges, row) for row in rows]

    def encode(self, settings: Sequence[Mapping[Any, Any]]) -> np.ndarray:
        """Points (n, dim) for dicts of settings."""
        rows = [self._by_path(each) for each in settings]
        return np.hstack([part.encode(rows) for part in self._parts])

    def encode_dimensions(self, values: Values) -> np.ndarray:
        """The coordinates of the single settings, which come before those of the lists."""
        return self._parts[0].encode([values])[0] if self.dimensions else np.empty(0)

    def key(self, settings: Mapping[Any, Any]) -> Hashable:
        values = self._by_path(settings)
        return tuple(part.key(values) for part in self._parts)

    def configs(self) -> Iterator[dict[Any, Any]]:
        """Every config of a finite space, one at a time."""
        return (with_values(self.ranges, values) for values in _combinations(self._parts))

    def named_dimensions(self) -> dict[KeyPath, Dimension]:
        """The same space for a sampler of single settings: a vector has one for each of its numbers."""
        named = dict(self.dimensions)
        for path, coding in self.lists.items():
            for index, (low, high) in enumerate(coding.bounds.tolist()):
                named[*path, index] = Real(low, high)
        return named

    def from_settings(self, named: Values) -> dict[Any, Any]:
        """The nested settings for values of the `named_dimensions`."""
        values = {path: named[path] for path in self.dimensions}
        for path, coding in self.lists.items():
            values[path] = [named[*path, index] for index in range(len(coding.bounds))]
        return with_values(self.ranges, values)

    def to_settings(self, settings: Mapping[Any, Any]) -> Values:
        """The values of the `named_dimensions` for nested settings."""
        named = self._by_path(settings)
        for path in self.lists:
            for index, number in enumerate(named.pop(path)):
                named[*path, index] = number
        return named

    def _by_path(self, settings: Mapping[Any, Any]) -> Values:
        values = {path: value_at(settings, path) for path in [*self.dimensions, *self.lists]}
        missing = [name_of(path) for path, value in values.items() if value is ABSENT]
        if missing:
            raise UserError(f"The point {dict(settings)} gives no value for {listing(missing)}.")
        return values


class _Numbers:
    """Uniform ranges, a column each, in their own units."""

    def __init__(self, ranges: Mapping[KeyPath, Any]) -> None:
        self._ranges = ranges
        self._vector = Vector([(each.low, each.high) for each in ranges.values()])
        self.bounds, self.size = self._vector.bounds, self._vector.size

    def decode(self, points: np.ndarray) -> list[Values]:
        return [dict(zip(self._ranges, row, strict=True)) for row in points.tolist()]

    def encode(self, rows: Sequence[Values]) -> np.ndarray:
        return self._vector.encode([self.key(row) for row in rows])

    def key(self, values: Values) -> Hashable:
        return tuple(values[path] for path in self._ranges)

    def configs(self) -> Iterator[Values]:
        return iter(self.decode(np.array(list(self._vector.configs()))))


class _OneList:
    """A vector or a panel, with its value filed under its path."""

    def __init__(self, path: KeyPath, coding: Vector | PanelLists) -> None:
        self._path, self._coding = path, coding
        self.bounds, self.size = coding.bounds, coding.size

    def decode(self, points: np.ndarray) -> list[Values]:
        return [{self._path: value} for value in self._coding.decode(points)]

    def encode(self, rows: Sequence[Values]) -> np.ndarray:
        return self._coding.encode([row[self._path] for row in rows])

    def key(self, values: Values) -> Hashable:
        return self._coding.key(values[self._path])

    def configs(self) -> Iterator[Values]:
        return ({self._path: value} for value in self._coding.configs())


def _is_uniform(dimension: Dimension) -> bool:
    return isinstance(dimension, Real) and not dimension.log and dimension.step is None


def _combinations(parts: Sequence[Any]) -> Iterator[Values]:
    """As `itertools.product`, which would first list every config of every part."""
    if not parts:
        yield {}
        return
    for values in parts[0].configs():
        for others in _combinations(parts[1:]):
            yield values | others
