"""Nested ranges as a tree, whose leaves are the columns of a box."""

import math
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Number
from typing import Any

import numpy as np

from raymeta.errors import UserError
from raymeta.seeds import derive_seed
from raymeta.spaces.dimensions import (
    Categorical,
    Dimension,
    Range,
    Real,
    chosen_indices,
    equal,
    interchangeable,
)
from raymeta.spaces.nesting import KeyPath, is_container, items_of, with_items
from raymeta.spaces.translation import refusal

Positions = dict[int, float]  # in [0, 1], by the index of their column


@dataclass
class Column:
    """One coordinate of the box. It has an effect only where column `parent`, if any, takes `choice`."""

    index: int
    path: KeyPath  # to its value in a config
    dimension: Dimension
    parent: "Column | None"
    choice: int
    branches: dict[int, "Node"] = field(default_factory=dict)  # the choices that hold ranges

    @property
    def categorical(self) -> bool:
        """Whether neighbouring positions are no more alike than distant ones."""
        return isinstance(self.dimension, Categorical) and not self.dimension.ordered

    def count(self) -> Any:
        """The number of values, which may be infinite. A branch counts with all of its own."""
        return self.dimension.size + sum(branch.count() - 1 for branch in self.branches.values())

    def decode(self, numbers: np.ndarray) -> list[Any]:
        """`numbers` (n, dim) holds the value of each Real, and the position of any other dimension."""
        dimension, own = self.dimension, numbers[:, self.index]
        if isinstance(dimension, Real):
            return dimension.listed(own)
        values = dimension.decode(own)
        for choice, branch in self.branches.items():
            rows = np.flatnonzero(chosen_indices(own, dimension.size) == choice)
            if len(rows):
                for row, value in zip(rows, branch.decode(numbers[rows]), strict=True):
                    values[row] = value
        return values

    def encode(self, value: Any, exact: bool = False) -> Positions:
        """The positions that give the value; unless `exact`, perhaps rounded or in another type."""
        if self.branches and not exact:
            # Several choices may come near the value, as both Integer(1, 5) and Real(1, 5) do.
            with suppress(UserError):
                return self.encode(value, exact=True)
        for choice, branch in self.branches.items():
            with suppress(UserError):
                return branch.encode(value, exact) | {self.index: self.dimension.position(choice)}
        position = self.dimension.encode(value)
        if exact and not self._gives(position, value):
            raise UserError(f"{value!r} is not a value of {self.dimension}.")
        return {self.index: position}

    def place(self, number: int, units: np.ndarray) -> None:
        """Write the positions of the value with that number. Each branch's values stand in its place."""
        for choice, branch in self.branches.items():
            if number < choice:
                break
            if number < choice + branch.count():
                branch.place(number - choice, units)
                number = choice
                break
            number -= branch.count() - 1
        units[self.index] = self.dimension.position(number)

    def _gives(self, position: float, value: Any) -> bool:
        if self.dimension.size == math.inf:
            return isinstance(value, float)
        (decoded,) = self.dimension.decode(np.array([position]))
        return interchangeable(decoded, value)


@dataclass
class Container:
    """A dict, list or tuple with ranges in it. Its methods are those of a `Column`."""

    original: Any
    children: dict[Any, "Node"]  # by key or index; the other items are constants

    def count(self) -> Any:
        counts = [child.count() for child in self.children.values()]
        return math.inf if math.inf in counts else math.prod(counts)

    def decode(self, numbers: np.ndarray) -> list[Any]:
        by_child = [child.decode(numbers) for child in self.children.values()]
        rows = zip(*by_child, strict=True)
        return [with_items(self.original, dict(zip(self.children, row, strict=True))) for row in rows]

    def encode(self, value: Any, exact: bool = False) -> Positions:
        wanted, given = items_of(self.original), items_of(value)
        same = interchangeable if exact else equal
        constants = [key for key in wanted if key not in self.children]
        if wanted.keys() != given.keys() or not all(same(wanted[key], given[key]) for key in constants):
            raise UserError(f"{value!r} does not have the form {self.original!r}.")
        positions: Positions = {}
        for key, child in self.children.items():
            positions.update(child.encode(given[key], exact))
        return positions

    def place(self, number: int, units: np.ndarray) -> None:
        for child in self.children.values():
            number, digit = divmod(number, child.count())
            child.place(digit, units)


Node = Column | Container


def tree_of(ranges: Any, seed: int) -> tuple[Node | None, list[Column]]:
    """The root, which is None if all is constant, and the columns. A parent comes before its dependants."""
    columns: list[Column] = []

    def nodes_of(values: Any, path: KeyPath, parent: Column | None, choice: int) -> dict[Any, Node]:
        nodes = {key: node_of(item, (*path, key), parent, choice) for key, item in items_of(values).items()}
        return {key: node for key, node in nodes.items() if node is not None}

    def node_of(value: Any, path: KeyPath, parent: Column | None, choice: int) -> Node | None:
        if is_container(value):
            children = nodes_of(value, path, parent, choice)
            return Container(value, children) if children else None
        if not isinstance(value, Range):
            return None
        if not isinstance(value, Dimension):
            raise refusal(
                path, "only MetaSearch, minimize and Search take a vector or panel, outside a choice."
            )
        column = Column(len(columns), path, value, parent, choice)
        columns.append(column)
        if isinstance(value, Categorical):
            choices = _arranged(value, seed)
            column.dimension = Categorical(choices)
            for index, each in enumerate(choices):
                branch = node_of(each, path, column, index)
                if branch is not None:
                    column.branches[index] = branch
        return column

    return node_of(ranges, (), None, 0), columns


def _arranged(dimension: Categorical, seed: int) -> list[Any]:
    """The distinct choices: numbers in order, anything else shuffled."""
    choices = _distinct(dimension.choices)
    if dimension.ordered:
        return sorted(choices)
    order = np.random.default_rng(derive_seed(seed, "choices")).permutation(len(choices))
    return [choices[index] for index in order]


def _distinct(choices: Sequence[Any]) -> list[Any]:
    hashed: set[Hashable] = set()  # numbers and text, of which there may be thousands
    others: list[Any] = []
    distinct = []
    for choice in choices:
        if isinstance(choice, Number | str):
            if (type(choice), choice) in hashed:
                continue
            hashed.add((type(choice), choice))
        elif any(interchangeable(choice, other) for other in others):
            continue
        else:
            others.append(choice)
        distinct.append(choice)
    return distinct
