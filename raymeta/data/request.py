"""What a format's reader is told."""

from dataclasses import dataclass

import numpy as np

from raymeta.data.names import name_key
from raymeta.data.options import DataOptions


@dataclass(frozen=True)
class Request:
    sheet: str | None = None
    header: str = "auto"
    decimal: str = "auto"
    usual_decimal: str = "auto"  # settles a file whose own numbers do not show the mark
    wanted: frozenset[str] = frozenset()  # `name_key`s of columns that the user named
    expected: frozenset[str] = frozenset()  # `name_key`s of features, which tell the sheet to read
    dtype: type[np.floating] = np.float32

    @classmethod
    def of(cls, options: DataOptions, dtype: type[np.floating] = np.float32) -> "Request":
        named = (options.target, options.group, options.batch)
        wanted = frozenset(name_key(name) for name in named if name and not name.lstrip("-").isdecimal())
        return cls(options.sheet, options.header, options.decimal, wanted=wanted, dtype=dtype)
