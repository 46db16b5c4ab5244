"""Features that are the outcome under another name, by their values or by where they are empty.

A clinical column stops a study if it nearly copies the outcome. A marker among many like it must be an
exact copy to do so, since a strong marker is what the study is looking for.
"""

from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import chdtrc, xlogy

from raymeta.errors import UserError, listing
from raymeta.moments import row_chunks
from raymeta.reading.features import Features
from raymeta.reading.inference.outcome import Outcome
from raymeta.reading.vocabulary import is_covariate

FEW_LEVELS = 12
FIRST_LOOK = 32  # rows of each class, which rule out nearly every column
MOST_EXAMINED = 200  # columns; of more, only those with one usual value in each class
# The errors that a copy may make, as a share of those made by always guessing the commonest class.
VALUE_ERRORS, GAP_ERRORS = 0.1, 0.25
BY_CHANCE = 0.001
# The rank correlation from which a column copies a number: alone on its scale, among a few, in an assay.
COPY_ALONE, COPY_AMONG_FEW, COPY_IN_ASSAY = 0.98, 0.995, 0.999
ASSAY, SMALL_ASSAY = 50, 10  # columns alike


def check_no_copy(
    features: Features, outcome: Outcome, target: str, time: str | None, settled: Collection[int]
) -> None:
    """Refuse a feature that copies the outcome, unless it is among the columns `settled` by the user."""
    search = _Search(features)
    if outcome.task == "regression":
        findings = [(target, search.copies_of_number(outcome.y))]
    elif time is not None:
        findings = [
            (target, search.copies_of_classes(outcome.y["event"].astype(int))),
            (time, search.copies_of_number(outcome.y["time"])),
        ]
    else:
        labellings = (each for each in (outcome.y, outcome.unmerged) if each is not None)
        findings = [(target, search.copies_of_classes(labels)) for labels in labellings]
    reasons: dict[str, str] = {}
    for name, found in findings:
        for column, why in found:
            if column not in settled:
                reasons.setdefault(
                    features.names[column], f"is the target {name!r} under another name: {why}"
                )
    if reasons:
        names = sorted(reasons)
        said = " ".join(f"{name!r} {reasons[name]}." for name in names[:3])
        more = f" The same holds for {listing(names[3:])}." * (len(names) > 3)
        drops = " ".join(f"`--drop {name!r}`" for name in names[:12])
        raise UserError(
            f"{said}{more} Add {drops}, or, for a column that is really known before the outcome, `--allow`."
        )


class _Search:
    """Each method yields (column, the evidence that it is a copy)."""

    def __init__(self, features: Features) -> None:
        self.features, self.values = features, features.values

    def copies_of_classes(self, labels: np.ndarray) -> Iterator[tuple[int, str]]:
        labels = np.unique(labels, return_inverse=True)[1]
        members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
        if not 1 < len(members) < len(labels):
            return
        glimpses = [self.values[rows[:: 1 + len(rows) // FIRST_LOOK]] for rows in members]
        first = np.concatenate([rows[:: 1 + len(rows) // 1000] for rows in members])
        for column in self._few_levelled(glimpses):
            if len(first) < len(labels) and _hits(self.values[first, column], labels[first]) < 0.7:
                continue
            if why := self._predicts_classes(column, labels):
                yield column, why
        yield from self._gaps_follow_classes(labels, members)

    def _few_levelled(self, glimpses: list[np.ndarray]) -> list[int]:
        ordered = np.sort(np.concatenate(glimpses), axis=0)
        few = np.count_nonzero(ordered[1:] > ordered[:-1], axis=0) < max(FEW_LEVELS, len(glimpses))
        columns = np.flatnonzero(few)
        if len(columns) > MOST_EXAMINED:
            parts = [np.nan_to_num(each[:, columns], nan=np.inf) for each in glimpses]
            usual = [np.sort(part, axis=0)[len(part) // 4] for part in parts]
            agreeing = sum(((p == u) | np.isinf(p)).sum(axis=0) for p, u in zip(parts, usual, strict=True))
            steady = (agreeing >= 0.8 * len(ordered)) & (np.min(usual, axis=0) < np.max(usual, axis=0))
            named = [is_covariate(self.features.names[column]) for column in columns]
            columns = columns[steady | named]
        return sorted({*columns.tolist(), *self.features.categories})

    def _predicts_classes(self, column: int, labels: np.ndarray) -> str | None:
        values = self.values[:, column]
        table = _crosstab(values, labels)
        if column not in self.features.categories and len(table) > max(FEW_LEVELS, table.shape[1]) + 1:
            return None
        mostly_filled, filled = table[0].sum() < len(labels) / 2, table[1:]
        one_to_one = ((filled > 0).sum(axis=0) == 1).all() and ((filled > 0).sum(axis=1) == 1).all()
        if mostly_filled and one_to_one:
            return "its values map one-to-one onto the classes"
        for counts in (table, filled)[: 1 + mostly_filled]:
            errors = _errors(counts)
            if self._is_copy(counts, errors, VALUE_ERRORS) and self._peers(column) < ASSAY:
                how = (
                    "its values, and where it is empty,"
                    if counts is table and table[0].any()
                    else "its values"
                )
                return f"{how} give the class of {counts.sum() - errors:,} of {counts.sum():,} rows"
        return None

    def _gaps_follow_classes(
        self, labels: np.ndarray, members: list[np.ndarray]
    ) -> Iterator[tuple[int, str]]:
        """Columns that are empty in some classes and filled in the others."""
        gaps = np.zeros((len(members), self.values.shape[1]), dtype=np.int64)
        for rows in row_chunks(self.values):
            if (empty := np.isnan(self.values[rows])).any():
                for label in np.unique(labels[rows]):
                    gaps[label] += empty[labels[rows] == label].sum(axis=0)
        sizes = np.array([len(rows) for rows in members])[:, None]
        emptied = gaps > sizes / 2
        for column in np.flatnonzero(emptied.any(axis=0) & ~emptied.all(axis=0)).tolist():
            both = np.stack([gaps[:, column], sizes[:, 0] - gaps[:, column]])
            counts = np.stack(
                [both[:, side].sum(axis=1) for side in (emptied[:, column], ~emptied[:, column])], 1
            )
            if not self._is_copy(counts, counts[0, 1] + counts[1, 0], GAP_ERRORS):
                continue
            if self._peers(column) < (ASSAY if self._is_coded(column) else SMALL_ASSAY):
                shares = [f"{each[0]:,} of {each.sum():,}" for each in counts.T]
                yield column, f"it is empty in {shares[0]} rows with one outcome, and in {shares[1]} others"

    def _is_copy(self, counts: np.ndarray, errors: int, share: float) -> bool:
        """Whether the (levels, classes) `counts` show few `errors`, and too few for chance (a G-test)."""
        total, by_class, by_level = counts.sum(), counts.sum(axis=0), counts.sum(axis=1)
        if errors > max(1, share * (total - by_class.max())):
            return False
        g = 2 * (xlogy(counts, counts * total / np.maximum(np.outer(by_level, by_class), 1))).sum()
        freedom = (np.count_nonzero(by_level) - 1) * (np.count_nonzero(by_class) - 1)
        return bool(freedom > 0 and chdtrc(freedom, g) < BY_CHANCE)

    def copies_of_number(self, y: np.ndarray) -> Iterator[tuple[int, str]]:
        if len(y) < 20:
            return
        ordered = np.argsort(y, kind="stable")
        glimpse = self.values[ordered[np.linspace(0, len(y) - 1, 20).astype(int)]]
        rises, falls = (glimpse[5:] > glimpse[:-5]).sum(axis=0), (glimpse[5:] < glimpse[:-5]).sum(axis=0)
        steady = (np.minimum(rises, falls) <= 1) & (np.maximum(rises, falls) > np.minimum(rises, falls))
        likeliest = np.argsort(-np.abs(rises - falls) * steady, kind="stable")[:MOST_EXAMINED]
        rows = ordered[:: 1 + len(y) // 20_000]
        for column in sorted({*likeliest[steady[likeliest]].tolist(), *self.features.categories}):
            if why := self._follows_number(column, self.values[rows, column], y[rows]):
                yield column, why

    def _follows_number(self, column: int, values: np.ndarray, y: np.ndarray) -> str | None:
        """`y` ascends."""
        filled = ~np.isnan(values)
        if filled.mean() < 0.5:
            return None
        values, ranks = values[filled], pd.Series(y[filled]).rank()
        codes, levels = pd.factorize(values)
        if len(levels) < 2 or ranks.nunique() < 2:
            return None
        if len(levels) <= FEW_LEVELS:
            bands = np.count_nonzero(np.diff(codes)) < len(levels) + 2 * (len(values) // 100)
            # A few rows at one end form a band by chance.
            if bands and np.sort(np.bincount(codes))[:-1].sum() >= 8 and self._peers(column) < ASSAY:
                return "its values are bands of the outcome"
        if column in self.features.categories:
            return None
        correlation = float(pd.Series(values).rank().corr(ranks))
        if abs(correlation) < COPY_ALONE:
            return None
        peers = self._peers(column)
        least = COPY_IN_ASSAY if peers >= ASSAY else COPY_AMONG_FEW if peers > 2 else COPY_ALONE
        return f"their rank correlation is {correlation:.3f}" if abs(correlation) >= least else None

    def _peers(self, column: int) -> int:
        """How many other features are of the kind of `column`. An assay's markers have many."""
        categories = self.features.categories
        if is_covariate(self.features.names[column]):
            return 0
        if column in categories:
            return sum(levels == categories[column] for levels in categories.values()) - 1
        spread, whole = self._spreads, self._whole
        if whole[column] and len(np.unique(self._sample[:, column])) > 2:  # a count, low as it may be
            alike = whole & (spread > spread[column] / 8)
        else:
            ratio = 2 if self._is_coded(column) else 8
            alike = (spread > spread[column] / ratio) & (spread < spread[column] * ratio)
            alike &= self._coded == self._is_coded(column)
        alike[list(categories)] = False
        return int(alike.sum()) - 1

    def _is_coded(self, column: int) -> bool:
        return column in self.features.categories or bool(self._coded[column])

    @cached_property
    def _sample(self) -> np.ndarray:
        return self.values[:: 1 + len(self.values) // 300].astype(np.float32)

    @cached_property
    def _spreads(self) -> np.ndarray:
        return pd.DataFrame(self._sample).std().to_numpy()

    @cached_property
    def _whole(self) -> np.ndarray:
        return ~(np.floor(self._sample) < self._sample).any(axis=0)

    @cached_property
    def _coded(self) -> np.ndarray:
        """(p,): which features are small whole numbers, as flags, grades and genotypes are."""
        return self._whole & (np.fmax.reduce(self._sample) - np.fmin.reduce(self._sample) <= FEW_LEVELS)


def _crosstab(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(1 + levels, classes) counts. The first row is for missing values."""
    codes, classes = pd.factorize(values)[0] + 1, labels.max() + 1
    return np.bincount(codes * classes + labels, minlength=(codes.max() + 1) * classes).reshape(-1, classes)


def _errors(counts: np.ndarray) -> int:
    """Rows outside the commonest class of their level. A level with one row predicts the commonest of all."""
    alone = counts.sum(axis=1) == 1
    right = np.where(alone, counts[:, counts.sum(axis=0).argmax()], counts.max(axis=1))
    return int(counts.sum() - right.sum())


def _hits(values: np.ndarray, labels: np.ndarray) -> float:
    """A generous share of the rows whose class their level gives."""
    counts = _crosstab(values, labels)
    return float((counts[1:].max(axis=1).sum() + counts[0].sum()) / counts.sum())
