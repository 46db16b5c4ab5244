"""Numbers that stand for a missing value: -999 among measurements, or 7 and 9 among answers from 0 to 3."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from raymeta.data.decisions import Decision
from raymeta.errors import listing
from raymeta.moments import column_range
from raymeta.reading.features import Features
from raymeta.reading.kinds import read_measurements
from raymeta.reading.spelling import has_fractions
from raymeta.reading.table import Column, Text, number_text

_NINES = np.array([99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 99999, 999999, 9999999], np.float32)
_REFUSALS = np.array([777, 888, 997, 998, 7777, 8888, 9997, 9998])  # surveys' "refused" and "does not know"
CODES = np.concatenate([_NINES, _REFUSALS, -_NINES, -_REFUSALS, [-9]]).astype(np.float32)
# These are ordinary readings of a pulse or a temperature, so they are codes only among small whole numbers.
_SHORT_CODES = np.array([77, 88, 97, 98, -7, -8, -77, -88, -97, -98], np.float32)
SMALL = 40
_DIGIT_CODES = (7, 8, 9)
MANY_COLUMNS = 50  # among so many, some column's one outlier is 999 by chance
# Rows at the top of a scale, times the unused values above it. A count's tail thins out before it has gaps.
CLEAR_TOP = 20


def clear_missing_codes(features: Features, table: int) -> dict[str, list[float]]:
    """Make the codes among the features of one `table` missing, in place. Returns each column's codes."""
    start, stop = np.searchsorted(features.tables, [table, table + 1])
    categories = [column - start for column in features.categories if start <= column < stop]
    by_column = _clear(features.values[:, start:stop], skip=categories) if stop > start else {}
    return {features.names[start + column]: codes for column, codes in by_column.items()}


def without_codes(column: Column, meant: Iterable[str] = ()) -> tuple[Column, list[Decision]]:
    """An outcome's `column` with its codes made missing, but for those that occur in the `meant` labels."""
    spared = {float(number) for number in re.findall(r"-?\d+(?:\.\d+)?", " ".join(meant))}
    numbers = read_measurements(column).numbers.astype(np.float32)
    codes = [code for code in _clear(numbers[:, None].copy()).get(0, []) if round(code, 2) not in spared]
    if not codes:
        return column, []
    coded = np.isin(numbers, codes)
    text = column.text and Text(np.where(coded, -1, column.text.codes), column.text.levels)
    cleared = replace(column, numbers=np.where(coded, np.nan, column.numbers), text=text)
    # Taking every row forgets the levels that are no longer used.
    return cleared.take(np.arange(len(numbers))), [describe_codes({column.name: codes})]


def describe_codes(found: Mapping[str, Iterable[float]]) -> Decision:
    distinct = sorted({code for codes in found.values() for code in codes})
    spelt = ", ".join(number_text(np.float32(code)) for code in distinct)
    return Decision(
        topic="missing",
        choice="codes",
        summary=f"In {listing(found, 5)}, these numbers count as missing: {spelt}.",
        evidence="They are usual codes, and lie far from their column's other values.",
        details={"codes": found},
    )


def _clear(values: np.ndarray, skip: Collection[int] = ()) -> dict[int, list[float]]:
    """Make the codes in (n, p) `values` missing, in place. Returns those of each column that has any."""
    low, high = np.array(column_range(values), dtype=np.float32)
    ends = np.array([low, high])
    is_code = np.isin(ends, CODES)
    is_code[:, list(skip)] = False
    # One cell is evidence enough in a narrow table, or if no column has other values that far out.
    usual = (0.0, 0.0)
    if values.shape[1] >= MANY_COLUMNS:
        others = np.where(is_code, np.nan, ends)
        usual = np.fmin.reduce(others[0], initial=0), np.fmax.reduce(others[1], initial=0)
    low_coded, high_coded = is_code | np.isin(ends, _SHORT_CODES)
    suspects = low_coded | high_coded
    suspects[list(skip)] = False

    found: dict[int, list[float]] = {}

    def clear(column: int, codes: list[float]) -> None:
        values[np.isin(values[:, column].astype(np.float32), codes), column] = np.nan
        low[column], high[column] = np.nanmin(values[:, column]), np.nanmax(values[:, column])
        found[column] = sorted([*found.get(column, []), *codes])

    for column in np.flatnonzero(suspects).tolist():
        codes = _far_codes(values[:, column].astype(np.float32), usual)
        if codes:
            clear(column, codes)
    high[list(skip)] = np.nan
    for column, codes in _codes_above_scales(values, low, high).items():
        clear(column, codes)
    return dict(sorted(found.items()))


def _far_codes(numbers: np.ndarray, usual: tuple[float, float]) -> list[float]:
    """The codes at the ends of a column, beyond a gap that its other values could not bridge."""
    levels, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    is_code = np.isin(levels, CODES)
    is_short = np.isin(levels, _SHORT_CODES)
    rest = levels[~is_code & ~is_short]
    if ((rest >= 0) & (rest <= SMALL)).all() and not has_fractions(rest):
        is_code |= is_short
    plain = levels[~is_code]
    if len(plain) < 2:
        return []
    low, high = plain[0], plain[-1]
    gaps = np.maximum(low - levels, levels - high) / (high - low)
    wrong_sign = (levels < 0) & (low >= 0)
    apart = is_code & (wrong_sign | (gaps > 1))
    repeated = counts >= 3
    nines = np.isin(np.abs(levels), _NINES) | (levels == -9)
    unusual = (levels < usual[0]) | (levels > usual[1])
    telling = nines & unusual & (wrong_sign | (gaps > 2)) & (len(numbers) >= 10)
    # One sure code shows that the column uses codes, so the others need not repeat.
    return levels[apart].tolist() if (apart & (repeated | telling)).any() else []


def _codes_above_scales(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> dict[int, list[float]]:
    """7, 8 and 9 in the columns that use every step of a shorter scale, and nothing else."""
    columns = np.flatnonzero(np.isin(low, (0, 1)) & np.isin(high, _DIGIT_CODES))
    answers = values[:, columns]
    digits = np.arange(10)[:, None]
    counts = np.array([np.count_nonzero(answers == digit, axis=0) for digit in range(10)])
    top = ((counts == 0) & (digits > low[columns])).argmax(axis=0) - 1  # -1 if no step is unused
    above = (counts > 0) & (digits > top)
    first_above = above.argmax(axis=0)
    only_digits = counts.sum(axis=0) == np.count_nonzero(~np.isnan(answers), axis=0)
    shaped = only_digits & (top > low[columns]) & (first_above >= _DIGIT_CODES[0])
    # A scale may skip one step, as engines do from 6 cylinders to 8, but it seldom ends on 9.
    unused = first_above - top - 1
    shaped &= (unused > 1) | above[9]
    clear = shaped & (counts[top, np.arange(len(columns))] * np.minimum(unused, 3) >= CLEAR_TOP)

    questionnaire = clear.sum() >= max(3, len(columns) / 4)
    if questionnaire:  # its other items on the same scale need no evidence of their own
        clear |= shaped & np.isin(top, top[clear])
    elif np.count_nonzero((high % 1 == 0) & (high > 1)) >= MANY_COLUMNS:
        return {}  # among many counts, a few have this shape by chance
    return {
        int(columns[place]): np.flatnonzero(above[:, place]).astype(float).tolist()
        for place in np.flatnonzero(clear)
    }
