"""Imputation, one-hot coding and scaling, learnt from training rows."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from raymeta.moments import column_moments, count_missing, row_chunks

MOST_LEVELS = 32  # columns for one categorical feature, the pool of rare levels included
RARE_SHARE = 0.002
MISSING, RARE = -1, -2  # levels beside the codes 0, 1, ...
FEWEST_GAPS, GAP_SHARE = 3, 0.01  # fewer missing numbers than this say nothing
UNMEASURED = np.inf  # in new samples: nobody looked, so unlike NaN it is no evidence


class Preprocessor(TransformerMixin, BaseEstimator):
    """Turns `Dataset.values` into standardised float32 columns without missing values.

    A missing number becomes the training mean. "Not detected" may be the finding, so a feature that is often
    missing gets a second column, which says where.

    Each column in `categorical` becomes one column a level (one in all for two levels). Missing is a level
    where it is common, and rare levels share a column. A level that has no column counts as rare or, if no
    level was rare, as the training mean.

    Attributes
    ----------
    sources_ : (outputs,) the input column of each output column, ascending.
    gapped_ : the input columns whose second output marks their missing values.
    """

    def __init__(self, categorical: Iterable[int] = ()) -> None:
        self.categorical = categorical

    def fit(self, X: np.ndarray, y: object = None) -> Self:
        values = np.asarray(X, dtype=np.float32)
        levels = {int(column): _common_levels(values[:, column]) for column in self.categorical}
        self._lay_out(values.shape[1], levels, [each for each in _gapped(values) if each not in levels])
        mean, spread = column_moments(self._expand(values))
        self.mean_ = mean.astype(np.float32)
        self.factor_ = (1 / np.where(spread > 1e-30, spread, np.inf)).astype(np.float32)
        return self

    def transform(self, X: np.ndarray, *, copy: bool = True) -> np.ndarray:
        """(n, inputs) -> (n, outputs). A column that was constant in training is 0.

        Without `copy`, X may be overwritten.
        """
        values = np.asarray(X, dtype=np.float32)
        if values.shape[1] != self.n_features_in_:
            raise ValueError(f"X has {values.shape[1]} columns, but {self.n_features_in_} were fitted.")
        if np.fmax.reduce(values, axis=None, initial=0) == UNMEASURED:
            unmeasured = values == UNMEASURED
            result = self.transform(np.where(unmeasured, np.nan, values), copy=False)
            result[unmeasured[:, self.sources_]] = 0
            return result
        shape = len(values), len(self.sources_)
        result = np.empty(shape, dtype=np.float32) if copy or self.levels_ or self.gapped_ else values
        expanded = self._expand(values, out=result)
        for rows in row_chunks(result):
            chunk = np.subtract(expanded[rows], self.mean_, out=result[rows])
            chunk *= self.factor_
            chunk[np.isnan(chunk)] = 0
        return result

    @property
    def scale_(self) -> np.ndarray:
        """(outputs,): the training spread of each output column, which restores its original unit."""
        return np.divide(1, self.factor_, out=np.zeros_like(self.factor_), where=self.factor_ > 0)

    def to_dict(self) -> dict[str, Any]:
        """The fitted state, as JSON-safe data."""
        return {
            "inputs": self.n_features_in_,
            "levels": {str(column): levels for column, levels in self.levels_.items()},
            "gapped": self.gapped_,
            "mean": self.mean_.tolist(),
            "factor": self.factor_.tolist(),
        }

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        levels = {int(column): list(levels) for column, levels in state["levels"].items()}
        fitted = cls(categorical=tuple(levels))
        fitted._lay_out(state["inputs"], levels, state.get("gapped", []))
        fitted.mean_ = np.asarray(state["mean"], dtype=np.float32)
        fitted.factor_ = np.asarray(state["factor"], dtype=np.float32)
        return fitted

    def _lay_out(self, inputs: int, levels: dict[int, list[int]], gapped: list[int]) -> None:
        widths = np.ones(inputs, dtype=np.int64)
        widths[list(levels)] = [len(_indicators(each)[0]) for each in levels.values()]
        widths[gapped] = 2
        self.n_features_in_, self.levels_, self.gapped_ = inputs, levels, gapped
        self.sources_ = np.repeat(np.arange(inputs), widths)

    def _expand(self, values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """`values` with categories one-hot and gaps marked; NaN where a level is unknown."""
        if not self.levels_ and not self.gapped_:
            return values
        expanded = np.take(values, self.sources_, axis=1, out=out, mode="clip")
        expanded[:, np.searchsorted(self.sources_, self.gapped_) + 1] = np.isnan(values[:, self.gapped_])
        for column, levels in self.levels_.items():
            codes = _codes(values[:, column])
            slots = np.full(max(codes.max(initial=0), *levels) + 3, len(levels))
            if RARE in levels:
                slots[:MISSING] = levels.index(RARE)
            slots[levels] = np.arange(len(levels))  # MISSING and RARE index from the end
            block, start = _indicators(levels), np.searchsorted(self.sources_, column)
            expanded[:, start : start + block.shape[1]] = block.take(slots[codes], axis=0)
        return expanded


def _gapped(values: np.ndarray) -> list[int]:
    """The columns with enough missing values, and enough others, for the difference to mean something."""
    gaps, enough = count_missing(values), max(FEWEST_GAPS, GAP_SHARE * len(values))
    return np.flatnonzero(np.minimum(gaps, len(values) - gaps) >= enough).tolist()


def _codes(column: np.ndarray) -> np.ndarray:
    return np.fmax(column, MISSING).astype(np.intp)


def _common_levels(column: np.ndarray) -> list[int]:
    counts = np.bincount(_codes(column) - MISSING)
    commonest = np.argsort(-counts, kind="stable")[: MOST_LEVELS - 1]
    levels = np.sort(commonest[counts[commonest] >= max(2, RARE_SHARE * len(column))])
    pooled = counts[1:].sum() > counts[levels[levels > 0]].sum()
    return (levels + MISSING).tolist() + [RARE] * bool(pooled or not len(levels))


def _indicators(levels: list[int]) -> np.ndarray:
    """The output columns of each level, and a last row for unknown levels."""
    block = np.vstack([np.eye(len(levels)), np.full(len(levels), np.nan)]).astype(np.float32)
    return block[:, 1:] if len(levels) == 2 else block
