"""Which rows each model of a study may learn from, and how they are prepared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from raymeta.data.dataset import Dataset
from raymeta.data.splits import FEWEST_GROUPS, assign_folds, subsample
from raymeta.engine.plan import Shared
from raymeta.preprocessing.raw_counts import RawCounts
from raymeta.preprocessing.scales import STANDARD, steps_of
from raymeta.preprocessing.step import Preprocessing, Samples
from raymeta.results.folder import FINAL
from raymeta.seeds import derive_seed
from raymeta.targets.base import Calibration, Target

INNER_FOLDS = 5
MANY_ROWS, INNER_FOLDS_ON_MANY = 2_000, 3
LEAST_TRAINING_SHARE = 0.2  # of an inner fold that holds out sites
TUNING_ROWS = 15_000  # more rows than this hardly change which settings win
SIZING_ROWS = 45_000  # but they do change how many features pay
CELLS_OF_FOLD_TABLES = 125_000_000  # 0.5 GB

Panel = np.ndarray | None  # feature numbers; None is every feature


class Split(NamedTuple):
    train: np.ndarray
    valid: np.ndarray

    @classmethod
    def holding_out(cls, held: np.ndarray, groups: np.ndarray) -> "Split":
        """A patient with a held-out row gives no training row, as can happen where folds are batches."""
        return cls(np.flatnonzero(~np.isin(groups, groups[held])), np.flatnonzero(held))


class Validation(NamedTuple):
    """The inner folds' validation rows, one fold after another."""

    y: np.ndarray
    groups: np.ndarray
    batch: np.ndarray | None  # see `StudyData.hidden_batch`

    def losses(self, target: Target, raw: np.ndarray) -> np.ndarray:
        """A model that tells the site after all gains nothing by it here, and so is not chosen for that."""
        return target.losses(raw if self.batch is None else target.levelled(raw, self.batch), self.y)


@dataclass(frozen=True)
class StudyData:
    """What tasks need of a Dataset, in arrays that workers read without copying."""

    values: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    categorical: tuple[int, ...] = ()
    keep: tuple[int, ...] = ()
    fixed_panel: tuple[int, ...] = ()
    counts: tuple[RawCounts, ...] = ()  # with any, `values` depend on every row: see `for_fold`
    batch: np.ndarray | None = None
    origins: np.ndarray | None = None  # (features,) places in `candidate_origins`, if several; -1 if kept
    keeps_batch: bool = False  # whether the site is also a covariate

    @classmethod
    def of(cls, dataset: Dataset) -> "StudyData":
        return cls(
            dataset.values,
            dataset.y,
            dataset.groups,
            tuple(dataset.categories),
            tuple(dataset.keep),
            tuple(dataset.fixed_panel or ()),
            dataset.counts,
            dataset.batch,
            _origin_codes(dataset),
            dataset.schema.batch_column in [dataset.names[column] for column in dataset.keep],
        )

    def for_fold(self, train: np.ndarray) -> "StudyData":
        """The table for a fold that trains on these rows. No other row has a say in any row's values."""
        if not self.counts:
            return self
        values = self.values
        if len(train) < len(self.y):
            values = values.copy()
            for counts in self.counts:
                counts.transform_into(values, train)
        return replace(self, values=values, counts=())

    def narrowed(self, panel: np.ndarray) -> "StudyData":
        """A copy with only the features of a panel, none of them kept or fixed."""
        counts = tuple(each.take(slice(None), panel) for each in self.counts)
        return StudyData(
            self.values[:, panel], self.y, self.groups, _places(self.categorical, panel), counts=counts
        )

    @property
    def given_size(self) -> int | None:
        """Of the panel, covariates included, if the user gave it."""
        return len({*self.fixed_panel, *self.keep}) if self.fixed_panel else None

    def width(self, panel: Panel) -> int:
        return self.values.shape[1] if panel is None else len(panel)

    def batch_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.batch is None else self.batch[rows]

    def hidden_batch(self, rows: np.ndarray) -> np.ndarray | None:
        """The sites of these rows, if models should not learn each site's outcomes."""
        return None if self.keeps_batch else self.batch_of(rows)

    def cut(self, rows: np.ndarray, panel: Panel) -> np.ndarray:
        """A copy of the values of some rows, for the features of a panel."""
        return self.values[rows] if panel is None else self.values[np.ix_(rows, panel)]

    def prepare(
        self, rows: np.ndarray, panel: Panel = None, scale: str = STANDARD
    ) -> tuple[Preprocessing, np.ndarray]:
        """Preprocessing fitted on these rows alone, and what it makes of them."""
        categorical, covariates = _places(self.categorical, panel), _places(self.keep, panel)
        samples = Samples(self.cut(rows, panel), categorical, self.batch_of(rows), covariates)
        return Preprocessing.fit(steps_of(scale, has_sites=self.batch is not None), samples)

    def prepare_split(
        self, split: Split, panel: Panel = None, scale: str = STANDARD
    ) -> tuple[Preprocessing, np.ndarray, np.ndarray]:
        """The same, and what it makes of the validation rows."""
        preprocessing, X = self.prepare(split.train, panel, scale)
        X_valid = preprocessing.apply(self.cut(split.valid, panel), self.batch_of(split.valid), copy=False)
        return preprocessing, X, X_valid


class TrainingRows(NamedTuple):
    """Rows that resampling made have no group or site."""

    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None
    batch: np.ndarray | None  # see `StudyData.hidden_batch`

    @classmethod
    def of(
        cls, data: StudyData, target: Target, X: np.ndarray, rows: np.ndarray, seed: int
    ) -> "TrainingRows":
        """`X` holds the `rows` of `data`, preprocessed. The target may resample them."""
        balanced, y = target.resample(X, data.y[rows], seed)
        if balanced is not X:
            return cls(balanced, y, None, None)
        return cls(X, y, data.groups[rows], data.hidden_batch(rows))


def _places(features: tuple[int, ...], panel: Panel) -> tuple[int, ...]:
    """Where some features stand in a panel."""
    if panel is None or not features:
        return features
    return tuple(np.flatnonzero(np.isin(panel, features)).tolist())


def candidate_origins(dataset: Dataset) -> list[str]:
    """The tables that compete for the panel."""
    return list(dict.fromkeys(block.origin for block in dataset.blocks if block.role == "candidates"))


def _origin_codes(dataset: Dataset) -> np.ndarray | None:
    names = candidate_origins(dataset)
    if len(names) < 2:
        return None
    codes = np.full(len(dataset.names), -1)
    for block in dataset.blocks:
        if block.role == "candidates":
            codes[block.columns] = names.index(block.origin)
    return codes


class FoldTables:
    """A study's table as each outer fold sees it. A fold's own copy lasts as long as a plan uses it."""

    def __init__(self, data: StudyData) -> None:
        self.whole = Shared(data)
        self._in_use: WeakValueDictionary[bytes, Shared[StudyData]] = WeakValueDictionary()

    def of(self, split: Split) -> Shared[StudyData]:
        if not self.whole.value.counts:
            return self.whole
        key = split.train.tobytes()
        table = self._in_use.get(key)
        if table is None:
            table = self._in_use[key] = Shared(self.whole.value.for_fold(split.train))
        return table

    def at_once(self, most: int) -> int:
        """How many folds to keep in flight: `most`, unless their tables would crowd the memory."""
        data = self.whole.value
        return int(np.clip(CELLS_OF_FOLD_TABLES // data.values.size, 1, most)) if data.counts else most


@dataclass(frozen=True)
class OuterFold:
    """An outer fold, or the final fit, which holds nothing out. `inner` splits only its training rows."""

    name: str
    outer: Split
    inner: list[Split]
    seed: int
    study_seed: int

    @classmethod
    def of(
        cls,
        name: str,
        held: np.ndarray,
        data: StudyData,
        target: Target,
        study_seed: int,
        *,
        by_site: bool = False,
    ) -> "OuterFold":
        """`held` (n,) marks the held-out rows. `by_site`, the inner folds hold out sites, if they can."""
        outer, seed = Split.holding_out(held, data.groups), derive_seed(study_seed, name)
        inner = _inner_splits(data, target, outer.train, seed, by_site=by_site)
        return cls(name, outer, inner, seed, study_seed)

    @property
    def validation_rows(self) -> np.ndarray:
        return np.concatenate([split.valid for split in self.inner])

    def validation(self, data: StudyData) -> Validation:
        rows = self.validation_rows
        return Validation(data.y[rows], data.groups[rows], data.hidden_batch(rows))

    def sizing_splits(self, data: StudyData, target: Target) -> list[Split] | None:
        """Where `inner` is only a sample of the rows: its validation rows, with more rows to train on."""
        if len(self.validation_rows) == len(self.outer.train):
            return None
        splits = []
        for split in self.inner:
            rows = self.outer.train[~np.isin(data.groups[self.outer.train], data.groups[split.valid])]
            sample = subsample(target.strata(data.y[rows]), data.groups[rows], SIZING_ROWS, self.seed)
            splits.append(Split(rows[sample], split.valid))
        return splits

    def calibrate(
        self, data: StudyData, target: Target, raw: np.ndarray, model: object = None
    ) -> Calibration:
        """A calibration from what a model said of `validation_rows`."""
        return target.calibrate(raw, data.y[self.validation_rows], data.y[self.outer.train], model)


@dataclass(frozen=True)
class CrossValidation:
    """How a study holds rows out: in so many folds, or one batch at a time."""

    folds: int
    repeats: int = 1
    seed: int = 0
    permutations: int = 0
    batch: np.ndarray | None = None  # (n,) codes, if each is a fold

    @property
    def count(self) -> int:
        return self.folds * self.repeats

    @property
    def by_site(self) -> bool:
        return self.batch is not None

    def assign(self, data: StudyData, target: Target) -> np.ndarray:
        """(repeats, n): the fold in which each row is held out."""
        if self.batch is not None:
            return self.batch[None]
        seeds = (derive_seed(self.seed, "outer", repeat) for repeat in range(self.repeats))
        return np.array(
            [assign_folds(target.strata(data.y), data.groups, self.folds, each) for each in seeds]
        )


def assemble(numbers: np.ndarray, predictions: Sequence[np.ndarray]) -> np.ndarray:
    """Each outer fold's held-out predictions, in the order of the rows: (repeats, rows, width)."""
    rows = numbers.shape[1]
    by_fold = np.argsort(numbers, axis=1, kind="stable")  # the rows of fold 0, then those of fold 1, ...
    places = (by_fold + rows * np.arange(len(numbers))[:, None]).ravel()
    return np.concatenate(predictions)[np.argsort(places)].reshape(*numbers.shape, -1)


def fold_name(repeat: int, fold: int) -> str:
    return f"repeat-{repeat}-fold-{fold}"


def held_out_masks(numbers: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The name of each outer fold, and the rows that it holds out."""
    for repeat, each in enumerate(numbers):
        for fold in range(each.max() + 1):
            yield fold_name(repeat, fold), each == fold


def outer_folds(
    data: StudyData, target: Target, numbers: np.ndarray, seed: int, *, by_site: bool = False
) -> list[OuterFold]:
    """The final fit, then each outer fold."""
    masks = [(FINAL, np.zeros(numbers.shape[1], dtype=bool)), *held_out_masks(numbers)]
    return [OuterFold.of(name, held, data, target, seed, by_site=by_site) for name, held in masks]


def _inner_splits(
    data: StudyData, target: Target, train: np.ndarray, seed: int, *, by_site: bool
) -> list[Split]:
    strata = np.unique(target.strata(data.y[train]), return_inverse=True)[1]
    sample = subsample(strata, data.groups[train], TUNING_ROWS, seed)
    rows, strata = train[sample], strata[sample]
    groups, batch = data.groups[rows], data.batch_of(rows)
    most, seed = INNER_FOLDS_ON_MANY if len(rows) > MANY_ROWS else INNER_FOLDS, derive_seed(seed, "inner")
    splits = _holding_out_sites(strata, groups, batch, most, seed) if by_site and batch is not None else []
    if not splits:
        count = int(np.clip(_patients_by_stratum(strata, groups, slice(None)).min(), 2, most))
        numbers = assign_folds(strata, groups, count, seed)
        splits = [Split.holding_out(numbers == fold, groups) for fold in range(count)]
    return [Split(rows[split.train], rows[split.valid]) for split in splits]


def _holding_out_sites(
    strata: np.ndarray, groups: np.ndarray, batch: np.ndarray, most: int, seed: int
) -> list[Split]:
    """No splits if one would leave too little to train on.

    Folds of mixed sites would choose what does best at a known site, such as trees, which a shift ruins.
    """
    count = min(len(np.unique(batch)), most)
    numbers = assign_folds(np.zeros(len(batch), int), batch, count, seed)
    splits = [Split.holding_out(numbers == fold, groups) for fold in range(count)]
    for split in splits:
        is_small = len(split.train) < LEAST_TRAINING_SHARE * len(batch)
        if is_small or _patients_by_stratum(strata, groups, split.train).min() < FEWEST_GROUPS:
            return []
    return splits


def _patients_by_stratum(strata: np.ndarray, groups: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    return np.array([len(np.unique(groups[rows][strata[rows] == each])) for each in np.unique(strata)])
