"""Columns that describe the patients, for a table of them and for subgroups."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from raymeta.data.schema import Schema
from raymeta.reading.features import Features
from raymeta.reading.inference.identifiers import annotation_kind
from raymeta.reading.kinds import as_categories, as_measurements, holds_dates
from raymeta.reading.roles import Roles
from raymeta.reading.table import Column, Table
from raymeta.reading.vocabulary import find_covariates

MOST_UNASKED = 30  # columns
MOST_CATEGORIES = 100  # columns; more are an assay of genotypes or the like
MOST_LEVELS = 12  # of a category that nobody asked for


def find_characteristics(table: Table, roles: Roles, features: Features) -> pd.DataFrame:
    """The columns that the options name, then the annotations, then the features that look clinical."""
    asked = [*roles.subgroups, *filter(None, [roles.batch]), *roles.keep]
    others = [*table.annotations, *map(table.column, _clinical_features(table, features))]
    barred = {column.name for column in (*roles.outcomes, *roles.drop, *roles.holding_out, *asked)}
    barred |= {*table.dropped, roles.group.name if roles.group else ""}
    others = [column for column in others if column.name not in barred and _describes_patients(column)]
    return as_frame(asked + others[:MOST_UNASKED], len(table))


def new_characteristics(table: Table, schema: Schema, subgroups: list[Column]) -> pd.DataFrame:
    """Those of the training columns that `table` has, under their training names, and the `subgroups`."""
    found = table.lookup_all(schema.characteristics)
    columns = [replace(column, name=name) for name, column in found.items()]
    return as_frame(columns + subgroups, len(table))


def _clinical_features(table: Table, features: Features) -> list[int]:
    """The positions of categories, of the usual clinical variables, and of a narrow table among several."""
    sizes = np.bincount(features.tables)
    is_clinical = (sizes[features.tables] <= MOST_UNASKED / 2) & (len(table.parts) > 1)
    is_clinical[find_covariates(features.names)] = True
    if len(features.categories) <= MOST_CATEGORIES:
        is_clinical[list(features.categories)] = True
    positions = [features.positions[column] for column in np.flatnonzero(is_clinical)]
    return [position for position in positions if position >= 0][:MOST_UNASKED]


def as_frame(columns: Iterable[Column], length: int) -> pd.DataFrame:
    """Numbers as floats, and categories as such."""
    series: dict[str, np.ndarray | pd.Categorical] = {}
    for column in columns:
        measured = as_measurements(column)
        if measured is None:
            codes, levels = as_categories(column)
            series[column.name] = pd.Categorical.from_codes(codes, pd.Index(levels))
        else:
            series[column.name] = np.where(np.isfinite(measured.numbers), measured.numbers, np.nan).astype(
                float
            )
    return pd.DataFrame(series, index=pd.RangeIndex(length))


def _describes_patients(column: Column) -> bool:
    if annotation_kind(column):
        return False
    if column.text is None:
        return bool(np.fmin.reduce(column.numbers) < np.fmax.reduce(column.numbers))
    levels = len(column.cells.levels)
    if as_measurements(column) is None:
        return 1 < levels <= MOST_LEVELS and not holds_dates(column)
    return levels > 1
