"""One run of a task on data: search and fit on the training rows, then score on the others."""

import json
from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from raymeta.analysis.intervals import Sampling
from raymeta.data.splits import subsample
from raymeta.engine.failures import Failures
from raymeta.engine.plan import Plan, Shared, call, gather, run_inline
from raymeta.errors import unknown_name
from raymeta.estimators.candidates import configure, final_step, gpus_for
from raymeta.estimators.network_settings import space_for
from raymeta.estimators.panel_selector import PanelSelector
from raymeta.estimators.trials import best_trials, failures_of
from raymeta.preprocessing.scales import STANDARD
from raymeta.procedure.fitting import Blueprint, fit_model, predict_rows
from raymeta.procedure.folds import Panel, Split, StudyData
from raymeta.procedure.routes import Candidates, select
from raymeta.procedure.tuning import inner_folds
from raymeta.seeds import derive_seed
from raymeta.studies.compare.algorithms import Algorithm
from raymeta.studies.compare.data_records import recording, training_record, trials_record
from raymeta.studies.compare.data_tasks import DataTask
from raymeta.studies.compare.functions import blaming
from raymeta.studies.compare.recorder import Recorder
from raymeta.studies.compare.records import Record
from raymeta.targets import Target


@dataclass(frozen=True)
class TableFacts:
    """What a StudyData's numbers stand for."""

    names: list[str]
    keep: list[int]
    target: Target

    def kept(self, own: Any) -> list[int]:
        """The data's kept features, with a selector's `own` names or numbers."""
        kept = set(self.keep)
        for column in [own] if isinstance(own, str | int) else own:
            if isinstance(column, str) and column not in self.names:
                raise unknown_name("column", column, self.names)
            kept.add(self.names.index(column) if isinstance(column, str) else column)
        return sorted(kept)

    def adapted(self, selector: PanelSelector) -> PanelSelector:
        """A copy of the selector that knows this table's outcome and kept features."""
        return clone(selector).set_params(keep=self.kept(selector.keep), task=self.target.task)

    def names_of(self, panel: Panel) -> list[str]:
        return self.names if panel is None else [self.names[feature] for feature in panel]


class _Searched(NamedTuple):
    """What an algorithm made of the training rows."""

    panel: Panel
    predictions: np.ndarray  # for the held-out rows
    record: Record
    solution: object  # the settings or the features that it chose
    failures: Failures = Failures()
    seconds: float = 0  # of its candidates


@dataclass(frozen=True)
class _Uncalibrated:
    """Stands in for a calibration."""

    target: Target
    training: np.ndarray | None  # the y of the training rows, if the model could not weigh them

    def predict(self, raw: np.ndarray) -> np.ndarray:
        return self.target.uncalibrated(raw, self.training)


@dataclass(frozen=True)
class DataRun:
    """One algorithm on one split. Nothing is fitted on, or chosen by, the rows of `split.valid`."""

    task: DataTask
    algorithm: Algorithm
    evaluations: int
    seed: int
    split: Split

    def whole(self, table: StudyData, facts: TableFacts) -> Record:
        """The run, from start to end, in this process."""
        shared = Shared(table.for_fold(self.split.train))
        start = perf_counter()
        record = run_inline(self.plan(shared, facts))
        record.seconds = perf_counter() - start
        return record

    def plan(self, table: Shared[StudyData], facts: TableFacts, timeout: float | None = None) -> Plan[Record]:
        """The run as tasks, on the table of its fold. Its `seconds` are those of its candidates."""
        data, target, train = table.value, facts.target, self.split.train
        share = round(self.task.training_share * len(train))
        rows = train[subsample(target.strata(data.y[train]), data.groups[train], share, self.seed)]
        with blaming(self.algorithm):
            if self.task.kind == "select":
                found = yield from self._search_panel(table, facts, rows, timeout)
            elif self.task.kind == "tune":
                found = yield from self._search_settings(table, facts, rows, timeout)
            else:
                found = yield from self._search_weights(table, facts, rows)

        record = found.record
        record.seconds = found.seconds
        record.failures = found.failures.failed
        record.first_error = found.failures.first_error
        record.columns |= held_out_scores(data, self.split, found.predictions, target)
        record.columns["panel_size"] = data.width(found.panel)
        if found.solution:
            record.solution = json.dumps(found.solution, default=str, ensure_ascii=False)
        return record

    def _search_panel(
        self, table: Shared[StudyData], facts: TableFacts, rows: np.ndarray, timeout: float | None
    ) -> Plan[_Searched]:
        recorders: list[Recorder] = []
        algorithm = recording(self.algorithm, "select", recorders)
        selector = facts.adapted(self.task.estimator_for(algorithm, self.evaluations, self.seed))
        given = Candidates.of(table.value, facts.target, rows).for_selector(selector)
        failures, seconds = yield from selector.plan_fit(*given, trial_timeout=timeout)

        model = self.task.panel_model(facts.target, self.seed, len(rows))
        predictions = yield from self._predict(table, facts.target, rows, selector.panel_, [model])
        record = recorders.pop().record() if recorders else training_record(selector, self.evaluations)
        return _Searched(
            selector.panel_, predictions, record, facts.names_of(selector.panel_), failures, seconds
        )

    def _search_settings(
        self, table: Shared[StudyData], facts: TableFacts, rows: np.ndarray, timeout: float | None
    ) -> Plan[_Searched]:
        """As in `fit`, each inner fold has its own panel. One for all would make their scores optimistic."""
        data, selector = table.value, self.task.filter and facts.adapted(self.task.filter)
        search = self.task.estimator_for(self.algorithm, self.evaluations, self.seed)
        places = search.splits(rows, data.y[rows], data.groups[rows], derive_seed(self.seed, "folds"))
        splits = [Split(rows[train], rows[valid]) for train, valid in places]
        training_sets = [rows, *(split.train for split in splits)]
        panel, *inner_panels = yield from gather(
            call(select, selector, table, facts.target, train, self.seed) for train in training_sets
        )
        folds = yield from inner_folds(table, facts.target, splits, inner_panels, STANDARD, self.seed)

        columns = max(fold.X_train.shape[1] for fold in folds)
        space = search.space or space_for(search.estimator, len(rows), columns)
        trials = yield from search.set_params(space=space, trial_timeout=timeout).plan_trials(folds)
        best = best_trials(trials, search.ensemble)
        members = [configure(search.estimator, trial.refit_settings) for trial in best]
        predictions = yield from self._predict(table, facts.target, rows, panel, members)

        solution = best[0].settings or (selector and facts.names_of(panel))
        record, seconds = trials_record(trials, self.evaluations), sum(trial.seconds for trial in trials)
        return _Searched(panel, predictions, record, solution, failures_of(trials), seconds)

    def _search_weights(
        self, table: Shared[StudyData], facts: TableFacts, rows: np.ndarray
    ) -> Plan[_Searched]:
        """The network's own `fit` is the search. It is recorded here, so this runs only as `whole`."""
        recorders: list[Recorder] = []
        algorithm = recording(self.algorithm, "weights", recorders)
        network = self.task.estimator_for(algorithm, self.evaluations, self.seed)
        selector = self.task.filter and facts.adapted(self.task.filter)
        panel = yield from call(select, selector, table, facts.target, rows, self.seed)
        predictions = yield from self._predict(table, facts.target, rows, panel, [network])
        record = recorders.pop().record() if recorders else training_record(network, self.evaluations)
        return _Searched(panel, predictions, record, selector and facts.names_of(panel))

    def _predict(
        self, table: Shared[StudyData], target: Target, rows: np.ndarray, panel: Panel, estimators: list[Any]
    ) -> Plan[np.ndarray]:
        """The estimators' mean prediction for the held-out rows, once they are fitted on `rows`."""
        wants_weights = self.task.kind == "select" and self.task.balance == "weights"
        lacks_weights = wants_weights and not hasattr(final_step(estimators[0]), "class_weight")
        return call(
            _fit_and_predict,
            Blueprint(panel, STANDARD, estimators=estimators),
            table,
            target.with_balance(self.task.balance),
            Split(rows, self.split.valid),
            _Uncalibrated(target, table.value.y[rows] if lacks_weights else None),
            derive_seed(self.seed, "balance"),
            gpus=gpus_for(estimators[0]),
        )


def _fit_and_predict(
    blueprint: Blueprint, data: StudyData, target: Target, split: Split, calibration: _Uncalibrated, seed: int
) -> np.ndarray:
    model = fit_model(blueprint, data, target, split.train, calibration, seed)
    return predict_rows(model, data, split.valid, blueprint.panel)


def held_out_scores(
    table: StudyData, split: Split, predictions: np.ndarray, target: Target
) -> dict[str, float | None]:
    """The primary metric comes first."""
    scorer = target.scorer(table.y[split.valid], Sampling.of(table.groups[split.valid]))
    shown = [*target.ranking_metrics, *target.error_metrics]
    return {metric: scorer.value(metric, predictions[None]) for metric in shown}
