"""One run of a task on data: search and fit on the training rows, then score on the others."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from raymeta.analysis.intervals import Sampling
from raymeta.analysis.survival_metrics import concordance
from raymeta.data.splits import subsample
from raymeta.engine.failures import Failures
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.engine.runner import run_plan
from raymeta.engine.workers import on_one_thread
from raymeta.errors import unknown_name
from raymeta.estimators.candidates import configure, final_step, fit_with_groups, gpus_for
from raymeta.estimators.network_settings import space_for
from raymeta.estimators.panel_selector import PanelSelector
from raymeta.estimators.search_cv import MetaSearchCV
from raymeta.estimators.trials import CrossValidatedTrial, best_trials, failures_of
from raymeta.optimizers import Needs, Optimizer, choose
from raymeta.preprocessing.scales import STANDARD
from raymeta.procedure.folds import Panel, Split, StudyData
from raymeta.procedure.routes import select, selection
from raymeta.procedure.tuning import inner_fold, resampled
from raymeta.search.generations import scaled_population
from raymeta.search.trial import Scores, Trial
from raymeta.seeds import derive_seed
from raymeta.studies.compare.algorithms import Algorithm, Solver
from raymeta.studies.compare.data_tasks import METRICS, DataTask
from raymeta.studies.compare.functions import blaming
from raymeta.studies.compare.recorder import Record, Recorder, checkpoints, spread
from raymeta.targets import Target


@dataclass(frozen=True)
class Columns:
    """What a StudyData's numbers stand for."""

    names: list[str]
    keep: list[int]
    target: Target

    def kept(self, own: Any) -> list[int]:
        """The data's kept features, with a selector's `own` names or numbers."""
        own = [own] if isinstance(own, str | int) else list(own)
        for name in {each for each in own if isinstance(each, str)}.difference(self.names):
            raise unknown_name("column", name, self.names)
        return sorted(
            {*self.keep, *(self.names.index(each) if isinstance(each, str) else each for each in own)}
        )

    def adapted(self, selector: PanelSelector) -> PanelSelector:
        """A copy of the selector that knows this table's outcome and kept features."""
        return clone(selector).set_params(keep=self.kept(selector.keep), task=self.target.task)


@dataclass(frozen=True)
class DataRun:
    """One algorithm on one split. Nothing is fitted on, or chosen by, the rows of `split.valid`."""

    task: DataTask
    algorithm: Algorithm
    evaluations: int
    seed: int
    split: Split

    def whole(self, table: StudyData, about: Columns) -> Record:
        """The run, from start to end, in this process."""
        shared, start = Shared(table.for_fold(self.split.train)), perf_counter()
        record = run_plan(self.plan(shared, about))
        record["row"]["seconds"] = perf_counter() - start
        return record

    def plan(self, table: Shared[StudyData], about: Columns, timeout: float | None = None) -> Plan[Record]:
        """The run as tasks, on the table of its fold. Its `seconds` are those of its candidates."""
        task, data, target, train = self.task, table.value, about.target, self.split.train
        share = round(task.training_share * len(train))
        rows = train[subsample(target.strata(data.y[train]), data.groups[train], share, self.seed)]
        recorders: list[Recorder] = []
        estimator = task.estimator_for(
            _recording(self.algorithm, task.kind, recorders), self.evaluations, self.seed
        )
        failures, seconds, settings = Failures(), 0.0, {}
        selector: PanelSelector | None
        panel: Panel
        with blaming(self.algorithm):
            if task.kind == "select":
                selector = about.adapted(estimator)
                search, arguments = selection(selector, data, rows, *data.prepare(rows), self.seed)
                failures, seconds = yield from search.plan_fit(*arguments, trial_timeout=timeout)
                panel, members = search.panel_, [task.panel_model(target, self.seed, len(rows))]
            else:
                selector = task.filter and about.adapted(task.filter)
                panel, members = (yield from call(select, selector, table, rows, self.seed)), [estimator]
            if task.kind == "tune":
                estimator.set_params(trial_timeout=timeout)
                trials = yield from _tune(estimator, selector, table, target, rows, self.seed)
                best = best_trials(trials, estimator.ensemble)
                members = [configure(estimator.estimator, trial.refit_settings) for trial in best]
                failures, seconds = failures_of(trials), sum(trial.seconds for trial in trials)
                settings = best[0].settings
            fitted = (task, table, target, Split(rows, self.split.valid), panel, members, self.seed)
            predictions = yield from call(_fit_and_predict, *fitted, gpus=gpus_for(members[0]))

        if task.kind == "tune":
            record = _trials_record(trials, self.evaluations)
        elif recorders:
            record = recorders.pop().record()
        else:
            record = _training_record(estimator, self.evaluations)
        chosen = about.names if panel is None else [about.names[each] for each in panel]
        record["row"] |= {
            "seconds": seconds,
            "failures": failures.failed,
            **held_out_scores(data, self.split, predictions, target),
            "panel_size": len(chosen),
        }
        solution = settings or (chosen if selector else None)
        text = json.dumps(solution, default=str, ensure_ascii=False) if solution else ""
        return record | {"solution": text, "first_error": failures.first_error}


def _fit_and_predict(
    task: DataTask,
    table: StudyData,
    target: Target,
    split: Split,
    panel: Panel,
    members: list[Any],
    seed: int,
) -> np.ndarray:
    """The members' mean prediction for the held-out rows; for classes, with the class as a last column."""
    _, X, X_valid = table.prepare_split(split, panel)
    balancing = target.with_balance(task.balance)
    training = resampled(table, balancing, X, split.train, derive_seed(seed, "balance"))
    members = [fit_with_groups(member, *training) for member in members]
    predictions = np.mean([target.raw(member, X_valid) for member in members], axis=0)
    if not is_classifier(members[0]):
        return predictions
    weighted = task.kind == "select" and task.balance == "weights"
    lacks_weights = weighted and not hasattr(final_step(members[0]), "class_weight")
    odds = predictions / np.bincount(table.y[split.train]) if lacks_weights else predictions
    return np.column_stack([predictions, odds.argmax(axis=1)])


def held_out_scores(
    table: StudyData, split: Split, predictions: np.ndarray, target: Target
) -> dict[str, float | None]:
    """The primary metric comes first. For survival the runs give only a risk score, so it is the only one."""
    y, patients = table.y[split.valid], table.groups[split.valid]
    if target.task == "survival":
        return {target.primary: concordance(y, predictions[:, 0])}
    scorer = target.scorer(y, Sampling.of(patients))
    shown = METRICS[target.task] if target.task == "classification" else scorer.metrics
    return {metric: scorer.value(metric, predictions[None]) for metric in shown}


def _tune(
    search: MetaSearchCV,
    selector: PanelSelector | None,
    table: Shared[StudyData],
    target: Target,
    rows: np.ndarray,
    seed: int,
) -> Plan[list[CrossValidatedTrial]]:
    """As in `fit`, each inner fold has a panel of its own. One for all would make its scores optimistic."""
    data = table.value
    numbers = search.splits(rows, data.y[rows], data.groups[rows], derive_seed(seed, "folds"))
    splits = [Split(rows[train], rows[valid]) for train, valid in numbers]
    panels = yield from gather(call(select, selector, table, split.train, seed) for split in splits)
    folds = [
        on_one_thread(inner_fold, data, target, *each, STANDARD, seed)
        for each in zip(splits, panels, strict=True)
    ]
    columns = max(fold.X_train.shape[1] for fold in folds)
    search.set_params(space=search.space or space_for(search.estimator, len(rows), columns))
    return (yield from search.plan_trials(folds))


def _recording(algorithm: Algorithm, kind: str, recorders: list[Recorder]) -> Algorithm:
    """The same optimizer, of which the first that the estimator runs adds a recorder to `recorders`."""
    if isinstance(algorithm, Solver) or kind == "tune":
        return algorithm
    algorithm = choose(algorithm, Needs(subject="panel" if kind == "select" else "weights"))
    cls = algorithm.cls.as_optimizer()

    def tell(self: Optimizer, values: Any, constraints: Any = None) -> None:
        cls.tell(self, values, constraints)
        if not recorders:
            recorders.append(Recorder(self))
        if recorders[0].optimizer is self:
            recorders[0](None, Scores(np.asarray(values, float)))

    return replace(algorithm, cls=type(cls.__name__, (cls,), {"tell": tell}))


def _trials_record(trials: Sequence[Trial], evaluations: int) -> Record:
    """The record of a search by trials, which are read in generations of the usual size."""
    points, best = np.array([t.point for t in trials]), np.minimum.accumulate([t.value for t in trials])
    population = scaled_population(evaluations) or Optimizer.default_population
    rows = np.minimum(checkpoints(evaluations), len(trials)) - 1  # a finite space ends a search early
    generations = [points[first : first + population] for first in rows - rows % population]
    return {
        "row": {
            "evaluations": len(trials),
            "best": float(best[-1]),
            "iterations": -(-len(trials) // population),
        },
        "curve": best[rows],
        "diversity": np.array([spread(each).mean() for each in generations], np.float32),
    }


def _training_record(network: Any, evaluations: int) -> Record:
    """The record of a run without a search: a solver's training loss by epoch, if there is one."""
    counts, losses = checkpoints(evaluations), np.fmin.accumulate(getattr(network, "loss_curve_", [np.nan]))
    epochs = getattr(network, "epochs_", 0)
    is_comparable = getattr(network, "fitness", "") == "loss"
    return {
        "row": {"evaluations": epochs, "best": float(losses[-1]), "iterations": epochs},
        "curve": losses[np.minimum(counts, len(losses)) - 1] if is_comparable else counts * np.nan,
        "diversity": np.zeros(len(counts), np.float32),
    }
