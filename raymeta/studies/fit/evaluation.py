"""The nested evaluation: every method and baseline on every outer fold, all in flight together."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from raymeta.analysis.verdict import BATCH_ONLY, MODEL
from raymeta.data.dataset import Dataset
from raymeta.engine.plan import Plan, call, gather
from raymeta.networks.trainer import compile_kernels
from raymeta.preprocessing.encode import MOST_LEVELS
from raymeta.procedure.baselines import baselines_for
from raymeta.procedure.folds import CrossValidation, FoldTables, OuterFold, StudyData, assemble, outer_folds
from raymeta.procedure.learning import Learned, Published, learn, task_count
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


class _FoldResult(NamedTuple):
    learned: dict[str, Learned]  # by method
    predictions: dict[str, np.ndarray]  # of each method and baseline, for the held-out rows


class Evaluation:
    """A fit's plan, and what is known of it beforehand."""

    def __init__(
        self, dataset: Dataset, target: Target, methods: Mapping[str, Method], cv: CrossValidation
    ) -> None:
        self._target, self._methods, self._cv = target, methods, cv
        self._published = Published(MODEL, dataset.names)
        self._data = StudyData.of(dataset)
        self._tables = FoldTables(self._data)
        self._numbers = cv.assign(self._data, target)
        self._final, *self._outer = outer_folds(self._data, target, self._numbers, cv.seed)
        cap = methods[MODEL].max_features
        size = len(dataset.fixed_panel or ()) or (None if cap == "all" else cap)
        self._baselines = baselines_for(dataset, target, self._tables, size)
        if cv.batch is not None:  # the held-out batch is one that no model has seen
            del self._baselines[BATCH_ONLY]

    def plan(self) -> Plan[Evaluated]:
        method = self._methods[MODEL]
        side_by_side: list[Plan[Any]] = [
            # Otherwise a first study would stall later, with every fold's worker compiling the same code.
            gather([call(compile_kernels, steps=0)] if method.kinds and method.tunes else []),
            self._plan_final(),
            gather({fold.name: self._plan_fold(fold) for fold in self._outer}, self._folds_in_flight()),
            permutations.plan_permutations(method, self._target, self._tables.whole, self._cv),
        ]
        _, (final, stand_ins), folds, permuted = yield from gather(side_by_side)

        learned = {FINAL: final} | {name: fold.learned for name, fold in folds.items()}
        by_fold = [fold.predictions for fold in folds.values()]
        predictions = {name: assemble(self._numbers, [each[name] for each in by_fold]) for name in by_fold[0]}
        return Evaluated(self._cv, self._numbers, learned, predictions, stand_ins, permuted)

    def task_count(self) -> int:
        ours = {MODEL: self._methods[MODEL]}
        count = task_count(ours, self._data, self._target, self._final, self._published)
        for fold in self._outer:
            count += task_count(self._methods, self._data, self._target, fold, self._published)
            count += sum(run.task_count(fold) for run in self._baselines.values())
        return count + self._cv.permutations * (self._cv.count * permutations.STEPS + 1)

    def _plan_fold(self, fold: OuterFold) -> Plan[_FoldResult]:
        """The methods come first, as theirs is the longest chain of tasks. Baselines fill the gaps in it."""
        longest_first = sorted(self._baselines, key=lambda name: -self._baselines[name].baseline.pieces)
        side_by_side: list[Plan[Any]] = [
            learn(self._methods, self._target, self._tables.of(fold.outer), fold, self._published),
            gather({name: self._baselines[name].plan(fold) for name in longest_first}),
        ]
        learned, baselines = yield from gather(side_by_side)

        predictions = {name: each.predictions for name, each in learned.items()}
        training = self._data.y[fold.outer.train]
        predictions[self._target.guess_name] = self._target.guess(training, len(fold.outer.valid))
        predictions.update((name, baselines[name]) for name in self._baselines)
        return _FoldResult(learned, predictions)

    def _plan_final(self) -> Plan[tuple[dict[str, Learned], list[list[dict[str, Any]]]]]:
        """The model that `predict` uses, and its features' stand-ins. Rivals are only scored."""
        data, ours = self._tables.of(self._final.outer), {MODEL: self._methods[MODEL]}
        learned = yield from learn(ours, self._target, data, self._final, self._published)
        panel = learned[MODEL].panel
        if panel is None:
            return learned, []
        return learned, (yield from call(find_stand_ins, data, panel))

    def _folds_in_flight(self) -> int:
        """All of them, unless their inner folds would crowd the memory, as without selection they can."""
        features = self._data.width(None)
        caps = (method.max_features for method in self._methods.values())
        columns = sum(min(cap, features) if isinstance(cap, int) else features for cap in caps)
        columns += min(columns, len(self._data.categorical)) * MOST_LEVELS
        cells = len(self._final.inner) * len(self._final.validation_rows) * columns
        return self._tables.at_once(int(np.clip(CELLS_IN_FLIGHT // cells, 1, FOLDS_IN_FLIGHT)))
