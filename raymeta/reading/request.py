"""What a format's reader is told."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from raymeta.data.names import name_key
from raymeta.data.options import DataOptions
from raymeta.reading.table import column_number
from raymeta.reading.vocabulary import describes_features, identifier_kind

EDGE = 120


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
        named = (options.target, options.time, options.group, options.batch)
        wanted = frozenset(name_key(name) for name in named if name and not name.lstrip("-").isdecimal())
        numbers = filter(None, map(column_number, filter(None, named)))
        positions = frozenset(number - (number > 0) for number in numbers)
        return cls(
            options.sheet, options.header, options.decimal, wanted=wanted, positions=positions, dtype=dtype
        )

    def is_key(self, name: str) -> bool:
        """Whether a column of this name tells the rows apart, as `id` or `gene` does."""
        return bool(identifier_kind(name)) or describes_features(name)

    def spelled(self, names: Sequence[str]) -> list[int]:
        """The columns whose numbers keep their text, so that `007` is not `7`, nor `1.10` `1.1`."""
        width = len(names)
        return [
            position
            for position, name in enumerate(names)
            if self.spell_all
            or identifier_kind(name)
            or not self.positions.isdisjoint((position, position - width))
            # `name_key` is too slow for every name of a wide table.
            or (name_key(name) if min(position, width - position) < EDGE else name.casefold()) in self.wanted
        ]
