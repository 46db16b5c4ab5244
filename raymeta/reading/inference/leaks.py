"""Features that give the outcome away, by their values or by where they are empty.

A clinical column stops a study if it nearly copies the outcome. A marker among many like it must be an
exact copy to do so, since a strong marker is what the study is looking for.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from raymeta.errors import UserError, listing
from raymeta.moments import row_chunks
from raymeta.reading.features import Features
from raymeta.reading.inference.association import (
    BY_CHANCE,
    COPY_ERRORS,
    Clue,
    area_under_curve,
    could_be_duration,
    count_errors,
    crosstab,
    gives_classes,
    is_significant,
    rank_correlation,
    ranks_of,
)
from raymeta.reading.inference.combinations import MOST_COLUMNS, Combinations
from raymeta.reading.inference.outcome import Outcome
from raymeta.reading.inference.peers import ASSAY, FEW_LEVELS, Peers
from raymeta.reading.inference.siblings import Siblings
from raymeta.reading.kinds import as_measurements, as_ordered
from raymeta.reading.roles import Roles
from raymeta.reading.table import Column
from raymeta.reading.vocabulary import is_covariate

FIRST_LOOK = 32  # rows of each class, which rule out nearly every column
MOST_EXAMINED = 200  # columns; of more, only those with one usual value in each class
MOST_ROWS = 20_000
GAP_ERRORS = 0.25  # as `COPY_ERRORS`, for a column that is empty in some classes
SMALL_ASSAY = 10  # peers
# The rank correlation from which a column copies a number: alone on its scale, among a few, in an assay.
COPY_ALONE, COPY_AMONG_FEW, COPY_IN_ASSAY = 0.98, 0.995, 0.999
COPY_OF_TIME = 0.8  # for a duration; nothing that is known beforehand foretells a time to an event so well
FOLLOW_UP_AREA = 0.7  # under the curve, of an unnamed duration that is shorter where the event happened
# The share of the outcome's variance that a dropped column explains, if it is related to it or reveals it.
RELATED, REVEALING = 0.1, 0.8
MOST_CATEGORIES = 50


class _Part(NamedTuple):
    """A column of the outcome."""

    name: str
    values: np.ndarray  # (n,) floats


def check_no_leak(features: Features, outcome: Outcome, roles: Roles, siblings: Siblings) -> None:
    """Refuse features that give the outcome away, unless the user has vouched for those columns."""
    sentences: list[str] = []
    suspects: set[str] = set()
    for subject, clue in _Search(features).clues(outcome, roles, siblings):
        names = [features.names[column] for column in clue.columns]
        unsettled = [features.names[column] for column in clue.columns if column not in features.vouched]
        if set(unsettled) <= suspects:
            continue
        suspects.update(unsettled)
        if len(names) == 1:
            sentences.append(f"{names[0]!r} is {subject} under another name: {clue.evidence}.")
        else:
            sentences.append(f"{listing(names)} together give {subject}: {clue.evidence}.")
    if suspects:
        more = f" So it is with {len(sentences) - 3} more." if len(sentences) > 3 else ""
        drops = " ".join(f"`--drop {name!r}`" for name in sorted(suspects)[:40])
        raise UserError(
            f"{' '.join(sorted(sentences)[:3])}{more} Add {drops}, or, for a column that is really known "
            "before the outcome, `--allow`."
        )


class _Search:
    """The clues in the features. Classes and numbers are passed as (n,) floats, with NaN where unknown."""

    def __init__(self, features: Features) -> None:
        self.features, self.values = features, features.values
        self.peers = Peers(features.values, features.names, features.categories, features.tables)
        self.combinations = Combinations(features, self.peers)

    def clues(self, outcome: Outcome, roles: Roles, siblings: Siblings) -> Iterator[tuple[str, Clue]]:
        """Each clue, after words for what it gives away. Single columns come before their combinations."""
        classes, numbers = _parts_of(outcome, roles)
        is_time = outcome.task == "survival"
        found = []
        for name, labels in classes:
            found += [(name, clue) for clue in (*self._copies_of_classes(labels), *self._gaps(labels))]
        for name, y in numbers:
            found += [(name, clue) for clue in self._copies_of_number(y, is_time=is_time)]
        for name, labels in classes:
            found += [(name, clue) for clue in self.combinations.giving_classes(labels)]
        for name, y in numbers:
            found += [(name, clue) for clue in self.combinations.giving_number(y, is_time=is_time)]
        yield from ((f"the target {name!r}", clue) for name, clue in found)

        for column in siblings.columns:
            clues = self._stand_ins(column.take(outcome.rows), is_time=column in siblings.times)
            yield from ((f"the outcome {column.name!r}", clue) for clue in clues)
        for column in roles.drop:
            clues = self._stand_ins_for_dropped(column.take(outcome.rows), classes, numbers)
            yield from ((f"the dropped column {column.name!r}", clue) for clue in clues)
        if siblings.events is not None:
            clues = self._follow_up(siblings.events, found_by_name=bool(siblings.times))
            yield from ((f"the follow-up of {classes[0].name!r}", clue) for clue in clues)

    # Columns that are left out, and come back under other names

    def _stand_ins(self, column: Column, *, is_time: bool = False) -> Iterator[Clue]:
        """The features that give `column` again, alone or together."""
        values = as_ordered(column)
        levels = len(np.unique(values[~np.isnan(values)]))
        is_number = levels > 2 and as_measurements(column) is not None
        if levels <= (FEW_LEVELS if is_number else MOST_CATEGORIES):
            yield from self._copies_of_classes(values)
            yield from self.combinations.giving_classes(values)
        if is_number:
            yield from self._copies_of_number(values, is_time=is_time)
            yield from self.combinations.giving_number(values, is_time=is_time)

    def _stand_ins_for_dropped(
        self, column: Column, classes: list[_Part], numbers: list[_Part]
    ) -> Iterator[Clue]:
        """People also drop a total to keep its items, or one of two like measurements: that is no leak."""
        values = as_ordered(column)
        rows = slice(None, None, 1 + len(values) // MOST_ROWS)
        is_measured = as_measurements(column) is not None and len(pd.unique(values[rows])) > FEW_LEVELS
        levels = _tenths(values[rows]) if is_measured else values[rows]
        outcomes = [ranks_of(y[rows]) for _, y in numbers]
        outcomes += [labels[rows] == label for _, labels in classes for label in np.unique(labels[rows])]
        share = max(_explained(levels, y) for y in outcomes)
        if share >= REVEALING or (share >= RELATED and not is_measured and column.is_word.any()):
            yield from self._stand_ins(column)
        elif share >= RELATED:
            yield from self._in_other_units(values) if is_measured else self._copies_of_classes(values)

    def _in_other_units(self, y: np.ndarray) -> Iterator[Clue]:
        columns = self.peers.oddest(MOST_COLUMNS)
        rows = slice(None, None, 1 + len(y) // MOST_ROWS)
        with np.errstate(invalid="ignore", divide="ignore"):
            correlations = pd.DataFrame(self.values[rows, columns], dtype=float).corrwith(pd.Series(y[rows]))
        overlap = np.mean(~np.isnan(self.values[rows, columns]) & ~np.isnan(y[rows, None]), axis=0)
        for column in columns[(correlations.abs() >= COPY_IN_ASSAY) & (overlap > 0.25)].tolist():
            yield Clue([column], "it differs only in its unit")

    def _follow_up(self, events: np.ndarray, *, found_by_name: bool) -> Iterator[Clue]:
        """Beside a target such as `died`, the time until then is a column that the study has no name for."""
        yield from self.combinations.giving_follow_up(events.astype(float))
        if found_by_name:
            return
        rows = slice(None, None, 1 + len(events) // 2000)
        for column in self.peers.oddest(MOST_COLUMNS).tolist():
            values = self.values[rows, column]
            # Everybody has a time of follow-up, where a laboratory value mostly has gaps.
            if self.peers.is_coded(column) or np.isnan(values).mean() > 0.02 or not could_be_duration(values):
                continue
            shorter = area_under_curve(values, ~events[rows]) >= FOLLOW_UP_AREA
            certain = shorter and is_significant(rank_correlation(values, events[rows]), len(values))
            if certain and not self.peers.in_assay(column):
                yield Clue([column], "it starts near zero, and is shorter where the event happened")

    # One column that gives the classes

    def _copies_of_classes(self, labels: np.ndarray) -> Iterator[Clue]:
        known = np.flatnonzero(~np.isnan(labels))
        codes = np.unique(labels[known], return_inverse=True)[1]
        members = [np.flatnonzero(codes == code) for code in range(codes.max(initial=0) + 1)]
        if not 1 < len(members) < len(codes):
            return
        glimpses = [self.values[known[rows[:: 1 + len(rows) // FIRST_LOOK]]] for rows in members]
        first = np.concatenate([rows[:: 1 + len(rows) // 1000] for rows in members])
        for column in self._few_levelled(glimpses):
            if len(first) < len(codes) and _most_hits(self.values[known[first], column], codes[first]) < 0.7:
                continue
            evidence = self._gives_classes(column, crosstab(self.values[known, column], codes))
            if evidence:
                yield Clue([column], evidence)

    def _few_levelled(self, glimpses: list[np.ndarray]) -> list[int]:
        """The columns that could give the classes, judged by a few rows of each class."""
        ordered = np.sort(np.concatenate(glimpses), axis=0)
        steps = np.count_nonzero(ordered[1:] > ordered[:-1], axis=0)
        columns = np.flatnonzero(steps < max(FEW_LEVELS, len(glimpses)))
        if len(columns) > MOST_EXAMINED:
            agreeing, usual = np.zeros(len(columns)), []
            for glimpse in glimpses:
                part = np.nan_to_num(glimpse[:, columns], nan=np.inf)  # so that gaps sort last
                usual.append(np.sort(part, axis=0)[len(part) // 4])
                agreeing += ((part == usual[-1]) | np.isinf(part)).sum(axis=0)
            steady = (agreeing >= 0.8 * len(ordered)) & (np.min(usual, axis=0) < np.max(usual, axis=0))
            named = [is_covariate(self.features.names[column]) for column in columns]
            columns = columns[steady | named]
        return sorted({*columns.tolist(), *self.features.categories})

    def _gives_classes(self, column: int, table: np.ndarray) -> str | None:
        """The evidence in the `crosstab` of `column` that it copies the classes, if there is any."""
        if column not in self.features.categories and len(table) > max(FEW_LEVELS, table.shape[1]) + 1:
            return None
        gaps, filled = table[0], table[1:]
        mostly_filled = gaps.sum() < table.sum() / 2
        one_to_one = all((np.count_nonzero(filled, axis=axis) == 1).all() for axis in (0, 1))
        if mostly_filled and one_to_one:
            return "its values map one-to-one onto the classes"
        readings = [(table, "its values, and where it is empty," if gaps.any() else "its values")]
        if mostly_filled:
            readings.append((filled, "its values"))
        for counts, how in readings:
            errors = count_errors(counts)
            if gives_classes(counts, errors, COPY_ERRORS) and self.peers.count(column) < ASSAY:
                return f"{how} give the class of {counts.sum() - errors:,} of {counts.sum():,} rows"
        return None

    def _gaps(self, labels: np.ndarray) -> Iterator[Clue]:
        """Columns that are empty in some classes and filled in the others."""
        _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        gaps = np.zeros((len(sizes), self.values.shape[1]), dtype=np.int64)
        for rows in row_chunks(self.values):
            empty = np.isnan(self.values[rows])
            for code in np.unique(codes[rows]) if empty.any() else ():
                gaps[code] += empty[codes[rows] == code].sum(axis=0)
        emptied = gaps > sizes[:, None] / 2
        for column in np.flatnonzero(emptied.any(axis=0) & ~emptied.all(axis=0)).tolist():
            by_class = np.stack([gaps[:, column], sizes - gaps[:, column]])
            sides = (emptied[:, column], ~emptied[:, column])
            counts = np.column_stack([by_class[:, side].sum(axis=1) for side in sides])
            if not gives_classes(counts, counts[0, 1] + counts[1, 0], GAP_ERRORS):
                continue
            if self.peers.count(column) < (ASSAY if self.peers.is_coded(column) else SMALL_ASSAY):
                one, other = (f"{side[0]:,} of {side.sum():,}" for side in counts.T)
                yield Clue([column], f"it is empty in {one} rows with one outcome, and in {other} others")

    # One column that gives a number

    def _copies_of_number(self, y: np.ndarray, *, is_time: bool) -> Iterator[Clue]:
        # Ties are shuffled, or a column that the file is sorted by would form bands within them.
        known = np.flatnonzero(~np.isnan(y))
        known = np.random.default_rng(0).permutation(known[:: 1 + len(known) // MOST_ROWS])
        ordered = known[np.argsort(y[known], kind="stable")]
        if len(ordered) < 20:
            return
        # A copy rises or falls steadily. Twenty rows rule out most columns, and 200 nearly all the others.
        columns = np.arange(self.values.shape[1])
        for size in (20, 200):
            rows = ordered[np.linspace(0, len(ordered) - 1, size).astype(int)]
            columns = columns[_steadiest(self.values[rows][:, columns], lapses=0.35 if is_time else 0.1)]
        # A band in the middle neither rises nor falls.
        flags = self.peers.flags(MOST_EXAMINED)
        flags = flags[
            np.count_nonzero(np.abs(np.diff(self.values[np.ix_(rows, flags)], axis=0)) > 0, axis=0) < 10
        ]
        for column in sorted({*columns.tolist(), *flags.tolist(), *self.features.categories}):
            evidence = self._follows_number(column, self.values[ordered, column], y[ordered], is_time=is_time)
            if evidence:
                yield Clue([column], evidence)

    def _follows_number(self, column: int, values: np.ndarray, y: np.ndarray, *, is_time: bool) -> str | None:
        """The evidence that the `values` of `column` copy `y`, which ascends, if there is any."""
        filled = ~np.isnan(values)
        if filled.mean() < 0.5:
            return None
        values, y = values[filled], y[filled]
        codes, levels = pd.factorize(values)
        if len(levels) < 2 or y[0] == y[-1]:
            return None
        if len(levels) <= FEW_LEVELS and _are_bands(codes) and self.peers.count(column) < ASSAY:
            return "its values are bands of the outcome"
        if column in self.features.categories or len(levels) == 2:
            return None
        correlation = rank_correlation(values, y)
        if is_time and correlation >= COPY_OF_TIME and could_be_duration(values):
            least = COPY_IN_ASSAY if self.peers.in_assay(column) else COPY_OF_TIME
        elif abs(correlation) >= COPY_ALONE:
            peers = self.peers.count(column)
            least = COPY_IN_ASSAY if peers >= ASSAY else COPY_AMONG_FEW if peers > 2 else COPY_ALONE
        else:
            return None
        return f"their rank correlation is {correlation:.3f}" if abs(correlation) >= least else None


def _parts_of(outcome: Outcome, roles: Roles) -> tuple[list[_Part], list[_Part]]:
    """The classes and the numbers that make up `outcome`."""
    assert roles.target is not None
    name = roles.target.name
    if outcome.task == "regression":
        return [], [_Part(name, outcome.y)]
    if roles.time is not None:
        return [_Part(name, outcome.y["event"].astype(float))], [_Part(roles.time.name, outcome.y["time"])]
    labellings = [labels for labels in (outcome.y, outcome.unmerged) if labels is not None]
    return [_Part(name, labels.astype(float)) for labels in labellings], []


def _steadiest(glimpse: np.ndarray, lapses: float) -> np.ndarray:
    """The columns that go one way over each quarter of the rows, but for a share of `lapses`."""
    lag = len(glimpse) // 4
    rises = np.count_nonzero(glimpse[lag:] > glimpse[:-lag], axis=0)
    falls = np.count_nonzero(glimpse[lag:] < glimpse[:-lag], axis=0)
    steady = np.flatnonzero((np.minimum(rises, falls) <= lapses * 3 * lag) & (rises != falls))
    return steady[np.argsort(-np.abs(rises - falls)[steady], kind="stable")[:MOST_EXAMINED]]


def _are_bands(codes: np.ndarray) -> bool:
    """Whether each level fills one stretch of the rows, but for slips. A flag may mark the middle."""
    sizes = np.bincount(codes)
    minority = sizes.sum() - sizes.max()
    slips = min(len(codes) // 100, minority // 10)
    # A few rows at one end form a band by chance.
    return bool(minority >= 8 and np.count_nonzero(np.diff(codes)) <= max(2, len(sizes) - 1) + 2 * slips)


def _most_hits(values: np.ndarray, labels: np.ndarray) -> float:
    """A generous share of the rows whose class their level gives."""
    counts = crosstab(values, labels)
    return float((counts[1:].max(axis=1).sum() + counts[0].sum()) / counts.sum())


def _tenths(values: np.ndarray) -> np.ndarray:
    return (ranks_of(values) - 1) * 10 // np.count_nonzero(~np.isnan(values))


def _explained(levels: np.ndarray, y: np.ndarray) -> float:
    """The share of the variance of `y` that `levels` explain; 0 if chance could do so (an F-test)."""
    codes = pd.factorize(levels, use_na_sentinel=False)[0]
    sizes = np.bincount(codes)
    if not 1 < len(sizes) <= min(MOST_CATEGORIES, len(y) / 2) or y.min() == y.max():
        return 0.0
    means = np.bincount(codes, y) / sizes
    unexplained = max(np.var(y - means[codes]) / np.var(y), 1e-12)
    between, within = len(sizes) - 1, len(y) - len(sizes)
    ratio = (1 - unexplained) / between / (unexplained / within)
    return float(1 - unexplained) if fdtrc(between, within, ratio) < BY_CHANCE else 0.0
