"""The columns of a table to one matrix of features."""

from dataclasses import dataclass, field
from itertools import chain, count

import numpy as np

from raymeta.data.names import make_unique
from raymeta.errors import UserError, listing
from raymeta.moments import count_missing, row_chunks
from raymeta.reading.kinds import Measurements, as_categories, as_measurements, holds_dates
from raymeta.reading.roles import Roles
from raymeta.reading.spelling import has_fractions
from raymeta.reading.table import Column, Table, Text
from raymeta.reading.vocabulary import identifier_kind, is_date, named_like
from raymeta.wording import counted

NARROW = 2000  # columns; among more, one named like a date is a gene
# Totals that HTSeq and STAR write among the genes.
_HTSEQ = ("__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique")
_TALLIES = (*_HTSEQ, "N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous")


@dataclass(eq=False)
class Features:
    values: np.ndarray  # (n, p)
    names: list[str]
    positions: list[int]  # in the table; -1 for an annotation
    tables: np.ndarray  # (p,) which of the table's parts each is in; for an annotation, one past the last
    declared: np.ndarray  # (p,) which are of a table whose format says that it holds one assay
    categories: dict[int, list[str]] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    vouched: list[int] = field(default_factory=list)  # named by --keep or --allow
    keep: list[int] = field(default_factory=list)

    def own_numbers(self) -> np.ndarray:
        """(p,): which are columns of numbers in the file itself, and so could be an assay."""
        columns = np.array(self.positions) >= 0
        columns[list(self.categories)] = False
        return columns


def build_features(table: Table, rows: np.ndarray, roles: Roles, guesses: dict[int, str]) -> Features:
    """Every usable column of `table`, followed by the annotations that the user vouches for.

    `table` has only those `rows` of the columns in `roles`. `guesses` maps the position of a column to why it
    seems to be no feature, which the user can overrule.
    """
    names = table.unique_names()
    overruled = {column.position for column in roles.vouched}
    reasons = _unusable(table)
    reasons |= {position: why for position, why in guesses.items() if position not in overruled}
    reasons |= roles.excluded
    reasons.pop(-1, None)
    positions = [position for position in range(len(names)) if position not in reasons]
    annotations = [column.take(rows) for column in roles.vouched if column.position < 0]
    if not positions and not annotations:
        raise UserError(
            "No column is left to be a feature. Check the separator, `--drop` and `--orientation`."
        )
    own_names = [names[position] for position in positions]
    tables = np.append(table.part_numbers()[positions], np.full(len(annotations), len(table.parts)))
    features = Features(
        np.take(table.numbers, positions + [0] * len(annotations), axis=1),
        make_unique(own_names + [column.name for column in annotations]) if annotations else own_names,
        positions + [-1] * len(annotations),
        tables,
        np.isin(tables, [number for number, part in enumerate(table.parts) if part.measure]),
        dropped={names[position]: reason for position, reason in sorted(reasons.items()) if reason},
    )
    features.vouched = _find_vouched(roles, positions, features.dropped)
    features.keep = features.vouched[: len(roles.keep)]

    # Only the columns that hold more than plain numbers need to be read one by one.
    wordy = table.text.keys() | table.nominal
    own = ((index, table.column(position)) for index, position in enumerate(positions) if position in wordy)
    slips: dict[str, Measurements] = {}
    for index, column in chain(own, enumerate(annotations, len(positions))):
        read = _read(column, column.position in table.nominal)
        if isinstance(read, Text):
            features.values[:, index] = np.where(read.codes < 0, np.nan, read.codes)
            features.categories[index] = read.levels.tolist()
        else:
            features.values[:, index] = read.numbers
            slips[features.names[index]] = read
    features.notes = [*describe_slips(slips), *clear_infinities(features.values)]
    renamed = [names[each] for each in positions if table.names[each] not in ("", names[each])]
    if renamed:
        features.notes.append(f"Columns that repeat a name stay apart, as {listing(renamed, 3)}.")
    return features


def _find_vouched(roles: Roles, positions: list[int], dropped: dict[str, str]) -> list[int]:
    """Where the columns that the user vouches for are among the features. Those of `--keep` come first."""
    annotations = count(len(positions))
    found = []
    for column in roles.vouched:
        if column.position < 0:
            found.append(next(annotations))
        elif column.position in positions:
            found.append(positions.index(column.position))
        else:
            option = "keep" if len(found) < len(roles.keep) else "allow"
            reason = dropped.get(column.name, "no values")
            raise UserError(
                f"`--{option} {column.name!r}` cannot be a feature: it holds {reason}. Remove the option."
            )
    return found


def _unusable(table: Table) -> dict[int, str]:
    """Position -> reason; no reason for a column with neither name nor cells."""
    filled = len(table) - count_missing(table.numbers)
    reasons = {}
    for position, text in table.text.items():
        filled[position] = max(filled[position], np.count_nonzero(text.codes >= 0))
        if len(text.levels) and not text.levels[0].isalpha() and holds_dates(table.column(position)):
            reasons[position] = "dates"
        elif len(text.levels) == 1 and (text.codes == 0).all() and np.isnan(table.numbers[0, position]):
            reasons[position] = "the same text in every row"
    for columns in (part.columns for part in table.parts if len(part.columns) < NARROW):
        for place in named_like(table.names[columns.start : columns.stop], "date|dob|timestamp"):
            position = columns[place]
            if is_date(table.names[position]) and np.fmin.reduce(table.numbers[:, position]) > 9999:
                reasons[position] = "dates"  # as a spreadsheet counts them
    for position, (name, cells) in enumerate(zip(table.names, filled.tolist(), strict=True)):
        if not cells:
            reasons[position] = "no values" if name else ""
        elif not name and cells < len(table) / 2:
            reasons[position] = "no name and few values"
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
    strays = {name: read.strays for name, read in columns.items() if read.strays}
    if strays:
        words = dict.fromkeys(word for words in strays.values() for word in words)
        notes.append(
            f"Words among the numbers of {listing(strays, 5)} count as missing: {listing(words, 5)}."
        )
    decorated = [name for name, read in columns.items() if read.decorated]
    if decorated:
        example = columns[decorated[0]].decorated[0]
        notes.append(f"In {listing(decorated, 5)}, cells such as {example!r} count as their number.")
    return notes


def clear_infinities(values: np.ndarray) -> list[str]:
    """Make infinite values missing, in place, and say so. Every NaN gets the same bits, for hashing."""
    infinite = 0
    for rows in row_chunks(values):
        chunk = values[rows]
        finite = np.abs(chunk) <= np.finfo(np.float32).max
        if not finite.all():
            infinite += int(np.count_nonzero(~finite & ~np.isnan(chunk)))
            chunk[~finite] = np.nan
    return [f"Treated {counted(infinite, 'infinite value')} as missing."] if infinite else []
