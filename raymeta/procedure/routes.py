"""The routes to a panel. Each orders features, strongest first, so that every size is a prefix."""

from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from raymeta.data.splits import subsample
from raymeta.estimators.panel_selector import PanelSelector
from raymeta.models.columns import descending, first_appearances
from raymeta.preprocessing.standardize import Standardize
from raymeta.preprocessing.step import Preprocessing
from raymeta.procedure.folds import TUNING_ROWS, Panel, StudyData
from raymeta.procedure.recipes import EVERY, GIVEN, JOINT, LASSO, SEARCH, PanelOptions, Route
from raymeta.seeds import derive_seed
from raymeta.selection.orders import forward_order, joint_order, lasso_order, relevance
from raymeta.targets import Target

ORDER_PENALTY = 200.0  # with few rows the order leans to relevance, and with many to what a feature adds
MOST_ORDERED = 1_000  # columns of a panel; more are ordered by relevance alone


class Ranking(NamedTuple):
    features: Panel
    history: dict[str, np.ndarray]  # of the search, on that route


class SelectorInput(NamedTuple):
    """The arguments of `PanelSelector.fit`."""

    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    sources: np.ndarray

    @classmethod
    def of(
        cls,
        selector: PanelSelector,
        data: StudyData,
        rows: np.ndarray,
        preprocessing: Preprocessing,
        X: np.ndarray,
    ) -> "SelectorInput":
        if selector.filter in (
            "limma",
            "variance",
        ):  # these read fold changes and variances in the file's unit
            standardize = preprocessing.steps[-1]
            assert isinstance(standardize, Standardize)
            X = X * standardize.spread
        return cls(X, data.y[rows], data.groups[rows], preprocessing.sources)


def rank(
    data: StudyData, target: Target, options: PanelOptions, rows: np.ndarray, routes: list[Route], seed: int
) -> list[Ranking]:
    """What each of `routes`, which share their scale, makes of these training rows."""
    scale, name = routes[0]
    if name == EVERY:
        return [Ranking(None, {})]
    if name == GIVEN:
        given = np.union1d(data.fixed_panel, data.keep).astype(int)
        preprocessing, X = data.prepare(rows, given, scale)
        return [Ranking(_ordered(data, target, rows, X, given[preprocessing.sources]), {})]

    preprocessing, X = data.prepare(rows, None, scale)
    sources, rankings = preprocessing.sources, []
    for route in routes:
        if route.name == SEARCH:
            selector = clone(options.selector).set_params(random_state=seed)
            columns = selector.fit(*SelectorInput.of(selector, data, rows, preprocessing, X)).support_
            features = _ordered(data, target, rows, X[:, columns], sources[columns])
            rankings.append(Ranking(features, selector.history_))
        else:
            features = _by_model(route.name, data, target, rows, X, sources, options.sizes[-1], seed)
            rankings.append(Ranking(features, {}))
    return rankings


def select(selector: PanelSelector | None, data: StudyData, rows: np.ndarray, seed: int) -> Panel:
    """A selector's own panel, from these rows on the standard scale. Without one it is every feature."""
    if selector is None:
        return None
    selector = clone(selector).set_params(random_state=seed)
    return selector.fit(*SelectorInput.of(selector, data, rows, *data.prepare(rows))).panel_


def _by_model(
    route: str,
    data: StudyData,
    target: Target,
    rows: np.ndarray,
    X: np.ndarray,
    sources: np.ndarray,
    count: int,
    seed: int,
) -> np.ndarray:
    """The first `count` features of the L1 path, or of a forest's elimination."""
    if len(rows) > TUNING_ROWS:
        sample = subsample(target.strata(data.y[rows]), data.groups[rows], TUNING_ROWS, seed)
        rows, X = rows[sample], X[sample]
    values, weights = target.response(data.y[rows])
    if route == LASSO:
        found = lasso_order(X, values, weights, sources, count)
    else:
        found = joint_order(X, values, weights, sources, count, derive_seed(seed, JOINT))
    return _after_kept(data, found)[:count]


def _ordered(
    data: StudyData, target: Target, rows: np.ndarray, X: np.ndarray, sources: np.ndarray
) -> np.ndarray:
    """The features of a panel's columns: the kept ones, then the others by what they add."""
    values, weights = target.response(data.y[rows])
    if len(sources) <= MOST_ORDERED:
        return forward_order(X, values, weights, sources, np.array(data.keep), ORDER_PENALTY)
    return _after_kept(data, sources[descending(relevance(X, values, weights))])


def _after_kept(data: StudyData, features: np.ndarray) -> np.ndarray:
    return first_appearances(np.concatenate([data.keep, features]).astype(int))
