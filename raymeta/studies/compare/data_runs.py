"""One run of a task on data: search and fit on the training rows, then score on the others."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from raymeta.analysis.survival_metrics import concordance
from raymeta.data.splits import subsample
from raymeta.engine.runner import run_plan
from raymeta.errors import unknown_name
from raymeta.estimators.candidates import configure, final_step, fit_with_groups
from raymeta.estimators.network_settings import space_for
from raymeta.estimators.panel_selector import BEST_FOR_PANELS, PanelSelector
from raymeta.estimators.search_cv import MetaSearchCV
from raymeta.estimators.trials import CrossValidatedTrial, best_trials
from raymeta.estimators.weight_search import BEST_FOR_WEIGHTS
from raymeta.optimizers import Optimizer, create, unless_auto
from raymeta.search.driver import scaled_population
from raymeta.search.trial import Scores, Trial
from raymeta.seeds import derive_seed
from raymeta.studies.compare.algorithms import Algorithm, Solver
from raymeta.studies.compare.data_tasks import METRICS, DataTask
from raymeta.studies.compare.functions import blaming
from raymeta.studies.compare.recorder import Record, Recorder, checkpoints
from raymeta.studies.fit.folds import Split, StudyData
from raymeta.studies.fit.recipes import STANDARD
from raymeta.studies.fit.routes import select
from raymeta.studies.fit.tuning import inner_fold, resampled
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


def run_task(
    task: DataTask,
    algorithm: Algorithm,
    evaluations: int,
    seed: int,
    table: StudyData,
    split: Split,
    about: Columns,
) -> Record:
    """One run. Nothing is fitted on, or chosen by, the rows of `split.valid`."""
    start, recorders = perf_counter(), dict[Optimizer, Recorder]()
    share = round(task.training_share * len(split.train))
    target = about.target
    rows = split.train[subsample(target.strata(table.y[split.train]), table.groups[split.train], share, seed)]
    estimator = task.estimator_for(_watched(algorithm, task.kind, recorders), evaluations, seed)
    selector = estimator if task.kind == "select" else task.filter
    if selector is not None:
        selector = clone(selector).set_params(keep=about.kept(selector.keep), task=target.task)
    with blaming(algorithm):
        panel, trials = select(selector, table, rows, seed), []
        if task.kind == "tune":
            trials = _tune(estimator, selector, table, target, rows, seed)
            best = best_trials(trials, estimator.ensemble)
            members = [configure(estimator.estimator, trial.refit_settings) for trial in best]
        else:
            members = [task.panel_model(target, seed, len(rows)) if task.kind == "select" else estimator]
        _, X, X_valid = table.prepare_split(Split(rows, split.valid), panel)
        training = resampled(table, target.with_balance(task.balance), X, rows, derive_seed(seed, "balance"))
        members = [fit_with_groups(member, *training) for member in members]
    seconds = perf_counter() - start

    predictions = np.mean([target.raw(member, X_valid) for member in members], axis=0)
    if is_classifier(members[0]):
        asked = task.kind == "select" and task.balance == "weights"
        unweighted = asked and not hasattr(final_step(members[0]), "class_weight")
        called = (predictions / np.bincount(table.y[rows]) if unweighted else predictions).argmax(axis=1)
        predictions = np.column_stack([predictions, called])
    chosen = range(len(about.names)) if panel is None else panel
    errors = [trial.error for trial in trials if trial.error]
    if task.kind == "tune":
        record = _trials_record(trials, evaluations)
    else:
        record = _search_record(recorders, estimator, evaluations)
    record["row"] |= {
        "seconds": seconds,
        "failures": len(errors),
        **held_out_scores(table, split, predictions, target),
    }
    record["row"]["panel_size"] = len(chosen)
    settings = best_trials(trials, 1)[0].settings if trials else {}
    solution = settings or ([about.names[each] for each in chosen] if selector else None)
    text = json.dumps(solution, default=str, ensure_ascii=False) if solution else ""
    return record | {"solution": text, "first_error": next(iter(errors), None)}


def held_out_scores(
    table: StudyData, split: Split, predictions: np.ndarray, target: Target
) -> dict[str, float | None]:
    """The primary metric comes first. For survival the runs give only a risk score, so it is the only one."""
    y, patients = table.y[split.valid], table.groups[split.valid]
    if target.task == "survival":
        return {target.primary: concordance(y, predictions[:, 0])}
    scores = target.summarize(y, patients, None, {"model": predictions[None]})["scores"]["model"]
    shown = METRICS[target.task] if target.task == "classification" else scores
    return {metric: scores[metric]["mean"] for metric in shown}


def _tune(
    search: MetaSearchCV,
    selector: PanelSelector | None,
    table: StudyData,
    target: Target,
    rows: np.ndarray,
    seed: int,
) -> list[CrossValidatedTrial]:
    """As in `fit`, each inner fold has a panel of its own. One for all would make its scores optimistic."""
    numbers = search.splits(rows, table.y[rows], table.groups[rows], derive_seed(seed, "folds"))
    splits = [Split(rows[train], rows[valid]) for train, valid in numbers]
    panels = [select(selector, table, split.train, seed) for split in splits]
    folds = [inner_fold(table, target, *each, STANDARD, seed) for each in zip(splits, panels, strict=True)]
    columns = max(fold.X_train.shape[1] for fold in folds)
    search.set_params(space=search.space or space_for(search.estimator, len(rows), columns))
    return run_plan(search.plan_trials(folds))


def _watched(algorithm: Algorithm, kind: str, recorders: dict[Optimizer, Recorder]) -> Algorithm:
    """The same optimizer, recording itself wherever inside the estimator it is created."""
    if isinstance(algorithm, Solver) or kind == "tune":
        return algorithm
    algorithm = unless_auto(algorithm, BEST_FOR_PANELS if kind == "select" else BEST_FOR_WEIGHTS)
    cls = algorithm.cls

    def tell(self: Optimizer, values: Any, constraints: Any = None) -> None:
        cls.tell(self, values, constraints)
        if self not in recorders:
            recorders[self] = Recorder(self)
        recorders[self](None, Scores(np.asarray(values, float)))

    return replace(algorithm, cls=type(cls.__name__, (cls,), {"tell": tell}))


def _trials_record(trials: Sequence[Trial], evaluations: int) -> Record:
    """The record of a search by trials, which are read in generations of the usual size."""
    points, values = np.array([trial.point for trial in trials]), np.array([trial.value for trial in trials])
    low, population = points.min(axis=0), scaled_population(evaluations)
    reader = create("random", np.column_stack([low, low + 1]), evaluations=evaluations, population=population)
    recorder = Recorder(reader)
    while not reader.done:
        rows = np.arange(len(reader.ask())) + reader.spent
        rows = rows.clip(max=len(trials) - 1)  # a finite space may have ended the search early
        for place, row in enumerate(rows):
            reader.overwrite(place, points[row])
        reader.tell(values[rows])
        recorder(None, Scores(values[rows]))
    record = recorder.record()
    record["row"]["evaluations"] = len(trials)
    return record


def _search_record(recorders: dict[Optimizer, Recorder], estimator: Any, evaluations: int) -> Record:
    """The first search's record; for a solver, its training loss by epoch."""
    if recorders:
        record = next(iter(recorders.values())).record()
        recorders.clear()  # the optimizers hold the data, and their class may be cached
        return record
    counts, losses = checkpoints(evaluations), np.fmin.accumulate(getattr(estimator, "loss_curve_", [np.nan]))
    epochs = getattr(estimator, "epochs_", 0)
    row = {"evaluations": epochs, "best": float(losses[-1]), "iterations": epochs}
    curve = (
        losses[np.minimum(counts, len(losses)) - 1]
        if getattr(estimator, "fitness", "") == "loss"
        else counts * np.nan
    )
    return {"row": row, "curve": curve, "diversity": np.zeros(len(counts), np.float32)}
