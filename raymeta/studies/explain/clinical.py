"""A clinical table, joined to the samples of a data set."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from raymeta.data.dataset import Dataset
from raymeta.data.names import name_key
from raymeta.data.options import DataOptions
from raymeta.errors import UserError, listing
from raymeta.reading.files import TableSource, open_table
from raymeta.reading.joins.keys import Key, Match, Trust, find_keys
from raymeta.reading.joins.spellings import TCGA
from raymeta.reading.kinds import as_categories, as_measurements
from raymeta.reading.request import Request
from raymeta.reading.samples import read_samples
from raymeta.reading.sources import Sources
from raymeta.reading.table import Column, Table
from raymeta.reading.tidy import without_heading_rows

_MOST_LEVELS = 30


class _Join(NamedTuple):
    column: Column
    by_patient: bool
    rows: np.ndarray  # (samples,) each sample's row of the table, or -1

    @property
    def ids(self) -> np.ndarray:
        """(table rows + 1,) a code for each ID. The last is that of no row."""
        return np.append(self.column.cells.codes, -1)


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
    def of_data(cls, source: Sources, dataset: Dataset, options: DataOptions) -> "Clinical":
        """The data file's own columns, those that the fit dropped too."""
        options = options.with_event_as_target()
        table = read_samples(source, options, Request.of(options, np.float64))
        if len(table) == len(dataset.labels):
            return cls(table, np.arange(len(table)))
        if not dataset.has_ids:
            return cls(table, dataset.samples.astype(int) - 1)
        join = _choose_join(table, dataset, dataset.schema.sample_column, ())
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
            cells = pd.DataFrame({"id": self.join.ids[:-1], "value": as_categories(column).codes})
            used = cells[cells["id"].isin(self.join.ids[self.rows[self.rows >= 0]])].drop_duplicates()
            clash = used.index[used["id"].duplicated()].to_numpy()
            if len(clash):
                ids = self.join.column.cells.levels[np.unique(self.join.ids[clash])]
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
            is_class = bool(dataset.classes) and column.name == dataset.schema.target
            categorical = is_class or column.position in self.table.nominal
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
    if name_key(name) == name_key(dataset.schema.target or "class") and dataset.task != "survival":
        classes = dataset.classes
        return Column.of_text(name, [classes[y] for y in dataset.y]) if classes else Column(name, dataset.y)
    if name not in dataset.names:
        return None
    index = dataset.names.index(name)
    values, levels = dataset.values[:, index], dataset.categories.get(index)
    if levels is None:
        return Column(name, values)
    return Column.of_text(name, ["" if np.isnan(code) else levels[int(code)] for code in values])


def _our_keys(dataset: Dataset) -> Iterator[tuple[bool, Key]]:
    """The IDs of the samples, then those of their patients."""

    def key(ids: Iterable[str]) -> Key:
        return Key(Column.of_text(dataset.schema.sample_column or "sample", list(ids)), is_id=True)

    if dataset.has_ids:
        yield False, key(dataset.samples)
        barcodes = list(map(TCGA.fullmatch, dataset.samples))
        if any(barcodes):
            yield True, key(barcode[1] if barcode else "" for barcode in barcodes)
    if dataset.patient_names is not None:
        yield True, key(dataset.patient_names)


def _join(ours: list[tuple[bool, Key]], theirs: Key, named: bool) -> _Join | None:
    """By sample, or else by patient. IDs that match only without their prefix come last."""
    barcodes = list(filter(None, map(TCGA.fullmatch, theirs.column.cells.levels)))
    of_patients = bool(barcodes) and not any(barcode[2] for barcode in barcodes)
    matches = [(by_patient, Match.of(key, theirs)) for by_patient, key in ours]
    for by_patient, match in sorted(matches, key=lambda each: (each[1].cut, each[0] != of_patients)):
        if match.share and (named or _is_no_accident(match)):
            return _Join(theirs.column, by_patient, match.rows)
    return None


def _is_no_accident(match: Match) -> bool:
    """Ages and days are numbers too, and some equal the numbers in IDs."""
    ours, theirs = match.ours, match.theirs
    if theirs.numbers is not None and not theirs.is_id:
        return ours.numbers is not None and match.trust > Trust.DOUBTFUL
    return match.trust > Trust.DOUBTFUL or not (match.cut or ours.like_row_numbers or theirs.like_row_numbers)


def _choose_join(table: Table, dataset: Dataset, id_column: str | None, needed: Sequence[str]) -> _Join:
    ours = list(_our_keys(dataset))
    if not ours:
        raise UserError(
            "The data have no sample IDs to join the clinical table by. Put its columns in the data file, "
            "`--drop` them in `fit`, and leave out `--clinical`."
        )
    measured = frozenset(column.position for column in map(table.lookup, needed) if column)
    theirs = (
        [Key(table.find(id_column, "`--clinical-id`"), is_id=True)]
        if id_column
        else find_keys(table, table.names, measured)
    )
    joins = list(filter(None, (_join(ours, key, bool(id_column)) for key in theirs)))
    if not joins:
        raise UserError(
            "No ID in the clinical table matches the samples, which are named like "
            f"{listing(ours[0][1].column.cells.levels[:3])}. Name its ID column with `--clinical-id`, and "
            "its sheet with `--clinical-sheet`."
        )
    best = max(joins, key=lambda join: (not join.by_patient, np.count_nonzero(join.rows >= 0)))
    for join in joins:
        differ = [each.ids[best.rows] != each.ids[join.rows] for each in (best, join)]
        if np.all([*differ, best.rows >= 0, join.rows >= 0], axis=0).any():
            raise UserError(
                f"Both {best.column.name!r} and {join.column.name!r} in the clinical table match the "
                "samples' IDs. Name the right one with `--clinical-id`."
            )
    return best
