"""The search for a fold's panel: its scale, its route and its size, all judged on the inner folds."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.procedure.evidence import ROUTE_EVIDENCE, best, choose_size, default_unless_beaten
from raymeta.procedure.folds import OuterFold, Panel, Split, StudyData, Validation
from raymeta.procedure.quick_models import Raws, pooled, screen, tune_quick
from raymeta.procedure.recipes import PanelOptions, Recipe, Route
from raymeta.procedure.routes import Ranking, rank
from raymeta.targets import Target

InnerLosses = dict[Recipe, float]


@dataclass(frozen=True)
class FoldPanels:
    """Each inner fold has a ranking of its own: one for all would have seen every validation row."""

    route: Route
    size: int
    ranking: Ranking  # from all of the fold's training rows
    inner_rankings: list[Panel]
    raws: dict[int, Raws]  # at each size, pooled over the inner folds
    tried: InnerLosses

    @property
    def panel(self) -> Panel:
        return first(self.ranking.features, self.size)

    @property
    def inner_panels(self) -> list[Panel]:
        return [first(ranking, self.size) for ranking in self.inner_rankings]


class _Probe(NamedTuple):
    """A route on one inner fold."""

    ranking: Panel
    raws: dict[int, Raws]


class _Sizing(NamedTuple):
    size: int
    raws: dict[int, Raws]
    tried: InnerLosses


def first(ranking: Panel, size: int) -> Panel:
    return None if ranking is None else ranking[:size]


def panel_task_count(options: PanelOptions, fold: OuterFold) -> int:
    return len(fold.inner) * (len(options.scales) + 1) + 3


def search_panel(
    options: PanelOptions, target: Target, data: Shared[StudyData], fold: OuterFold
) -> Plan[FoldPanels]:
    """Every route is tried at a size or two. Only the one taken gets every size, and all training rows."""
    seed, validation = fold.study_seed, fold.validation(data.value)
    probes: dict[Route, list[_Probe]] = {route: [] for route in options.routes}
    tasks = [
        call(_probe_routes, data, target, options, split, scale, seed)
        for scale in options.scales
        for split in fold.inner
    ]
    for probed in (yield from gather(tasks)):
        for route, probe in probed.items():
            probes[route].append(probe)

    raws = {route: pooled([probe.raws for probe in each]) for route, each in probes.items()}
    route, tried = yield from call(_choose_route, target, validation, raws)
    inner_rankings = [probe.ranking for probe in probes[route]]

    side_by_side: list[Plan[Any]] = [
        call(rank, data, target, options, fold.outer.train, [route], seed),
        _search_size(options, target, data, fold, route, inner_rankings, raws[route]),
    ]
    [ranking], sizing = yield from gather(side_by_side)
    others = {recipe: loss for recipe, loss in tried.items() if Route(recipe.scale, recipe.route) != route}
    return FoldPanels(route, sizing.size, ranking, inner_rankings, sizing.raws, sizing.tried | others)


def _search_size(
    options: PanelOptions,
    target: Target,
    data: Shared[StudyData],
    fold: OuterFold,
    route: Route,
    rankings: list[Panel],
    probed: dict[int, Raws],
) -> Plan[_Sizing]:
    fuller = fold.sizing_splits(data.value, target) if options.may_shrink else None
    # With more rows to train on, the sizes that were probed must be scored again.
    sizes = [size for size in options.sizes if fuller or size not in options.probes]
    screened = []
    if sizes and options.quick_models:
        screened = yield from gather(
            call(
                screen,
                data,
                target,
                split,
                ranking,
                route.scale,
                sizes,
                options.quick_models,
                fold.study_seed,
            )
            for split, ranking in zip(fuller or fold.inner, rankings, strict=True)
        )
    raws = dict(sorted((probed | pooled(screened)).items()))
    size, tried = yield from call(_choose_size, target, options, fold.validation(data.value), route, raws)
    return _Sizing(size, raws, tried)


def _probe_routes(
    data: StudyData, target: Target, options: PanelOptions, split: Split, scale: str, seed: int
) -> dict[Route, _Probe]:
    """One seed serves all folds, so that panels differ by their rows, and not by an optimizer's draws."""
    routes = [route for route in options.routes if route.scale == scale]
    probes = {}
    for route, ranking in zip(routes, rank(data, target, options, split.train, routes, seed), strict=True):
        raws = screen(
            data, target, split, ranking.features, scale, options.probes, options.quick_models, seed
        )
        probes[route] = _Probe(ranking.features, raws)
    return probes


def _choose_route(
    target: Target, validation: Validation, raws: dict[Route, dict[int, Raws]]
) -> tuple[Route, InnerLosses]:
    if len(raws) == 1:
        return next(iter(raws)), {}
    losses, tried = {}, {}
    for route, by_size in raws.items():
        size_losses, scored = _score_sizes(target, validation, route, by_size)
        losses[route] = size_losses[best(size_losses)]
        tried.update(scored)
    return default_unless_beaten(losses, validation.groups, ROUTE_EVIDENCE), tried


def _choose_size(
    target: Target, options: PanelOptions, validation: Validation, route: Route, raws: dict[int, Raws]
) -> tuple[int, InnerLosses]:
    losses, tried = _score_sizes(target, validation, route, raws)
    if not options.may_shrink:
        return options.sizes[-1], tried
    null_loss = target.null_loss(validation.y)
    return choose_size(losses, validation.groups, target.size_rule, null_loss, options.kept), tried


def _score_sizes(
    target: Target, validation: Validation, route: Route, raws: dict[int, Raws]
) -> tuple[dict[int, np.ndarray], InnerLosses]:
    """At each size the losses of the best quick model, and a record of them all."""
    lowest, tried = {}, {}
    for size, at_size in raws.items():
        losses = {kind: model.losses for kind, model in tune_quick(target, at_size, validation).items()}
        lowest[size] = losses[best(losses)]
        for kind, each in losses.items():
            tried[Recipe(route.scale, route.name, size, kind)] = float(each.mean())
    return lowest, tried
