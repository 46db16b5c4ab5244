"""A method on one fold: choose a panel and a model, refit, calibrate. Held-out rows are only predicted."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from raymeta.descriptions import describe
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.estimators.candidates import gpus_for
from raymeta.procedure import panels as panel_search
from raymeta.procedure.folds import OuterFold, Panel, StudyData
from raymeta.procedure.formula import FoldFormula, plan_formula
from raymeta.procedure.method import Method
from raymeta.procedure.panels import InnerPanels, cut, search_panel
from raymeta.procedure.quick_models import (
    FINAL_TREES,
    SCREENING_TREES,
    Raws,
    Tuned,
    average_of,
    fit_quick,
    tune_quick,
)
from raymeta.procedure.recipes import (
    AVERAGE,
    LINEAR,
    MODEL_EVIDENCE,
    NETWORK,
    TREES,
    PanelOptions,
    default_unless_beaten,
)
from raymeta.procedure.routes import Ranking
from raymeta.procedure.tuning import Tuning, fit_ensemble, resampled, tune
from raymeta.results.models import model_files
from raymeta.targets import Target
from raymeta.targets.panel_model import PanelModel

TUNED = "tuned"  # the member that a search of settings left, beside the quick models


@dataclass(frozen=True)
class Learned:
    """What one method made of one fold."""

    panel: Panel
    recipe: dict[str, Any]  # scale, route, size and model
    recipes: list[dict[str, Any]]  # all that were scored, with their inner loss
    history: dict[str, np.ndarray]  # of the panel's search
    tuning: Tuning
    predictions: np.ndarray  # for the held-out rows
    outcome: dict[str, Any]  # see Target.describe
    files: dict[str, bytes]
    sizes: dict[int, dict[str, Any]] = field(default_factory=dict)  # `features` and `predictions` at each
    formula: FoldFormula | None = None


@dataclass(frozen=True)
class _Refit:
    method: Method
    panel: Panel
    scale: str
    settings: dict[str, Any]  # for each kind of member
    validation: np.ndarray  # raw
    trees: int = FINAL_TREES
    names: list[str] | None = None  # of the panel, if the model is to be saved


def task_count(
    methods: Mapping[str, Method], data: StudyData, target: Target, fold: OuterFold, written: str
) -> int:
    """An upper bound: equal candidates are trained once."""
    teams = _teams(methods, data, target, written)
    searches = sum(panel_search.task_count(options, fold) for options, _ in teams)
    extras = len(teams[0][0].sizes) + 1
    return searches + extras + sum(method.budget(target) + len(fold.inner) + 2 for method in methods.values())


def learn(
    methods: Mapping[str, Method],
    target: Target,
    data: Shared[StudyData],
    fold: OuterFold,
    *,
    written: str = "",
    names: list[str] | None = None,
) -> Plan[dict[str, Learned]]:
    """Every method on one fold. The one named `written` adds its files, its size curve and its formula."""

    def team(options: PanelOptions, members: list[str]) -> Plan[dict[str, Learned]]:
        targets = {name: target.with_balance(methods[name].balance) for name in members}
        found = yield from search_panel(options, targets[members[0]], data, fold)
        plans = {
            name: _learn(methods[name], targets[name], data, fold, *found, names if name == written else None)
            for name in members
        }
        return (yield from gather(plans))

    learned = ChainMap(
        *(yield from gather(team(*each) for each in _teams(methods, data.value, target, written)))
    )
    return {name: learned[name] for name in methods}


def _teams(
    methods: Mapping[str, Method], data: StudyData, target: Target, written: str
) -> list[tuple[PanelOptions, list[str]]]:
    """The methods' names, with those that come to their panels alike together: they share them."""
    teams: dict[str, tuple[PanelOptions, list[str]]] = {}
    for name, method in methods.items():
        options = method.panel_options(data, target)
        key = repr([describe(options), method.balance if options.quick_models else None])
        if name == written and not options.quick_models and len(options.sizes) > 1:
            options = replace(options, quick_models=method.quick_models(target))  # for the size curve
        teams.setdefault(key, (options, []))[1].append(name)
    return list(teams.values())


def _learn(
    method: Method,
    target: Target,
    data: Shared[StudyData],
    fold: OuterFold,
    inner: InnerPanels,
    ranking: Ranking,
    names: list[str] | None,
) -> Plan[Learned]:
    panel = cut(ranking.features, inner.size)

    def model() -> Plan[Learned]:
        tuning = yield from tune(method, target, data, fold, inner.panels, inner.scale)
        kind, places, validation, trials = method.model_name, {TUNED: 0}, tuning.raw, list[dict[str, Any]]()
        if method.is_auto:
            choice = call(_choose_model, data, target, fold, inner.raws[inner.size], tuning.raw)
            kind, places, validation, trials = yield from choice
        settings = {each: tuning.ensemble if each == TUNED else place for each, place in places.items()}
        features = names if names is None or panel is None else [names[each] for each in panel]
        refit = _Refit(method, panel, inner.scale, settings, validation, names=features)
        fitted = yield from call(
            _refit, data, target, fold, refit, gpus=gpus_for(method.make_model(target, 0, 0))
        )
        recipe = {"scale": inner.scale, "route": inner.route, "size": inner.size, "model": kind}
        quick = [
            each for each in inner.trials if not (trials and each == each | recipe | {"model": each["model"]})
        ]
        recipes = [recipe | each for each in trials] + quick
        tuning = tuning if TUNED in settings else tuning._replace(shown=[])
        return Learned(panel, recipe, recipes, ranking.history, tuning._replace(raw=np.empty(0)), **fitted)

    if names is None:
        return (yield from model())
    curve = gather(
        {
            str(size): call(
                _at_size, data, target, fold, method, cut(ranking.features, size), inner.scale, raws
            )
            for size, raws in inner.raws.items()
            if len(inner.raws) > 1 and len(fold.outer.valid)
        }
    )
    plans: list[Plan[Any]] = [model(), curve, plan_formula(target, data, fold, inner.panels, panel)]
    learned, sizes, formula = yield from gather(plans)
    return replace(learned, sizes={int(size): each for size, each in sizes.items()}, formula=formula)


def _preferred(data: StudyData, target: Target, fold: OuterFold, models: dict[str, Tuned]) -> str:
    order = dict.fromkeys(kind for kind in (target.default_model, *models) if kind in models)
    losses = {kind: models[kind].losses for kind in order}
    return default_unless_beaten(losses, data.groups[fold.validation_rows], MODEL_EVIDENCE)


def _choose_model(
    data: StudyData, target: Target, fold: OuterFold, raws: Raws, networks: np.ndarray
) -> tuple[str, dict[str, int], np.ndarray, list[dict[str, Any]]]:
    y = data.y[fold.validation_rows]
    models = tune_quick(target, raws, y, data.groups[fold.validation_rows])
    models[NETWORK] = Tuned({TUNED: 0}, networks, target.losses(networks, y))
    models[AVERAGE] = average_of(target, [models[kind] for kind in (LINEAR, TREES, NETWORK)], y)
    kind = _preferred(data, target, fold, models)
    trials = [{"model": name, "loss": float(each.losses.mean())} for name, each in models.items()]
    return kind, models[kind].settings, models[kind].raw, trials


def _at_size(
    data: StudyData, target: Target, fold: OuterFold, method: Method, panel: Panel, scale: str, raws: Raws
) -> dict[str, Any]:
    """The held-out predictions that a cap of this size would give, from the quick models."""
    models = tune_quick(target, raws, data.y[fold.validation_rows], data.groups[fold.validation_rows])
    chosen = models[_preferred(data, target, fold, models)]
    refit = _Refit(method, panel, scale, chosen.settings, chosen.raw, 2 * SCREENING_TREES)
    return {
        "features": data.values.shape[1] if panel is None else len(panel),
        "predictions": _refit(data, target, fold, refit)["predictions"],
    }


def _refit(data: StudyData, target: Target, fold: OuterFold, refit: _Refit) -> dict[str, Any]:
    preprocessing, X = data.prepare(fold.outer.train, refit.panel, refit.scale)
    training = resampled(data, target, X, fold.outer.train, fold.seed)
    kinds = [
        fit_ensemble(refit.method, target, fold, setting, training)
        if kind == TUNED
        else [fit_quick(kind, target, *training[:2], fold.seed, refit.trees, setting)]
        for kind, setting in refit.settings.items()
    ]
    members = [member for kind in kinds for member in kind]
    weights = [1 / len(kind) / len(kinds) for kind in kinds for _ in kind]
    calibration = fold.calibrate(
        data, target, refit.validation, members[0] if list(refit.settings) == [TUNED] else None
    )
    model = PanelModel(refit.names or [], target, preprocessing, members, weights, calibration)
    held_out = fold.outer.valid
    return {
        "predictions": model.predict(data.cut(held_out, refit.panel)) if len(held_out) else np.empty(0),
        "outcome": target.describe(calibration),
        "files": {} if refit.names is None else model_files(model),
    }
