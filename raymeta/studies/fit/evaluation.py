"""The nested evaluation: every method and baseline on every outer fold, all in flight together."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from raymeta.analysis.verdict import BATCH_ONLY, MODEL
from raymeta.data.dataset import Dataset
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.networks.trainer import compile_kernels
from raymeta.preprocessing.encode import MOST_LEVELS
from raymeta.procedure.baselines import baselines_for
from raymeta.procedure.folds import CrossValidation, FoldTables, OuterFold, StudyData, assemble, outer_folds
from raymeta.procedure.learning import Learned, learn, task_count
from raymeta.procedure.method import Method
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

    @property
    def ours(self) -> dict[str, Learned]:
        return {name: each[MODEL] for name, each in self.learned.items()}

    @property
    def outer(self) -> list[Learned]:
        return [each for name, each in self.ours.items() if name != FINAL]


class Evaluation:
    def __init__(
        self, dataset: Dataset, target: Target, methods: Mapping[str, Method], cv: CrossValidation
    ) -> None:
        self._names, self._target, self._methods, self._cv = dataset.names, target, methods, cv
        self._tables = FoldTables(StudyData.of(dataset))
        self._data = self._tables.whole
        self._numbers = cv.assign(self._data.value, target)
        self._folds = outer_folds(self._data.value, target, self._numbers, cv.seed)
        cap = methods[MODEL].max_features
        size = len(dataset.fixed_panel or ()) or (None if cap == "all" else cap)
        self._baselines = baselines_for(dataset, target, self._tables, size)
        if cv.batch is not None:  # the held-out batch is one that no model has seen
            del self._baselines[BATCH_ONLY]

    def plan(self) -> Plan[Evaluated]:
        final, *outer = self._folds
        plans: list[Plan[Any]] = [
            # Otherwise a first study would stall later, with every fold's worker compiling the same code.
            gather([call(compile_kernels, steps=0)] if self._methods[MODEL].is_auto else []),
            self._final(final),
            gather({fold.name: self._outer(fold) for fold in outer}, self._folds_in_flight()),
            permutations.plan_permutations(self._methods[MODEL], self._target, self._data, self._cv),
        ]
        _, (whole, stand_ins), folds, permuted = yield from gather(plans)
        learned = {name: each for name, (each, _) in folds.items()}
        by_fold = [answers for _, answers in folds.values()]
        predictions = {name: assemble(self._numbers, [each[name] for each in by_fold]) for name in by_fold[0]}
        return Evaluated(self._cv, self._numbers, {FINAL: whole} | learned, predictions, stand_ins, permuted)

    def task_count(self) -> int:
        data, cv = self._data.value, self._cv
        methods = (
            task_count(self._methods_of(fold), data, self._target, fold, MODEL) for fold in self._folds
        )
        baselines = (run.task_count(fold) for run in self._baselines.values() for fold in self._folds[1:])
        return sum(methods) + sum(baselines) + cv.permutations * (cv.count * permutations.STEPS + 1)

    def _methods_of(self, fold: OuterFold) -> Mapping[str, Method]:
        return {MODEL: self._methods[MODEL]} if fold.name == FINAL else self._methods

    def _learn(self, fold: OuterFold, data: Shared[StudyData]) -> Plan[dict[str, Learned]]:
        return learn(self._methods_of(fold), self._target, data, fold, written=MODEL, names=self._names)

    def _outer(self, fold: OuterFold) -> Plan[tuple[dict[str, Learned], dict[str, np.ndarray]]]:
        """The methods come first, as theirs is the longest chain of tasks. Baselines fill the gaps in it."""
        longest_first = sorted(self._baselines.items(), key=lambda each: -each[1].baseline.pieces)
        both: list[Plan[Any]] = [
            self._learn(fold, self._tables.of(fold.outer)),
            gather({name: run.plan(fold) for name, run in longest_first}),
        ]
        learned, fitted = yield from gather(both)
        guess = self._target.guess(self._data.value.y[fold.outer.train], len(fold.outer.valid))
        ours = {name: each.predictions for name, each in learned.items()}
        return learned, ours | {self._target.guess_name: guess} | {
            name: fitted[name] for name in self._baselines
        }

    def _final(self, fold: OuterFold) -> Plan[tuple[dict[str, Learned], list[list[dict[str, Any]]]]]:
        data = self._tables.of(fold.outer)
        learned = yield from self._learn(fold, data)
        panel = learned[MODEL].panel
        return learned, [] if panel is None else (yield from call(find_stand_ins, data, panel))

    def _folds_in_flight(self) -> int:
        """All of them, unless their inner folds would crowd the memory, as without selection they can."""
        fold, features = self._folds[0], len(self._names)
        caps = (method.max_features for method in self._methods.values())
        columns = sum(min(cap, features) if isinstance(cap, int) else features for cap in caps)
        columns += min(columns, len(self._data.value.categorical)) * MOST_LEVELS
        most = CELLS_IN_FLIGHT // (len(fold.inner) * len(fold.validation_rows) * columns)
        return self._tables.at_once(int(np.clip(most, 1, FOLDS_IN_FLIGHT)))
