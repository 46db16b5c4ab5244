"""Several features that give an outcome together, though none does so alone.

A model is meant to combine features, so a good fit is no evidence. The evidence is arithmetic: two columns
that cancel and leave the outcome, a sum without error, or flags that each mark one class.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np
import pandas as pd

from raymeta.data.names import phrase
from raymeta.reading.features import Features
from raymeta.reading.inference.association import (
    BY_CHANCE,
    Clue,
    area_under_curve,
    could_be_duration,
    count_errors,
    crosstab,
    gives_classes,
    is_significant,
    rank_correlation,
)
from raymeta.reading.inference.missing_codes import CODES
from raymeta.reading.inference.peers import Peers

MOST_COLUMNS, MOST_FLAGS, MOST_ROWS = 100, 500, 500
FEWEST_ROWS = 20
PAIRS_EXAMINED = 3
# The variance that a pair explains beyond the sum of what each explains. Independent predictors gain nothing.
GAIN = 0.25
# The variance that a pair must explain of a number. No bound is needed for a time to an event, which is
# mostly chance, and two rounded ages may explain little of a short one.
PAIR_FIT, CLOSE_FIT = 0.9, 0.96
PAIR_AREA = 0.95  # under the curve, of a difference that defines a class
PERFECT, NEARLY_PERFECT = 0.9995, 0.99
MOST_IN_TRIPLES, TRIPLE_FIT = 30, 0.8
# The variance that a formula may miss through rounding: a sum, a product, or a mean of small whole numbers.
SUM_ERROR, PRODUCT_ERROR, SCORE_ERROR = 0.0005, 0.005, 0.01
FLAG_ERRORS = 0.2  # among the rows that a flag marks, as a share of those that chance would give
_CYCLES = re.compile(r"\b(c[tq]|mi ?r|let)\d*\b")  # in the names of a wide table of qPCR


class _Pair(NamedTuple):
    columns: list[int]
    first: np.ndarray
    second: np.ndarray
    blend: np.ndarray  # their least-squares combination
    y: np.ndarray

    @property
    def alone(self) -> list[float]:
        """The share of the variance of the outcome's ranks that each column explains."""
        return [rank_correlation(each, self.y) ** 2 for each in (self.first, self.second)]


class Combinations:
    """A search among the columns that are least like an assay's. Its outcomes are (n,), and may have gaps."""

    def __init__(self, features: Features, peers: Peers) -> None:
        self.features, self.peers = features, peers

    def giving_number(self, y: np.ndarray, *, is_time: bool) -> Iterator[Clue]:
        rows = _spread_over(y)
        if len(rows) < FEWEST_ROWS:
            return
        values, y = self._measurements(rows), y[rows]
        for pair in self._best_pairs(values, y):
            correlation = rank_correlation(pair.blend, pair.y)
            fit, alone = correlation**2, pair.alone
            cancel = fit - sum(alone) >= GAIN
            if is_time:
                needs_both = max(alone) < CLOSE_FIT and 1 - fit < (1 - max(alone)) / 4
                leaks = cancel or (fit >= CLOSE_FIT and needs_both)
            else:  # two neighbouring wavelengths of a spectrum cancel too
                leaks = cancel and fit >= PAIR_FIT and not self._in_assay(pair.columns)
            if leaks and self._beyond_chance(correlation, len(pair.y)):
                yield Clue(
                    pair.columns, f"a combination of the two has a rank correlation of {correlation:.2f}"
                )
                return
        yield from self._formula(values, y)
        if is_time:
            yield from self._triple(values, y)

    def giving_classes(self, labels: np.ndarray) -> Iterator[Clue]:
        """`labels` are codes, as floats."""
        yield from self._flags(labels)
        rows = _spread_over(labels)
        if len(rows) < FEWEST_ROWS:
            return
        values, labels = self._measurements(rows), labels[rows]
        # Bands of a difference are ordered, so the classes' own order is not needed: one end gives it away.
        classes = np.unique(labels)
        for label in classes[1:] if len(classes) == 2 else classes[:4]:
            for pair in self._best_pairs(values, (labels == label).astype(float), least_gain=-1):
                for word, combined in _contrasts(pair):
                    if self._defines_class(pair, combined) and not self._in_assay(pair.columns):
                        yield Clue(pair.columns, f"their {word} sets a class apart")
                        return

    def _defines_class(self, pair: _Pair, combined: np.ndarray) -> bool:
        """Whether the columns cancel and leave the class, or the class is a cut through their contrast."""
        area = _area(combined, pair.y)
        if area < PAIR_AREA:
            return False
        correlation = rank_correlation(combined, pair.y)
        cancel = correlation**2 - sum(pair.alone) >= GAIN
        needs_both = max(_area(pair.first, pair.y), _area(pair.second, pair.y)) < NEARLY_PERFECT
        is_cut = area >= PERFECT and needs_both and _is_crowded_at_border(combined, pair.y)
        return (cancel or is_cut) and self._beyond_chance(correlation, len(pair.y))

    def giving_follow_up(self, events: np.ndarray) -> Iterator[Clue]:
        """Two ages or dates that lie closer together in the rows that had the event."""
        rows = _spread_over(events)
        if len(rows) < FEWEST_ROWS:
            return
        for pair in self._best_pairs(self._measurements(rows), events[rows], least_gain=0.02):
            span = (pair.first - pair.second) * np.sign(np.mean(pair.first - pair.second))
            correlation = rank_correlation(span, pair.y)
            shorter = correlation < 0 and is_significant(correlation, len(span))
            ends_of_a_span = could_be_duration(span) and span.std() < min(pair.first.std(), pair.second.std())
            if shorter and ends_of_a_span and not self._in_assay(pair.columns):
                yield Clue(pair.columns, "their difference looks like the time of follow-up")
                return

    @cached_property
    def _columns(self) -> np.ndarray:
        """Categories have no order, unless there are two."""
        categories = self.features.categories
        oddest = self.peers.oddest(MOST_COLUMNS).tolist()
        return np.array([column for column in oddest if len(categories.get(column, ())) <= 2], dtype=int)

    def _measurements(self, rows: np.ndarray) -> np.ndarray:
        """(rows, columns) values without codes and gross outliers, any one of which would hide a formula."""
        values = self.features.values[np.ix_(rows, self._columns)].astype(np.float32)
        values[np.isin(values, CODES[np.abs(CODES) >= 999])] = np.nan
        ordered, last = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0) - 1
        low, high = np.take_along_axis(ordered, np.rint([0.1 * last, 0.9 * last]).astype(int), axis=0)
        reach = np.where(high > low, 3 * (high.astype(np.float64) - low), np.inf)
        return np.where((values < low - reach) | (values > high + reach), np.nan, values).astype(np.float64)

    def _in_assay(self, columns: list[int]) -> bool:
        """However few its targets: in qPCR, a difference of two cycles is the very measurement."""
        names = [self.features.names[column] for column in columns]
        values = self.features.values[:MOST_ROWS, columns]
        are_cycles = all(map(_CYCLES.search, map(phrase, names))) and not ((values < 5) | (values > 50)).any()
        is_declared = bool(self.features.declared[columns].all())
        return is_declared or are_cycles or self.peers.share_assay(columns)

    def _beyond_chance(self, correlation: float, rows: int) -> bool:
        """Whether the best of all pairs would seldom fit so well by chance: an F-test with two terms."""
        return (1 - min(correlation**2, 1)) ** ((rows - 3) / 2) < BY_CHANCE / len(self._columns) ** 2

    def _best_pairs(self, values: np.ndarray, y: np.ndarray, least_gain: float = GAIN / 2) -> Iterator[_Pair]:
        """The few pairs of columns that gain most or fit best, each on the rows that have both."""
        fit, gain = _pair_fits(values, y)
        promise = np.triu(np.where((gain >= least_gain) | (fit >= PAIR_FIT), fit + gain, 0), 1).ravel()
        promising = np.flatnonzero(promise > 0)
        for place in promising[np.argsort(-promise[promising])[:PAIRS_EXAMINED]]:
            two = list(divmod(place, values.shape[1]))
            complete = ~np.isnan(values[:, two]).any(axis=1)
            both, outcome = values[np.ix_(complete, two)], y[complete]
            centred = both - both.mean(axis=0)
            weights = np.linalg.lstsq(centred, outcome - outcome.mean())[0]
            yield _Pair(self._columns[two].tolist(), both[:, 0], both[:, 1], centred @ weights, outcome)

    def _formula(self, values: np.ndarray, y: np.ndarray) -> Iterator[Clue]:
        """A total or a mean of columns, or a product such as the body-mass index."""
        used, weights, error = _exact_fit(values, y)
        columns = self._columns[used].tolist()
        if len(columns) > 1:
            is_score = all(map(self.peers.is_coded, columns)) and error <= SCORE_ERROR
            is_sum = np.ptp(np.abs(weights)) <= 0.1 * np.abs(weights).max() and error <= SUM_ERROR
            if is_score or is_sum:
                yield Clue(columns, "it is a sum or a difference of them")
                return
        if y.min() > 0:
            used, _, error = _exact_fit(np.log(np.where(values > 0, values, np.nan)), np.log(y))
            columns = self._columns[used].tolist()
            if 1 < len(columns) <= 3 and error <= PRODUCT_ERROR and not self._in_assay(columns):
                yield Clue(columns, "it is a product or a ratio of them")

    def _triple(self, values: np.ndarray, y: np.ndarray) -> Iterator[Clue]:
        """Three rounded columns that cancel, such as the age at entry and the years of birth and death."""
        usable = np.flatnonzero((np.isnan(values).mean(axis=0) <= 0.2) & (np.fmax.reduce(values) > 12))
        usable = usable[np.argsort(-np.nanstd(values[:, usable], axis=0))[:MOST_IN_TRIPLES]]
        if len(usable) < 3:
            return
        moments = pd.DataFrame(np.column_stack([values[:, usable], y])).corr().fillna(0).to_numpy()
        triples = np.array(list(combinations(range(len(usable)), 3)))
        among = moments[triples[:, :, None], triples[:, None, :]] + 1e-9 * np.eye(3)
        with_y = moments[triples, -1]
        fits = np.sum(np.linalg.solve(among, with_y[..., None])[..., 0] * with_y, axis=1)
        best = usable[triples[np.argmax(fits - (with_y**2).sum(axis=1))]]

        # Correlations over different rows only propose it.
        complete = ~np.isnan(values[:, best]).any(axis=1)
        three, y = values[np.ix_(complete, best)], y[complete]
        three = three - three.mean(axis=0)
        correlation = rank_correlation(three @ np.linalg.lstsq(three, y - y.mean())[0], y)
        alone = sum(rank_correlation(column, y) ** 2 for column in three.T)
        if correlation**2 >= max(TRIPLE_FIT, alone + GAIN) and self._beyond_chance(correlation, len(y) - 1):
            evidence = f"a combination of the three has a rank correlation of {correlation:.2f}"
            yield Clue(sorted(self._columns[best].tolist()), evidence)

    def _flags(self, labels: np.ndarray) -> Iterator[Clue]:
        """Flags that each mark rows of one class, and leave few rows in doubt between them."""
        columns, rows = self.peers.flags(MOST_FLAGS), _spread_over(labels, 10 * MOST_ROWS)
        if len(columns) < 2 or len(rows) < FEWEST_ROWS:
            return
        labels = np.unique(labels[rows], return_inverse=True)[1]
        values = self.features.values[np.ix_(rows, columns)]
        # Either value of a flag may be the telling one, as a positive receptor is for "not triple negative".
        marks = np.hstack([values == np.fmax.reduce(values), values == np.fmin.reduce(values)])
        hits = marks.T.astype(np.float32) @ np.eye(labels.max() + 1, dtype=np.float32)[labels]
        others = 1 - np.bincount(labels)[hits.argmax(axis=1)] / len(labels)
        pure = np.flatnonzero(hits.max(axis=1) >= (1 - FLAG_ERRORS * others) * hits.sum(axis=1))
        marks, sources = marks[:, pure], np.tile(columns, 2)[pure]

        chosen: list[int] = []
        first_flag = np.full(len(rows), np.nan)  # which of the chosen flags marks each row
        needed = 0
        while len(chosen) < min(len(sources), 40):
            unmarked = np.isnan(first_flag)
            new_rows = marks[unmarked].sum(axis=0)
            # Strong markers of an assay overlap. The levels of one variable do not.
            if chosen and self._in_assay(chosen[:1]):
                new_rows[marks[~unmarked].any(axis=0)] = 0
            best = int(new_rows.argmax())
            if new_rows[best] < 2:
                break
            first_flag[unmarked & marks[:, best]] = len(chosen)
            chosen.append(int(sources[best]))
            counts = crosstab(first_flag, labels)
            level = BY_CHANCE / comb(2 * len(columns), len(chosen))
            if not needed and gives_classes(counts, count_errors(counts), level=level):
                needed = len(chosen)
        if needed > 1:
            right = len(rows) - count_errors(crosstab(first_flag, labels))
            yield Clue(
                sorted(set(chosen)), f"as indicators, they give it in {right / len(rows):.0%} of the rows"
            )


def _spread_over(y: np.ndarray, most: int = MOST_ROWS) -> np.ndarray:
    """Up to `most` of the rows in which `y` is known, from all through the table."""
    rows = np.flatnonzero(~np.isnan(y))
    return rows[:: 1 + len(rows) // (most + 1)]


def _contrasts(pair: _Pair) -> Iterator[tuple[str, np.ndarray]]:
    yield "difference", pair.first - pair.second
    for numerator, denominator in ((pair.first, pair.second), (pair.second, pair.first)):
        if denominator.min() > 0:
            yield "ratio", numerator / denominator
            yield "ratio", numerator / denominator**2  # as in the body-mass index


def _area(values: np.ndarray, y: np.ndarray) -> float:
    area = area_under_curve(values, y == 1)
    return max(area, 1 - area)


def _is_crowded_at_border(values: np.ndarray, y: np.ndarray) -> bool:
    """A threshold leaves no room between the classes. Classes that biology sets apart thin out towards it."""
    low, high = sorted((np.sort(values[y == label]) for label in (0, 1)), key=np.median)
    if min(len(low), len(high)) < FEWEST_ROWS / 2:
        return False
    return bool(high[2] - low[-3] < values.std() / 3)


def _pair_fits(values: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(p, p) each: the share of the variance of `y` that two columns explain, and their gain.

    Entry [i, j] of each moment is taken over the rows that have both column i and column j.
    """
    filled = (~np.isnan(values)).astype(np.float64)
    x = np.nan_to_num(values - np.fmin.reduce(values))
    y = (y - y.mean())[:, None]
    rows = filled.T @ filled

    def mean(left: np.ndarray, right: np.ndarray = filled) -> np.ndarray:
        return left.T @ right / rows

    with np.errstate(invalid="ignore", divide="ignore"):
        mean_x, mean_y = mean(x), mean(filled * y)
        spread_x = np.sqrt(mean(x**2) - mean_x**2)
        spread_y = np.sqrt(mean(filled * y**2) - mean_y**2)
        with_y = (mean(x * y) - mean_x * mean_y) / (spread_x * spread_y)
        between = (mean(x, x) - mean_x * mean_x.T) / (spread_x * spread_x.T)
        apart = with_y**2 + with_y.T**2
        fit = (apart - 2 * with_y * with_y.T * between) / (1 - between**2)
        usable = np.isfinite(fit) & (rows >= max(FEWEST_ROWS, len(y) / 10)) & (1 - between**2 > 1e-10)
        return np.where(usable, fit, 0), np.where(usable, fit - apart, 0)


def _exact_fit(values: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The columns that least squares gives weight to, their weights, and the share of variance missed."""
    nothing = np.empty(0, dtype=int), np.empty(0), 1.0
    gaps = np.isnan(values)
    columns = np.argsort(gaps.sum(axis=0), kind="stable")
    # Of the fullest columns, as many as leave two complete rows for each weight.
    complete_rows = np.count_nonzero(~np.logical_or.accumulate(gaps[:, columns], axis=1), axis=0)
    columns = np.sort(columns[complete_rows >= np.maximum(2 * np.arange(len(columns)) + 2, FEWEST_ROWS)])
    complete = ~gaps[:, columns].any(axis=1)
    x, y = values[np.ix_(complete, columns)], y[complete]
    if not len(columns) or not np.ptp(y):
        return nothing
    spreads = np.maximum(x.std(axis=0), 1e-30)
    x = np.where(np.ptp(x, axis=0) > 0, (x - x.mean(axis=0)) / spreads, 0)
    standard = (y - y.mean()) / y.std()
    weights = np.linalg.solve(x.T @ x + 1e-8 * np.eye(len(columns)), x.T @ standard)
    used = np.flatnonzero(np.abs(weights) > 0.02)
    if not len(used) or np.var(standard - x @ weights) > SCORE_ERROR:
        return nothing
    if np.max((standard @ x[:, used] / len(y)) ** 2) >= CLOSE_FIT:
        return nothing  # one column is a copy, and the others only fit its rounding
    weights = np.linalg.lstsq(x[:, used], standard)[0]
    return columns[used], weights / spreads[used], float(np.var(standard - x[:, used] @ weights))
