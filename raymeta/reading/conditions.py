"""Conditions on rows, such as `visit=baseline` and `age>=50`."""

import operator
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from raymeta.data.names import fold
from raymeta.errors import UserError, listing
from raymeta.reading.kinds import as_measurements
from raymeta.reading.table import Column, Table

_SIGN = re.compile(r"==|!=|<=|>=|[=<>]")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Condition(NamedTuple):
    column: Column
    sign: str
    value: str
    option: str  # as a message shows it

    def holds(self) -> np.ndarray:
        """(n,). An empty cell meets no condition."""
        if self.sign in _ORDERS:
            return self._compared()
        cells = self.column.cells
        is_one_value = fold(self.value) in map(fold, cells.levels)
        values = [self.value] if is_one_value else self.value.split(",")
        equal = np.any([self._equal_to(value.strip()) for value in values], axis=0)
        return ~equal & (cells.codes >= 0) if self.sign == "!=" else equal

    def _equal_to(self, value: str) -> np.ndarray:
        cells = self.column.cells
        equal = cells.spread(np.array([fold(level) == fold(value) for level in cells.levels], bool), False)
        if not equal.any():
            equal = self.column.numbers.astype(np.float32) == _number(value)
        if not equal.any():  # a slip in the value would otherwise keep all rows, or none
            raise UserError(
                f"{self.option}: no row of {self.column.name!r} is {value!r}. It holds "
                f"{listing(sorted(cells.levels), 12)}."
            )
        return equal

    def _compared(self) -> np.ndarray:
        compare, bound = _ORDERS[self.sign], _number(self.value)
        measured = as_measurements(self.column)
        if measured is not None and not np.isnan(bound):
            return np.asarray(compare(measured.numbers.astype(np.float32), bound))
        cells = self.column.cells
        dates = pd.to_datetime([self.value, *cells.levels], format="ISO8601", errors="coerce", utc=True)
        if dates.isna().any():
            raise UserError(
                f"{self.option}: {self.sign} compares numbers, or dates such as 2020-12-31, but "
                f"{self.column.name!r} holds {listing(cells.levels, 4)}. Name its values with = instead."
            )
        return cells.spread(np.asarray(compare(dates[1:], dates[0])), False)


def parse_condition(table: Table, text: str, option: str) -> Condition:
    """A column's name may hold a sign itself, as `size>2cm` does."""
    shown = f"`--{option} {text!r}`"
    signs = [sign for sign in _SIGN.finditer(text) if sign.start() and text[sign.end() :].strip()]
    if not signs:
        raise UserError(
            f"{shown} is no condition. Write COLUMN=VALUE, or use !=, <, <=, > or >=. In a shell, put it in "
            "quotes."
        )
    known = [sign for sign in signs if table.lookup(text[: sign.start()].strip())]
    sign = known[-1] if known else signs[0]
    column = table.find(text[: sign.start()].strip(), f"`--{option}`")
    return Condition(column, sign[0], text[sign.end() :].strip().strip("'\""), shown)


def rows_meeting(table: Table, conditions: Iterable[str], option: str) -> np.ndarray:
    """(n,): which rows meet all of the `conditions` of the `option`."""
    meets = np.ones(len(table), dtype=bool)
    for text in conditions:
        condition = parse_condition(table, text, option)
        meets &= condition.holds()
        if not meets.any():
            raise UserError(f"{condition.option} leaves no row. For either of two values, write COLUMN=A,B.")
    return meets


def rows_not_ruled_out(table: Table, where: Iterable[str]) -> np.ndarray:
    """(n,): as `rows_meeting`, for a table that may lack some of the columns."""
    own = [text for text in where if table.lookup(_SIGN.split(text)[0].strip())]
    return rows_meeting(table, own, "where")


def _number(text: str) -> np.float32:
    return np.float32(pd.to_numeric(text, errors="coerce"))
