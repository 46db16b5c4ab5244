"""Tables that a known program wrote, which say in their header what each column is."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from raymeta.data.names import count_found, match_names
from raymeta.data.options import DataOptions
from raymeta.errors import UserError, listing, unknown_name
from raymeta.reading.joins.spellings import file_stems
from raymeta.reading.spelling import are_counts, has_fractions
from raymeta.reading.table import Column, Table
from raymeta.wording import counted

_MOTHUR = re.compile(r"label\tgroup\tnum[a-z]+", re.IGNORECASE)  # numOtus, numASVs, numPhylos
_FEATURE_COUNTS = ["Geneid", "Chr", "Start", "End", "Strand", "Length"]

# MaxQuant's quantities, the best first. In a column's name, R puts a dot for each space and slash.
_INTENSITIES = ("LFQ intensity", "Reporter intensity corrected", "Intensity", "iBAQ")
_QUANTITIES = (*_INTENSITIES, "Ratio H/L normalized", "Ratio M/L normalized", "Ratio H/M normalized")
_QUANTITY = re.compile(rf"({re.sub('[ /]', '[ ./]', '|'.join(_QUANTITIES))})[ .](?!peptides$)(.+)")
_SILAC_CHANNEL = re.compile(r"(?P<channel>[LMH])[ .](?P<experiment>.+)")
_PROTEIN_NAMES = ("Protein IDs", "Majority protein IDs")
_PROTEIN_FLAGS = ("Reverse", "Decoy", "Potential contaminant", "Contaminant", "Only identified by site")
LARGEST_LOGARITHM = 1000


def read_program_output(table: Table, options: DataOptions) -> Table | None:
    """`table` with samples as rows, if featureCounts, mothur or MaxQuant wrote it."""
    if _MOTHUR.fullmatch("\t".join(table.names[:3])):
        return _mothur(table, options.sheet)
    if options.orientation == "samples-in-rows":
        return None
    if table.names[: len(_FEATURE_COUNTS)] == _FEATURE_COUNTS:
        return _feature_counts(table)
    return _maxquant(table, options.values) if is_maxquant(table) else None


def is_maxquant(table: Table) -> bool:
    return any(map(_QUANTITY.match, table.names)) and count_found(_PROTEIN_NAMES, table.names[:20]) > 0


def _feature_counts(table: Table) -> Table | None:
    numeric = np.flatnonzero(table.numeric_columns()).tolist()
    samples = [position for position in numeric if position >= len(_FEATURE_COUNTS)]
    if not samples:
        return None
    stems = file_stems([table.names[position] for position in samples])
    table = table.turned(samples, [table.column(0)])
    if len(set(stems)) == len(stems):
        table.ids = Column.of_text("sample", stems)
    # The same columns often head values that were normalised afterwards.
    if are_counts(table.numbers):
        table.measure = "counts"
    table.decide(
        "layout", "featurecounts", "This is a table of featureCounts, with a column for each sample."
    )
    return table


def _mothur(table: Table, label: str | None) -> Table:
    """A shared file repeats its samples for each `label`, the distance at which reads were clustered."""
    labels = table.column(0).cells
    if label is not None and label not in labels.levels:
        raise unknown_name("label", label, labels.levels)
    code = labels.codes[0] if label is None else labels.levels.tolist().index(label)
    table = table.take(np.flatnonzero(labels.codes == code))
    table = replace(
        table.without(range(3)),
        oriented=True,
        ids=table.column(1).as_annotation(),
        dropped=dict.fromkeys([table.names[0], table.names[2]], "mothur's description of the table"),
        measure=None if has_fractions(table.numbers[:, 3:]) else "counts",
    )
    several = len(labels.levels) > 1
    table.decide(
        "layout",
        "mothur",
        "This is a shared file of mothur, in which 'Group' names the samples.",
        evidence=f"Of its {len(labels.levels)} labels, {labels.levels[code]!r} was read." if several else "",
        option="sheet" if several else None,
    )
    return table


def _maxquant(table: Table, wanted: str | None) -> Table:
    quantity, columns = _quantity_columns(table, wanted)
    totals = _totals(list(columns.values()), is_tmt=quantity.startswith("Reporter"))
    samples = {position: name for position, name in columns.items() if name not in totals}
    proteins = next(filter(None, map(table.lookup, _PROTEIN_NAMES)))
    is_false = _false_proteins(table, proteins)
    kept = np.flatnonzero(~is_false)

    turned = table.take(kept).turned(list(samples), [proteins.take(kept)])
    turned.ids = Column.of_text("sample", list(samples.values()))
    turned.dropped = {}
    if quantity in _INTENSITIES and np.nanmax(turned.numbers, initial=0) > LARGEST_LOGARITHM:
        turned.measure = "intensities"
    left_out = int(is_false.sum())
    turned.decide(
        "layout",
        "maxquant",
        f"This is MaxQuant's table of proteins. Its {quantity!r} columns were read, without "
        f"{counted(left_out, 'row')} of decoys, contaminants and proteins identified only by site.",
        option="values",
        details={"quantity": quantity, "left_out": left_out},
    )
    if sums := [table.names[position] for position in columns if position not in samples]:
        turned.decide("layout", "totals", f"{listing(sums, 4)} add up other columns, and are no samples.")
    return turned


def _quantity_columns(table: Table, wanted: str | None) -> tuple[str, dict[int, str]]:
    """The `wanted` quantity, or else the best; and the sample of each of its columns, by position."""
    columns: dict[str, dict[int, str]] = defaultdict(dict)
    for position, name in enumerate(table.names):
        if found := _QUANTITY.fullmatch(name):
            [[index]] = match_names([found[1]], _QUANTITIES)
            columns[_QUANTITIES[index]][position] = found[2]
    known = sorted(columns, key=_QUANTITIES.index)
    [matches] = match_names([wanted or known[0]], known)
    if not matches:
        raise UserError(f"`--values`: {unknown_name('quantity', wanted, known)}")
    quantity = known[matches[0]]
    return quantity, columns[quantity]


def _totals(samples: list[str], *, is_tmt: bool) -> set[str]:
    """Those of the `samples` that add up others."""
    if is_tmt:  # beside `1 A` and `1 B`, the column `1` is their sum
        numbered = {name for name in samples if name.isdecimal()}
        return numbered if numbered != set(samples) else set()
    # With SILAC, `A`, `B`, `L` and `H` are sums of `L A`, `H A`, `L B` and `H B`.
    channels_of: dict[str, set[str]] = defaultdict(set)
    for found in filter(None, map(_SILAC_CHANNEL.fullmatch, samples)):
        channels_of[found["experiment"]].add(found["channel"])
    totals = set()
    for experiment, channels in channels_of.items():
        if len(channels) > 1:
            totals |= {experiment, *channels}
    return totals


def _false_proteins(table: Table, proteins: Column) -> np.ndarray:
    """(n,): which rows are decoys, contaminants or proteins identified only by site."""
    is_false = np.array([name.startswith(("REV__", "CON__")) for name in proteins.cells.strings()])
    for flag in filter(None, map(table.lookup, _PROTEIN_FLAGS)):
        is_false |= flag.cells.strings() == "+"
    return is_false
