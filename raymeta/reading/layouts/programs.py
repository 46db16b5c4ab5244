"""Tables that a known program wrote, which say in their header what each column is."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from raymeta.data.names import match_names
from raymeta.data.options import DataOptions
from raymeta.errors import UserError, listing, unknown_name
from raymeta.reading.joins.spellings import file_stems
from raymeta.reading.spelling import has_fractions
from raymeta.reading.table import Column, Table
from raymeta.reading.tidy import numeric_columns
from raymeta.wording import counted

_MOTHUR = re.compile(r"label\tgroup\tnum[a-z]+", re.IGNORECASE)  # numOtus, numASVs, numPhylos
_FEATURE_COUNTS = ["Geneid", "Chr", "Start", "End", "Strand", "Length"]
_INTENSITIES = ("LFQ intensity", "Reporter intensity corrected", "Intensity", "iBAQ")  # the best first
_QUANTITIES = (*_INTENSITIES, "Ratio H/L normalized", "Ratio M/L normalized", "Ratio H/M normalized")
# R puts a dot for each space and slash.
_QUANTITY = re.compile(rf"({re.sub('[ /]', '[ ./]', '|'.join(_QUANTITIES))})[ .](?!peptides$)(.+)")
_SILAC_CHANNEL = re.compile(r"([LMH])(?:[ .](.+))?")
_PROTEIN_NAMES = ("Protein IDs", "Majority protein IDs")
_PROTEIN_FLAGS = ("Reverse", "Decoy", "Potential contaminant", "Contaminant", "Only identified by site")


def read_program_output(table: Table, options: DataOptions) -> Table | None:
    """`table` with samples as rows, if featureCounts, mothur or MaxQuant wrote it."""
    if _MOTHUR.fullmatch("\t".join(table.names[:3])):
        return _mothur(table, options.sheet)
    if options.orientation == "samples-in-rows":
        return None
    if table.names[:6] == _FEATURE_COUNTS:
        return _feature_counts(table)
    return _maxquant(table, options.values) if is_maxquant(table) else None


def is_maxquant(table: Table) -> bool:
    return any(match_names(_PROTEIN_NAMES, table.names[:20])) and any(map(_QUANTITY.match, table.names))


def _feature_counts(table: Table) -> Table | None:
    samples = [position for position in np.flatnonzero(numeric_columns(table)).tolist() if position >= 6]
    if not samples:
        return None
    stems = file_stems([table.names[each] for each in samples])
    table = table.turned(samples, [table.column(0)])
    if len(set(stems)) == len(stems):
        table.ids = Column.of_text("sample", stems)
    # The same columns often head values that were normalised afterwards.
    if not (has_fractions(table.numbers) or (table.numbers < 0).any()):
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
        table.select(range(3, len(table.names))),
        oriented=True,
        ids=replace(table.column(1), position=-1),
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


def _maxquant(table: Table, quantity: str | None) -> Table:
    columns: dict[str, dict[int, str]] = defaultdict(dict)  # quantity -> position -> sample
    for position, name in enumerate(table.names):
        if found := _QUANTITY.fullmatch(name):
            [[index]] = match_names([found[1]], _QUANTITIES)
            columns[_QUANTITIES[index]][position] = found[2]
    known = sorted(columns, key=_QUANTITIES.index)
    [chosen] = match_names([quantity or known[0]], known)
    if not chosen:
        raise UserError(f"`--values`: {unknown_name('quantity', quantity, known)}")
    quantity = known[chosen[0]]
    is_tmt = quantity.startswith("Reporter")
    samples = (
        _channels_of_experiments(columns[quantity]) if is_tmt else _without_silac_totals(columns[quantity])
    )
    proteins = next(filter(None, map(table.lookup, _PROTEIN_NAMES)))
    ids = proteins.cells
    false = ids.spread(np.array([each.startswith(("REV__", "CON__")) for each in ids.levels], bool), False)
    for flag in filter(None, map(table.lookup, _PROTEIN_FLAGS)):
        false |= flag.cells.spread(flag.cells.levels == "+", False)
    kept = np.flatnonzero(~false)
    turned = table.take(kept).turned(list(samples), [proteins.take(kept)])
    turned.ids, turned.dropped = Column.of_text("sample", list(samples.values())), {}
    if quantity in _INTENSITIES and np.nanmax(turned.numbers, initial=0) > 1000:  # or else they were logged
        turned.measure = "intensities"
    turned.decide(
        "layout",
        "maxquant",
        f"This is MaxQuant's table of proteins. Its {quantity!r} columns were read, without "
        f"{counted(int(false.sum()), 'row')} of decoys, contaminants and proteins identified only by site.",
        option="values",
        details={"quantity": quantity, "left_out": int(false.sum())},
    )
    totals = [table.names[position] for position in columns[quantity] if position not in samples]
    if totals:
        turned.decide("layout", "totals", f"{listing(totals, 4)} add up other columns, and are no samples.")
    return turned


def _without_silac_totals(samples: dict[int, str]) -> dict[int, str]:
    """Beside `L A`, `H A`, `L B` and `H B`, the columns `A`, `B`, `L` and `H` are their sums."""
    channels_of: dict[str, set[str]] = defaultdict(set)
    for channel in filter(None, map(_SILAC_CHANNEL.fullmatch, samples.values())):
        if channel[2]:
            channels_of[channel[2]].add(channel[1])
    experiments = {name for name, channels in channels_of.items() if len(channels) > 1}
    totals = experiments.union(*(channels_of[name] for name in experiments))
    return {position: name for position, name in samples.items() if name not in totals}


def _channels_of_experiments(samples: dict[int, str]) -> dict[int, str]:
    """Beside `1 A` and `1 B`, the column `1` is their sum."""
    return {position: name for position, name in samples.items() if not name.isdecimal()} or samples
