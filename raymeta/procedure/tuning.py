"""A search for a model's settings on a fold's inner panels, and the ensemble that it leaves."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from raymeta.descriptions import describe
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.engine.runner import run_plan
from raymeta.engine.workers import on_one_thread
from raymeta.estimators.candidates import configure, fit_with_groups, gpus_for
from raymeta.estimators.trials import best_trials
from raymeta.networks.folds import Fold
from raymeta.procedure.folds import OuterFold, Panel, Split, StudyData
from raymeta.procedure.method import Method
from raymeta.seeds import derive_seed
from raymeta.targets import Target

MOST_CELLS_RETURNED = 5_000_000  # from a task, whose result the journal keeps


class Tuning(NamedTuple):
    """Plain data, so that a whole search can be one task."""

    trials: list[dict[str, Any]]  # rows of trials.csv
    ensemble: list[dict[str, Any]]  # each member's settings, for `members`
    shown: list[dict[str, Any]]  # the same, for summary.json
    raw: np.ndarray  # the ensemble's, for the inner validation rows
    curves: np.ndarray | None  # (2, epochs) of the best network


def tune(
    method: Method, target: Target, data: Shared[StudyData], fold: OuterFold, panels: list[Panel], scale: str
) -> Plan[Tuning]:
    """The short search of "auto" is one task. A named model's candidates are spread over the workers."""
    if method.is_auto and method.evaluations is None:
        gpus, steps = gpus_for(method.make_model(target, 0, 0)), method.budget(target)
        return Tuning(
            *(yield from call(_tune_here, method, target, data, fold, panels, scale, gpus=gpus, steps=steps))
        )
    return (yield from _tune(method, target, data, fold, panels, scale))


def _tune_here(
    method: Method, target: Target, data: StudyData, fold: OuterFold, panels: list[Panel], scale: str
) -> Tuning:
    return run_plan(_tune(method, target, Shared(data), fold, panels, scale))


def _tune(
    method: Method, target: Target, data: Shared[StudyData], fold: OuterFold, panels: list[Panel], scale: str
) -> Plan[Tuning]:
    features = max(data.value.values.shape[1] if panel is None else len(panel) for panel in panels)
    arguments = [(target, *each, scale, fold.seed) for each in zip(fold.inner, panels, strict=True)]
    if features * len(fold.validation_rows) <= MOST_CELLS_RETURNED:
        folds = [
            Fold(*each) for each in (yield from gather(call(inner_fold, data, *each) for each in arguments))
        ]
    else:
        folds = [on_one_thread(inner_fold, data.value, *each) for each in arguments]

    rows = min(len(split.train) for split in fold.inner)
    model, space = method.make_model(target, fold.seed, rows), method.searched(target, rows, features)
    search = method.make_search(target, model, space, fold.seed)
    trials = yield from search.plan_trials(folds)
    ensemble = best_trials(trials, search.ensemble)
    settings: dict[Any, dict[str, Any]] = {
        trial: describe(trial.settings) if space else {} for trial in trials
    }
    return Tuning(
        [_row(number, trial, settings[trial]) for number, trial in enumerate(trials)],
        [trial.refit_settings for trial in ensemble],
        [settings[t] | {k: v for k, v in t.refit_settings.items() if k == "epochs"} for t in ensemble],
        np.mean([trial.probabilities for trial in ensemble if trial.probabilities is not None], axis=0),
        ensemble[0].curves,
    )


def _row(number: int, trial: Any, settings: dict[str, Any]) -> dict[str, Any]:
    own = {f"set_{name}" if name in ("loss", "error") else name: value for name, value in settings.items()}
    return {"trial": number, "loss": None if trial.error else trial.loss, "error": trial.error} | own


def inner_fold(data: StudyData, target: Target, split: Split, panel: Panel, scale: str, seed: int) -> Fold:
    _, X, X_valid = data.prepare_split(split, panel, scale)
    X, y, groups = resampled(data, target, X, split.train, seed)
    return Fold(X, y, X_valid, data.y[split.valid], groups)


def resampled(
    data: StudyData, target: Target, X: np.ndarray, rows: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """What a model trains on. Rows that resampling made have no groups."""
    balanced, y = target.resample(X, data.y[rows], seed)
    return balanced, y, data.groups[rows] if balanced is X else None


def fit_ensemble(
    method: Method,
    target: Target,
    fold: OuterFold,
    ensemble: Sequence[dict[str, Any]],
    training: tuple[np.ndarray, np.ndarray, np.ndarray | None],
) -> list[Any]:
    """The best candidates, fitted on all training rows, which may be more than they were tuned with."""
    template = method.make_model(target, fold.seed, len(fold.outer.train))
    growth, members = len(fold.outer.train) / len(fold.validation_rows), []
    for number, settings in enumerate(ensemble):
        member = configure(template, settings)
        if isinstance(member, target.network):  # an epoch over more rows takes more steps, so fewer will do
            epochs = int(np.ceil(member.epochs / growth**0.5))
            member.set_params(epochs=epochs, random_state=derive_seed(fold.seed, number))
        members.append(fit_with_groups(member, *training))
    return members
