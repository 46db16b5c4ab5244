"""R's values, from the tree that the library rdata parses.

The library's own conversion loses repeated names and 64-bit integers, and fails on a whole workspace for one
function in it. Here a value is converted, and so expanded, only when it is asked for.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from raymeta.reading.formats.frames import with_labels

NUMBER_KINDS = ("LGL", "INT", "REAL")
CELL_KINDS = (*NUMBER_KINDS, "STR")
# R's codes for the kinds of vector that it may save in a compact form (R Internals, section 1.1.1).
KIND_OF_CODE = {10: "LGL", 13: "INT", 14: "REAL", 16: "STR", 19: "VEC"}
LATIN1_FLAG = 1 << 2
UTF8_FLAG = 1 << 3
MISSING_INTEGER64 = np.iinfo(np.int64).min


class RValue:
    """One R object. `encoding` is that of the session that saved it."""

    def __init__(self, node: Any, encoding: str) -> None:
        self._node = node.referenced_object or node
        self._encoding = encoding

    def _child(self, node: Any) -> "RValue":
        return RValue(node, self._encoding)

    @property
    def _is_compact(self) -> bool:
        """Whether R saved a recipe (ALTREP) for the vector: its class, its state and its attributes."""
        return bool(self._node.info.type.name == "ALTREP")

    @cached_property
    def kind(self) -> str:
        """The library's name for R's type: "REAL", "STR", "VEC" (a list), "LIST" (a pairlist), "S4", ..."""
        if not self._is_compact:
            return str(self._node.info.type.name)
        _, _, code = self._child(self._node.value[0]).elements()
        return KIND_OF_CODE.get(int(code.numbers()[0]), "ALTREP")

    @cached_property
    def attributes(self) -> dict[str, "RValue"]:
        node = self._node.value[2] if self._is_compact else self._node.attributes
        return dict(self._child(node)._pairs()) if node else {}

    @cached_property
    def classes(self) -> list[str]:
        return self.words("class")

    def words(self, attribute: str) -> list[str]:
        """An attribute that holds names, such as "names" or "class". Empty if there is none."""
        value = self.attributes.get(attribute)
        if value is None or value.kind != "STR":
            return []
        return [word or "" for word in value.strings()]

    def _pairs(self) -> Iterator[tuple[str, "RValue"]]:
        """The names and values of a pairlist, as attributes and workspaces are."""
        node = self._node
        while node.info.type.name == "LIST":
            first, rest = node.value
            yield (self._child(node.tag)._symbol() if node.tag else ""), self._child(first)
            node = rest

    def _symbol(self) -> str:
        return self._decoded(self._node.value) or ""

    def elements(self) -> list["RValue"]:
        if self.kind == "LIST":
            return [value for _, value in self._pairs()]
        if self._is_compact:
            return self._source().elements()
        return [self._child(node) for node in self._node.value]

    def items(self) -> list[tuple[str, "RValue"]]:
        """The names and elements of a list. Names may repeat, or be empty."""
        if self.kind == "LIST":
            return list(self._pairs())
        elements = self.elements()
        return list(zip(self.words("names") or [""] * len(elements), elements, strict=True))

    @cached_property
    def _recipe(self) -> str:
        """How a compact vector is made: "compact_intseq", "deferred_string", "wrap_real", ..."""
        return self._child(self._node.value[0]).elements()[0]._symbol() if self._is_compact else ""

    def _source(self) -> "RValue":
        """The vector that a compact one wraps, or spells as text."""
        return self._child(self._node.value[1].value[0])

    def _sequence(self) -> tuple[int, float, float]:
        length, start, step = self._node.value[1].value
        return int(length), start, step

    @property
    def length(self) -> int:
        if self._recipe.startswith("compact"):
            return self._sequence()[0]
        return self._source().length if self._is_compact else len(self._node.value)

    def _stored(self) -> np.ndarray:
        """The numbers as R holds them. Missing integers and logicals are masked."""
        if self._recipe.startswith("compact"):
            length, start, step = self._sequence()
            return (start + step * np.arange(length)).astype(np.int32 if self.kind == "INT" else float)
        stored: np.ndarray = self._source()._stored() if self._is_compact else self._node.value
        # The package bit64 keeps its integers in the bits of doubles.
        if "integer64" in self.classes:
            return np.ma.masked_equal(stored.view(np.int64), MISSING_INTEGER64)
        return stored

    def numbers(self) -> np.ndarray:
        """Doubles, with a plain NaN for each of R's kinds of missing value."""
        numbers = np.ma.filled(self._stored().astype(float, copy=False), np.nan)
        numbers[np.isnan(numbers)] = np.nan
        return numbers

    def strings(self) -> list[str | None]:
        if self._recipe == "deferred_string":
            return [None if np.isnan(number) else f"{number:.15g}" for number in self._source().numbers()]
        if self._is_compact:
            return self._source().strings()
        return [self._decoded(node) for node in self._node.value]

    def _decoded(self, node: Any) -> str | None:
        if node.value is None:
            return None
        if node.info.gp & LATIN1_FLAG:
            return str(node.value, "cp1252", "replace")
        try:
            return str(node.value, "utf-8" if node.info.gp & UTF8_FLAG else self._encoding)
        except (UnicodeDecodeError, LookupError):
            # Files of R before 3.6 do not name their encoding, and most that are not UTF-8 are from Windows.
            return str(node.value, "cp1252", "replace")

    def cells(self) -> pd.Series:
        """A vector as a column, by its class."""
        if "factor" in self.classes:
            # A level may itself be missing, after addNA.
            levels = np.array([None, *self.attributes["levels"].strings()], dtype=object)
            return pd.Series(levels[np.nan_to_num(self.numbers()).astype(int)], dtype="category")
        if "Date" in self.classes or "POSIXct" in self.classes:
            unit = "D" if "Date" in self.classes else "s"
            return pd.to_datetime(pd.Series(self.numbers()), unit=unit, errors="coerce")
        if "haven_labelled" in self.classes or "labelled" in self.classes:
            return self._labelled()
        return self._plain()

    def _plain(self) -> pd.Series:
        if self.kind == "STR":
            return pd.Series(self.strings(), dtype=object)
        if self.kind == "REAL" and "integer64" not in self.classes:
            return pd.Series(self.numbers())
        stored = self._stored()
        if not np.ma.is_masked(stored):
            return pd.Series(np.ma.getdata(stored))
        nullable = pd.arrays.BooleanArray if self.kind == "LGL" else pd.arrays.IntegerArray
        return pd.Series(nullable(np.ma.getdata(stored), np.ma.getmaskarray(stored)))

    def _labelled(self) -> pd.Series:
        """A column that the package haven read from Stata, SPSS or SAS."""
        codes = self._plain()
        if "na_values" in self.attributes:
            codes = codes.mask(codes.isin(self.attributes["na_values"]._plain()))
        if "na_range" in self.attributes:
            low, high = self.attributes["na_range"].numbers()
            codes = codes.mask(codes.between(low, high))
        labels = self.attributes.get("labels")
        if labels is None:
            return codes
        # A label on a missing value says why it is missing, as Stata's .a for "refused" does.
        pairs = zip(labels._plain().tolist(), labels.words("names"), strict=False)
        return with_labels(codes, {code: label for code, label in pairs if not pd.isna(code)})
