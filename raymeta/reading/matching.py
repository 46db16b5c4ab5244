"""Finding the training features among the columns of a new table."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from raymeta.data.names import PROBE_PREFIX, match_names
from raymeta.data.schema import Schema
from raymeta.errors import UserError, listing
from raymeta.reading.features import clear_infinities, describe_slips
from raymeta.reading.kinds import Measurements, as_categories, level_keys, read_measurements
from raymeta.reading.table import Column, Table, position_name
from raymeta.wording import counted

_TRUTH = {"true": "yes", "t": "yes", "y": "yes", "1": "yes", "false": "no", "n": "no", "0": "no"}


def with_training_names(table: Table, schema: Schema) -> Table:
    """A table without a header has the training file's columns: all, all but the target, or the features."""
    if table.has_header:
        return table
    if schema.tables:
        raise UserError(
            f"The model was fitted on several tables. Add a header with {listing(schema.features, 4)}."
        )
    layouts: dict[int, list[int]] = {}
    for absent in (set(), {schema.target_position}, set(schema.other_positions)):
        layout = [position for position in range(schema.width) if position not in absent]
        layouts[len(layout)] = layout
    if len(table.names) not in layouts:
        raise UserError(
            f"The table has no header and {counted(len(table.names), 'column')}, where the training file's "
            f"layout has {' or '.join(map(str, layouts))}. Add a header with {listing(schema.features, 4)}."
        )
    known = dict(zip(schema.positions, schema.features, strict=True))
    return replace(table, names=[known.get(each, position_name(each)) for each in layouts[len(table.names)]])


class Gathered(NamedTuple):
    values: np.ndarray  # (n, features), before any transform
    unmeasured: np.ndarray  # (features,) absent or empty, and to be filled
    used: frozenset[int]  # the table's columns
    notes: list[str]


def gather_features(table: Table, schema: Schema, *, fill_missing: bool) -> Gathered:
    """The features of `schema`. Without `fill_missing`, each must be there."""
    width = len(table.names)
    names = table.unique_names() + [column.name for column in table.annotations]
    matches = match_names(schema.features, names)
    # Plain numbers are taken at once. The loop overwrites whatever this gives for the others.
    firsts = [min(found[0], width - 1) if found else 0 for found in matches]
    values = np.take(table.numbers, firsts, axis=1)
    slips: dict[str, Measurements] = {}
    unseen: dict[str, list[str]] = {}
    averaged = []
    for index, (name, found) in enumerate(zip(schema.features, matches, strict=True)):
        is_one_column_of_numbers = len(found) == 1 and found[0] < width and found[0] not in table.text
        if is_one_column_of_numbers and name not in schema.categories:
            continue
        columns = [table.column(each) if each < width else table.annotations[each - width] for each in found]
        if not columns:
            values[:, index] = np.nan
        elif name in schema.categories:
            values[:, index], unseen[name] = _codes(columns[0], schema.categories[name])
        else:
            slips[name] = _measurements(name, columns)
            values[:, index] = slips[name].numbers
            if len(columns) > 1:
                averaged.append(name)
    for name, codes in schema.missing_codes.items():
        column = values[:, schema.features.index(name)]
        column[np.isin(column, np.array(codes, dtype=np.float32))] = np.nan
    notes = [*describe_slips(slips), *clear_infinities(values)]
    unmeasured = _unmeasured(values, np.array([not found for found in matches]), schema, fill_missing)
    notes += _describe_gaps(values, unmeasured, schema)
    if averaged:
        notes.append(f"Several probes measure {listing(averaged, 5)}; their mean was used.")
    notes += [
        f"{name!r} has {listing(levels, 5)}, which training did not; treated as a rare category."
        for name, levels in unseen.items()
        if levels
    ]
    return Gathered(values, unmeasured, frozenset(each for found in matches for each in found), notes)


def _codes(column: Column, levels: list[str]) -> tuple[np.ndarray, list[str]]:
    """The training code of each cell, one past the last for a new level; and the new levels."""
    given = as_categories(column, dash_is_level="-" in levels)
    keys = level_keys([*levels, *given.levels])
    index = {_TRUTH.get(key, key): code for code, key in enumerate(keys[: len(levels)]) if len(levels) == 2}
    index |= {key: code for code, key in enumerate(keys[: len(levels)])}
    found = [index.get(key, index.get(_TRUTH.get(key, key), len(levels))) for key in keys[len(levels) :]]
    codes = np.array(found, dtype=np.float32)
    return given.spread(codes, np.nan), given.levels[codes == len(levels)].tolist()


def _measurements(name: str, columns: list[Column]) -> Measurements:
    if len(columns) > 1 and not all(PROBE_PREFIX.match(column.name.lower()) for column in columns):
        raise UserError(
            f"{name!r} could be {listing(column.name for column in columns)}. Keep only one of them."
        )
    reads = [read_measurements(column) for column in columns]
    if len(reads[0].numbers) > 2 and reads[0].strays and np.isnan(reads[0].numbers).all():
        raise UserError(
            f"{name!r} held numbers in training, but holds {listing(reads[0].strays, 3)}. Give numbers."
        )
    mean = np.ma.masked_invalid([read.numbers for read in reads]).mean(axis=0).filled(np.nan)
    return reads[0]._replace(numbers=mean) if len(reads) > 1 else reads[0]


def _unmeasured(values: np.ndarray, absent: np.ndarray, schema: Schema, fill: bool) -> np.ndarray:
    """(features,): those that are `absent`, or empty where no training class makes that likely."""
    likely = np.array(schema.gaps or 0.0) ** len(values) > 0.01
    empty = np.isnan(values).all(axis=0) & ~absent & ~likely
    unmeasured = absent | empty
    if unmeasured.any() and (not fill or unmeasured.all()):
        names = [schema.features[each] for each in np.flatnonzero(unmeasured)]
        cure = (
            "Check that it is the right file and sheet."
            if unmeasured.all()
            else "Add them, or fill them from the training data with `--fill-missing`."
        )
        if schema.tables:
            needed = dict.fromkeys(block.table for block in schema.blocks if unmeasured[block.columns].any())
            cure = f"They belong to {listing(needed)}; NAME=FILE says which table a file holds. {cure}"
        raise UserError(
            f"The data {'has no values for' if empty.any() else 'lacks'} {len(names):,} of the model's "
            f"{len(absent):,} features: {listing(names, 40)}. {cure}"
        )
    return unmeasured


def _describe_gaps(values: np.ndarray, unmeasured: np.ndarray, schema: Schema) -> list[str]:
    notes = []
    if unmeasured.any():
        names = [schema.features[each] for each in np.flatnonzero(unmeasured)]
        notes.append(f"The data lacks {listing(names)}; filled from the training data.")
    gaps = np.isnan(values).sum(axis=0) * ~unmeasured
    if gaps.any():
        where = listing([schema.features[each] for each in np.flatnonzero(gaps)], 5)
        notes.append(f"Treated {counted(int(gaps.sum()), 'missing value')} in {where} as in training.")
    return notes
