"""How surely each feature belongs in the panel: whether two halves of the patients each choose it.

Folds share most of their patients, so even a feature that is in the panel by chance is chosen by many of
them. Halves share none (Shah and Samworth 2013).
"""

import warnings

import numpy as np

from raymeta.data.splits import assign_folds
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.errors import UserError
from raymeta.procedure.folds import OuterFold, StudyData
from raymeta.procedure.recipes import EVERY, GIVEN, JOINT, SEARCH, PanelOptions, Route
from raymeta.procedure.routes import rank
from raymeta.seeds import derive_seed
from raymeta.targets import Target

HALVINGS = 20
SLOW_HALVINGS = 10  # for a route that searches, or grows forests


def halving_count(route: Route) -> int:
    if route.name in (EVERY, GIVEN):
        return 0
    return SLOW_HALVINGS if route.name in (SEARCH, JOINT) else HALVINGS


def plan_replication(
    options: PanelOptions, target: Target, data: Shared[StudyData], fold: OuterFold, route: Route, size: int
) -> Plan[dict[int, float] | None]:
    """The share of halvings in which both panels hold a feature, where above 0.

    None without a selection, or if the study is too small for one to be made on its halves.
    """
    halvings = yield from gather(
        call(_in_both_halves, data, target, options, fold, route, size, halving)
        for halving in range(halving_count(route))
    )
    shared = [each for each in halvings if each is not None]
    if not shared:
        return None
    features, times = np.unique(np.concatenate(shared), return_counts=True)
    return dict(zip(features.tolist(), (times / len(shared)).tolist(), strict=True))


def _in_both_halves(
    data: StudyData,
    target: Target,
    options: PanelOptions,
    fold: OuterFold,
    route: Route,
    size: int,
    halving: int,
) -> np.ndarray | None:
    """None if a half allows no selection. The study itself is large enough, so that must not stop it."""
    rows, seed = fold.validation_rows, derive_seed(fold.seed, "halving", halving)
    halves = assign_folds(target.strata(data.y[rows]), data.groups[rows], 2, seed)
    panels = []
    for half in (rows[halves == 0], rows[halves == 1]):
        if not np.ptp(target.residuals(data.y[half])):  # every event, or unusual value, is in the other half
            return None
        try:
            with warnings.catch_warnings(action="ignore"):  # they would be taken for the whole study's
                (ranking,) = rank(data, target, options, half, [route], fold.study_seed)
        except UserError:  # such as from a user's fitness, with too few cases for its own folds
            return None
        assert ranking.features is not None
        panels.append(ranking.features[:size])
    return np.intersect1d(panels[0], panels[1])
