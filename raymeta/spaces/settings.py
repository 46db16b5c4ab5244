"""Hyperparameters as points of a box."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from raymeta.errors import UserError, listing
from raymeta.spaces.box import shifted_unit_box
from raymeta.spaces.columns import Container, tree_of
from raymeta.spaces.dimensions import Categorical, Real, Reals, chosen_indices
from raymeta.spaces.distributions import Quantiles, Weighted
from raymeta.spaces.nesting import with_items
from raymeta.spaces.plain_data import StoredRanges
from raymeta.spaces.translation import ranges_of

UNUSED = 0.5  # the position of a setting whose choice was not taken
KEY_DECIMALS = 14  # positions closer than this differ by rounding alone


class SettingsSpace(StoredRanges):
    """Named dimensions as one box, with a coordinate for each, conditional ones included.

    The seed places the origin at a random setting and shuffles each unordered Categorical, so that neither
    a drift to the origin nor clipping at the walls favours a choice.

    Parameters
    ----------
    dimensions : dict, or list of dicts
        For each name a `Real`, `Integer` or `Categorical`, a SciPy distribution, one of Tune's ranges, a
        dict of further settings, or a constant. A list, range or array stands for a Categorical. A list of
        dicts is a choice among whole spaces.
    seed : int

    Attributes
    ----------
    bounds : ndarray (dim, 2)
        The box of the *points*. *Units* are the same points shifted into [0, 1].
    columns : list of Column
        What each coordinate stands for. A parent comes before the columns that depend on it.
    size : int or inf
        The number of configs. One that several alternatives hold counts once for each.

    Examples
    --------
    >>> space = SettingsSpace([{"kernel": ["linear"]}, {"kernel": ["poly"], "degree": [2, 3]}], seed=0)
    >>> space.size
    3
    >>> space.decode(space.encode([{"kernel": "poly", "degree": 3}]))
    [{'kernel': 'poly', 'degree': 3}]
    """

    KIND = "settings"

    def __init__(self, dimensions: Mapping[Any, Any] | Sequence[Mapping[Any, Any]], *, seed: int) -> None:
        self._build(ranges_of(dimensions), seed)

    @classmethod
    def of_ranges(cls, ranges: Any, *, seed: int) -> Self:
        """The space of ranges that are in raymeta's terms already. All else in them is constant."""
        space = cls.__new__(cls)
        space._build(ranges, seed)
        return space

    def _build(self, ranges: Any, seed: int) -> None:
        self.ranges = ranges
        root, self.columns = tree_of(ranges, seed)
        if root is None:
            raise UserError("The space is empty. Name at least one setting to search.")
        self._root = root
        self.size = root.count()
        self.bounds = shifted_unit_box(len(self.columns), seed)

        # The columns of one kind are decoded and snapped together, as one array.
        self._real_columns, reals = self._of_kind(Real)
        self._reals = Reals(reals)
        self._step_columns, stepped = self._of_kind(Real, finite=True)
        self._steps = Reals(stepped)
        self._choice_columns, choices = self._of_kind(Categorical)
        self._choice_sizes = np.array([each.size for each in choices])
        self._discrete = list(zip(*self._of_kind(Quantiles | Weighted, finite=True), strict=True))

    def _of_kind(self, kind: Any, finite: bool = False) -> tuple[np.ndarray, list[Any]]:
        """The indices of the columns whose dimensions are of that kind, and those dimensions."""
        columns = [column for column in self.columns if isinstance(column.dimension, kind)]
        if finite:
            columns = [column for column in columns if column.dimension.size < math.inf]
        return np.array([column.index for column in columns], int), [column.dimension for column in columns]

    def decode(self, points: np.ndarray) -> list[dict[Any, Any]]:
        """One dict of settings for each of the points (n, dim)."""
        return self.from_units(np.clip(points - self.bounds[:, 0], 0, 1))

    def encode(self, settings: Sequence[Mapping[Any, Any]]) -> np.ndarray:
        """Points (n, dim) for dicts of settings."""
        return self.to_units(settings) + self.bounds[:, 0]

    def from_units(self, units: np.ndarray) -> list[dict[Any, Any]]:
        numbers = units.astype(float)
        numbers[:, self._real_columns] = self._reals.values(units[:, self._real_columns])
        configs = self._root.decode(numbers)
        if isinstance(self._root, Container):
            return configs
        return [dict(each) for each in configs]  # an alternative without ranges would be one shared dict

    def to_units(self, settings: Sequence[Mapping[Any, Any]]) -> np.ndarray:
        units = np.full((len(settings), len(self.columns)), UNUSED)
        for row, config in zip(units, settings, strict=True):
            for index, position in self._root.encode(self._own_part(config)).items():
                row[index] = position
        return units

    def key(self, config: Mapping[Any, Any]) -> Hashable:
        """An identity that is equal for equal configs, even if their values cannot be hashed."""
        units = self.to_units([config])
        return self.snap(units).round(KEY_DECIMALS).tobytes()

    def active(self, units: np.ndarray) -> np.ndarray:
        """Which entries of the units (n, dim) have an effect."""
        active = np.ones(units.shape, bool)
        for column in self.columns:
            parent = column.parent
            if parent is not None:
                chosen = chosen_indices(units[:, parent.index], parent.dimension.size)
                active[:, column.index] = active[:, parent.index] & (chosen == column.choice)
        return active

    def snap(self, units: np.ndarray) -> np.ndarray:
        """The units (n, dim) moved so that those of one config coincide."""
        snapped = units.clip(0, 1)
        if len(self._step_columns):
            snapped[:, self._step_columns] = self._steps.snap(snapped[:, self._step_columns])
        if len(self._choice_columns):
            chosen = chosen_indices(snapped[:, self._choice_columns], self._choice_sizes)
            snapped[:, self._choice_columns] = (chosen + 0.5) / self._choice_sizes
        for index, dimension in self._discrete:
            snapped[:, index] = dimension.snap(snapped[:, index])
        snapped[~self.active(snapped)] = UNUSED
        return snapped

    def grid(self, start: int = 0) -> Iterator[np.ndarray]:
        """The units (dim,) of every config of a finite space, one at a time."""
        for number in range(start, int(self.size)):
            units = np.full(len(self.columns), UNUSED)
            self._root.place(number, units)
            yield units

    def configs(self) -> Iterator[dict[Any, Any]]:
        """Every config of a finite space, one at a time."""
        return (self.from_units(units[None])[0] for units in self.grid())

    def _own_part(self, config: Mapping[Any, Any]) -> Mapping[Any, Any]:
        """A config may hold further keys, and may leave out the constants."""
        if not isinstance(self._root, Container):
            return config
        missing = [name for name in self._root.children if name not in config]
        if missing:
            raise UserError(f"The point {dict(config)} gives no value for {listing(missing)}.")
        return with_items(self._root.original, {name: config[name] for name in self._root.children})
