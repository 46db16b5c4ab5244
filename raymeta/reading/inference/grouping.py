"""Rows joined into patients, one piece of evidence at a time."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raymeta.data.decisions import Decision
from raymeta.errors import listing
from raymeta.reading.inference.copies import largest_group, merge
from raymeta.reading.inference.id_parts import FEWEST_STEMS, by_convention, by_pattern, spans, tokens
from raymeta.reading.inference.identifiers import FEW_ROWS, FEWEST_PATIENTS
from raymeta.reading.inference.likeness import MOST_ROWS, Profiles, Resemblance
from raymeta.reading.inference.near_copies import near_copies
from raymeta.reading.spelling import has_fractions
from raymeta.reading.table import Column
from raymeta.reading.vocabulary import identifier_kind, is_covariate

FALSE_ALARMS = 0.005  # the chance of confirming any of the proposals of one ID, or of the other columns
# The least correlation within groups. A batch effect is weaker than a patient's, and has larger groups.
ANY_GROUPS, LARGE_GROUPS, FEW_GROUPS, UNNAMED_COLUMN = 0.1, 0.25, 0.5, 0.4
ROWS_COMPARED = 20  # of each group


class Grouping:
    """The patients so far. Each method joins more of them, or leaves them as they are."""

    def __init__(self, profiles: Profiles, classes: np.ndarray | None) -> None:
        self.profiles, self.rows, self.classes = profiles, profiles.rows, classes
        self.codes = np.arange(len(self.rows))
        self.decisions: list[Decision] = []

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def _mostly_repeated(self) -> bool:
        return self.count <= len(self.codes) / 1.5

    def decide(
        self, choice: str, summary: str, evidence: str = "", option: str | None = None, **details: Any
    ) -> None:
        details["patients"] = self.count
        fields: dict[str, Any] = {"evidence": evidence, "option": option, "details": details}
        self.decisions.append(Decision(topic="patients", choice=choice, summary=summary, **fields))

    def take_ids(self, column: Column, pattern: str | None, *, endings: bool, first: bool) -> None:
        """Join the rows that `column` gives one ID, one match of `pattern` or one conventional stem."""
        ids = column.cells.take(self.rows)
        keys, choice = (
            by_convention(ids, endings=endings)
            if pattern is None
            else (by_pattern(ids, pattern).codes, "pattern")
        )
        merged = merge(self.codes, keys)
        if merged.max() + 1 == self.count:
            return
        if not first and np.bincount(merged).max() > len(merged) / 2 >= np.bincount(self.codes).max():
            summary = f"Repeats in {column.name!r} were not grouped: they would join most rows into one."
            self.decide("not_grouped", summary, column=column.name)
            return
        self.codes = merged
        how = {
            "same_id": "with the same",
            "tcga": "with one TCGA participant in",
            "pattern": "with the same match of --group-pattern in",
            "ending": f"that differ only in the ending ({self._example(column, keys)}) of",
        }[choice]
        summary = f"Samples {how} {column.name!r} are one patient: {self.count:,} patients."
        self.decide(
            choice, summary, option="group_pattern" if choice == "ending" else None, column=column.name
        )

    def try_parts(self, column: Column) -> None:
        """Try each stretch of the IDs in `column`, from the finest grouping to the coarsest."""
        if not column.is_word.any() and not has_fractions(column.numbers):
            return
        ids = column.cells.take(self.rows)
        # Proposals are judged on the first IDs in sorted order, which lie together if they share a start.
        levels = pa.array(ids.levels, pa.string())
        tried = pc.bottom_k_unstable(levels, MOST_ROWS).to_numpy().astype(np.int64)
        tried, split = zip(
            *sorted(((each, tokens(ids.levels[each])) for each in tried), key=lambda each: each[1]),
            strict=True,
        )
        place = np.full(len(ids.levels), -1)
        place[list(tried)] = np.arange(len(tried))
        order = ids.spread(place, -1)

        proposals: dict[bytes, tuple[slice, np.ndarray]] = {}
        for span in spans(max(map(len, split))):
            keys = _span_keys(split, span)
            if FEWEST_PATIENTS <= keys.max() + 1 < len(keys):
                proposals.setdefault(pd.factorize(keys)[0].tobytes(), (span, np.append(keys, -1)[order]))
        for span, keys in sorted(proposals.values(), key=lambda each: -each[1].max()):
            found = self._resemblance(keys, order)
            if found.p_value > FALSE_ALARMS / len(proposals):
                continue
            if len(tried) < len(ids.levels):
                keys = ids.spread(_span_keys(tuple(map(tokens, ids.levels)), span), -1)
            what = f"that share a part ({self._example(column, keys)}) of {column.name!r}"
            self._join(keys, found, 0, "part_of_id", what, column)

    def try_column(self, column: Column, false_alarms: float) -> None:
        keys = _sorted_keys(column, self.rows)
        found = self._resemblance(keys, np.zeros(len(keys), dtype=int), column.position)
        if found.p_value <= false_alarms:
            least = 0 if identifier_kind(column.name) else UNNAMED_COLUMN
            self._join(keys, found, least, "column", f"with the same {column.name!r}", column)

    def take_near_copies(self) -> None:
        among = np.arange(len(self.codes))
        if self._mostly_repeated:  # one row each, or the known replicates would hide all others
            among = np.argsort(self.profiles.hashes(among), kind="stable")
            among = among[np.unique(self.codes[among], return_index=True)[1]]
        keys = near_copies(self.profiles, among)
        if keys.max() + 1 == len(keys):
            return
        sizes = np.bincount(keys)[keys]
        # Large clusters are patients only where most rows lie in one; a lone one is a subtype or a batch.
        most = max(largest_group(len(keys)), len(keys) / FEWEST_STEMS * (np.mean(sizes > 1) > 0.5))
        keys = np.where((sizes > most) | (self._is_whole_class(keys) & (sizes > 2)), -1, keys)
        merged = merge(self.codes, keys)
        joined = np.bincount(merged)[merged] > np.bincount(self.codes)[self.codes]
        if joined.any() and merged.max() + 1 >= FEWEST_PATIENTS:
            self.codes = merged
            self.decide(
                "near_copies",
                f"Near-copies are one patient: {self.count:,} patients.",
                f"{joined.sum():,} rows lie in clusters that are far tighter than chance allows.",
                rows=int(joined.sum()),
            )

    def is_named_by(self, column: Column) -> bool:
        """Whether `column` gave the patients, or has one value for each of those that near-copies gave."""
        if is_covariate(column.name):
            return False
        if any(each.details.get("column") == column.name for each in self.decisions):
            return True
        if not self._mostly_repeated:
            return False
        keys = merge(np.arange(len(self.codes)), _sorted_keys(column, self.rows))
        if any(each.choice not in ("near_copies", "column") for each in self.decisions):
            return bool(identifier_kind(column.name)) and np.array_equal(keys, self.codes)
        return merge(self.codes, keys).max() + 1 >= 0.9 * max(self.count, keys.max() + 1)

    def _resemblance(self, keys: np.ndarray, order: np.ndarray, without: int = -1) -> Resemblance:
        """The evidence for `keys` beyond the patients so far, each of whom counts with one row."""
        members = np.flatnonzero(keys >= 0)
        pairs = pd.unique(keys[members] * len(keys) + self.codes[members])
        members = members[np.bincount(pairs // len(keys))[keys[members]] > 1]
        if len(members) > 4 * MOST_ROWS:
            members = members[keys[members] <= np.partition(keys[members], 4 * MOST_ROWS)[4 * MOST_ROWS]]
        members = members[np.lexsort((self.profiles.hashes(members), order[members], keys[members]))]
        members = members[~pd.Series(self.codes[members]).duplicated().to_numpy()]
        place = pd.Series(keys[members]).groupby(keys[members]).cumcount().to_numpy()
        members = members[place < ROWS_COMPARED][:MOST_ROWS]
        return self.profiles.resemblance(members, keys[members], without)

    def _join(
        self, keys: np.ndarray, found: Resemblance, least: float, choice: str, what: str, column: Column
    ) -> None:
        """Join the rows with equal `keys`, if they are alike enough for groups of their size and number."""
        merged = merge(self.codes, keys)
        sizes = np.bincount(merged)
        if len(sizes) < FEWEST_PATIENTS or sizes.max() > len(merged) / 2:
            return
        if self._is_whole_class(merged).mean() > 0.5:
            return
        large, few = sizes[sizes > 1].mean() > FEW_ROWS, len(sizes) < FEWEST_STEMS
        evidence = f"Their values correlate {found.correlation:.2f}, beyond what other samples share."
        option = "group_pattern" if choice == "part_of_id" else "group"
        if found.correlation >= max(least, ANY_GROUPS, LARGE_GROUPS * large, FEW_GROUPS * few):
            self.codes, summary = merged, f"Samples {what} are one patient: {len(sizes):,} patients."
        elif not least:
            choice, summary = "batch", f"Samples {what} are taken for a batch or a site, and not grouped."
        else:
            return
        details = {"column": column.name} if choice != "batch" else {}
        self.decide(choice, summary, evidence, option, correlation=round(found.correlation, 3), **details)

    def _is_whole_class(self, groups: np.ndarray) -> np.ndarray:
        """(n,): whether the row's group holds most of its class, and little else."""
        if self.classes is None:
            return np.zeros(len(groups), dtype=bool)
        both = pd.factorize(groups * (self.classes.max() + 1) + self.classes)[0]
        larger = np.maximum(np.bincount(groups)[groups], np.bincount(self.classes)[self.classes])
        return np.bincount(both)[both] > 0.7 * larger

    def _example(self, column: Column, keys: np.ndarray) -> str:
        """Two IDs that `keys` join."""
        largest = np.bincount(keys + 1)[1:].argmax()
        return listing(sorted(column.cells.take(self.rows[keys == largest]).levels)[:2])


def _span_keys(split: tuple[tuple[str, ...], ...], span: slice) -> np.ndarray:
    """The rank of each ID's `span` of tokens. An ID too short to have one stands alone."""
    parts = np.array([" ".join(each[span] or each) for each in split], dtype=object)
    return pd.factorize(parts, sort=True)[0]


def _sorted_keys(column: Column, rows: np.ndarray) -> np.ndarray:
    """(len(rows),) the rank of each cell among the column's values; -1 if it is missing."""
    if column.text is None:
        return pd.factorize(column.numbers[rows], sort=True)[0]
    cells = column.cells.take(rows)
    levels = pa.array(cells.levels, pa.string())
    if not column.is_word.any():  # 9 before 10
        levels = pc.utf8_lpad(levels, 20)
    return cells.spread(pc.rank(levels).to_numpy().astype(np.int64) - 1, -1)
