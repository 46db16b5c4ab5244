"""A scikit-learn selector that searches for a small panel of features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import validate_data

from raymeta.selection.filters import rank_features


class PanelSelector(SelectorMixin, BaseEstimator):
    def __init__(
        self,
        max_features: int = 20,
        *,
        optimizer: Any = "ga",
        fitness: Any = "ridge",
        filter: str = "class-f-test",
        pool: int = 100,
        evaluations: int = 0,
        keep: Sequence[int] = (),
        random_state: int | None = None,
        workers: int | None = 1,
        address: str | None = None,
    ) -> None:
        self.max_features = max_features
        self.optimizer = optimizer
        self.fitness = fitness
        self.filter = filter
        self.pool = pool
        self.evaluations = evaluations
        self.keep = keep
        self.random_state = random_state
        self.workers = workers
        self.address = address

    def fit(self, X: Any, y: Any, groups: Any = None, sources: Any = None) -> "PanelSelector":
        X, y = validate_data(self, X, y)
        order = rank_features(X, y, method=self.filter, count=self.max_features, sources=sources)
        self.panel_ = np.sort(list(dict.fromkeys([*self.keep, *order]))[: self.max_features])
        self.support_ = np.isin(np.arange(X.shape[1]) if sources is None else sources, self.panel_)
        self.history_ = {name: np.zeros(0) for name in ("evaluations", "best", "size")}
        return self

    def _get_support_mask(self) -> np.ndarray:
        return self.support_
