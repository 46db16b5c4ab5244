"""Whether a column holds measurements or categories, and what they are."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from raymeta.data.names import fold
from raymeta.reading.spelling import WEAK_MARKS, has_fractions, read_decorated, read_numbers
from raymeta.reading.table import Column, Text, number_text

STRAY_WORDS = 5
MANY_NUMBERS = 10
WORDS_TRIED = 200
NARROW_RANGE = 1e-3  # of the largest value: float32 then keeps four digits of the differences, or fewer
_CODE = re.compile(r"[A-Za-z]\d+(\.\d+)?")  # as among diagnoses: 250.1, 428, V57, E888
_WITH_UNIT = re.compile(r"[-$\u20ac\u00a3]?[\d.,]+( .+|%|[^\W\d]{2,})?")
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d\d?[-/. ]+[^\W\d]{3,9}[-/., ]+\d\d(\d\d)?"
    r"|[^\W\d]{3,9}\.? \d\d?,? \d{4})([ T]\d\d?:\d\d.*)?"
)


class Measurements(NamedTuple):
    numbers: np.ndarray  # (n,)
    strays: list[str]  # words that were read as missing
    decorated: list[str]  # words such as "<0.5" or "12 mg", whose number was taken


def read_measurements(column: Column) -> Measurements:
    """`column` as numbers, whatever it holds."""
    if column.text is None or not column.is_word.any():
        return Measurements(column.numbers, [], [])
    words = column.text.take(np.flatnonzero(column.is_word))
    parsed = [read_decorated(word) for word in words.levels]
    unit = _usual_unit(parsed)
    values = np.full(len(parsed), np.nan)
    for level, each in enumerate(parsed):
        if each and each[1].casefold() in ("", unit):
            values[level] = each[0]
    numbers = column.numbers.copy()
    numbers[column.is_word] = values[words.codes]
    strays = [word for word in words.levels[np.isnan(values)] if fold(word) not in WEAK_MARKS]
    return Measurements(numbers, strays, words.levels[~np.isnan(values)].tolist())


def as_written(column: Column, numbers: np.ndarray) -> np.ndarray:
    """The `numbers` of `column` in float64, to seven digits, so that every format gives the same 0.1.

    Numbers that differ only in their last few digits, as times in seconds since 1970 do, keep them all.
    """
    with np.errstate(over="ignore"):
        short = pa.array(numbers.astype(np.float32)).cast(pa.string()).cast(pa.float64()).to_numpy()
    known = short[np.isfinite(short)]
    if column.text is None or not len(known) or np.ptp(known) > NARROW_RANGE * np.abs(known).max():
        return short
    cells = pa.array(column.text.levels, pa.string())
    exact = short.copy()
    for mark in ("comma", "point"):  # the right decimal mark is the one that gave the `numbers`
        read = column.text.spread(read_numbers(cells, mark), np.nan)
        exact = np.where(np.isclose(read, short, rtol=1e-6, atol=0), read, exact)
    return exact


def _usual_unit(parsed: list[tuple[float, str] | None]) -> str:
    """The one unit of a column. Stages such as 2a and 2b have several, and so none."""
    units = {each[1].casefold() for each in parsed if each and each[1]}
    return units.pop() if len(units) == 1 else ""


def as_measurements(column: Column) -> Measurements | None:
    """`column` as numbers; None if its words are too many or too varied to be slips."""
    if column.text is None or not column.is_word.any():
        return Measurements(column.numbers, [], [])
    if np.isnan(column.numbers).all() and not any(map(read_decorated, column.text.levels[:WORDS_TRIED])):
        return None
    read = read_measurements(column)
    numbers = read.numbers[~np.isnan(read.numbers)]
    distinct, strays = len(pd.unique(numbers)), len(read.strays)
    unread = np.count_nonzero(column.is_word & np.isnan(read.numbers))
    if sum(_CODE.fullmatch(word) is not None for word in read.strays[:WORDS_TRIED]) >= 3:
        return None
    rare = max(1, 0.05 * len(numbers))
    few_slips = strays <= STRAY_WORDS and unread <= rare
    if distinct < MANY_NUMBERS:
        # With few values, ">7", "2a" or "none" is a level of its own, unless it is a rare slip.
        few_words = np.count_nonzero(column.is_word) <= rare and strays <= STRAY_WORDS
        only_units = few_slips and not strays and all(map(_WITH_UNIT.fullmatch, read.decorated))
        return read if len(numbers) > unread and (few_words or only_units) else None
    continuous = distinct > len(numbers) / 2 and unread <= len(numbers) / 4 and has_fractions(numbers)
    return read if few_slips or continuous or strays <= max(3, distinct / 100) else None


def as_ordered(column: Column) -> np.ndarray:
    """(n,) in float64: the measurements of `column`, or else the codes of its categories; NaN if missing."""
    measured = as_measurements(column)
    if measured is not None:
        return np.where(np.isfinite(measured.numbers), measured.numbers, np.nan).astype(np.float64)
    codes = as_categories(column).codes
    return np.where(codes < 0, np.nan, codes)


def holds_dates(column: Column) -> bool:
    levels = column.cells.levels[:WORDS_TRIED]
    return sum(_DATE.fullmatch(level) is not None for level in levels) > 0.8 * len(levels)


def as_categories(column: Column, *, dash_is_level: bool = False) -> Text:
    """The levels of `column`, sorted. Spellings such as `Yes` and `yes ` merge into the commonest."""
    cells = column.cells
    number_of = np.full(len(cells.levels) + 1, np.nan, dtype=column.numbers.dtype)
    number_of[cells.codes] = column.numbers
    spelt = [
        level if np.isnan(number) else _plain(level, number)
        for level, number in zip(cells.levels, number_of, strict=False)
    ]
    keys = level_keys(spelt)
    tallies: dict[str, Counter[str]] = {}  # a level's key -> how often each spelling occurs
    for key, level, count in zip(keys, spelt, cells.counts().tolist(), strict=True):
        tallies.setdefault(key, Counter())[" ".join(level.split())] += count
    if not dash_is_level and not any(key.endswith("+") for key in tallies):
        tallies.pop("-", None)  # a dash is a level only beside a plus
    order = sorted(tallies, key=_natural)
    index = {key: code for code, key in enumerate(order)}
    codes = cells.spread(np.array([index.get(key, -1) for key in keys], dtype=np.int32), -1)
    names = [max(sorted(tallies[key]), key=tallies[key].__getitem__) for key in order]
    return Text(codes, np.array(names, dtype=object))


def _plain(level: str, number: np.floating) -> str:
    """`1` for `1.0`; a code such as `01`, or one too long for float32, stays as it is."""
    return level if level.isascii() and level.isdecimal() else number_text(number)


def level_keys(levels: list[str]) -> list[str]:
    """What makes two spellings one level. Genotypes such as AA, Aa and aa differ by case alone."""
    if all(len(level) == 2 and level[0].lower() == level[1].lower() for level in levels):
        return levels
    return [(key.lstrip("0") or "0") if key.isdecimal() else key for key in map(fold, levels)]


def _natural(key: str) -> tuple[float, list[object], str]:
    """For sorting: numbers by their value, and then words, with T2 before T10."""
    number = read_decorated(key)
    value = number[0] if number and key[-1].isdigit() and key[0] not in "<>" else np.inf
    parts = re.split(r"([0-9]{1,18})", key)  # the digits are at the odd places
    return value, [int(part) if place % 2 else part for place, part in enumerate(parts)], key
