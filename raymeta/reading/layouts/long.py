"""Recognising long tables, which have one row for each sample and feature."""

import re
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import pandas as pd

from raymeta.data.names import phrase
from raymeta.data.options import DataOptions
from raymeta.errors import UserError, listing
from raymeta.reading.kinds import holds_dates, level_keys
from raymeta.reading.layouts import qpcr
from raymeta.reading.layouts.pivot import FEATURE_COLUMN, Grid, is_constant_in, pivot
from raymeta.reading.spelling import has_fractions
from raymeta.reading.table import Column, Table
from raymeta.reading.vocabulary import identifier_kind

MOST_COLUMNS = 60
FEWEST_FEATURES = 5  # of a column whose name does not say that it holds features
LEAST_FILLED = 0.5  # of the grid of samples by such features
COMPLETE = 0.75  # the share of the targets that a further visit or tissue has, and a flag on wells has not
_VALUE_COLUMN = re.compile(r"npx|a?value?|result|abundance|counts?|expression|intensity|concentration")
_OR_KEEP_ROWS = "or add `--orientation samples-in-rows` if each row is a sample."


@dataclass(frozen=True)
class _Candidate:
    """A column that could name the samples or the features, and what its own name says."""

    position: int
    levels: int
    id_kind: str | None
    names_samples: bool
    names_features: bool


def read_long(table: Table, options: DataOptions) -> Table | None:
    """`table` with one row a sample, if it is long."""
    is_possible = table.has_header and len(table.names) <= MOST_COLUMNS and options.orientation == "auto"
    if not (is_possible or options.values):
        return None
    target = table.lookup(options.target) if options.target else None
    grid = _find_grid(table, target, is_asked=bool(options.values))
    if grid is None and options.values:
        raise UserError(
            "`--values` needs a long table, with one column of samples and one of features. Leave it out."
        )
    if grid is None:
        return None

    columns = [_one_spelling(column) for column in table.columns()]
    sample, feature = columns[grid.sample.position], columns[grid.feature.position]
    grid = replace(grid, sample=sample, feature=feature, samples=pd.factorize(sample.cells.codes)[0])
    grid = _with_occasions(grid, columns) if grid.cycles else _with_visits(grid, columns)
    values = (
        table.find(options.values, "`--values`") if options.values else _value_column(table, columns, grid)
    )
    if values is None:
        return None
    contradiction = _contradiction(grid, values, target)
    if contradiction is None:
        return pivot(table, columns, grid, values)
    if grid.is_named or options.values:
        raise UserError(contradiction)
    return None  # only its shape suggested that the table is long


def _find_grid(table: Table, target: Column | None, *, is_asked: bool) -> Grid | None:
    """The columns of samples and of features. Both repeat, and most of their pairs occur."""
    cycles = qpcr.cycle_column(table)
    # A column called `value` or `Ct` is no feature by itself, so two names beside it are enough.
    has_values = is_asked or cycles is not None or "value" in map(str.casefold, table.names)
    fewest_features = 2 if has_values else FEWEST_FEATURES
    grids = []
    for samples, features in permutations(_candidates(table, target, cycles), 2):
        if samples.names_features or samples.levels > len(table) / 2 or features.levels < 2:
            continue
        if not features.names_features:
            if features.id_kind or features.levels < fewest_features:
                continue
            if not (samples.names_samples or is_asked):
                continue
        if grid := _grid_of(table, samples, features, cycles):
            is_sample_id = samples.id_kind == "sample"  # rather than a patient's
            rank = (grid.is_named, samples.names_samples, is_sample_id, features.levels, samples.levels)
            grids.append((rank, grid))
    return max(grids, key=lambda ranked: ranked[0])[1] if grids else None


def _candidates(table: Table, target: Column | None, cycles: Column | None) -> list[_Candidate]:
    taken = {column.position for column in (target, cycles) if column}
    candidates = []
    for position in sorted(table.text.keys() - taken):
        name = table.names[position]
        if cycles and qpcr.names_wells(name):
            continue
        id_kind = identifier_kind(name)
        names_features = bool(FEATURE_COLUMN.fullmatch(phrase(name)) or (cycles and qpcr.names_targets(name)))
        names_samples = bool(name and id_kind) and not names_features
        levels = len(table.text[position].levels)
        candidates.append(_Candidate(position, levels, id_kind, names_samples, names_features))
    return candidates


def _grid_of(table: Table, samples: _Candidate, features: _Candidate, cycles: Column | None) -> Grid | None:
    """None if the values do not bear it out. Names that say what both columns hold excuse a sparse grid."""
    is_named = samples.names_samples and features.names_features
    most_filled = qpcr.MOST_WELLS if cycles else 1
    if not (is_named or LEAST_FILLED <= len(table) / (samples.levels * features.levels) <= most_filled):
        return None
    sample, feature = table.column(samples.position), table.column(features.position)
    has_gaps = min(sample.cells.codes.min(), feature.cells.codes.min()) < 0
    if has_gaps and not is_named:
        return None
    # A column called `protein` may be a measurement, and one called `assay` a property of the patient.
    holds_names = features.id_kind or (feature.is_word.mean() > 0.5 and not holds_dates(feature))
    if not holds_names or is_constant_in(feature, sample.cells.codes):
        return None
    return Grid(
        sample=sample,
        feature=feature,
        samples=pd.factorize(sample.cells.codes)[0],
        sample_is_named=samples.names_samples,
        feature_is_named=features.names_features,
        cycles=cycles,
    )


def _one_spelling(column: Column) -> Column:
    """A name is typed on many rows, and not always alike."""
    if column.text is None:
        return column
    first: dict[str, str] = {}
    keys = level_keys(column.text.levels.tolist())
    names = [first.setdefault(key, level) for key, level in zip(keys, column.text.levels, strict=True)]
    return replace(column, text=column.text.renamed(names))


def _fewest_levels_first(columns: list[Column]) -> list[Column]:
    return sorted(columns, key=lambda column: len(column.cells.levels))


def _with_visits(grid: Grid, columns: list[Column]) -> Grid:
    """Where a patient has each feature several times, the column that tells the visits apart joins in."""
    if not (grid.is_named and grid.repeats.any()):
        return grid
    whole = [column for column in columns if not has_fractions(column.numbers)]
    for column in _fewest_levels_first(whole):
        if column.name == grid.feature.name:
            continue
        finer = grid.split_by(column)
        filled = len(grid.samples) / (finer.sample_count * grid.feature_count)
        if filled >= LEAST_FILLED and not finer.repeats.any():
            return finer
    return grid


def _with_occasions(grid: Grid, columns: list[Column]) -> Grid:
    """Wells are replicates unless a column, such as a visit or a tissue, parts them into whole samples."""
    for column in _fewest_levels_first(columns):
        if qpcr.names_wells(column.name):
            continue
        finer = grid.split_by(column)
        more_samples = finer.sample_count - grid.sample_count
        more_cells = grid.repeats.sum() - finer.repeats.sum()
        if more_cells > COMPLETE * more_samples * grid.feature_count:
            grid = finer
    return grid


def _value_column(table: Table, columns: list[Column], grid: Grid) -> Column | None:
    varying = [column for column in columns if not identifier_kind(column.name) and grid.varies(column)]
    if grid.cycles:
        others = [column.position for column in varying if not qpcr.names_wells(column.name)]
        return grid.cycles if grid.feature_is_named or others == [grid.cycles.position] else None
    is_numeric = table.numeric_columns()
    measured = [column for column in varying if is_numeric[column.position]]
    # With one sample, a property of the features, such as a limit of detection, varies as well.
    has_samples = grid.sample_count > 1
    if not grid.feature_is_named:
        # With nothing but the shape to go by, no other column may be lost.
        return measured[0] if has_samples and len(measured) == len(varying) == 1 else None
    if has_samples and len(measured) == 1:
        return measured[0]
    usual = [column for column in measured if column.name == "NPX"]
    usual = usual or [column for column in measured if _VALUE_COLUMN.fullmatch(column.name.casefold())]
    if len(usual) == 1:
        return usual[0]
    if grid.is_named and has_samples and measured and not grid.repeats.any():
        raise UserError(
            f"This table has {grid}. Name its measurements with `--values`, one of "
            f"{listing(column.name for column in measured)}, {_OR_KEEP_ROWS}"
        )
    return None


def _contradiction(grid: Grid, values: Column, target: Column | None) -> str | None:
    """Why the table cannot be made wide, with the cure."""
    if target and not is_constant_in(_one_spelling(target), grid.samples):
        return (
            f"This table has {grid}, but {target.name!r} differs between the rows of a sample. "
            f"Make them agree, {_OR_KEEP_ROWS}"
        )
    repeats = np.flatnonzero(grid.repeats)
    if len(repeats) and not grid.cycles:
        sample = grid.sample.cells.strings()[repeats[0]]
        feature = grid.feature.cells.strings()[repeats[0]]
        return (
            f"This long table has more than one {values.name!r} of {feature!r} for {sample!r}. "
            f"Keep one, give replicates IDs of their own, {_OR_KEEP_ROWS}"
        )
    return None
