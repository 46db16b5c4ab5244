"""A long table to a wide one, once its columns of samples, features and values are known."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from raymeta.data.names import phrase
from raymeta.reading.formats import limits
from raymeta.reading.layouts.qpcr import Wells
from raymeta.reading.table import Column, Table
from raymeta.reading.vocabulary import identifier_kind
from raymeta.wording import counted

FEATURE_COLUMN = re.compile(
    r"(assay|olink|analyte|variable|feature|(bio)?marker|gene|probe|transcript|mi ?rna|protein|metabolite"
    r"|compound|cytokine|antigen|peptide|lipid|otu|taxon|param(cd)?)( ?(id|name|symbol))?"
)


@dataclass(frozen=True, eq=False)
class Grid:
    """The sample and the feature of each row of a long table."""

    sample: Column
    feature: Column
    samples: np.ndarray  # (n,) numbered as they appear. One ID may have several, such as its visits
    sample_is_named: bool  # whether the column's name says what it holds
    feature_is_named: bool
    cycles: Column | None  # in a table of qPCR, which may have several wells for a sample and feature

    @property
    def is_named(self) -> bool:
        return self.sample_is_named and self.feature_is_named

    @property
    def sample_count(self) -> int:
        return int(self.samples.max()) + 1

    @property
    def feature_count(self) -> int:
        return len(self.feature.cells.levels)

    @property
    def repeats(self) -> np.ndarray:
        """(n,): which rows repeat a sample and feature."""
        return pd.Series(_pairs(self.samples, self.feature.cells.codes)).duplicated().to_numpy()

    def split_by(self, column: Column) -> "Grid":
        """With a sample of its own for each value that `column` has in a sample."""
        return replace(self, samples=pd.factorize(_pairs(self.samples, column.cells.codes))[0])

    def varies(self, column: Column) -> bool:
        """Whether `column` is a property of neither the sample nor the feature alone."""
        if is_constant_in(column, self.samples):
            return False
        return self.sample_count == 1 or not is_constant_in(column, self.feature.cells.codes)

    def __str__(self) -> str:
        return f"a row for each {self.sample.name!r} and {self.feature.name!r}"


def _pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One number for each pair of codes. The second may be -1."""
    return first.astype(np.int64) * (int(second.max()) + 2) + second + 1


def is_constant_in(column: Column, groups: np.ndarray) -> bool:
    """Empty cells aside: a sample's class may be written on its first row alone."""
    codes = column.cells.codes if column.text else pd.factorize(column.numbers)[0]
    last_code = np.empty(groups.max() + 2, dtype=codes.dtype)
    filled = codes >= 0
    last_code[groups[filled]] = codes[filled]
    return bool((last_code[groups[filled]] == codes[filled]).all())


def pivot(table: Table, columns: list[Column], grid: Grid, values: Column) -> Table:
    """One row a sample. Those of the `columns` that are constant within each sample become annotations."""
    kept = np.flatnonzero((grid.sample.cells.codes >= 0) & (grid.feature.cells.codes >= 0))
    samples = pd.factorize(grid.samples[kept])[0]
    features = pd.factorize(grid.feature.cells.codes[kept])[0]
    first_of_sample = kept[np.unique(samples, return_index=True)[1]]
    first_of_feature = kept[np.unique(features, return_index=True)[1]]
    shape = (len(first_of_sample), len(first_of_feature))
    limits.check_shape(*shape)

    used = (grid.sample.position, grid.feature.position, values.position)
    wide = Table(
        _feature_names(columns, grid.feature, first_of_feature),
        np.full(shape, np.nan, dtype=values.numbers.dtype),
        oriented=True,
        ids=grid.sample.take(first_of_sample).as_annotation(),
        annotations=[
            _of_samples(column.take(kept), samples)
            for column in columns
            if column.position not in used and is_constant_in(column, grid.samples)
        ],
        decisions=table.decisions,
    )
    wide.decide(
        "layout",
        "long",
        f"This long table holds the {values.name!r} of {counted(len(wide.names), 'feature')} in "
        f"{counted(len(wide), 'sample')}. Its other columns are features only with --keep.",
        evidence=f"It has {grid}.",
        option="orientation",
        details={"sample": grid.sample.name, "feature": grid.feature.name, "values": values.name},
    )
    if grid.cycles:
        are_cycles = values.position == grid.cycles.position
        wells = Wells.of(values.take(kept), samples, features, are_cycles=are_cycles)
        wide.numbers = wells.means
        wide.measure = "logged" if are_cycles else None
        wells.describe(wide)
    else:
        _fill(wide, values.take(kept), samples, features)
        wide.measure = "logged" if values.name == "NPX" else None
    return wide


def _fill(wide: Table, values: Column, samples: np.ndarray, features: np.ndarray) -> None:
    wide.numbers[samples, features] = values.numbers
    if values.text is None:
        return
    row_of_cell = np.full(wide.numbers.shape, -1, dtype=np.int32)
    row_of_cell[samples, features] = np.arange(len(samples))
    for position in np.unique(features[values.is_word]).tolist():
        wide.text[position] = values.text.take(row_of_cell[:, position])


def _of_samples(column: Column, samples: np.ndarray) -> Column:
    """For each sample, the value that `column` has on any of its rows."""
    filled = np.flatnonzero(column.cells.codes >= 0)
    row_of_sample = np.full(samples.max() + 1, -1)
    row_of_sample[samples[filled]] = filled
    return column.take(row_of_sample).as_annotation()


def _feature_names(columns: list[Column], feature: Column, rows: np.ndarray) -> list[str]:
    """Names such as Olink's `Assay`, for codes such as its `OlinkID`. A repeated name keeps its code."""
    codes: list[str] = feature.cells.take(rows).strings().tolist()
    if not identifier_kind(feature.name):
        return codes
    for column in columns:
        is_named = FEATURE_COLUMN.fullmatch(phrase(column.name)) and not identifier_kind(column.name)
        if not (is_named and column.is_word.all()):
            continue
        names = column.cells.take(rows).strings().tolist()
        uses = Counter(names)
        if len(uses) > len(names) / 2 and is_constant_in(column, feature.cells.codes):
            pairs = zip(names, codes, strict=True)
            return [name if uses[name] == 1 else f"{name} {code}" for name, code in pairs]
    return codes
