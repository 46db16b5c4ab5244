"""The search for a fold's panel: its scale, its route and its size, all judged on the inner folds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.procedure.folds import OuterFold, Panel, Split, StudyData
from raymeta.procedure.quick_models import Raws, pooled, screen, tune_quick
from raymeta.procedure.recipes import (
    ROUTE_EVIDENCE,
    PanelOptions,
    best,
    default_unless_beaten,
    smallest_level,
)
from raymeta.procedure.routes import Ranking, rank
from raymeta.targets import Target


@dataclass(frozen=True)
class InnerPanels:
    """Each inner fold has a ranking of its own: one for all would have seen every validation row."""

    scale: str
    route: str
    size: int
    rankings: list[Panel]
    raws: dict[int, Raws]  # at each size, pooled over the inner folds
    trials: list[dict[str, Any]]  # every recipe that was scored

    @property
    def panels(self) -> list[Panel]:
        return [cut(ranking, self.size) for ranking in self.rankings]


def cut(ranking: Panel, size: int) -> Panel:
    return None if ranking is None else ranking[:size]


def task_count(options: PanelOptions, fold: OuterFold) -> int:
    return len(fold.inner) * (len(options.scales) + 1) + 3


def search_panel(
    options: PanelOptions, target: Target, data: Shared[StudyData], fold: OuterFold
) -> Plan[tuple[InnerPanels, Ranking]]:
    """Every route is tried at a size or two. Only the one taken gets every size, and all training rows."""

    def on_scale(scale: str) -> Plan[list[dict[str, Any]]]:
        return gather(
            call(_try_routes, data, target, options, split, scale, fold.study_seed) for split in fold.inner
        )

    by_scale = yield from gather(map(on_scale, options.scales))
    tried = {
        (scale, route): [each[route] for each in folds]
        for scale, folds in zip(options.scales, by_scale, strict=True)
        for route in folds[0]
    }
    probed = [_pooled_sizes([raws for _, raws in tried[each]]) for each in options.routes]
    place, trials = yield from call(_choose_route, data, target, options, fold, probed)
    scale, route = options.routes[place]
    rankings = [ranking for ranking, _ in tried[scale, route]]

    def sized() -> Plan[InnerPanels]:
        fuller = fold.sizing_splits(data.value, target) if options.cuts else None
        rest = [size for size in options.sizes if fuller or size not in options.probes]
        screened = yield from gather(
            call(screen, data, target, split, ranking, scale, rest, options.quick_models, fold.study_seed)
            for split, ranking in zip(fuller or fold.inner, rankings, strict=True)
            if rest and options.quick_models
        )
        raws = dict(sorted((probed[place] | _pooled_sizes(screened)).items()))
        size, more = yield from call(_choose_size, data, target, options, fold, raws)
        others = [each for each in trials if (each["scale"], each["route"]) != (scale, route)]
        ours = [{"scale": scale, "route": route} | each for each in more]
        return InnerPanels(scale, route, size, rankings, raws, ours + others)

    whole = call(rank, data, target, options, fold.outer.train, scale, [route], fold.study_seed)
    both: list[Plan[Any]] = [whole, sized()]
    (ranking,), inner = yield from gather(both)
    return inner, Ranking(*ranking)


def _pooled_sizes(folds: list[dict[int, Raws]]) -> dict[int, Raws]:
    return {size: pooled([each[size] for each in folds]) for size in folds[0]} if folds else {}


def _try_routes(
    data: StudyData, target: Target, options: PanelOptions, split: Split, scale: str, seed: int
) -> dict[str, tuple[Panel, dict[int, Raws]]]:
    """One seed serves all folds, so that panels differ by their rows, and not by an optimizer's luck."""
    routes = [route for on, route in options.routes if on == scale]
    tried = {}
    for route, (ranking, _) in zip(
        routes, rank(data, target, options, split.train, scale, routes, seed), strict=True
    ):
        kinds = options.quick_models
        tried[route] = (
            ranking,
            screen(data, target, split, ranking, scale, options.probes, kinds, seed) if kinds else {},
        )
    return tried


def _scored(
    data: StudyData, target: Target, fold: OuterFold, raws: dict[int, Raws]
) -> tuple[dict[int, np.ndarray], list[dict[str, Any]]]:
    """At each size the losses of the best quick model, and a record of them all."""
    rows, lowest, trials = fold.validation_rows, {}, []
    for size, each in raws.items():
        models = tune_quick(target, each, data.y[rows], data.groups[rows])
        losses = {kind: tuned.losses for kind, tuned in models.items()}
        lowest[size] = losses[best(losses)]
        trials += [{"size": size, "model": kind, "loss": float(loss.mean())} for kind, loss in losses.items()]
    return lowest, trials


def _choose_route(
    data: StudyData, target: Target, options: PanelOptions, fold: OuterFold, probed: list[dict[int, Raws]]
) -> tuple[int, list[dict[str, Any]]]:
    if len(options.routes) == 1:
        return 0, []
    losses, trials = {}, []
    for place, (scale, route) in enumerate(options.routes):
        by_size, scored = _scored(data, target, fold, probed[place])
        losses[place] = by_size[best(by_size)]
        trials += [{"scale": scale, "route": route} | each for each in scored]
    return default_unless_beaten(losses, data.groups[fold.validation_rows], ROUTE_EVIDENCE), trials


def _choose_size(
    data: StudyData, target: Target, options: PanelOptions, fold: OuterFold, raws: dict[int, Raws]
) -> tuple[int, list[dict[str, Any]]]:
    losses, trials = _scored(data, target, fold, raws)
    if not options.cuts:
        return options.sizes[-1], trials
    rows = fold.validation_rows
    guessing = target.null_loss(data.y[rows])
    return smallest_level(losses, data.groups[rows], target.size_rule, guessing), trials
