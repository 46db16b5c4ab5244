"""The assays in one table, such as read counts that were pasted beside logged proteins.

Each needs a transform of its own. Only a clear difference splits a table, and the order of its columns and
the outcome have no say.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raymeta.data.blocks import qualified
from raymeta.reading.features import Features
from raymeta.reading.inference.assay import WIDE, assay_candidates, kind_of
from raymeta.reading.inference.association import rank_correlation
from raymeta.reading.table import Part

MOST_ROWS, MOST_FAMILIES = 100, 8  # that are looked at
FEWEST_ROWS = 10
FEWEST_COLUMNS = 10  # of measurements beside counts. Any other assay is `WIDE`
UNCLEAR = 0.1  # the columns that may fit neither side, as a share of the smaller side
CENTRED = 0.1  # the share of negative values in a column that was centred
LARGEST_GENE_FAMILY = 0.2  # of the columns, as ZNF or IGHV
ONE_LIBRARY = 0.6  # the correlation of the totals of two sets of counts, from which they share a depth


class Origin(NamedTuple):
    """A table, or one of the assays in it."""

    name: str
    columns: np.ndarray  # (p,) bool
    part: Part  # the table
    evidence: str = ""  # why it is an assay of its own, if it shares the table


class _Columns(NamedTuple):
    places: np.ndarray  # among the features
    names: pa.Array
    values: np.ndarray  # some rows, with 0 for a missing value

    def take(self, chosen: np.ndarray) -> "_Columns":
        return _Columns(self.places[chosen], self.names.filter(chosen), self.values[:, chosen])

    def prefixes(self) -> np.ndarray:
        """The letters that each name starts with, and the mark after them."""
        found = pc.extract_regex(self.names, r"^(?P<prefix>\pL*[-_.: ]?)")
        return np.asarray(pc.struct_field(found, 0))

    def depths(self) -> np.ndarray:
        return np.asarray(np.sqrt(np.abs(self.values)).sum(axis=1))


def split_into_assays(features: Features, whole: Origin) -> list[Origin]:
    """The assays of a table, the widest first, and then its other columns; or else the `whole`."""
    places = np.flatnonzero(assay_candidates(features, whole.columns))
    rows = np.flatnonzero(whole.part.present)
    if len(places) < WIDE + FEWEST_COLUMNS or len(rows) < FEWEST_ROWS:
        return [whole]
    values = features.values[rows[:: 1 + len(rows) // MOST_ROWS]].take(places, axis=1).astype(np.float32)
    values[np.isnan(values)] = 0
    names = pa.array([features.names[place].removeprefix(qualified(whole.name, "")) for place in places])
    varying = _Columns(places, names, values).take(values.min(axis=0) < values.max(axis=0))
    assays = sorted(
        _split(varying, ""), key=lambda assay: (-len(assay[0].places), pc.min(assay[0].names).as_py())
    )
    if len(assays) == 1:
        return [whole]

    numbers = np.arange(len(features.names))
    origins = [
        Origin(_name(assay, number), np.isin(numbers, assay.places), whole.part, evidence)
        for number, (assay, evidence) in enumerate(assays, 1)
    ]
    origins[0].columns[np.setdiff1d(places, varying.places)] = True
    others = whole.columns & ~np.isin(numbers, places)
    if others.any():
        origins.append(Origin("clinical", others, whole.part))
    return origins


def _name(assay: _Columns, number: int) -> str:
    if _share_of_mirnas(assay) > 1 - UNCLEAR:
        return "miRNA"
    shares = pd.Series(assay.prefixes()).str.rstrip("-_.: ").value_counts(normalize=True)
    is_shared = shares.iloc[0] > 0.8 and len(shares.index[0]) > 1
    return str(shares.index[0]) if is_shared else f"assay{number}"


def _split(columns: _Columns, evidence: str) -> list[tuple[_Columns, str]]:
    """Each assay, with what set it apart last."""
    if len(columns.places) >= WIDE + FEWEST_COLUMNS:
        for side, why in _differences(columns):
            return _split(columns.take(side), why) + _split(columns.take(~side), why)
    return [(columns, evidence)]


def _differences(columns: _Columns) -> Iterator[tuple[np.ndarray, str]]:
    """Ways to part the columns into two assays, the surest first."""
    values = columns.values
    is_whole = (values == np.rint(values)).all(axis=0)
    is_mixed = WIDE <= is_whole.sum() <= len(is_whole) - FEWEST_COLUMNS
    if is_mixed and _are_unrelated(columns.take(is_whole), columns.take(~is_whole)):
        yield is_whole, "Some columns hold counts, and others do not."

    negative = np.mean(values < 0, axis=0)
    traits = None
    for family, has_prefix in _families(columns):
        traits = traits or [negative, *_scale_and_shape(values)]
        if any(_separates(trait, family) for trait in traits):
            yield family, "Their names and their values differ from those of the other columns."
        elif _share_of_mirnas(columns.take(family)) - _share_of_mirnas(columns.take(~family)) > 1 - UNCLEAR:
            yield family, "Some columns are microRNAs, and others are not."
        elif has_prefix and is_whole.mean() > 0.9 and _are_two_libraries(columns, family):
            yield family, "Their names and their sequencing depths differ from those of the other columns."

    is_centred = negative >= CENTRED
    between = int(np.count_nonzero((negative > 0) & ~is_centred))
    is_clear = _is_wide_on_both_sides(is_centred) and _are_few(between, is_centred)
    if is_clear and 0.3 < np.median(negative[is_centred]) < 0.7:
        yield negative > 0, "Some columns are centred on zero, and others are never negative."


def _is_wide_on_both_sides(side: np.ndarray) -> bool:
    return WIDE <= int(np.count_nonzero(side)) <= len(side) - WIDE


def _are_few(count: int, side: np.ndarray) -> bool:
    return bool(count <= UNCLEAR * min(side.sum(), (~side).sum()))


def _families(columns: _Columns) -> Iterator[tuple[np.ndarray, bool]]:
    """Sets of columns that are named alike; and whether by a prefix, which says more than a style does."""
    codes, prefixes = pd.factorize(columns.prefixes(), sort=True)
    for code in np.argsort(-np.bincount(codes), kind="stable")[:MOST_FAMILIES]:
        family = codes == code
        could_be_genes = prefixes[code].isalpha() and family.mean() < LARGEST_GENE_FAMILY
        if _is_wide_on_both_sides(family) and not could_be_genes:
            yield family, True
    for style in (pc.utf8_is_upper(columns.names), pc.match_substring(columns.names, "_")):
        if _is_wide_on_both_sides(np.asarray(style)):
            yield np.asarray(style), False


def _scale_and_shape(values: np.ndarray) -> list[np.ndarray]:
    size = np.abs(values).mean(axis=0)
    return [size, values.std(axis=0) / size]


def _separates(trait: np.ndarray, side: np.ndarray) -> bool:
    """Whether one threshold on `trait` tells the `side` from the other columns."""
    order = np.argsort(trait)
    ordered = side[order]
    # The errors if the side lies above each place, where the trait steps up.
    errors = np.cumsum(ordered) + (~ordered).sum() - np.cumsum(~ordered)
    errors = errors[:-1][np.diff(trait[order]) > 0]
    return bool(len(errors)) and _are_few(min(errors.min(), len(side) - errors.max()), side)


def _share_of_mirnas(columns: _Columns) -> float:
    """Genes such as MIR21 and Mir21 are none."""
    return float(np.mean(pc.match_substring_regex(columns.names, r"(mi[rR]|let)[-_.]?\d")))


def _are_unrelated(whole: _Columns, fractional: _Columns) -> bool:
    """Whether genotypes or reads lie beside something else. Estimated counts are whole in some genes only."""
    is_wide = len(fractional.places) >= WIDE
    is_continuous = bool(np.mean(fractional.values % 1 != 0) > 0.8)
    if whole.values.max() <= 2:
        return is_wide and is_continuous
    if not (is_wide or is_continuous) or kind_of(whole.values) != "counts":
        return False
    is_signed = bool(np.mean(fractional.values < 0) > CENTRED)
    return is_signed or not (_share_depth(whole, fractional) or kind_of(fractional.values) == "counts")


def _are_two_libraries(columns: _Columns, family: np.ndarray) -> bool:
    sides = columns.take(family), columns.take(~family)
    if _share_depth(*sides) or all(kind_of(side.values) != "counts" for side in sides):
        return False
    return any(map(_has_depth, sides))


def _has_depth(columns: _Columns) -> bool:
    every_other = np.asarray(pc.rank(columns.names)) % 2 == 0
    return _share_depth(columns.take(every_other), columns.take(~every_other))


def _share_depth(one: _Columns, other: _Columns) -> bool:
    return rank_correlation(one.depths(), other.depths()) >= ONE_LIBRARY
