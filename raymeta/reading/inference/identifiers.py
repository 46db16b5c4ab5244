"""Columns that name samples or patients, and so are never features; and the patient within such a name."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raymeta.errors import UserError, listing
from raymeta.reading.inference.peers import Peers
from raymeta.reading.kinds import as_measurements, holds_dates
from raymeta.reading.spelling import has_fractions, matching
from raymeta.reading.table import Column, Table, Text
from raymeta.reading.vocabulary import identifier_kind, is_covariate

REASONS = {
    "patient": "a patient identifier",
    "sample": "a sample identifier",
    "other": "an identifier",
    "text": "text that differs in most rows",
    "row": "a row number",
}
FEWEST_PATIENTS = 5
FEWEST_STEMS = 8
FEWEST_IDS = 10
FEW_ROWS = 6  # that share an ID; more could be a site or a batch
_PLAIN_ID = re.compile(r"id|(sample|patient|subject)([ _]?id)?")  # may hold 12.1 and 12.2
_NUMBERED = re.compile(r"([^\W\d]+[-_. #]*)\d+")
_COUNTER = re.compile(r"unnamed|index|idx|row|no$|nr$|#|$")
_MADE_UP_NAMES = ("X", "x", "V1", "...1", "0")  # what R and pandas call a column of row names

_TCGA = r"^(TCGA)[-._](\w\w)[-._]([A-Z0-9]{4})([-._].*)?$"
# After a number: 039A and 039B, P7_tumour and P7_normal; S3_rep1, S3_day7 and S3_L001.
_WORD_ENDING = r"^(.*\d)[-_. ]?[A-Z]+$"
_REPEAT_ENDING = r"^(.*\d)[-_. ]?((REP|REPLICATE|VISIT|TP|DAY|WEEK|LANE)[-_. ]?\d+|L00\d)$"
_SHORT_ENDING = r"^(.*\d)[-_. ][RVTDW][-_. ]?\d+$"
_OTHER_PEOPLE = r"\d[-_. ]?(CASE|PATIENT)$"  # 7_case and 7_control are numbered apart


@dataclass(frozen=True, eq=False)
class Identifier:
    column: Column
    kind: str  # a key of REASONS

    def take(self, rows: np.ndarray) -> "Identifier":
        is_whole = len(rows) == len(self.column.numbers)
        return self if is_whole else Identifier(self.column.take(rows), self.kind)


def find_identifiers(table: Table, skip: frozenset[int] = frozenset()) -> list[Identifier]:
    """The identifiers among the columns that are not in `skip`, the best names for the samples first."""
    # In a wide table, only a few columns are worth a look.
    suspects = {0, len(table.names) - 1}
    if len(table) > 5:
        earlier, later = table.numbers[:5], table.numbers[1:6]
        counting = (later - 1 == earlier) & (later > earlier)
        suspects.update(np.flatnonzero(counting.all(axis=0)).tolist())
    for position, text in table.text.items():
        if len(text.levels) >= min(4, len(table)) or identifier_kind(table.names[position]):
            suspects.add(position)

    found = []
    for column in map(table.column, sorted(suspects - skip)):
        kind = _kind(column, table)
        if kind:
            found.append(Identifier(column, kind))
    found.sort(key=lambda each: (each.kind == "row", each.kind == "text", -_distinct(each.column)))
    return [Identifier(table.ids, "sample"), *found] if table.ids else found


def annotation_kind(column: Column) -> str | None:
    """Whose identifier an annotation is, by its name and its number of values."""
    kind = identifier_kind(column.name)
    return kind if kind and _enough(_distinct(column), len(column.numbers), kind) else None


def _distinct(column: Column) -> int:
    if column.text:
        return len(column.cells.levels)
    return len(np.unique(column.numbers[~np.isnan(column.numbers)]))


def _kind(column: Column, table: Table) -> str | None:
    name, rows = table.names[column.position], len(table)
    kind = identifier_kind(name)
    if column.is_word.any() and as_measurements(column) is None:
        return None if holds_dates(column) else _text_kind(column, kind, rows)
    numbers = column.numbers[np.isfinite(column.numbers)]
    if not len(numbers) or (has_fractions(numbers) and not _PLAIN_ID.fullmatch(name.casefold())):
        return None
    if kind and _is_gene(column, table):
        return None
    counts_rows = len(numbers) == rows > 5 and (np.diff(numbers) == 1).all()
    says_nothing = kind is None and not is_covariate(name)
    if counts_rows and (says_nothing or _COUNTER.match(name.casefold())):
        return "row"
    if kind and _enough(_distinct(column), rows, kind):
        return kind if name else "row"
    has_leading_zeros = column.text and any(re.match(r"0\d", level) for level in column.text.levels[:999])
    if has_leading_zeros:
        return "sample" if _distinct(column) >= min(max(FEWEST_IDS, rows / 2), 1000, rows) else None
    return _first_column_kind(numbers, table) if column.position == 0 else None


def _is_gene(column: Column, table: Table) -> bool:
    """Whether whole numbers under a name such as IDS or `row` are the reads of a gene."""
    if len(table.names) <= 100:
        return False
    if column.name == "IDS":
        return True
    if not column.name.isalpha() or column.position in (0, len(table.names) - 1):
        return False
    peers = Peers(table.numbers, table.names, {}, table.part_numbers())
    return column.name == "Ids" or bool(peers.follows_depth(column.position))


def _enough(distinct: int, rows: int, kind: str) -> bool:
    """An `id` with few values is a code for a category, such as a hospital or a type of admission."""
    if kind == "patient":
        fewest: float = FEWEST_PATIENTS
    elif kind == "sample":
        fewest = FEWEST_IDS
    else:
        fewest = min(max(FEWEST_IDS, rows / FEW_ROWS), 1000)
    return distinct >= min(fewest, rows)


def _text_kind(column: Column, kind: str | None, rows: int) -> str | None:
    levels, filled = column.cells.levels, np.count_nonzero(column.cells.codes >= 0)
    if kind and _enough(len(levels), rows, kind):
        return kind
    matches = [_NUMBERED.fullmatch(level) for level in levels[:999]]
    prefixes = Counter(match[1].casefold() for match in matches if match)
    numbered = max(prefixes.values(), default=0) > 0.9 * len(matches)
    if levels[0].upper().startswith("TCGA") or (numbered and len(levels) >= max(15, rows / 10)):
        return "sample" if _enough(len(levels), rows, "sample") else None
    if len(levels) >= min(FEWEST_IDS, max(rows, 4)) and len(levels) > 0.7 * filled:
        return "sample" if column.position == 0 and filled > 0.9 * rows else "text"
    return None


def _first_column_kind(numbers: np.ndarray, table: Table) -> str | None:
    """Distinct whole numbers alone make no identifier: they must count the rows, or dwarf the rest."""
    rows, distinct = len(table), np.unique(numbers)
    if rows < 2 * FEWEST_IDS or len(distinct) < 0.8 * rows:
        return None
    if len(distinct) == rows and distinct[0] in (0, 1) and distinct[-1] - distinct[0] == rows - 1:
        return "row"
    if table.has_header and table.names[0] not in _MADE_UP_NAMES:
        return None
    if (np.diff(numbers) > 0).all() and distinct[-1] < 2 * rows:
        return "row"
    others = np.nan_to_num(np.abs(table.numbers[:1000, 1:1000]))
    return "sample" if distinct[0] >= 1000 and np.median(numbers) > 20 * others.max(initial=0) else None


# The patient within an ID


def by_pattern(ids: Text, pattern: str) -> Text:
    """`ids` cut to the first group of `pattern`, or to its whole match. IDs that do not match stay whole."""
    compiled = re.compile(pattern)
    matches = [compiled.search(level) for level in ids.levels]
    if not any(matches):
        raise UserError(
            f"`--group-pattern {pattern!r}` matches none of the IDs, such as {listing(ids.levels[:3])}."
        )
    group = 1 if compiled.groups else 0
    parts = [match[group] if match else None for match in matches]
    return ids.renamed([part or level for part, level in zip(parts, ids.levels, strict=True)])


def by_convention(ids: Text, *, endings: bool) -> tuple[np.ndarray, str]:
    """(n,) keys, equal for one patient, and the convention: "tcga", "ending" or "same_id"."""
    spelt = pa.array(ids.levels, pa.string())
    levels = pc.utf8_upper(spelt)
    if _share_matching(levels, _TCGA):
        return _keys(ids, pc.replace_substring_regex(levels, _TCGA, r"\1-\2-\3")), "tcga"
    stems = levels
    if endings:
        stems = _without_ending(stems, _REPEAT_ENDING, least_share=0, most_rows=len(levels))
        stems = _without_ending(stems, _SHORT_ENDING, least_share=0.5, most_rows=FEW_ROWS)
        if not _share_matching(stems, _OTHER_PEOPLE):
            stems = _without_ending(stems, _WORD_ENDING, least_share=0, most_rows=FEW_ROWS)
    if stems is not levels:
        return _keys(ids, stems), "ending"
    return (ids.codes if levels.equals(spelt) else _keys(ids, levels)), "same_id"


def _without_ending(ids: pa.Array, ending: str, *, least_share: float, most_rows: int) -> pa.Array:
    """The stems of `ids`, if enough have the `ending` and the stems could be patients; else `ids` itself."""
    if _share_matching(ids, ending) <= least_share:
        return ids
    stems = pc.replace_substring_regex(ids, ending, r"\1")
    sizes = pc.value_counts(stems).field("counts").to_numpy()
    joins_some = FEWEST_STEMS <= len(sizes) < pc.count_distinct(ids).as_py()
    return stems if joins_some and sizes.max() <= most_rows else ids


def _share_matching(ids: pa.Array, pattern: str) -> float:
    return float(matching(ids[:: 1 + len(ids) // 1000], pattern).mean()) if len(ids) else 0.0


def _keys(ids: Text, levels: pa.Array) -> np.ndarray:
    return ids.spread(pc.dictionary_encode(levels).indices.to_numpy(), -1)
