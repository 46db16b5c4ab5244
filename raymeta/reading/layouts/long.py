"""Long tables, which have one row for each sample and feature."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import pandas as pd

from raymeta.data.names import phrase
from raymeta.data.options import DataOptions
from raymeta.errors import UserError, listing
from raymeta.reading.formats import limits
from raymeta.reading.kinds import holds_dates, level_keys
from raymeta.reading.layouts import qpcr
from raymeta.reading.spelling import has_fractions
from raymeta.reading.table import Column, Table, Text
from raymeta.reading.tidy import numeric_columns
from raymeta.reading.vocabulary import identifier_kind
from raymeta.wording import counted

MOST_COLUMNS = 60
FEWEST_FEATURES = 5  # of a column whose name does not say that it holds features
LEAST_FILLED = 0.5  # of the grid of samples by such features
COMPLETE = 0.75  # the share of the targets that a further visit or tissue has, and a flag on wells has not
_FEATURE = re.compile(
    r"(assay|olink|analyte|variable|feature|(bio)?marker|gene|probe|transcript|mi ?rna|protein|metabolite"
    r"|compound|cytokine|antigen|peptide|lipid|otu|taxon|param(cd)?)( ?(id|name|symbol))?"
)
_VALUE = re.compile(r"npx|a?value?|result|abundance|counts?|expression|intensity|concentration")


@dataclass(frozen=True, eq=False)
class _Grid:
    sample: Column
    feature: Column
    rows: np.ndarray  # (n,) the sample of each row of the long table, numbered as they appear
    named: bool  # whether the names of both columns say what they are
    cycles: Column | None  # in a table of qPCR, which may have several wells for a sample and feature

    @property
    def repeats(self) -> np.ndarray:
        """(n,): which rows repeat a sample and feature."""
        return pd.Series(_combined(self.rows, self.feature.cells.codes)).duplicated().to_numpy()


def read_long(table: Table, options: DataOptions) -> Table | None:
    """`table` with one row a sample, if it is long."""
    possible = table.has_header and len(table.names) <= MOST_COLUMNS and options.orientation == "auto"
    grid = _find_grid(table, options) if possible or options.values else None
    if grid is None:
        if options.values:
            raise UserError(
                "`--values` needs a long table, with one column of samples and one of features. Leave it out."
            )
        return None
    columns = [_one_spelling(table.column(position)) for position in range(len(table.names))]
    sample = columns[grid.sample.position]
    grid = replace(
        grid, sample=sample, feature=columns[grid.feature.position], rows=pd.factorize(sample.cells.codes)[0]
    )
    grid = _with_occasions(grid, columns) if grid.cycles else _with_visits(grid, columns)
    value = _value_column(table, columns, grid, options)
    if value is None:
        return None
    try:
        _check(grid, value, table.lookup(options.target) if options.target else None)
    except UserError:
        if grid.named or options.values:
            raise
        return None
    return _pivot(table, columns, grid, value)


def _check(grid: _Grid, value: Column, target: Column | None) -> None:
    if target and not _is_constant_in(_one_spelling(target), grid.rows):
        raise UserError(
            f"This table has a row for each {grid.sample.name!r} and {grid.feature.name!r}, but "
            f"{target.name!r} differs between the rows of a sample. Make them agree, or add "
            "`--orientation samples-in-rows` if each row is a sample."
        )
    if not grid.cycles and (repeats := grid.repeats).any():
        sample, feature = (
            each.cells.take(np.flatnonzero(repeats)).levels[0] for each in (grid.sample, grid.feature)
        )
        raise UserError(
            f"This long table has more than one {value.name!r} of {feature!r} for {sample!r}. Keep one, give "
            "replicates IDs of their own, or add `--orientation samples-in-rows` if each row is a sample."
        )


def _one_spelling(column: Column) -> Column:
    """A name is typed on many rows, and not always alike."""
    if column.text is None:
        return column
    first: dict[str, str] = {}
    keys = level_keys(column.text.levels.tolist())
    names = [first.setdefault(key, level) for key, level in zip(keys, column.text.levels, strict=True)]
    return replace(column, text=column.text.renamed(names))


def _find_grid(table: Table, options: DataOptions) -> _Grid | None:
    """The columns of samples and of features. Both repeat, and most of their pairs occur."""
    worded = list(table.text)
    kinds = {position: identifier_kind(table.names[position]) for position in worded}
    cycles = qpcr.cycle_column(table)
    named = {position for position in worded if _names_features(table.names[position], cycles)}
    # A column called `value` or `Ct` is no feature by itself, so two names beside it are enough.
    has_values = options.values or cycles or "value" in map(str.casefold, table.names)
    fewest = 2 if has_values else FEWEST_FEATURES
    target = table.lookup(options.target) if options.target else None
    taken = {column.position for column in (target, cycles) if column}
    if cycles:
        taken |= {position for position in worded if qpcr.names_wells(table.names[position])}
    most_filled = qpcr.MOST_WELLS if cycles else 1
    grids = []
    for first, second in permutations(sorted(set(worded) - taken), 2):
        samples, features = (len(table.text[each].levels) for each in (first, second))
        is_sample = first not in named and bool(kinds[first]) and bool(table.names[first])
        both_named = is_sample and second in named
        if (
            not (is_sample or second in named or options.values)
            or first in named
            or (second not in named and (kinds[second] or features < fewest))
            or samples > len(table) / 2
            or features < 2
            or not (both_named or LEAST_FILLED <= len(table) / (samples * features) <= most_filled)
        ):
            continue
        sample, feature = table.column(first), table.column(second)
        if min(sample.cells.codes.min(), feature.cells.codes.min()) < 0 and not both_named:
            continue
        # A column called `protein` may be a measurement, and one called `assay` a property of the patient.
        names = kinds[second] or (feature.is_word.mean() > 0.5 and not holds_dates(feature))
        if names and not _is_constant_in(feature, sample.cells.codes):
            rank = both_named, is_sample, kinds[first] == "sample", features, samples
            grids.append(
                (rank, _Grid(sample, feature, pd.factorize(sample.cells.codes)[0], both_named, cycles))
            )
    return max(grids, key=lambda each: each[0])[1] if grids else None


def _names_features(name: str, cycles: Column | None = None) -> bool:
    return _FEATURE.fullmatch(phrase(name)) is not None or (cycles is not None and qpcr.names_targets(name))


def _with_occasions(grid: _Grid, columns: list[Column]) -> _Grid:
    """Wells are replicates unless a column, such as a visit or a tissue, parts them into whole samples."""
    features = grid.feature.cells.codes
    for column in sorted(columns, key=lambda column: len(column.cells.levels)):
        if qpcr.names_wells(column.name) or not (column.cells.codes >= 0).any():
            continue
        finer = pd.factorize(_combined(grid.rows, column.cells.codes))[0]
        more_samples = finer.max() - grid.rows.max()
        more_pairs = len(pd.unique(_combined(finer, features))) - len(
            pd.unique(_combined(grid.rows, features))
        )
        if more_pairs > COMPLETE * more_samples * len(grid.feature.cells.levels):
            grid = replace(grid, rows=finer)
    return grid


def _with_visits(grid: _Grid, columns: list[Column]) -> _Grid:
    """Where a patient has each feature several times, the column that tells the occasions apart joins in."""
    if not (grid.named and grid.repeats.any()):
        return grid
    occasions = [
        each for each in columns if not has_fractions(each.numbers) and each.name != grid.feature.name
    ]
    for column in sorted(occasions, key=lambda each: len(each.cells.levels)):
        finer = replace(grid, rows=pd.factorize(_combined(grid.rows, column.cells.codes))[0])
        filled = len(grid.rows) / ((finer.rows.max() + 1) * len(grid.feature.cells.levels))
        if filled >= LEAST_FILLED and not finer.repeats.any():
            return finer
    return grid


def _value_column(table: Table, columns: list[Column], grid: _Grid, options: DataOptions) -> Column | None:
    if options.values:
        return table.find(options.values, "`--values`")
    alone = grid.rows.max() == 0
    varying = [
        column
        for column, numeric in zip(columns, numeric_columns(table), strict=True)
        if numeric and not identifier_kind(column.name) and _varies(column, grid)
    ]
    usual = [each for each in varying if _VALUE.fullmatch(each.name.casefold())]
    if not _names_features(grid.feature.name, grid.cycles):
        # With nothing but the shape to go by, no other column may be lost.
        others = [each for each in columns if _varies(each, grid) and not identifier_kind(each.name)]
        if grid.cycles:
            others = [each for each in others if not qpcr.names_wells(each.name)]
            return grid.cycles if [each.position for each in others] == [grid.cycles.position] else None
        return varying[0] if len(varying) == len(others) == 1 and not alone else None
    if grid.cycles:
        return grid.cycles
    if len(varying) == 1 and not alone:
        return varying[0]
    if len(usual := [each for each in usual if each.name == "NPX"] or usual) == 1:
        return usual[0]
    if grid.named and varying and not alone and not grid.repeats.any():
        raise UserError(
            f"This table has a row for each {grid.sample.name!r} and {grid.feature.name!r}. Name its "
            f"measurements with `--values`, one of {listing(each.name for each in varying)}, or add "
            "`--orientation samples-in-rows` if each row is a sample."
        )
    return None


def _varies(column: Column, grid: _Grid) -> bool:
    """Whether `column` is a property of neither the sample nor the feature alone."""
    if _is_constant_in(column, grid.rows):
        return False
    return grid.rows.max() == 0 or not _is_constant_in(column, grid.feature.cells.codes)


def _pivot(table: Table, columns: list[Column], grid: _Grid, value: Column) -> Table:
    kept = np.flatnonzero((grid.sample.cells.codes >= 0) & (grid.feature.cells.codes >= 0))
    rows, features = pd.factorize(grid.rows[kept])[0], pd.factorize(grid.feature.cells.codes[kept])[0]
    first_rows, first_features = (kept[np.unique(each, return_index=True)[1]] for each in (rows, features))
    limits.check_shape(len(first_rows), len(first_features))
    cells = np.full((len(first_rows), len(first_features)), -1, dtype=np.int32)
    cells[rows, features] = kept
    text: dict[int, Text] = {}
    if value.text and not grid.cycles:
        for position in np.unique(features[value.is_word[kept]]).tolist():
            text[position] = value.text.take(cells[:, position])
    used = (grid.sample.position, grid.feature.position, value.position)
    about_samples = [
        each for each in columns if each.position not in used and _is_constant_in(each, grid.rows)
    ]
    wide = Table(
        _feature_names(columns, grid.feature, first_features),
        np.append(value.numbers, value.numbers.dtype.type(np.nan))[cells],
        text,
        oriented=True,
        ids=replace(grid.sample.take(first_rows), position=-1),
        annotations=[
            replace(each.take(_filled_rows(each, kept, rows)), position=-1) for each in about_samples
        ],
        measure="logged" if value.name == "NPX" else None,
        decisions=table.decisions,
    )
    wide.decide(
        "layout",
        "long",
        f"This long table holds the {value.name!r} of {counted(len(wide.names), 'feature')} in "
        f"{counted(len(wide), 'sample')}. Its other columns are features only with --keep.",
        evidence=f"It has a row for each {grid.sample.name!r} and {grid.feature.name!r}.",
        option="orientation",
        details={"sample": grid.sample.name, "feature": grid.feature.name, "values": value.name},
    )
    if grid.cycles:
        are_cycles = value.position == grid.cycles.position
        places = rows * len(wide.names) + features
        wells = qpcr.Wells.of(value.take(kept), places, cells.shape, are_cycles=are_cycles)
        wide.numbers = wells.means
        wide.measure = "logged" if are_cycles else None
        wells.describe(wide)
    return wide


def _filled_rows(column: Column, kept: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """For each sample, one of the `kept` rows on which `column` has a value, or -1."""
    found, filled = np.full(samples.max() + 1, -1), column.cells.codes[kept] >= 0
    found[samples[filled]] = kept[filled]
    return found


def _feature_names(columns: list[Column], feature: Column, rows: np.ndarray) -> list[str]:
    """Names such as Olink's `Assay`, for codes such as its `OlinkID`. A repeated name keeps its code."""
    codes = feature.cells.levels[feature.cells.codes[rows]].tolist()
    for column in columns if identifier_kind(feature.name) else []:
        if _names_features(column.name) and not identifier_kind(column.name) and column.is_word.all():
            names = column.cells.levels[column.cells.codes[rows]].tolist()
            counts = Counter(names)
            if len(counts) > len(names) / 2 and _is_constant_in(column, feature.cells.codes):
                return [
                    name if counts[name] == 1 else f"{name} {code}"
                    for name, code in zip(names, codes, strict=True)
                ]
    return codes


def _is_constant_in(column: Column, groups: np.ndarray) -> bool:
    """Empty cells aside: a sample's class may be written on its first row alone."""
    codes = column.cells.codes if column.text else pd.factorize(column.numbers)[0]
    last = np.empty(groups.max() + 2, dtype=codes.dtype)
    codes, groups = codes[codes >= 0], groups[codes >= 0]
    last[groups] = codes
    return bool((last[groups] == codes).all())


def _combined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first.astype(np.int64) * (int(second.max()) + 2) + second + 1
