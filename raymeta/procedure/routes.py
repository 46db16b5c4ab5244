"""The routes to a panel. Each orders features, strongest first, so that every size is a prefix."""

from typing import NamedTuple, Self

import numpy as np
from sklearn.base import clone

from raymeta.data.splits import subsample
from raymeta.estimators.panel_selector import PanelSelector
from raymeta.models.columns import descending, first_appearances
from raymeta.preprocessing.scales import STANDARD
from raymeta.preprocessing.standardize import Standardize
from raymeta.procedure.evidence import SMALL_PANEL
from raymeta.procedure.folds import TUNING_ROWS, Panel, StudyData
from raymeta.procedure.recipes import EVERY, FILTER, GIVEN, JOINT, RIDGE, SEARCH, PanelOptions, Route
from raymeta.seeds import derive_seed
from raymeta.selection.adjusting import evidence_factors, take_out_covariates
from raymeta.selection.orders import forward_order, joint_order, lasso_order, relevance, ridge_order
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
    factors: np.ndarray | None


class Candidates(NamedTuple):
    """Training rows as every route sees them: what the covariates and sites explain has been taken out."""

    X: np.ndarray
    values: np.ndarray  # of the target's response
    weights: np.ndarray
    sources: np.ndarray  # (columns,) the feature of each
    factors: np.ndarray | None  # (columns,) with several tables, which allow for their sizes
    spread: np.ndarray  # (columns,) before they were standardised
    y: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(
        cls, data: StudyData, target: Target, rows: np.ndarray, scale: str = STANDARD, panel: Panel = None
    ) -> Self:
        preprocessing, X = data.prepare(rows, panel, scale)
        values, weights = target.response(data.y[rows])
        values = take_out_covariates(X, values, weights, preprocessing.free, data.batch_of(rows))
        sources = preprocessing.sources if panel is None else panel[preprocessing.sources]
        factors = None
        if data.origins is not None and panel is None:
            factors = evidence_factors(X, values, weights, data.origins[sources])
        standardize = preprocessing.steps[-1]
        assert isinstance(standardize, Standardize)
        return cls(X, values, weights, sources, factors, standardize.spread, data.y[rows], data.groups[rows])

    def weighted(self, X: np.ndarray) -> np.ndarray:
        """Rows of `X`, with each column allowing for the size of its table."""
        return X if self.factors is None else X * self.factors

    def for_selector(self, selector: PanelSelector) -> SelectorInput:
        reads_units = selector.filter in ("limma", "variance")  # for fold changes and variances
        X = self.X * self.spread if reads_units else self.X
        return SelectorInput(X, self.y, self.groups, self.sources, self.factors)


def rank(
    data: StudyData, target: Target, options: PanelOptions, rows: np.ndarray, routes: list[Route], seed: int
) -> list[Ranking]:
    """What each of `routes`, which share their scale, makes of these training rows."""
    scale, name = routes[0]
    if name == EVERY:
        return [Ranking(None, {})]
    if name == GIVEN:
        given = np.union1d(data.fixed_panel, data.keep).astype(int)
        return [Ranking(_ordered(data, Candidates.of(data, target, rows, scale, given), given), {})]

    candidates, rankings = Candidates.of(data, target, rows, scale), []
    for route in routes:
        if route.name in (SEARCH, FILTER):
            selector = clone(options.selector).set_params(random_state=seed)
            if route.name == FILTER:
                selector.set_params(evaluations=0)
            selector.fit(*candidates.for_selector(selector))
            rankings.append(Ranking(_ordered(data, candidates, selector.panel_), selector.history_))
        else:
            count = options.sizes[-1]
            if route.name == RIDGE:
                order = _by_ridge(data, candidates, count)
            else:
                order = _after_kept(data, _by_model(route.name, target, candidates, count, seed))
            rankings.append(Ranking(order[:count], {}))
    return rankings


def select(
    selector: PanelSelector | None, data: StudyData, target: Target, rows: np.ndarray, seed: int
) -> Panel:
    """A selector's own panel, from these rows on the standard scale. Without one it is every feature."""
    if selector is None:
        return None
    selector = clone(selector).set_params(random_state=seed)
    return selector.fit(*Candidates.of(data, target, rows).for_selector(selector)).panel_


def _by_ridge(data: StudyData, candidates: Candidates, count: int) -> np.ndarray:
    """Ridge picks the usual panel, which is then ordered, so that a smaller one holds no near copies."""
    X, count = candidates.weighted(candidates.X), max(count, SMALL_PANEL)
    found = ridge_order(X, candidates.values, candidates.weights, candidates.sources, count)
    found = _after_kept(data, found)
    return np.concatenate([_ordered(data, candidates, found[:SMALL_PANEL]), found[SMALL_PANEL:]])


def _by_model(route: str, target: Target, candidates: Candidates, count: int, seed: int) -> np.ndarray:
    """The first `count` features on the L1 path, or in a forest's elimination."""
    X, values, weights, sources = candidates.X, candidates.values, candidates.weights, candidates.sources
    if len(X) > TUNING_ROWS:
        sample = subsample(target.strata(candidates.y), candidates.groups, TUNING_ROWS, seed)
        X, values, weights = X[sample], values[sample], weights[sample]
    if route == JOINT:
        return joint_order(X, values, weights, sources, count, derive_seed(seed, JOINT))
    return lasso_order(candidates.weighted(X), values, weights, sources, count)


def _ordered(data: StudyData, candidates: Candidates, panel: np.ndarray) -> np.ndarray:
    """A panel's features: the kept ones, then the others by what they add."""
    columns = np.isin(candidates.sources, panel)
    X, sources = candidates.X[:, columns], candidates.sources[columns]
    values, weights = candidates.values, candidates.weights
    if len(sources) <= MOST_ORDERED:
        factors = 1.0 if candidates.factors is None else candidates.factors[columns]
        return forward_order(X, values, weights, sources, np.array(data.keep), ORDER_PENALTY, factors)
    return _after_kept(data, sources[descending(relevance(X, values, weights))])


def _after_kept(data: StudyData, features: np.ndarray) -> np.ndarray:
    return first_appearances(np.concatenate([data.keep, features]).astype(int))
