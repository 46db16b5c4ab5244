"""Which rows each model of a study may learn from, and what it makes of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from raymeta.data.dataset import Dataset
from raymeta.data.preprocess import Preprocessor
from raymeta.data.splits import assign_folds, subsample
from raymeta.estimators.calibration import Calibration
from raymeta.results.models import FINAL
from raymeta.seeds import derive_seed

INNER_FOLDS = 5
MANY_ROWS, INNER_FOLDS_ON_MANY = 2_000, 3
TUNING_ROWS = 15_000  # more rows than this hardly change which settings win


class Split(NamedTuple):
    train: np.ndarray
    valid: np.ndarray


@dataclass(frozen=True)
class Table:
    """What tasks need of a Dataset, in arrays that workers read without copying."""

    values: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    categorical: tuple[int, ...]

    @classmethod
    def of(cls, dataset: Dataset) -> "Table":
        return cls(dataset.values, dataset.labels, dataset.groups, tuple(dataset.categories))

    def cut(self, rows: np.ndarray, panel: np.ndarray | None) -> np.ndarray:
        """A copy of the values of some rows, for the features of a panel or (None) for all."""
        return self.values[rows] if panel is None else self.values[np.ix_(rows, panel)]

    def prepare(self, rows: np.ndarray, panel: np.ndarray | None = None) -> tuple[Preprocessor, np.ndarray]:
        """Preprocessing fitted on these rows alone, and what it makes of them."""
        categorical = self.categorical if panel is None else np.flatnonzero(np.isin(panel, self.categorical))
        values = self.cut(rows, panel)
        preprocessor = Preprocessor(categorical).fit(values)
        return preprocessor, preprocessor.transform(values, copy=False)

    def prepare_split(self, split: Split, panel: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        preprocessor, X = self.prepare(split.train, panel)
        return X, preprocessor.transform(self.cut(split.valid, panel), copy=False)


@dataclass(frozen=True)
class Part:
    """An outer fold, or the final fit, which holds nothing out. `inner` splits only its training rows."""

    name: str
    outer: Split
    inner: list[Split]
    shares: np.ndarray  # of the classes among the training rows
    positive: int | None
    sensitivity: float | None
    seed: int
    study_seed: int

    @property
    def validation_rows(self) -> np.ndarray:
        return np.concatenate([split.valid for split in self.inner])

    def calibrate(self, table: Table, raw: np.ndarray, *, balanced: bool) -> Calibration:
        """A calibration from probabilities for `validation_rows`."""
        return Calibration.fit(
            raw,
            table.labels[self.validation_rows],
            shares=self.shares,
            balanced=balanced,
            positive=self.positive,
            sensitivity=self.sensitivity,
        )


def outer_folds(dataset: Dataset, folds: int, repeats: int, seed: int) -> np.ndarray:
    """(repeats, n): the fold in which each row is held out."""
    seeds = (derive_seed(seed, "outer", repeat) for repeat in range(repeats))
    return np.array([assign_folds(dataset.labels, dataset.groups, folds, each) for each in seeds])


def part_name(repeat: int, fold: int) -> str:
    return f"repeat-{repeat}-fold-{fold}"


def parts_of(dataset: Dataset, folds: np.ndarray, sensitivity: float | None, seed: int) -> Iterator[Part]:
    """The final fit, then each outer fold."""
    held_out = {FINAL: np.zeros(folds.shape[1], dtype=bool)} | {
        part_name(repeat, fold): numbers == fold
        for repeat, numbers in enumerate(folds)
        for fold in range(numbers.max() + 1)
    }
    for name, held in held_out.items():
        outer, own_seed = Split(np.flatnonzero(~held), np.flatnonzero(held)), derive_seed(seed, name)
        shares = np.bincount(dataset.labels[outer.train]) / len(outer.train)
        inner = _inner_splits(dataset, outer.train, own_seed)
        yield Part(name, outer, inner, shares, dataset.positive, sensitivity, own_seed, seed)


def _inner_splits(dataset: Dataset, train: np.ndarray, seed: int) -> list[Split]:
    rows = train[subsample(dataset.labels[train], dataset.groups[train], TUNING_ROWS, seed)]
    labels, groups = dataset.labels[rows], dataset.groups[rows]
    most = INNER_FOLDS_ON_MANY if len(rows) > MANY_ROWS else INNER_FOLDS
    count = int(np.clip(min(_groups_by_class(labels, groups)), 2, most))
    numbers = assign_folds(labels, groups, count, derive_seed(seed, "inner"))
    return [Split(rows[numbers != fold], rows[numbers == fold]) for fold in range(count)]


def _groups_by_class(labels: np.ndarray, groups: np.ndarray) -> Sequence[int]:
    return [len(np.unique(groups[labels == label])) for label in np.unique(labels)]
