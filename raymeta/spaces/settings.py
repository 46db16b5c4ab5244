"""Hyperparameters as points of a box."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Number
from typing import Any, Self

import numpy as np

from raymeta.errors import UserError, listing
from raymeta.seeds import derive_seed
from raymeta.spaces.box import shifted_unit_box
from raymeta.spaces.dimensions import Categorical, Dimension, Range, Real, Reals, equal, interchangeable
from raymeta.spaces.distributions import Quantiles, Weighted
from raymeta.spaces.nesting import KeyPath, is_container, items_of, with_items
from raymeta.spaces.plain_data import StoredRanges
from raymeta.spaces.translation import ranges_of, refusal

UNUSED = 0.5  # the position of a setting whose choice was not taken
KEY_DECIMALS = 14  # positions closer than this differ by rounding alone


@dataclass
class Column:
    """One coordinate of the box. It has an effect only where column `parent`, if any, takes `choice`."""

    index: int
    path: KeyPath  # to its value in a config
    dimension: Dimension
    parent: "Column | None"
    choice: int
    branches: dict[int, "Column | _Container"] = field(default_factory=dict)  # the choices that hold ranges

    @property
    def categorical(self) -> bool:
        """Whether neighbouring positions are no more alike than distant ones."""
        return isinstance(self.dimension, Categorical) and not self.dimension.ordered


@dataclass
class _Container:
    """A dict, list or tuple with ranges in it."""

    original: Any
    children: dict[Any, "Column | _Container"]  # by key or index; the other items are constants


Node = Column | _Container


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
        self.columns: list[Column] = []
        self._seed = seed
        root = self._parse(ranges, (), None, 0)
        if root is None:
            raise UserError("The space is empty. Name at least one setting to search.")
        self._root = root
        self.size = _size(root)
        self.bounds = shifted_unit_box(len(self.columns), seed)
        reals = {each.index: each.dimension for each in self.columns if isinstance(each.dimension, Real)}
        steps = {index: each for index, each in reals.items() if each.size < math.inf}
        self._reals, self._real_columns = Reals([*reals.values()]), np.array([*reals], int)
        self._steps, self._step_columns = Reals([*steps.values()]), np.array([*steps], int)
        choices = {c.index: c.dimension.size for c in self.columns if isinstance(c.dimension, Categorical)}
        self._choices, self._choice_columns = np.array([*choices.values()]), np.array([*choices], int)
        self._counts = {
            each.index: each.dimension
            for each in self.columns
            if isinstance(each.dimension, Quantiles | Weighted) and each.dimension.size < math.inf
        }

    def decode(self, points: np.ndarray) -> list[dict[Any, Any]]:
        """One dict of settings for each of the points (n, dim)."""
        return self.from_units(np.clip(points - self.bounds[:, 0], 0, 1))

    def encode(self, settings: Sequence[Mapping[Any, Any]]) -> np.ndarray:
        """Points (n, dim) for dicts of settings."""
        return self.to_units(settings) + self.bounds[:, 0]

    def from_units(self, units: np.ndarray) -> list[dict[Any, Any]]:
        numbers = units.astype(float)
        numbers[:, self._real_columns] = self._reals.values(units[:, self._real_columns])
        configs = _decode(self._root, numbers)
        return configs if isinstance(self._root, _Container) else [dict(each) for each in configs]

    def to_units(self, settings: Sequence[Mapping[Any, Any]]) -> np.ndarray:
        units = np.full((len(settings), len(self.columns)), UNUSED)
        for row, config in zip(units, settings, strict=True):
            if isinstance(self._root, _Container):
                if missing := [name for name in self._root.children if name not in config]:
                    raise UserError(f"The point {dict(config)} gives no value for {listing(missing)}.")
                searched = {name: config[name] for name in self._root.children}
                config = with_items(self._root.original, searched)
            for index, position in _encode(self._root, config).items():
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
            if (parent := column.parent) is not None:
                taken = np.minimum(
                    (units[:, parent.index] * parent.dimension.size), parent.dimension.size - 1
                )
                active[:, column.index] = active[:, parent.index] & (taken.astype(int) == column.choice)
        return active

    def snap(self, units: np.ndarray) -> np.ndarray:
        """The units (n, dim) moved so that those of one config coincide."""
        snapped = units.clip(0, 1)
        if len(self._step_columns):
            snapped[:, self._step_columns] = self._steps.snap(snapped[:, self._step_columns])
        if len(self._choice_columns):
            taken = np.minimum(
                (snapped[:, self._choice_columns] * self._choices).astype(int), self._choices - 1
            )
            snapped[:, self._choice_columns] = (taken + 0.5) / self._choices
        for index, dimension in self._counts.items():
            snapped[:, index] = dimension.snap(snapped[:, index])
        snapped[~self.active(snapped)] = UNUSED
        return snapped

    def grid(self, start: int = 0) -> Iterator[np.ndarray]:
        """The units (dim,) of every config of a finite space, one at a time."""
        for number in range(start, int(self.size)):
            units = np.full(len(self.columns), UNUSED)
            _place(self._root, number, units)
            yield units

    def configs(self) -> Iterator[dict[Any, Any]]:
        """Every config of a finite space, one at a time."""
        return (self.from_units(units[None])[0] for units in self.grid())

    def _parse(self, value: Any, path: KeyPath, parent: Column | None, choice: int) -> Node | None:
        """The node for a value, or None if it is a constant."""
        if is_container(value):
            nodes = {
                key: self._parse(item, (*path, key), parent, choice) for key, item in items_of(value).items()
            }
            children = {key: node for key, node in nodes.items() if node is not None}
            return _Container(value, children) if children else None
        if not isinstance(value, Range):
            return None
        if not isinstance(value, Dimension):
            raise refusal(
                path, "only MetaSearch, minimize and Search take a vector or panel, outside a choice."
            )
        column = Column(len(self.columns), path, value, parent, choice)
        self.columns.append(column)
        if isinstance(value, Categorical):
            column.dimension = Categorical(choices := _arranged(value, self._seed))
            column.branches = {
                index: node
                for index, each in enumerate(choices)
                if (node := self._parse(each, path, column, index))
            }
        return column


def _arranged(dimension: Categorical, seed: int) -> list[Any]:
    """The distinct choices: numbers in order, anything else shuffled."""
    plain: set[Hashable] = set()
    others: list[Any] = []
    choices = []
    for choice in dimension.choices:
        if isinstance(choice, Number | str):
            if (type(choice), choice) in plain:
                continue
            plain.add((type(choice), choice))
        elif any(interchangeable(choice, other) for other in others):
            continue
        else:
            others.append(choice)
        choices.append(choice)
    if dimension.ordered:
        return sorted(choices)
    order = np.random.default_rng(derive_seed(seed, "choices")).permutation(len(choices))
    return [choices[index] for index in order]


def _size(node: Node) -> Any:
    if isinstance(node, _Container):
        sizes = [_size(child) for child in node.children.values()]
        return math.inf if math.inf in sizes else math.prod(sizes)
    return node.dimension.size + sum(_size(branch) - 1 for branch in node.branches.values())


def _place(node: Node, number: int, units: np.ndarray) -> None:
    """Write the units of the node's config with that number."""
    if isinstance(node, _Container):
        for child in node.children.values():
            number, digit = divmod(number, _size(child))
            _place(child, digit, units)
        return
    for index, branch in node.branches.items():
        if number < index:
            break
        if number < index + _size(branch):
            _place(branch, number - index, units)
            number = index
            break
        number -= _size(branch) - 1
    units[node.index] = node.dimension.position(number)


def _decode(node: Node, numbers: np.ndarray) -> list[Any]:
    """`numbers` holds the value of each Real, and the position of any other dimension."""
    if isinstance(node, _Container):
        rows = zip(*[_decode(child, numbers) for child in node.children.values()], strict=True)
        return [with_items(node.original, dict(zip(node.children, row, strict=True))) for row in rows]
    dimension, column = node.dimension, numbers[:, node.index]
    if isinstance(dimension, Real):
        return dimension.listed(column)
    values = dimension.decode(column)
    if isinstance(dimension, Categorical):
        for index, branch in node.branches.items():
            if len(taken := np.flatnonzero(dimension.indices(column) == index)):
                for row, value in zip(taken, _decode(branch, numbers[taken]), strict=True):
                    values[row] = value
    return values


def _encode(node: Node, value: Any, exact: bool = False) -> dict[int, float]:
    """The positions, by column, that give the value; unless `exact`, perhaps rounded or in another type."""
    if isinstance(node, _Container):
        wanted, given, same = items_of(node.original), items_of(value), interchangeable if exact else equal
        constants = [key for key in wanted if key not in node.children]
        if wanted.keys() != given.keys() or not all(same(wanted[key], given[key]) for key in constants):
            raise UserError(f"{value!r} does not have the form {node.original!r}.")
        parts = [_encode(child, given[key], exact) for key, child in node.children.items()]
        return {index: position for part in parts for index, position in part.items()}
    if node.branches and not exact:
        with suppress(UserError):  # several choices may come near it, as both Integer(1, 5) and Real(1, 5) do
            return _encode(node, value, exact=True)
    for index, branch in node.branches.items():
        with suppress(UserError):
            return _encode(branch, value, exact) | {node.index: node.dimension.position(index)}
    position = node.dimension.encode(value)
    if exact:
        (decoded,) = node.dimension.decode(np.array([position]))
        if not (
            isinstance(value, float) if node.dimension.size == math.inf else interchangeable(decoded, value)
        ):
            raise UserError(f"{value!r} is not a value of {node.dimension}.")
    return {node.index: position}
