"""Columns for the levels of categories, and for the gaps in numbers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from raymeta.moments import count_missing
from raymeta.preprocessing.step import Samples, Step, Term

MOST_LEVELS = 32  # columns for one categorical feature, the pool of rare levels included
RARE_SHARE = 0.002
MISSING, RARE = -1, -2  # levels beside the codes 0, 1, ...
FEWEST_GAPS, GAP_SHARE = 3, 0.01  # fewer missing numbers than this say nothing
UNMEASURED = np.inf  # in new samples: nobody looked, so unlike NaN it is no evidence


@dataclass(frozen=True)
class Encode(Step, name="encode"):
    """A category becomes one column a level, or one in all for two levels.

    Missing is a level where it is common, and rare levels share a column. A level that has no column counts
    as rare or, if no level was rare, becomes NaN.

    "Not detected" may be the finding, so a number that is often missing gets a second column that says where.
    """

    levels: dict[int, list[int]]  # of each categorical column
    gapped: list[int]  # the columns of numbers that get a second one

    @classmethod
    def fit(cls, samples: Samples) -> Self:
        levels = {column: _common_levels(samples.values[:, column]) for column in samples.categorical}
        gaps, rows = count_missing(samples.values), len(samples.values)
        telling = np.minimum(gaps, rows - gaps) >= max(FEWEST_GAPS, GAP_SHARE * rows)
        return cls(levels, [column for column in np.flatnonzero(telling).tolist() if column not in levels])

    def apply(self, samples: Samples) -> Samples:
        values = samples.values
        if np.fmax.reduce(values, axis=None, initial=0) != UNMEASURED:
            return Samples(self._expanded(values), batch=samples.batch)
        unmeasured = values == UNMEASURED
        values[unmeasured] = np.nan
        expanded = self._expanded(values)
        expanded[unmeasured[:, self.sources(values.shape[1])]] = np.nan
        return Samples(expanded, batch=samples.batch)

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls({int(column): levels for column, levels in state["levels"].items()}, state["gapped"])

    def sources(self, inputs: int) -> np.ndarray:
        widths = np.ones(inputs, dtype=np.int64)
        widths[list(self.levels)] = [_indicators(levels).shape[1] for levels in self.levels.values()]
        widths[self.gapped] = 2
        return np.repeat(np.arange(inputs), widths)

    def in_inputs(self, terms: list[Term]) -> list[Term]:
        """A later step has filled the gaps, so each output column has a "value" and a "missing" term."""
        values = [term for term in terms if term.kind == "value"]
        slopes = np.array([term.coefficients for term in values])
        if_missing = np.array([term.coefficients for term in terms if term.kind == "missing"])
        added = len(self.gapped) + sum(_indicators(levels).shape[1] - 1 for levels in self.levels.values())
        sources = self.sources(len(values) - added)

        result = [term for term in terms if term.column is None]
        for column in range(sources[-1] + 1):
            own = np.flatnonzero(sources == column)
            if column in self.levels:
                result += self._level_terms(column, slopes[own], if_missing[own])
                continue
            # In a gap the number is imputed, and its second column, if it has one, is 1.
            in_gap = if_missing[own[0]] + slopes[own[1:]].sum(axis=0)
            result += [replace(values[own[0]], column=column), Term("missing", in_gap, column)]
        return result

    def _level_terms(self, column: int, slopes: np.ndarray, if_missing: np.ndarray) -> Iterator[Term]:
        levels = self.levels[column]

        def effect(code: float) -> np.ndarray:
            indicators = _one_hot(np.array([code]), levels).T
            return np.where(np.isnan(indicators), if_missing, indicators * slopes).sum(axis=0)

        named = [level for level in levels if level >= 0]
        for level in named:
            yield Term("level", effect(level), column, level=level)
        yield Term("other level", effect(max(named, default=0) + 1), column)
        yield Term("missing", effect(np.nan), column)

    def _expanded(self, values: np.ndarray) -> np.ndarray:
        if not self.levels and not self.gapped:
            return values
        sources = self.sources(values.shape[1])
        expanded = values.take(sources, axis=1)
        expanded[:, np.searchsorted(sources, self.gapped) + 1] = np.isnan(values[:, self.gapped])
        for column, levels in self.levels.items():
            indicators = _one_hot(values[:, column], levels)
            start = np.searchsorted(sources, column)
            expanded[:, start : start + indicators.shape[1]] = indicators
        return expanded


def _codes(column: np.ndarray) -> np.ndarray:
    return np.fmax(column, MISSING).astype(np.intp)


def _common_levels(column: np.ndarray) -> list[int]:
    counts = np.bincount(_codes(column) - MISSING)  # missing is counted first
    commonest = np.argsort(-counts, kind="stable")[: MOST_LEVELS - 1]
    common = np.sort(commonest[counts[commonest] >= max(2, RARE_SHARE * len(column))])
    levels = (common + MISSING).tolist()
    has_rare = counts[1:].sum() > counts[common[common > 0]].sum()
    return [*levels, RARE] if has_rare or not levels else levels


def _indicators(levels: list[int]) -> np.ndarray:
    """The output columns of each level, and a last row of NaN for unknown levels."""
    rows = np.vstack([np.eye(len(levels)), np.full(len(levels), np.nan)]).astype(np.float32)
    return rows[:, 1:] if len(levels) == 2 else rows


def _one_hot(column: np.ndarray, levels: list[int]) -> np.ndarray:
    codes = _codes(column)
    # The row of `_indicators` for each code. MISSING and RARE index the last two places.
    row_of = np.full(max(codes.max(initial=0), *levels) + 3, len(levels))
    if RARE in levels:
        row_of[:MISSING] = levels.index(RARE)
    row_of[levels] = np.arange(len(levels))
    return _indicators(levels).take(row_of[codes], axis=0)
