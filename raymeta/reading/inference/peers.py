"""Which columns are of one kind. A marker in an assay has many peers, and a clinical column has few."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raymeta.reading.inference.association import standard_ranks
from raymeta.reading.vocabulary import is_covariate

ASSAY = 50  # peers
FEW_LEVELS = 12
SAMPLED_CELLS, FEWEST_SAMPLED, MOST_SAMPLED = 500_000, 40, 300  # the last two count rows
SHARED_DEPTH = 0.4  # the correlation of a typical marker with the total, from which that is evidence


class Peers:
    """The columns of (n, p) `values`, compared on a sample of the rows. Peers are in one of the `tables`."""

    def __init__(
        self, values: np.ndarray, names: list[str], categories: Mapping[int, list[str]], tables: np.ndarray
    ) -> None:
        self._tables = tables
        rows = np.clip(SAMPLED_CELLS // values.shape[1], FEWEST_SAMPLED, MOST_SAMPLED)
        self._sample = values[:: 1 + len(values) // rows].astype(np.float32)
        self._names = names
        self._categories = categories

    def count(self, column: int) -> int:
        """How many other columns have the scale of `column`, or its categories."""
        if is_covariate(self._names[column]):
            return 0
        if column in self._categories:
            return sum(levels == self._categories[column] for levels in self._categories.values()) - 1
        return int(self._on_scale_of(column).sum()) - 1

    def in_assay(self, column: int) -> bool:
        """Whether many columns have the scale of `column`, and are written and named as it is."""
        return self.count(column) >= ASSAY and int(np.sum(self._styles == self._styles[column])) > ASSAY

    def share_assay(self, columns: list[int]) -> bool:
        """Whether all `columns` are in an assay. Its most abundant genes count by the scarcer ones."""
        inside = [column for column in columns if self.in_assay(column)]
        others = [column for column in columns if column not in inside]
        return bool(inside) and all(self._is_peer_of(inside[0], column) for column in others)

    def could_be_marker(self, column: int) -> bool:
        """Whether the values of `column` alone would pass for one of an assay."""
        alike = self._on_scale_of(column) & (self._decimals == self._decimals[column])
        alike[column] = False
        return bool(alike.sum() >= ASSAY)

    def follows_depth(self, column: int) -> bool | None:
        """Whether `column` rises and falls with the total of its peers, as genes do with sequencing depth.

        None if it has no such peers, or if its own values leave it open.
        """
        others = np.flatnonzero(self._on_scale_of(column))
        others = others[others != column]
        if len(others) < ASSAY:
            return None
        ranks = standard_ranks(self._sample[:, [column, *others[:: 1 + len(others) // 200]]])
        total = standard_ranks(ranks[:, 1:].mean(axis=1, keepdims=True))
        own, *theirs = np.mean(ranks * total, axis=0)
        low, typical = np.quantile(theirs, [0.02, 0.5])
        if typical < SHARED_DEPTH:
            return None
        if own > max(typical / 2, 3 / np.sqrt(len(ranks))):
            return True
        return False if own < min(low, typical / 2) else None

    def is_coded(self, column: int) -> bool:
        """Whether `column` holds categories or small whole numbers, as flags, grades and genotypes do."""
        return column in self._categories or bool(self.coded[column])

    def oddest(self, most: int) -> np.ndarray:
        """The `most` columns whose kind is rarest. What lies beside an assay is among them."""
        if len(self._names) <= most:
            return np.arange(len(self._names))
        with np.errstate(invalid="ignore", divide="ignore"):
            scale = np.log2(self._spreads) / 2
            offset = np.log2(1 + np.abs(self._low) / self._spreads)
        kinds = self._styles + 12 * self._tables
        for trait in (scale, offset):
            kinds = kinds * 64 + np.clip(np.nan_to_num(trait) + 32, 0, 63).astype(int)
        sizes = np.bincount(kinds)[kinds]
        sizes[~(self._spreads > 0)] = len(sizes)
        return np.sort(np.lexsort((-self._spreads, sizes))[:most])

    def flags(self, most: int) -> np.ndarray:
        """The columns of two whole values or fewer; of more than `most`, those that vary most."""
        columns = np.flatnonzero(self._whole & (self._high - self._low <= 2))
        between = (self._sample[:, columns] > self._low[columns]) & (
            self._sample[:, columns] < self._high[columns]
        )
        columns = columns[~between.any(axis=0)]
        return np.sort(columns[np.argsort(-self._spreads[columns], kind="stable")[:most]])

    def _is_peer_of(self, column: int, other: int) -> bool:
        is_alike = self._on_scale_of(column)[other] and self._styles[column] == self._styles[other]
        return bool(is_alike) and not is_covariate(self._names[other])

    def _on_scale_of(self, column: int) -> np.ndarray:
        spreads, own = self._spreads, self._spreads[column]
        is_count = self._whole[column] and len(np.unique(self._sample[:, column])) > 2
        if is_count:  # the counts of one assay may be of any size
            alike = self._whole & (spreads > own / 8)
        else:
            ratio = 2 if self.coded[column] else 8
            alike = (spreads > own / ratio) & (spreads < own * ratio) & (self.coded == self.coded[column])
        alike[list(self._categories)] = False
        return alike & (self._tables == self._tables[column])

    @cached_property
    def _low(self) -> np.ndarray:
        return np.fmin.reduce(self._sample)

    @cached_property
    def _high(self) -> np.ndarray:
        return np.fmax.reduce(self._sample)

    @cached_property
    def _spreads(self) -> np.ndarray:
        with np.errstate(invalid="ignore", over="ignore"):
            spreads = self._sample.std(axis=0)
            gappy = np.isnan(spreads) & np.isfinite(self._high - self._low)
            spreads[gappy] = np.nanstd(self._sample[:, gappy], axis=0)
        return spreads

    @cached_property
    def _whole(self) -> np.ndarray:
        return np.count_nonzero(np.floor(self._sample) < self._sample, axis=0) == 0

    @cached_property
    def coded(self) -> np.ndarray:
        """(p,): which columns hold small whole numbers."""
        with np.errstate(invalid="ignore"):
            return self._whole & (self._high - self._low <= FEW_LEVELS)

    @cached_property
    def _decimals(self) -> np.ndarray:
        """(p,): 0 for whole numbers, 1 for the one or two decimals that people type, and 2 for more."""
        cents = self._sample[:8].astype(np.float64) * 100
        with np.errstate(invalid="ignore"):
            finer = (np.abs(cents - np.rint(cents)) > 2e-7 * np.abs(cents)).any(axis=0)
        return np.where(self._whole, 0, 1 + finer)

    @cached_property
    def _styles(self) -> np.ndarray:
        """(p,) codes for the decimals of the values, and the case and the last character of the name."""
        names = pa.array(self._names, pa.string())
        capitals = pc.ascii_is_upper(names).to_numpy(zero_copy_only=False)
        numbered = pc.ascii_is_decimal(pc.utf8_slice_codeunits(names, -1)).to_numpy(zero_copy_only=False)
        return 4 * self._decimals + 2 * capitals + numbered
