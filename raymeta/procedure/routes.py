"""The routes to a panel. Each orders features, strongest first, so that every size is a prefix."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from raymeta.data.splits import subsample
from raymeta.estimators.panel_selector import PanelSelector
from raymeta.models.columns import descending, first_appearances
from raymeta.preprocessing.standardize import Standardize
from raymeta.preprocessing.step import Preprocessing
from raymeta.procedure.folds import TUNING_ROWS, Panel, StudyData
from raymeta.procedure.recipes import EVERY, GIVEN, JOINT, LASSO, PanelOptions
from raymeta.seeds import derive_seed
from raymeta.selection.orders import forward_order, joint_order, lasso_order, relevance
from raymeta.targets import Target

ORDER_PENALTY = 200.0  # with few rows the order leans to relevance, and with many to what a feature adds
MOST_ORDERED = 1_000  # columns of a panel; more are ordered by relevance alone


class Ranking(NamedTuple):
    features: Panel
    history: dict[str, np.ndarray]  # of the search, on that route


def rank(
    data: StudyData,
    target: Target,
    options: PanelOptions,
    rows: np.ndarray,
    scale: str,
    routes: list[str],
    seed: int,
) -> list[Ranking]:
    """What each of `routes` makes of these training rows."""
    if routes == [EVERY]:
        return [Ranking(None, {})]
    if routes == [GIVEN]:
        given = np.union1d(data.fixed_panel, data.keep).astype(int)
        preprocessing, X = data.prepare(rows, given, scale)
        return [Ranking(_ordered(data, target, rows, X, given[preprocessing.sources]), {})]
    preprocessing, X = data.prepare(rows, None, scale)
    return [_follow(route, data, target, options, rows, preprocessing, X, seed) for route in routes]


def select(selector: PanelSelector | None, data: StudyData, rows: np.ndarray, seed: int) -> Panel:
    """A selector's own panel, from these rows on the standard scale. Without one it is every feature."""
    if selector is None:
        return None
    search, arguments = selection(selector, data, rows, *data.prepare(rows), seed)
    return search.fit(*arguments).panel_


def _follow(
    route: str,
    data: StudyData,
    target: Target,
    options: PanelOptions,
    rows: np.ndarray,
    preprocessing: Preprocessing,
    X: np.ndarray,
    seed: int,
) -> Ranking:
    sources, count = preprocessing.sources, options.sizes[-1]
    if route not in (LASSO, JOINT):
        selector, arguments = selection(options.selector, data, rows, preprocessing, X, seed)
        columns = selector.fit(*arguments).support_
        return Ranking(_ordered(data, target, rows, X[:, columns], sources[columns]), selector.history_)
    if len(rows) > TUNING_ROWS:
        sample = subsample(target.strata(data.y[rows]), data.groups[rows], TUNING_ROWS, seed)
        rows, X = rows[sample], X[sample]
    problem = X, *target.response(data.y[rows]), sources, count
    found = lasso_order(*problem) if route == LASSO else joint_order(*problem, derive_seed(seed, JOINT))
    return Ranking(first_appearances(np.concatenate([data.keep, found]).astype(int))[:count], {})


def selection(
    selector: PanelSelector | None,
    data: StudyData,
    rows: np.ndarray,
    preprocessing: Preprocessing,
    X: np.ndarray,
    seed: int,
) -> tuple[PanelSelector, tuple[Any, Any, Any, Any]]:
    """A seeded copy of the selector, and the arguments of its `fit`."""
    search = clone(selector).set_params(random_state=seed)
    if search.filter in ("limma", "variance"):  # these read fold changes and variances, in the original unit
        standardize = preprocessing.steps[-1]
        assert isinstance(standardize, Standardize)
        X = X * standardize.spread
    return search, (X, data.y[rows], data.groups[rows], preprocessing.sources)


def _ordered(
    data: StudyData, target: Target, rows: np.ndarray, X: np.ndarray, sources: np.ndarray
) -> np.ndarray:
    """The features of a panel's columns: the kept ones, then the others by what they add."""
    values, weights = target.response(data.y[rows])
    if len(sources) <= MOST_ORDERED:
        return forward_order(X, values, weights, sources, np.array(data.keep), ORDER_PENALTY)
    by_relevance = sources[descending(relevance(X, values, weights))]
    return first_appearances(np.concatenate([data.keep, by_relevance]).astype(int))
