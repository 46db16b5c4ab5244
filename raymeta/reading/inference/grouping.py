"""Rows joined into patients, one piece of evidence at a time."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raymeta.data.decisions import Decision
from raymeta.errors import listing
from raymeta.reading.inference.copies import group_sizes, largest_group, merge, near_copies
from raymeta.reading.inference.identifiers import (
    FEW_ROWS,
    FEWEST_PATIENTS,
    FEWEST_STEMS,
    by_convention,
    by_pattern,
)
from raymeta.reading.inference.likeness import MOST_ROWS, Profiles, Resemblance
from raymeta.reading.spelling import has_fractions
from raymeta.reading.table import Column
from raymeta.reading.vocabulary import identifier_kind, is_covariate

FALSE_ALARMS = 0.005  # the chance of confirming any of the proposals of one ID, or of the other columns
# The least correlation within groups. A batch effect is weaker than a patient's, and has larger groups.
ANY_GROUPS, LARGE_GROUPS, FEW_GROUPS, UNNAMED_COLUMN = 0.1, 0.25, 0.5, 0.4
ROWS_COMPARED = 20  # of each group
MOST_TOKENS = 12
_TOKEN = re.compile(r"\d+|[^\W\d_]+")


class Grouping:
    """The patients so far. A `take` joins more rows on the word of an ID, a `try` only if values agree."""

    def __init__(self, profiles: Profiles, classes: np.ndarray | None) -> None:
        self.profiles = profiles
        self.rows = profiles.rows
        self.classes = classes  # only to keep a whole class, whose rows are alike too, from being one patient
        self.codes = np.arange(len(self.rows))
        self.decisions: list[Decision] = []
        self.passed_over: list[tuple[Column, np.ndarray]] = []  # IDs that cross the patients, and their keys

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def mostly_repeated(self) -> bool:
        return self.count <= len(self.codes) / 1.5

    @property
    def columns(self) -> list[str]:
        """The names of the columns that joined rows."""
        joins = [each for each in self.decisions if each.choice not in ("not_grouped", "no_repeats")]
        return [each.details["column"] for each in joins if "column" in each.details]

    def afresh(self) -> "Grouping":
        """The same rows, with none joined."""
        return Grouping(self.profiles, self.classes)

    def decide(
        self, choice: str, summary: str, evidence: str = "", option: str | None = None, **details: object
    ) -> None:
        details["patients"] = self.count
        self.decisions.append(
            Decision(
                topic="patients",
                choice=choice,
                summary=summary,
                evidence=evidence,
                option=option,
                details=details,
            )
        )

    def take_ids(self, column: Column, pattern: str | None, *, endings: bool, first: bool) -> None:
        """Join the rows that `column` gives one ID, one match of `pattern` or one conventional stem."""
        ids = column.cells.take(self.rows)
        if pattern is None:
            keys, choice = by_convention(ids, endings=endings)
        else:
            keys, choice = by_pattern(ids, pattern).codes, "pattern"
        merged = merge(self.codes, keys)
        if merged.max() + 1 == self.count:
            return
        if not first and joins_most_rows(merged) and not joins_most_rows(self.codes):
            summary = f"Repeats in {column.name!r} were not grouped: they would join most rows into one."
            self.decide("not_grouped", summary, column=column.name)
            self.passed_over.append((column, keys))
            return
        self.codes = merged
        how = {
            "same_id": "with the same",
            "tcga": "with one TCGA participant in",
            "pattern": "with the same match of --group-pattern in",
            "ending": f"that differ only in the ending ({self._example(column, keys)}) of",
        }[choice]
        summary = f"Samples {how} {column.name!r} are one patient: {self.count:,} patients."
        option = "group_pattern" if choice == "ending" else None
        self.decide(choice, summary, option=option, column=column.name)

    def try_parts(self, column: Column) -> None:
        """Try each stretch of the IDs in `column`, from the finest grouping to the coarsest."""
        if not column.is_word.any() and not has_fractions(column.numbers):
            return
        ids = column.cells.take(self.rows)
        # Proposals are judged on the first IDs in sorted order, which lie together if they share a start.
        first_ids = pc.bottom_k_unstable(pa.array(ids.levels, pa.string()), MOST_ROWS).to_pylist()
        tokens_of = {level: _tokens(ids.levels[level]) for level in first_ids}
        tried = sorted(first_ids, key=tokens_of.__getitem__)
        split = [tokens_of[level] for level in tried]
        place = np.full(len(ids.levels), -1)
        place[tried] = np.arange(len(tried))
        order = ids.spread(place, -1)

        proposals: dict[bytes, tuple[slice, np.ndarray]] = {}  # many spans give the same groups
        for span in _spans(max(map(len, split))):
            keys = _span_keys(split, span)
            if FEWEST_PATIENTS <= keys.max() + 1 < len(keys):
                proposals.setdefault(pd.factorize(keys)[0].tobytes(), (span, np.append(keys, -1)[order]))
        for span, keys in sorted(proposals.values(), key=lambda each: -each[1].max()):
            found = self.resemblance(keys, order)
            if found.p_value > FALSE_ALARMS / len(proposals):
                continue
            if len(tried) < len(ids.levels):
                keys = ids.spread(_span_keys([_tokens(level) for level in ids.levels], span), -1)
            what = f"that share a part ({self._example(column, keys)}) of {column.name!r}"
            self._join(keys, found, "part_of_id", what, column)

    def try_column(self, column: Column, false_alarms: float) -> None:
        """Try the repeated values of `column` as patients."""
        keys = sorted_keys(column, self.rows)
        found = self.resemblance(keys, without=column.position)
        credible = identifier_kind(column.name) or found.correlation >= UNNAMED_COLUMN
        if found.p_value <= false_alarms and credible:
            self._join(keys, found, "column", f"with the same {column.name!r}", column)

    def try_near_copies(self) -> None:
        among = np.arange(len(self.codes))
        if self.mostly_repeated:  # one row each, or the known replicates would hide all others
            among = np.argsort(self.profiles.hashes(among), kind="stable")
            among = among[np.unique(self.codes[among], return_index=True)[1]]
        keys = near_copies(self.profiles, among)
        if keys.max() + 1 == len(keys):
            return
        sizes = group_sizes(keys)
        most_rows = largest_group(len(keys))
        # Large clusters are patients only where most rows lie in one; a lone one is a subtype or a batch.
        if np.mean(sizes > 1) > 0.5:
            most_rows = max(most_rows, len(keys) / FEWEST_STEMS)
        unlikely = (sizes > most_rows) | (self._is_whole_class(keys) & (sizes > 2))
        merged = merge(self.codes, np.where(unlikely, -1, keys))
        joined = int(np.count_nonzero(group_sizes(merged) > group_sizes(self.codes)))
        if joined and merged.max() + 1 >= FEWEST_PATIENTS:
            self.codes = merged
            summary = f"Near-copies are one patient: {self.count:,} patients."
            evidence = f"{joined:,} rows lie in clusters that are far tighter than chance allows."
            self.decide("near_copies", summary, evidence, rows=joined)

    def is_named_by(self, column: Column) -> bool:
        """Whether `column` gave the patients, or has one value for each of those that near-copies gave."""
        if is_covariate(column.name):
            return False
        if any(each.details.get("column") == column.name for each in self.decisions):
            return True
        if not self.mostly_repeated:
            return False
        keys = merge(np.arange(len(self.codes)), sorted_keys(column, self.rows))
        from_ids = any(each.choice not in ("near_copies", "column") for each in self.decisions)
        if from_ids:
            return bool(identifier_kind(column.name)) and np.array_equal(keys, self.codes)
        return merge(self.codes, keys).max() + 1 >= 0.9 * max(self.count, keys.max() + 1)

    def resemblance(
        self, keys: np.ndarray, order: np.ndarray | None = None, without: int = -1
    ) -> Resemblance:
        """The evidence for `keys` beyond the patients so far, each of whom counts with one row.

        `order` lines up the counterparts in different groups, such as each patient's first visit.
        """
        order = np.zeros(len(keys), dtype=int) if order is None else order
        members = np.flatnonzero(keys >= 0)
        links = pd.unique(keys[members] * len(keys) + self.codes[members])
        patients_by_key = np.bincount(links // len(keys))
        members = members[patients_by_key[keys[members]] > 1]
        if len(members) > 4 * MOST_ROWS:  # of a long table, the first keys
            last_key = np.partition(keys[members], 4 * MOST_ROWS)[4 * MOST_ROWS]
            members = members[keys[members] <= last_key]
        members = members[np.lexsort((self.profiles.hashes(members), order[members], keys[members]))]
        members = members[~pd.Series(self.codes[members]).duplicated().to_numpy()]
        place = pd.Series(keys[members]).groupby(keys[members]).cumcount().to_numpy()
        members = members[place < ROWS_COMPARED][:MOST_ROWS]
        return self.profiles.resemblance(members, keys[members], without)

    def _join(self, keys: np.ndarray, found: Resemblance, choice: str, what: str, column: Column) -> None:
        """Join the rows with equal `keys`, if they are alike enough for groups of their size and number."""
        merged = merge(self.codes, keys)
        count = int(merged.max()) + 1
        if count < FEWEST_PATIENTS or joins_most_rows(merged) or self._is_whole_class(merged).mean() > 0.5:
            return
        if count < FEWEST_STEMS:
            least = FEW_GROUPS
        else:
            least = LARGE_GROUPS if usual_size(merged) > FEW_ROWS else ANY_GROUPS
        evidence = f"Their values correlate {found.correlation:.2f}, beyond what other samples share."
        option = "group_pattern" if choice == "part_of_id" else "group"
        correlation = round(found.correlation, 3)
        if found.correlation >= least:
            self.codes = merged
            summary = f"Samples {what} are one patient: {count:,} patients."
            self.decide(choice, summary, evidence, option, correlation=correlation, column=column.name)
        elif choice == "part_of_id" or identifier_kind(column.name):
            summary = f"Samples {what} are taken for a batch or a site, and not grouped."
            self.decide("batch", summary, evidence, option, correlation=correlation)

    def _is_whole_class(self, groups: np.ndarray) -> np.ndarray:
        """(n,): whether the row's group holds most of its class, and little else."""
        if self.classes is None:
            return np.zeros(len(groups), dtype=bool)
        both = pd.factorize(groups * (self.classes.max() + 1) + self.classes)[0]
        return group_sizes(both) > 0.7 * np.maximum(group_sizes(groups), group_sizes(self.classes))

    def _example(self, column: Column, keys: np.ndarray) -> str:
        """Two IDs that `keys` join."""
        largest = np.bincount(keys + 1)[1:].argmax()
        return listing(sorted(column.cells.take(self.rows[keys == largest]).levels)[:2])


def joins_most_rows(groups: np.ndarray) -> bool:
    return bool(np.bincount(groups).max() > len(groups) / 2)


def usual_size(groups: np.ndarray) -> float:
    """The mean number of rows in the groups that have several."""
    sizes = np.bincount(groups)
    return float(sizes[sizes > 1].mean()) if sizes.max() > 1 else 1.0


def sorted_keys(column: Column, rows: np.ndarray) -> np.ndarray:
    """(len(rows),) the rank of each cell among the column's values; -1 if it is missing."""
    if column.text is None:
        return pd.factorize(column.numbers[rows], sort=True)[0]
    cells = column.cells.take(rows)
    levels = pa.array(cells.levels, pa.string())
    if not column.is_word.any():  # 9 before 10
        levels = pc.utf8_lpad(levels, 20)
    return cells.spread(pc.rank(levels).to_numpy().astype(np.int64) - 1, -1)


def _tokens(identifier: str) -> tuple[str, ...]:
    """Runs of letters and of digits. Numbers are padded, so that tuples sort as people would sort them."""
    found = _TOKEN.findall(identifier.casefold())
    return tuple(token.lstrip("0").zfill(12) if token[0].isdigit() else token for token in found)


def _spans(most_tokens: int) -> Iterator[slice]:
    """Every stretch of an ID's tokens that might name the patient, starting with all but the last."""
    most_tokens = min(most_tokens, MOST_TOKENS)
    for dropped in range(1, most_tokens):
        yield slice(None, -dropped)
    for start in range(most_tokens):
        for stop in range(start + 1, most_tokens + 1):
            yield slice(start, stop)
    for kept in range(1, most_tokens):
        yield slice(-kept, None)


def _span_keys(split: Sequence[tuple[str, ...]], span: slice) -> np.ndarray:
    """The rank of each ID's `span` of tokens. An ID too short to have one stands alone."""
    parts = np.array([" ".join(each[span] or each) for each in split], dtype=object)
    return pd.factorize(parts, sort=True)[0]
