"""A clinical table, joined to the samples of a data set."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from raymeta.data.dataset import Dataset
from raymeta.data.files import TableSource, open_table
from raymeta.data.kinds import as_categories, as_measurements
from raymeta.data.names import name_key
from raymeta.data.options import DataOptions
from raymeta.data.request import Request
from raymeta.data.samples import read_samples
from raymeta.data.table import Column, Table
from raymeta.data.tidy import without_heading_rows
from raymeta.data.vocabulary import identifier_kind
from raymeta.errors import UserError, listing

TCGA = re.compile(r"(?i)(TCGA[-._]\w\w[-._][a-z0-9]{4})(?:[-._](\d\d).*)?$")  # participant, sample type
_MOST_LEVELS = 30


class _Join(NamedTuple):
    column: Column
    by_patient: bool
    rows: np.ndarray  # (samples,) each sample's row of the table, or -1
    first: np.ndarray  # (table rows,) the first row with the same ID


@dataclass(frozen=True)
class Clinical:
    table: Table
    rows: np.ndarray  # (samples,) each sample's row of the table, or -1
    join: _Join | None = None

    @classmethod
    def read(
        cls,
        source: TableSource,
        dataset: Dataset,
        *,
        sheet: str | None,
        id_column: str | None,
        needed: Sequence[str],
    ) -> "Clinical":
        """Another file's rows, by sample or patient ID. The `needed` columns pick a workbook's sheet."""
        request = Request(sheet=sheet, wanted=frozenset(map(name_key, needed)), dtype=np.float64)
        table = without_heading_rows(open_table(source, request))
        join = _choose_join(table, dataset, id_column, needed)
        return cls(table, join.rows, join)

    @classmethod
    def of_data(cls, source: TableSource, dataset: Dataset, options: DataOptions) -> "Clinical":
        """The data file's own columns, those that the fit dropped too."""
        options = options.with_event_as_target()
        table = read_samples(source, options, Request.of(options, np.float64))
        if len(table) == len(dataset.labels):
            return cls(table, np.arange(len(table)))
        if not dataset.has_ids:
            return cls(table, dataset.samples.astype(int) - 1)
        join = _choose_join(table, dataset, dataset.recipe.sample_column, ())
        return cls(table, join.rows, join)

    @property
    def notes(self) -> list[str]:
        if self.join is None:
            return []
        kind = "patient" if self.join.by_patient else "sample"
        found = np.count_nonzero(self.rows >= 0)
        return [
            f"The clinical table has {found:,} of the {len(self.rows):,} samples, by the {kind} ID in "
            f"{self.join.column.name!r}."
        ]

    def column(self, name: str, option: str) -> Column:
        """The column that `option` names, with a cell for each sample."""
        column = self.table.find(name, option)
        if self.join is not None:
            codes, first = as_categories(column).codes, self.join.first
            clash = np.flatnonzero((codes != codes[first]) & np.isin(first, self.rows))
            if len(clash):
                ids = self.join.column.cells.take(clash).levels
                raise UserError(
                    f"The clinical table gives {listing(ids)} more than one {column.name!r}. Keep one row "
                    "for each."
                )
        return column.take(self.rows)

    def terms(self, names: Sequence[str], option: str, dataset: Dataset, samples: np.ndarray) -> pd.DataFrame:
        """Regression terms for `samples`: a number as it is, a category as indicators. NaN is missing.

        A name that the table lacks may be the data set's target or one of its features.
        """
        columns = []
        for name in dict.fromkeys(names):
            own = None if self.table.lookup(name) else _of_dataset(dataset, name)
            column = (own or self.column(name, option)).take(samples)
            categorical = column.position in self.table.nominal or column.name == dataset.recipe.target
            numbers = None if categorical else as_measurements(column)
            terms = _indicators(column, option) if numbers is None else {column.name: numbers.numbers}
            if not any(np.isfinite(values).any() for values in terms.values()):
                raise UserError(
                    f"{option} {name!r} has no values that differ among these samples. Leave it out."
                )
            columns.append(pd.DataFrame(terms, dtype=float))
        return pd.concat(columns, axis=1).replace([np.inf, -np.inf], np.nan)


def _indicators(column: Column, option: str) -> dict[str, np.ndarray]:
    codes, levels = as_categories(column)
    if len(levels) > _MOST_LEVELS:
        raise UserError(
            f"{option} {column.name!r} has {len(levels):,} categories, such as {listing(levels, 3)}; the "
            f"limit is {_MOST_LEVELS}. Merge them, or mend the cells that should be numbers."
        )
    return {
        f"{column.name}: {levels[code]}": np.where(codes < 0, np.nan, codes == code)
        for code in range(1, len(levels))
    }


def _of_dataset(dataset: Dataset, name: str) -> Column | None:
    if name_key(name) == name_key(dataset.recipe.target or "class"):
        return Column.of_text(name, [dataset.classes[code] for code in dataset.labels])
    if name not in dataset.names:
        return None
    index = dataset.names.index(name)
    values, levels = dataset.values[:, index], dataset.categories.get(index)
    if levels is None:
        return Column(name, values)
    return Column.of_text(name, ["" if np.isnan(code) else levels[int(code)] for code in values])


def _key(identifier: str) -> str:
    """One key for an ID's spellings: a barcode as far as its sample type, a number without its padding."""
    if barcode := TCGA.match(identifier.strip()):
        return name_key("-".join(filter(None, barcode.groups())))
    digits = identifier.strip().removesuffix(".0")
    return digits.lstrip("0") or "0" if digits.isdecimal() else name_key(identifier)


def _our_keys(dataset: Dataset) -> Iterator[tuple[bool, list[str]]]:
    """The keys of the samples, and those of their patients."""
    if dataset.has_ids:
        yield False, [_key(sample) for sample in dataset.samples]
        if any(barcodes := [TCGA.match(sample) for sample in dataset.samples]):
            yield True, [_key(barcode[1]) if barcode else "" for barcode in barcodes]
    if dataset.patient_names is not None:
        yield True, [_key(name) for name in dataset.patient_names]


def _id_candidates(table: Table, dataset: Dataset, needed: Sequence[str]) -> list[Column]:
    """Numbers match IDs by chance, so a column of them counts only if it is first or named like an ID."""
    measured, ours = set(map(name_key, needed)), name_key(dataset.recipe.sample_column or "id")
    positions = [
        position
        for position, name in enumerate(table.names)
        if name_key(name) not in measured
        and (not position or position in table.text or identifier_kind(name) or name_key(name) == ours)
    ]
    return [*([table.ids] if table.ids else []), *map(table.column, positions)]


def _choose_join(table: Table, dataset: Dataset, id_column: str | None, needed: Sequence[str]) -> _Join:
    ours = list(_our_keys(dataset))
    if not ours:
        raise UserError(
            "The data have no sample IDs to join the clinical table by. Put its columns in the data file, "
            "--drop them in `fit`, and leave out --clinical."
        )
    columns = (
        [table.find(id_column, "--clinical-id")] if id_column else _id_candidates(table, dataset, needed)
    )
    joins = []
    for column in columns:
        keys = column.cells.spread(np.array([_key(level) for level in column.cells.levels], dtype=object), "")
        row_of = {key: row for row, key in reversed(list(enumerate(keys))) if key}
        first = np.array([row_of.get(key, row) for row, key in enumerate(keys)], dtype=int)
        for by_patient, wanted in ours:
            rows = np.array([row_of.get(key, -1) for key in wanted])
            if (rows >= 0).any():
                joins.append(_Join(column, by_patient, rows, first))
                break
    if not joins:
        examples = (
            dataset.samples if dataset.has_ids or dataset.patient_names is None else dataset.patient_names
        )
        raise UserError(
            f"No ID in the clinical table matches the samples, which are named like {listing(examples[:3])}. "
            "Name its ID column with --clinical-id, and its sheet with --clinical-sheet."
        )
    best = max(joins, key=lambda join: (not join.by_patient, np.count_nonzero(join.rows >= 0)))
    for join in joins:
        both = (join.rows >= 0) & (best.rows >= 0)
        best_rows, other_rows = best.rows[both], join.rows[both]
        if ((best.first[other_rows] != best_rows) & (join.first[best_rows] != other_rows)).any():
            raise UserError(
                f"Both {best.column.name!r} and {join.column.name!r} in the clinical table match the "
                "samples' IDs. Name the right one with --clinical-id."
            )
    return best
