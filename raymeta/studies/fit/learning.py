"""A method on one part: choose panels, tune, calibrate, refit. Held-out rows are read only to predict."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from raymeta.data.dataset import Dataset
from raymeta.data.resample import resample
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.engine.workers import on_one_thread
from raymeta.estimators.candidates import configure, fit_with_groups, gpus_for
from raymeta.estimators.network_classifier import NetworkClassifier
from raymeta.estimators.panel_model import PanelModel
from raymeta.estimators.panel_selector import PanelSelector
from raymeta.estimators.trials import Trial, best_trials
from raymeta.networks.folds import Fold
from raymeta.results.models import model_files
from raymeta.seeds import derive_seed
from raymeta.studies.fit.method import Method, describe
from raymeta.studies.fit.parts import Part, Table

Panel = np.ndarray | None  # feature indices; None is every feature


@dataclass(frozen=True)
class Learned:
    """What one method made of one part."""

    panel: list[str]
    history: dict[str, np.ndarray]  # of the panel's search
    trials: list[Trial]
    ensemble: list[Trial]
    probabilities: np.ndarray  # (held-out rows, classes)
    predicted: np.ndarray
    threshold: float | None
    files: dict[str, bytes]


@dataclass(frozen=True)
class _Refit:
    panel: Panel
    features: list[str]
    classes: list[str]
    members: list[Any]
    validation_probabilities: np.ndarray
    balance: str
    balanced: bool
    save: bool


def task_count(methods: Mapping[str, Method], dataset: Dataset, part: Part) -> int:
    """An upper bound: equal candidates are trained once."""
    teams = _by_selector(methods, dataset)
    searches = sum(methods[names[0]].make_selector(dataset) is not None for names in teams)
    return searches * (len(part.inner) + 1) + sum(method.budget + 1 for method in methods.values())


def learn(
    methods: Mapping[str, Method], dataset: Dataset, table: Shared[Table], part: Part, *, saved: str
) -> Plan[dict[str, Learned]]:
    """Every method on one part. Only the one named `saved` returns its model's files."""

    def team(names: list[str]) -> Plan[dict[str, Learned]]:
        chosen = yield from _panels(methods[names[0]], dataset, table, part)
        plans = {name: _learn(methods[name], dataset, table, part, *chosen, name == saved) for name in names}
        return (yield from gather(plans))

    learned = ChainMap(*(yield from gather(map(team, _by_selector(methods, dataset)))))
    return {name: learned[name] for name in methods}


def _by_selector(methods: Mapping[str, Method], dataset: Dataset) -> list[list[str]]:
    """The methods' names, with those that select alike together: they share their panels."""
    teams: dict[str, list[str]] = {}
    for name, method in methods.items():
        teams.setdefault(repr(describe(method.make_selector(dataset))), []).append(name)
    return list(teams.values())


def _learn(
    method: Method,
    dataset: Dataset,
    table: Shared[Table],
    part: Part,
    panels: list[Panel],
    history: dict[str, np.ndarray],
    save: bool,
) -> Plan[Learned]:
    panel, *inner_panels = panels
    features = dataset.names if panel is None else [dataset.names[index] for index in panel]

    tuning_rows = min(len(split.train) for split in part.inner)
    classifier = method.make_classifier(part.seed, tuning_rows)
    space = method.searched(tuning_rows, len(features))
    search = method.make_search(classifier, space, part.seed)
    trials = yield from search.plan_trials(
        on_one_thread(_inner_folds, table.value, part, inner_panels, method.balance)
    )
    ensemble = best_trials(trials, search.ensemble)

    growth = len(part.outer.train) / len(part.validation_rows)
    template = method.make_classifier(part.seed, len(part.outer.train))
    refit = _Refit(
        panel,
        features,
        dataset.classes,
        [_member(template, trial, growth, derive_seed(part.seed, n)) for n, trial in enumerate(ensemble)],
        np.mean([trial.probabilities for trial in ensemble if trial.probabilities is not None], axis=0),
        method.balance,
        method.trains_balanced(classifier),
        save,
    )
    fitted = yield from call(_refit, table, part, refit, gpus=gpus_for(classifier))
    for trial in trials:
        trial.probabilities = None
        trial.settings = trial.settings if space else {}
    return Learned(features, history, trials, ensemble, **fitted)


def _panels(
    method: Method, dataset: Dataset, table: Shared[Table], part: Part
) -> Plan[tuple[list[Panel], dict[str, np.ndarray]]]:
    """The part's panel, then one for each inner fold, chosen without that fold's validation rows."""
    splits = [part.outer, *part.inner]
    selector = method.make_selector(dataset)
    if selector is None:
        fixed = (
            None if dataset.fixed_panel is None else np.union1d(dataset.fixed_panel, dataset.keep).astype(int)
        )
        return [fixed] * len(splits), {}
    # One seed for all folds, so that panels differ through their rows, not through the optimizer's luck.
    selector = clone(selector).set_params(random_state=part.study_seed)
    chosen = yield from gather(call(_select, table, split.train, selector) for split in splits)
    return [panel for panel, _ in chosen], chosen[0][1]


def _select(
    table: Table, rows: np.ndarray, selector: PanelSelector
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    preprocessor, X = table.prepare(rows)
    # Some filters read fold changes or variances, so the original unit is restored.
    X *= preprocessor.scale_
    fitted = clone(selector).fit(X, table.labels[rows], table.groups[rows], sources=preprocessor.sources_)
    return fitted.panel_, fitted.history_


def _inner_folds(table: Table, part: Part, panels: list[Panel], balance: str) -> list[Fold]:
    folds = []
    for split, panel in zip(part.inner, panels, strict=True):
        X, X_valid = table.prepare_split(split, panel)
        X, y, groups = _balanced(table, X, split.train, balance, part.seed)
        folds.append(Fold(X, y, X_valid, table.labels[split.valid], groups))
    return folds


def _balanced(
    table: Table, X: np.ndarray, rows: np.ndarray, balance: str, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    resampled, y = resample(X, table.labels[rows], balance, seed)
    return resampled, y, table.groups[rows] if resampled is X else None


def _member(template: Any, trial: Trial, growth: float, seed: int) -> Any:
    """A trial's classifier, for `growth` times as many rows as it was tuned with."""
    member = configure(template, trial.refit_settings)
    if isinstance(member, NetworkClassifier):  # an epoch over more rows takes more steps, so fewer will do
        member.set_params(epochs=int(np.ceil(member.epochs / growth**0.5)), random_state=seed)
    return member


def _refit(table: Table, part: Part, refit: _Refit) -> dict[str, Any]:
    preprocessor, X = table.prepare(part.outer.train, refit.panel)
    training = _balanced(table, X, part.outer.train, refit.balance, part.seed)
    members = [fit_with_groups(clone(member), *training) for member in refit.members]
    calibration = part.calibrate(table, refit.validation_probabilities, balanced=refit.balanced)
    model = PanelModel(refit.features, refit.classes, preprocessor, members, calibration)
    probabilities = np.empty((0, len(refit.classes)))
    if len(part.outer.valid):
        probabilities = model.predict_proba(table.cut(part.outer.valid, refit.panel))
    return {
        "probabilities": probabilities,
        "predicted": model.decide(probabilities),
        "threshold": calibration.threshold,
        "files": model_files(model) if refit.save else {},
    }
