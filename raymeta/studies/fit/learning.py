"""A method on one part: choose panels, tune, calibrate, refit. Held-out rows are read only to predict."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from raymeta.data.dataset import Dataset
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.engine.workers import on_one_thread
from raymeta.estimators.candidates import configure, fit_with_groups, gpus_for
from raymeta.estimators.panel_selector import PanelSelector
from raymeta.estimators.trials import Trial, best_trials
from raymeta.networks.folds import Fold
from raymeta.results.models import model_files
from raymeta.seeds import derive_seed
from raymeta.studies.fit.folds import OuterFold, Panel, StudyData
from raymeta.studies.fit.method import Method, describe
from raymeta.targets import Target
from raymeta.targets.panel_model import PanelModel


@dataclass(frozen=True)
class Learned:
    """What one method made of one fold."""

    panel: list[str]
    history: dict[str, np.ndarray]  # of the panel's search
    trials: list[Trial]
    ensemble: list[Trial]
    predictions: np.ndarray  # for the held-out rows
    outcome: dict[str, Any]  # see Target.describe
    files: dict[str, bytes]


@dataclass(frozen=True)
class _Refit:
    panel: Panel
    features: list[str]
    members: list[Any]
    validation: np.ndarray
    save: bool


def task_count(methods: Mapping[str, Method], dataset: Dataset, target: Target, fold: OuterFold) -> int:
    """An upper bound: equal candidates are trained once."""
    teams = _by_selector(methods, dataset, target)
    searches = sum(methods[names[0]].make_selector(dataset, target) is not None for names in teams)
    return searches * (len(fold.inner) + 1) + sum(method.budget(target) + 1 for method in methods.values())


def learn(
    methods: Mapping[str, Method],
    dataset: Dataset,
    target: Target,
    data: Shared[StudyData],
    fold: OuterFold,
    *,
    saved: str,
) -> Plan[dict[str, Learned]]:
    """Every method on one fold. Only the one named `saved` returns its model's files."""

    def team(names: list[str]) -> Plan[dict[str, Learned]]:
        chosen = yield from _panels(methods[names[0]], dataset, target, data, fold)
        plans = {
            name: _learn(
                methods[name],
                dataset,
                target.with_balance(methods[name].balance),
                data,
                fold,
                *chosen,
                name == saved,
            )
            for name in names
        }
        return (yield from gather(plans))

    learned = ChainMap(*(yield from gather(map(team, _by_selector(methods, dataset, target)))))
    return {name: learned[name] for name in methods}


def _by_selector(methods: Mapping[str, Method], dataset: Dataset, target: Target) -> list[list[str]]:
    """The methods' names, with those that select alike together: they share their panels."""
    teams: dict[str, list[str]] = {}
    for name, method in methods.items():
        teams.setdefault(repr(describe(method.make_selector(dataset, target))), []).append(name)
    return list(teams.values())


def _learn(
    method: Method,
    dataset: Dataset,
    target: Target,
    data: Shared[StudyData],
    fold: OuterFold,
    panels: list[Panel],
    history: dict[str, np.ndarray],
    save: bool,
) -> Plan[Learned]:
    panel, *inner_panels = panels
    features = dataset.names if panel is None else [dataset.names[index] for index in panel]

    tuning_rows = min(len(split.train) for split in fold.inner)
    model = method.make_model(target, fold.seed, tuning_rows)
    space = method.searched(target, tuning_rows, len(features))
    search = method.make_search(target, model, space, fold.seed)
    folds = on_one_thread(_inner_folds, data.value, target, fold, inner_panels)
    trials = yield from search.plan_trials(folds)
    ensemble = best_trials(trials, search.ensemble)

    growth = len(fold.outer.train) / len(fold.validation_rows)
    template = method.make_model(target, fold.seed, len(fold.outer.train))
    refit = _Refit(
        panel,
        features,
        [
            _member(target, template, trial, growth, derive_seed(fold.seed, n))
            for n, trial in enumerate(ensemble)
        ],
        np.mean([_validation(target, model, trial, folds) for trial in ensemble], axis=0),
        save,
    )
    fitted = yield from call(_refit, data, target, fold, refit, gpus=gpus_for(model))
    for trial in trials:
        trial.probabilities = None
        trial.settings = trial.settings if space else {}
    return Learned(features, history, trials, ensemble, **fitted)


def _validation(target: Target, model: Any, trial: Trial, folds: list[Fold]) -> np.ndarray:
    if trial.probabilities is not None:
        return trial.probabilities
    fits = (fit_with_groups(configure(model, trial.refit_settings), *f[:2], f.groups_train) for f in folds)
    return np.concatenate([target.raw(each, f.X_valid) for each, f in zip(fits, folds, strict=True)])


def _panels(
    method: Method, dataset: Dataset, target: Target, data: Shared[StudyData], fold: OuterFold
) -> Plan[tuple[list[Panel], dict[str, np.ndarray]]]:
    """The fold's panel, then one for each inner fold, chosen without that fold's validation rows."""
    splits = [fold.outer, *fold.inner]
    selector = method.make_selector(dataset, target)
    if selector is None:
        fixed = (
            None if dataset.fixed_panel is None else np.union1d(dataset.fixed_panel, dataset.keep).astype(int)
        )
        return [fixed] * len(splits), {}
    # One seed for all folds, so that panels differ through their rows, not through the optimizer's luck.
    selector = clone(selector).set_params(random_state=fold.study_seed)
    chosen = yield from gather(call(_select, data, split.train, selector) for split in splits)
    return [panel for panel, _ in chosen], chosen[0][1]


def _select(
    data: StudyData, rows: np.ndarray, selector: PanelSelector
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    preprocessor, X = data.prepare(rows)
    # Some filters read fold changes or variances, so the original unit is restored.
    X *= preprocessor.scale_
    fitted = clone(selector).fit(X, data.y[rows], data.groups[rows], sources=preprocessor.sources_)
    return fitted.panel_, fitted.history_


def _inner_folds(data: StudyData, target: Target, fold: OuterFold, panels: list[Panel]) -> list[Fold]:
    folds = []
    for split, panel in zip(fold.inner, panels, strict=True):
        _, X, X_valid = data.prepare_split(split, panel)
        X, y, groups = _balanced(data, target, X, split.train, fold.seed)
        folds.append(Fold(X, y, X_valid, data.y[split.valid], groups))
    return folds


def _balanced(
    data: StudyData, target: Target, X: np.ndarray, rows: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    resampled, y = target.resample(X, data.y[rows], seed)
    return resampled, y, data.groups[rows] if resampled is X else None


def _member(target: Target, template: Any, trial: Trial, growth: float, seed: int) -> Any:
    """A trial's model, for `growth` times as many rows as it was tuned with."""
    member = configure(template, trial.refit_settings)
    if isinstance(member, target.network):  # an epoch over more rows takes more steps, so fewer will do
        member.set_params(epochs=int(np.ceil(member.epochs / growth**0.5)), random_state=seed)
    return member


def _refit(data: StudyData, target: Target, fold: OuterFold, refit: _Refit) -> dict[str, Any]:
    preprocessor, X = data.prepare(fold.outer.train, refit.panel)
    training = _balanced(data, target, X, fold.outer.train, fold.seed)
    members = [fit_with_groups(clone(member), *training) for member in refit.members]
    calibration = fold.calibrate(data, target, refit.validation, members[0])
    model = PanelModel(refit.features, target, preprocessor, members, calibration)
    held_out = fold.outer.valid
    return {
        "predictions": model.predict(data.cut(held_out, refit.panel)) if len(held_out) else np.empty(0),
        "outcome": target.describe(calibration),
        "files": model_files(model) if refit.save else {},
    }
