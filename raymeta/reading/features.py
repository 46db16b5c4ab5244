"""The columns of a table to one matrix of features."""

from dataclasses import dataclass, field

import numpy as np

from raymeta.data.names import make_unique
from raymeta.errors import UserError, listing
from raymeta.moments import count_missing, row_chunks
from raymeta.reading.kinds import Measurements, as_categories, as_measurements, holds_dates
from raymeta.reading.spelling import has_fractions
from raymeta.reading.table import Column, Table, Text
from raymeta.reading.vocabulary import identifier_kind, is_date
from raymeta.wording import counted

NARROW = 2000
# Totals that HTSeq and STAR write among the genes.
_HTSEQ = ("__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique")
_TALLIES = (*_HTSEQ, "N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous")


@dataclass(eq=False)
class Features:
    values: np.ndarray  # (n, p)
    names: list[str]
    positions: list[int]  # in the table; -1 for an annotation
    categories: dict[int, list[str]] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def own_numbers(self) -> np.ndarray:
        """(p,): which are columns of numbers in the file itself, and so could be an assay."""
        columns = np.array(self.positions) >= 0
        columns[list(self.categories)] = False
        return columns


def build_features(table: Table, excluded: dict[int, str], annotations: list[Column]) -> Features:
    """Every usable column that is not `excluded` (position -> reason), followed by `annotations`."""
    names = table.unique_names()
    reasons = {**_unusable(table), **excluded}
    positions = [position for position in range(len(names)) if position not in reasons]
    if not positions and not annotations:
        raise UserError(
            "No column is left to be a feature. Check the separator, `--drop` and `--orientation`."
        )
    features = Features(
        np.take(table.numbers, positions + [0] * len(annotations), axis=1),
        make_unique([names[position] for position in positions] + [column.name for column in annotations]),
        positions + [-1] * len(annotations),
        dropped={names[position]: reason for position, reason in sorted(reasons.items()) if reason},
    )
    slips: dict[str, Measurements] = {}
    for index, position in enumerate(features.positions):
        if position >= 0 and position not in table.text and position not in table.nominal:
            continue
        column = table.column(position) if position >= 0 else annotations[index - len(positions)]
        read = _read(column, position in table.nominal)
        if isinstance(read, Text):
            features.values[:, index] = np.where(read.codes < 0, np.nan, read.codes)
            features.categories[index] = read.levels.tolist()
        else:
            features.values[:, index] = read.numbers
            slips[features.names[index]] = read
    features.notes = [*describe_slips(slips), *clear_infinities(features.values)]
    if renamed := [names[each] for each in positions if table.names[each] not in ("", names[each])]:
        features.notes.append(f"Columns that repeat a name stay apart, as {listing(renamed, 3)}.")
    return features


def _unusable(table: Table) -> dict[int, str]:
    """Position -> reason; no reason for a column with neither name nor cells."""
    filled, reasons = len(table) - count_missing(table.numbers), {}
    for position, text in table.text.items():
        filled[position] = max(filled[position], np.count_nonzero(text.codes >= 0))
        if len(text.levels) and not text.levels[0].isalpha() and holds_dates(table.column(position)):
            reasons[position] = "dates"
        elif len(text.levels) == 1 and (text.codes == 0).all() and np.isnan(table.numbers[0, position]):
            reasons[position] = "the same text in every row"
    for position, (name, count) in enumerate(zip(table.names, filled.tolist(), strict=True)):
        if not count:
            reasons[position] = "no values" if name else ""
        elif not name and count < len(table) / 2:
            reasons[position] = "no name and few values"
        elif (
            len(table.names) < NARROW and is_date(name) and np.fmin.reduce(table.numbers[:, position]) > 9999
        ):
            reasons[position] = "dates"  # as a spreadsheet counts them
        elif name in _TALLIES:
            reasons[position] = "a total of unassigned reads"
    return reasons


def _read(column: Column, nominal: bool) -> Text | Measurements:
    """Numbers under a name such as `admission_type_id` are codes, with no order."""
    coded = identifier_kind(column.name) == "other" and not has_fractions(column.numbers)
    measured = None if nominal or coded else as_measurements(column)
    return as_categories(column) if measured is None else measured


def describe_slips(columns: dict[str, Measurements]) -> list[str]:
    """What was made of the words in columns of numbers."""
    notes = []
    if strays := {name: read.strays for name, read in columns.items() if read.strays}:
        words = dict.fromkeys(word for words in strays.values() for word in words)
        notes.append(
            f"Words among the numbers of {listing(strays, 5)} count as missing: {listing(words, 5)}."
        )
    if decorated := {name: read.decorated[0] for name, read in columns.items() if read.decorated}:
        example = next(iter(decorated.values()))
        notes.append(f"In {listing(decorated, 5)}, cells such as {example!r} count as their number.")
    return notes


def clear_infinities(values: np.ndarray) -> list[str]:
    """Make infinite values missing, in place, and say so. Every NaN gets the same bits, for hashing."""
    count = 0
    for rows in row_chunks(values):
        chunk = values[rows]
        if not (finite := np.abs(chunk) <= np.finfo(np.float32).max).all():
            count += int(np.count_nonzero(~finite & ~np.isnan(chunk)))
            chunk[~finite] = np.nan
    return [f"Treated {counted(count, 'infinite value')} as missing."] if count else []
