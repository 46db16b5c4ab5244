"""What a format's reader is told."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from raymeta.data.names import name_key
from raymeta.data.options import DataOptions
from raymeta.reading.table import column_number
from raymeta.reading.vocabulary import describes_features, identifier_kind

EDGE = 120  # columns at each end of a wide table, where its IDs and outcomes are

# In a file of several variables, the outcome needs no `--target` if it has one of these names.
TARGET_NAMES = ("y", "label", "labels", "class", "classes", "gnd", "target")


@dataclass(frozen=True)
class Request:
    sheet: str | None = None
    header: str = "auto"
    decimal: str = "auto"
    usual_decimal: str = "auto"  # settles a file whose own numbers do not show the mark
    usual_values: str | None = None  # the training file's `--values`, for a file that has such a choice
    wanted: frozenset[str] = frozenset()  # `name_key`s of columns that the user named
    expected: frozenset[str] = frozenset()  # `name_key`s of features, which tell the sheet to read
    positions: frozenset[int] = frozenset()  # columns that the user named by position; -1 is the last
    spell_all: bool = False  # whether every number keeps its text
    dtype: type[np.floating] = np.float32

    @classmethod
    def of(cls, options: DataOptions, dtype: type[np.floating] = np.float32) -> "Request":
        wanted = set()
        positions = set()
        for name in filter(None, (options.target, options.time, options.group, options.batch)):
            if not name.lstrip("-").isdecimal():
                wanted.add(name_key(name))
            if number := column_number(name):
                positions.add(number - 1 if number > 0 else number)
        return cls(
            sheet=options.sheet,
            wanted=frozenset(wanted),
            positions=frozenset(positions),
            dtype=dtype,
        )

    def is_key(self, name: str) -> bool:
        """Whether a column of this name tells the rows apart, as `id` or `gene` does."""
        return bool(identifier_kind(name)) or describes_features(name)

    def spelled(self, names: Sequence[str]) -> list[int]:
        """The columns whose numbers keep their text, so that `007` is not `7`, nor `1.10` `1.1`."""
        width = len(names)
        if self.spell_all:
            return list(range(width))
        spelled = []
        for position, name in enumerate(names):
            # `name_key` is too slow for every name of a wide table.
            is_at_edge = position < EDGE or width - position < EDGE
            key = name_key(name) if is_at_edge else name.casefold()
            is_numbered = position in self.positions or position - width in self.positions
            if key in self.wanted or is_numbered or identifier_kind(name):
                spelled.append(position)
        return spelled
