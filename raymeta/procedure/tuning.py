"""A search for a model's settings on a fold's inner panels, and the ensemble that it leaves."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from raymeta.descriptions import describe
from raymeta.engine.plan import Plan, Shared, call, gather, run_inline
from raymeta.engine.workers import on_one_thread
from raymeta.estimators.candidates import configure
from raymeta.estimators.named_models import NETWORKS
from raymeta.estimators.trials import best_trials
from raymeta.networks.folds import Fold
from raymeta.procedure.folds import OuterFold, Panel, Split, StudyData, TrainingRows
from raymeta.procedure.method import Method
from raymeta.seeds import derive_seed
from raymeta.targets import Target

MOST_CELLS_RETURNED = 5_000_000  # from a task, whose result the journal keeps

Settings = dict[str, Any]  # an estimator's parameters


class Candidate(NamedTuple):
    """A row of trials.csv."""

    settings: Settings  # as plain data
    loss: float | None
    error: str | None


class Member(NamedTuple):
    """One of the best candidates."""

    settings: Settings  # with its seeds and its best number of epochs
    shown: Settings  # as plain data, for summary.json


class Tuning(NamedTuple):
    candidates: list[Candidate]
    ensemble: list[Member]
    curves: np.ndarray | None  # (2, epochs) of the best network


def tune(
    method: Method, target: Target, data: Shared[StudyData], fold: OuterFold, panels: list[Panel], scale: str
) -> Plan[tuple[Tuning, np.ndarray]]:
    """The search, and its ensemble's raw for the inner validation rows.

    The short search of "auto" is one task. A named model's candidates are spread over the workers.
    """
    if not method.tunes:
        return Tuning([], [], None), np.empty(0)
    if method.kinds and method.evaluations is None:
        gpus, steps = method.gpus(target), method.budget(target)
        plan = call(_tune_in_one_task, method, target, data, fold, panels, scale, gpus=gpus, steps=steps)
    else:
        plan = _tune(method, target, data, fold, panels, scale)
    return (yield from plan)


def _tune_in_one_task(
    method: Method, target: Target, data: StudyData, fold: OuterFold, panels: list[Panel], scale: str
) -> tuple[Tuning, np.ndarray]:
    return run_inline(_tune(method, target, Shared(data), fold, panels, scale))


def _tune(
    method: Method, target: Target, data: Shared[StudyData], fold: OuterFold, panels: list[Panel], scale: str
) -> Plan[tuple[Tuning, np.ndarray]]:
    folds = yield from inner_folds(data, target, fold.inner, panels, scale, fold.seed)
    rows = min(len(split.train) for split in fold.inner)
    space = method.searched(target, rows, max(map(data.value.width, panels)))
    search = method.make_search(target, method.make_model(target, fold.seed, rows), space, fold.seed)
    trials = yield from search.plan_trials(folds)

    def shown(settings: Settings) -> Settings:
        return describe(settings) if space else {}

    candidates = [
        Candidate(shown(each.settings), None if each.error else each.loss, each.error) for each in trials
    ]
    best, ensemble = best_trials(trials, search.ensemble), []
    for trial in best:
        epochs = {name: value for name, value in trial.refit_settings.items() if name == "epochs"}
        ensemble.append(Member(trial.refit_settings, shown(trial.settings) | epochs))
    raw = np.mean([trial.probabilities for trial in best if trial.probabilities is not None], axis=0)
    return Tuning(candidates, ensemble, best[0].curves), raw


def inner_folds(
    data: Shared[StudyData],
    target: Target,
    splits: Sequence[Split],
    panels: Sequence[Panel],
    scale: str,
    seed: int,
) -> Plan[list[Fold]]:
    """Each split on its own panel, ready for a search. Large ones are made here, to spare the journal."""
    pairs = list(zip(splits, panels, strict=True))
    cells = max(map(data.value.width, panels)) * sum(len(split.valid) for split in splits)
    if cells > MOST_CELLS_RETURNED:
        return [on_one_thread(_inner_fold, data.value, target, *pair, scale, seed) for pair in pairs]
    return (yield from gather(call(_inner_fold, data, target, *pair, scale, seed) for pair in pairs))


def _inner_fold(data: StudyData, target: Target, split: Split, panel: Panel, scale: str, seed: int) -> Fold:
    _, X, X_valid = data.prepare_split(split, panel, scale)
    training = TrainingRows.of(data, target, X, split.train, seed)
    return Fold(training.X, training.y, X_valid, data.y[split.valid], training.groups)


def tuned_estimators(method: Method, target: Target, fold: OuterFold, tuning: Tuning) -> list[Any]:
    """The ensemble, unfitted, for all training rows, which may be more than it was tuned with."""
    template = method.make_model(target, fold.seed, len(fold.outer.train))
    growth = len(fold.outer.train) / len(fold.validation_rows)
    estimators = [configure(template, member.settings) for member in tuning.ensemble]
    if isinstance(template, NETWORKS[target.task]):
        for number, network in enumerate(estimators):
            # An epoch over more rows takes more steps, so fewer will do.
            epochs = int(np.ceil(network.epochs / growth**0.5))
            network.set_params(epochs=epochs, random_state=derive_seed(fold.seed, number))
    return estimators
