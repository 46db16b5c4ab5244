"""A method on one fold: choose a panel and a model, refit, calibrate. Held-out rows are only predicted."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from raymeta.descriptions import describe
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.procedure.evidence import MODEL_EVIDENCE, default_unless_beaten
from raymeta.procedure.fitting import Blueprint, fit_model, predict_rows
from raymeta.procedure.folds import OuterFold, Panel, StudyData, Validation
from raymeta.procedure.formula import FoldFormula, plan_formula
from raymeta.procedure.method import Method
from raymeta.procedure.panels import FoldPanels, InnerLosses, first, panel_task_count, search_panel
from raymeta.procedure.quick_models import CURVE_FOREST, Raws, Validated, average_of, tune_quick
from raymeta.procedure.recipes import AVERAGE, LINEAR, NETWORK, TREES, PanelOptions, Recipe
from raymeta.procedure.replication import halving_count, plan_replication
from raymeta.procedure.tuning import Tuning, tune, tuned_estimators
from raymeta.results.models import model_files
from raymeta.targets import Target


class Published(NamedTuple):
    """The method whose models are saved. It alone gets a curve of sizes and a formula."""

    method: str
    features: list[str]  # the names of all


class AtSize(NamedTuple):
    """What a cap on the panel's size would give."""

    features: int
    predictions: np.ndarray


class Refitted(NamedTuple):
    predictions: np.ndarray  # for the held-out rows
    outcome: dict[str, Any]  # see Target.describe
    files: dict[str, bytes]  # of the model, if it is published


@dataclass(frozen=True)
class Learned:
    """What one method made of one fold."""

    panel: Panel
    recipe: Recipe
    tried: InnerLosses
    history: dict[str, np.ndarray]  # of the panel's search
    tuning: Tuning
    predictions: np.ndarray
    outcome: dict[str, Any]
    files: dict[str, bytes]
    sizes: dict[int, AtSize] = field(default_factory=dict)
    formula: FoldFormula | None = None
    replication: dict[int, float] | None = None  # of the final panel; see `plan_replication`


class _SharedSearch(NamedTuple):
    """Methods that come to their panels alike, and so search for them once."""

    options: PanelOptions
    methods: dict[str, Method]


def task_count(
    methods: Mapping[str, Method], data: StudyData, target: Target, fold: OuterFold, published: Published
) -> int:
    """An upper bound: equal candidates are trained once."""
    searches = _shared_searches(methods, data, target, published)
    for_panels = sum(panel_task_count(search.options, fold) for search in searches)
    for_models = sum(method.budget(target) + len(fold.inner) + 2 for method in methods.values())
    options = searches[0].options
    for_paper = 1 + (len(options.sizes) if len(fold.outer.valid) else max(map(halving_count, options.routes)))
    return for_panels + for_models + for_paper


def learn(
    methods: Mapping[str, Method],
    target: Target,
    data: Shared[StudyData],
    fold: OuterFold,
    published: Published | None = None,
) -> Plan[dict[str, Learned]]:
    """Every method on one fold."""
    searches = _shared_searches(methods, data.value, target, published)
    learned: dict[str, Learned] = {}
    for part in (
        yield from gather(_learn_together(each, target, data, fold, published) for each in searches)
    ):
        learned.update(part)
    return {name: learned[name] for name in methods}


def _shared_searches(
    methods: Mapping[str, Method], data: StudyData, target: Target, published: Published | None
) -> list[_SharedSearch]:
    searches: dict[str, _SharedSearch] = {}
    for name, method in methods.items():
        options = method.panel_options(data, target)
        # Only the quick models see resampled rows.
        key = repr([describe(options), method.balance if options.quick_models else None])
        has_curve = published is not None and name == published.method and len(options.sizes) > 1
        if has_curve and not options.quick_models:
            options = replace(options, quick_models=method.quick_models(target))
        searches.setdefault(key, _SharedSearch(options, {})).methods[name] = method
    return list(searches.values())


def _learn_together(
    search: _SharedSearch,
    target: Target,
    data: Shared[StudyData],
    fold: OuterFold,
    published: Published | None,
) -> Plan[dict[str, Learned]]:
    leading = next(iter(search.methods.values()))
    panels = yield from search_panel(search.options, target.with_balance(leading.balance), data, fold)
    plans = {}
    for name, method in search.methods.items():
        balanced = target.with_balance(method.balance)
        if published and name == published.method:
            plans[name] = _learn_for_paper(
                method, balanced, data, fold, search.options, panels, published.features
            )
        else:
            plans[name] = _learn_model(method, balanced, data, fold, panels)
    return (yield from gather(plans))


def _learn_for_paper(
    method: Method,
    target: Target,
    data: Shared[StudyData],
    fold: OuterFold,
    options: PanelOptions,
    panels: FoldPanels,
    names: list[str],
) -> Plan[Learned]:
    if panels.panel is not None:
        names = [names[feature] for feature in panels.panel]
    sizes = list(panels.raws) if len(panels.raws) > 1 and len(fold.outer.valid) else []
    curve = []
    for size in sizes:
        blueprint = Blueprint(first(panels.ranking.features, size), panels.route.scale)
        curve.append(call(_at_size, data, target, fold, blueprint, panels.raws[size]))
    side_by_side: list[Plan[Any]] = [
        _learn_model(method, target, data, fold, panels, names),
        gather(curve),
        plan_formula(target, data, fold, panels.inner_panels, panels.panel, names),
    ]
    if not len(fold.outer.valid):
        side_by_side.append(plan_replication(options, target, data, fold, panels.route, panels.size))
    learned, at_sizes, formula, *replication = yield from gather(side_by_side)
    return replace(
        learned,
        sizes=dict(zip(sizes, at_sizes, strict=True)),
        formula=formula,
        replication=replication[0] if replication else None,
    )


def _learn_model(
    method: Method,
    target: Target,
    data: Shared[StudyData],
    fold: OuterFold,
    panels: FoldPanels,
    names: list[str] | None = None,
) -> Plan[Learned]:
    """With the `names` of the panel's features, the model is saved."""
    scale, route = panels.route
    tuning, tuned_raw = yield from tune(method, target, data, fold, panels.inner_panels, scale)

    kind, tried = method.model_name, panels.tried
    model = Validated([], True, tuned_raw, np.empty(0))
    if method.kinds:
        validation, raws = fold.validation(data.value), panels.raws[panels.size]
        kind, model, losses = yield from call(
            _choose_model, method.kinds, target, validation, raws, tuned_raw
        )
        # These come first, and replace the quick models' own, whose average had no networks.
        with_networks = {Recipe(scale, route, panels.size, name): loss for name, loss in losses.items()}
        tried = with_networks | {
            recipe: loss for recipe, loss in tried.items() if recipe not in with_networks
        }
    if not model.has_tuned:
        tuning = tuning._replace(ensemble=[])

    blueprint = Blueprint(panels.panel, scale, model.quick, tuned_estimators(method, target, fold, tuning))
    refitted = yield from call(
        _refit, data, target, fold, blueprint, model.raw, names, gpus=method.gpus(target)
    )
    recipe = Recipe(scale, route, panels.size, kind)
    return Learned(panels.panel, recipe, tried, panels.ranking.history, tuning, *refitted)


def _choose_model(
    kinds: tuple[str, ...], target: Target, validation: Validation, raws: Raws, networks_raw: np.ndarray
) -> tuple[str, Validated, dict[str, float]]:
    """The kind of model to take, that model, and the loss of each kind."""
    models = tune_quick(target, raws, validation)
    if AVERAGE in kinds:
        models[NETWORK] = Validated([], True, networks_raw, validation.losses(target, networks_raw))
        models[AVERAGE] = average_of(target, [models[kind] for kind in (LINEAR, TREES, NETWORK)], validation)
    kind = _preferred(target, validation, {kind: models[kind] for kind in kinds})
    return kind, models[kind], {name: float(model.losses.mean()) for name, model in models.items()}


def _preferred(target: Target, validation: Validation, models: dict[str, Validated]) -> str:
    default_first = sorted(models, key=lambda kind: kind != target.default_model)
    losses = {kind: models[kind].losses for kind in default_first}
    return default_unless_beaten(losses, validation.groups, MODEL_EVIDENCE)


def _at_size(data: StudyData, target: Target, fold: OuterFold, blueprint: Blueprint, raws: Raws) -> AtSize:
    validation = fold.validation(data)
    models = tune_quick(target, raws, validation)
    model = models[_preferred(target, validation, models)]
    blueprint = blueprint._replace(quick=[each._replace(forest=CURVE_FOREST) for each in model.quick])
    return AtSize(data.width(blueprint.panel), _refit(data, target, fold, blueprint, model.raw).predictions)


def _refit(
    data: StudyData,
    target: Target,
    fold: OuterFold,
    blueprint: Blueprint,
    inner_raw: np.ndarray,
    names: list[str] | None = None,
) -> Refitted:
    sole_estimator = None if blueprint.quick else blueprint.estimators[0]
    calibration = fold.calibrate(data, target, inner_raw, sole_estimator)
    model = fit_model(blueprint, data, target, fold.outer.train, calibration, fold.seed)
    return Refitted(
        predict_rows(model, data, fold.outer.valid, blueprint.panel),
        target.describe(calibration),
        {} if names is None else model_files(replace(model, features=names)),
    )
