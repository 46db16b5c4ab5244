"""The nested evaluation: every method and baseline on every outer fold, all in flight together."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from raymeta.analysis.verdict import KEPT_ONLY, MODEL
from raymeta.data.dataset import Dataset
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.networks.trainer import compile_kernels
from raymeta.preprocessing.encode import MOST_LEVELS
from raymeta.procedure.baselines import BaselineRun
from raymeta.procedure.blocks import block_models
from raymeta.procedure.folds import CrossValidation, FoldTables, OuterFold, StudyData, assemble, outer_folds
from raymeta.procedure.learning import Learned, Published, learn, task_count
from raymeta.procedure.method import Method
from raymeta.procedure.regression import KeptOnly, kept_only
from raymeta.results.folder import FINAL
from raymeta.studies.fit import permutations
from raymeta.studies.fit.stand_ins import find_stand_ins
from raymeta.targets import Target

CELLS_IN_FLIGHT = 250_000_000  # 1 GB
FOLDS_IN_FLIGHT = 100


@dataclass(frozen=True)
class Evaluated:
    """All that a fit computed."""

    cv: CrossValidation
    numbers: np.ndarray  # (repeats, n): the fold in which each row was held out
    learned: dict[str, dict[str, Learned]]  # by fold, then by method
    predictions: dict[str, np.ndarray]  # (repeats, n, width) of each method and baseline
    stand_ins: list[list[dict[str, Any]]]
    permuted: list[float | None]
    of_blocks: dict[str, np.ndarray]  # as `predictions`, for each subset of several tables
    kept_only_files: dict[str, bytes]  # of the final model of the covariates alone, if there are any

    @property
    def ours(self) -> dict[str, Learned]:
        return {name: each[MODEL] for name, each in self.learned.items()}

    @property
    def outer(self) -> list[Learned]:
        return [each for name, each in self.ours.items() if name != FINAL]


class _FoldResult(NamedTuple):
    learned: dict[str, Learned]  # by method
    predictions: dict[str, np.ndarray]  # of each method and baseline, for the held-out rows
    of_blocks: dict[str, np.ndarray]


class _FinalResult(NamedTuple):
    learned: dict[str, Learned]
    stand_ins: list[list[dict[str, Any]]]
    kept_only_files: dict[str, bytes]


class Evaluation:
    """A fit's plan, and what is known of it beforehand."""

    def __init__(
        self, dataset: Dataset, target: Target, methods: Mapping[str, Method], cv: CrossValidation
    ) -> None:
        if dataset.keep:
            methods = {name: method.with_covariates(target) for name, method in methods.items()}
        self._target, self._methods, self._cv = target, methods, cv
        self._published = Published(MODEL, dataset.names)
        self._data = StudyData.of(dataset)
        self._tables = FoldTables(self._data)
        self._numbers = cv.assign(self._data, target)
        self._final, *self._outer = outer_folds(
            self._data, target, self._numbers, cv.seed, by_site=cv.by_site
        )
        cap = methods[MODEL].max_features
        size = self._data.given_size or (None if cap == "all" else cap)
        self._baselines = [BaselineRun(target.baselines(), target, self._tables, size)]
        if dataset.batch is not None and not cv.by_site:  # a held-out batch is one that no model has seen
            self._baselines.append(BaselineRun.of_batch(target, self._data))
        self._blocks = [] if self._data.origins is None else [block_models(target, self._tables, size)]

    def plan(self) -> Plan[Evaluated]:
        method = self._methods[MODEL]
        side_by_side: list[Plan[Any]] = [
            # Otherwise a first study would stall later, with every fold's worker compiling the same code.
            gather([call(compile_kernels, steps=0)] if method.kinds and method.tunes else []),
            self._plan_final(),
            gather({fold.name: self._plan_fold(fold) for fold in self._outer}, self._folds_in_flight()),
            permutations.plan_permutations(method, self._target, self._tables.whole, self._cv),
        ]
        _, final, folds, permuted = yield from gather(side_by_side)

        learned = {FINAL: final.learned} | {name: fold.learned for name, fold in folds.items()}
        predictions = self._assembled([fold.predictions for fold in folds.values()])
        of_blocks = self._assembled([fold.of_blocks for fold in folds.values()])
        return Evaluated(
            self._cv,
            self._numbers,
            learned,
            predictions,
            final.stand_ins,
            permuted,
            of_blocks,
            final.kept_only_files,
        )

    def _assembled(self, by_fold: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        return {name: assemble(self._numbers, [each[name] for each in by_fold]) for name in by_fold[0]}

    def task_count(self) -> int:
        ours = {MODEL: self._methods[MODEL]}
        count = task_count(ours, self._data, self._target, self._final, self._published)
        for fold in self._outer:
            count += task_count(self._methods, self._data, self._target, fold, self._published)
            count += sum(run.task_count(fold) for run in self._baselines + self._blocks)
            count += bool(self._data.keep)  # the model of the covariates alone
        return count + self._cv.permutations * (self._cv.count * permutations.STEPS + 1)

    def _plan_fold(self, fold: OuterFold) -> Plan[_FoldResult]:
        """The methods come first, as theirs is the longest chain of tasks. Baselines fill the gaps in it."""
        data = self._tables.of(fold.outer)
        side_by_side: list[Plan[Any]] = [
            learn(self._methods, self._target, data, fold, self._published),
            gather(each.plan(fold) for each in self._baselines),
            gather(each.plan(fold) for each in self._blocks),
            self._plan_kept_only(data, fold),
        ]
        learned, baselines, of_blocks, kept = yield from gather(side_by_side)

        predictions = {name: each.predictions for name, each in learned.items()}
        training = self._data.y[fold.outer.train]
        predictions[self._target.guess_name] = self._target.guess(training, len(fold.outer.valid))
        for each in baselines:
            predictions.update(each)
        if kept:
            predictions[KEPT_ONLY] = kept.predictions
        return _FoldResult(learned, predictions, of_blocks[0] if of_blocks else {})

    def _plan_final(self) -> Plan[_FinalResult]:
        """The model that `predict` uses, and its features' stand-ins. Rivals are only scored."""
        data, ours = self._tables.of(self._final.outer), {MODEL: self._methods[MODEL]}
        learned = yield from learn(ours, self._target, data, self._final, self._published)
        panel, stand_ins = learned[MODEL].panel, []
        if panel is not None:
            stand_ins = yield from call(find_stand_ins, data, panel)
        kept = yield from self._plan_kept_only(data, self._final)
        return _FinalResult(learned, stand_ins, kept.files if kept else {})

    def _plan_kept_only(self, data: Shared[StudyData], fold: OuterFold) -> Plan[KeptOnly | None]:
        if not self._data.keep:
            return None
        names = [self._published.features[feature] for feature in self._data.keep]
        return (yield from call(kept_only, data, self._target, fold, names))

    def _folds_in_flight(self) -> int:
        """All of them, unless their inner folds would crowd the memory, as without selection they can."""
        features = self._data.width(None)
        caps = (method.max_features for method in self._methods.values())
        columns = sum(min(cap, features) if isinstance(cap, int) else features for cap in caps)
        columns += min(columns, len(self._data.categorical)) * MOST_LEVELS
        cells = len(self._final.inner) * len(self._final.validation_rows) * columns
        return self._tables.at_once(int(np.clip(CELLS_IN_FLIGHT // cells, 1, FOLDS_IN_FLIGHT)))
