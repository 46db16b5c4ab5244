"""Which samples come from one patient."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raymeta.data.identifiers import Identifier, is_patient_column
from raymeta.data.spelling import matching
from raymeta.data.table import Column, Table, Text
from raymeta.errors import UserError, listing

_TCGA = r"(?i)^(TCGA)[-._](\w\w)[-._]([a-z0-9]{4})([-._].*)?$"
# A number and then a short ending: 039A and 039B, P7_tumour and P7_normal, S3_rep1 and S3_rep2.
_STEM = r"(?i)^(.*\d)([-_. ]?[a-z]+|[-_. ](rep|r|v|visit|t|tp|day|d|week|w)[-_. ]?\d+)$"
MOST_PER_STEM = 6
FEWEST_STEMS = 8


class Patients(NamedTuple):
    codes: np.ndarray  # (n,)
    names: np.ndarray | None  # (n,) the text of the --group column, or of one named like a patient's ID
    notes: list[str]


def find_patients(
    table: Table, identifiers: list[Identifier], group: Column | None, pattern: str | None, rows: np.ndarray
) -> Patients:
    """The patients of `rows`, by the `group` column and by every identifier of samples or patients."""
    own = [each.column for each in identifiers if each.kind == "patient"]
    own += [column for column in table.annotations if is_patient_column(column)]
    others = [each.column for each in identifiers if each.kind == "sample"]
    others = others or [each.column for each in identifiers if each.kind == "other"][: not own]
    columns = {column.name: column for column in [*([group] if group else []), *own, *others]}
    if pattern is not None and not columns:
        raise UserError("--group-pattern needs sample IDs or a --group column to apply to.")
    codes, notes = np.arange(len(rows)), []
    for place, column in enumerate(columns.values()):
        ids = column.cells.take(rows)
        if pattern is not None and place == 0:
            patients, how = _by_pattern(ids, pattern), "with the same match of --group-pattern in"
        else:
            patients, how = _by_convention(ids, stems=pattern is None and (group is None or place == 0))
        merged = merge(codes, patients.codes)
        if merged.max() == codes.max():
            continue
        if place and np.bincount(merged).max() > len(rows) / 2 >= np.bincount(codes).max():
            notes.append(f"Repeats in {column.name!r} were not grouped: they would join most rows into one.")
            continue
        codes = merged
        notes.append(f"Samples {how} {column.name!r} are one patient: {codes.max() + 1:,} patients.")
    if group and codes.max() + 1 == len(rows) > 1:
        notes.append(
            f"No value of {group.name!r} repeats. If a part of it names the patient, use --group-pattern."
        )
    named = group or (own[0] if own else None)
    names = named.cells.spread(named.cells.levels, "")[rows].astype(str) if named else None
    return Patients(codes, names, notes)


def _by_pattern(ids: Text, pattern: str) -> Text:
    matches = [re.search(pattern, level) for level in ids.levels]
    if not any(matches):
        raise UserError(
            f"--group-pattern {pattern!r} matches none of the IDs, such as {listing(ids.levels[:3])}."
        )
    pairs = zip(matches, ids.levels, strict=True)
    return ids.renamed(
        [match[min(1, match.re.groups)] or level if match else level for match, level in pairs]
    )


def _by_convention(ids: Text, *, stems: bool) -> tuple[Text, str]:
    levels = pc.utf8_upper(pa.array(ids.levels, pa.string()))
    if matching(levels[:1000], _TCGA).any():
        return _renamed(
            ids, pc.replace_substring_regex(levels, _TCGA, r"\1-\2-\3")
        ), "with one TCGA participant in"
    same = _renamed(ids, levels)
    if stems and same.counts().max(initial=0) == 1 and matching(levels[:1000], _STEM).mean() > 0.5:
        paired = _renamed(ids, pc.replace_substring_regex(levels, _STEM, r"\1"))
        sizes = paired.counts()
        if (
            len(sizes) >= FEWEST_STEMS
            and sizes.max() <= MOST_PER_STEM
            and sizes[sizes > 1].sum() >= sizes.sum() / 4
        ):
            pair = ids.levels[ids.codes[paired.codes == sizes.argmax()][:2]]
            return paired, f"that differ only in the ending ({listing(pair)}) of"
    return same, "with the same"


def _renamed(ids: Text, levels: pa.Array) -> Text:
    encoded = pc.dictionary_encode(levels)
    return Text(ids.spread(encoded.indices.to_numpy(), -1), np.empty(len(encoded.dictionary), dtype=object))


def merge(groups: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """`groups` (n,), joined wherever rows share a key that is not -1, and numbered by first appearance."""
    keys = pd.factorize(np.where(keys < 0, -1 - np.arange(len(keys)), keys))[0]
    if keys.max() + 1 == len(keys):
        return groups
    if groups.max() + 1 == len(groups):
        return keys
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = 2 * len(groups)
    links = coo_array((np.ones(len(groups), dtype=bool), (groups, keys + len(groups))), shape=(size, size))
    return pd.factorize(connected_components(links, directed=False)[1][groups])[0]
