"""A scale on which neither skew nor outliers count, and which leaves well-behaved features as they are."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from raymeta.optimizers.compiled import compiled
from raymeta.preprocessing.preprocess import Preprocessor

KNOTS = 21
HEAVY_TAILS = 6.0  # of kurtosis: twice that of a normal distribution
BLOCK = 2_000_000  # values sorted at a time


@dataclass(frozen=True)
class RobustScale:
    """Heavy-tailed features become the normal scores of their training ranks, by a broken line of quantiles.

    Equal values share their mean rank, so "not detected" stays one level, apart from the lowest detected
    value. The other features keep their shape, as ranks would blur a gap between two kinds of sample. Any
    value beyond the training range counts as its end. Missing values and categories stay as they are.
    """

    bounds: np.ndarray  # (2, features); NaN for a feature that is left alone
    ranked: np.ndarray  # the numbers of the heavy-tailed features
    knots: np.ndarray  # (ranked, KNOTS), ascending
    scores: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, categorical: Iterable[int] = ()) -> Self:
        bounds = np.array([np.fmin.reduce(values), np.fmax.reduce(values)], np.float32)
        bounds[:, list(categorical)] = np.nan
        ranked = np.flatnonzero((_kurtosis(values) > HEAVY_TAILS) & ~np.isnan(bounds[0]))
        knots, shares = np.empty((2, len(ranked), KNOTS), np.float32)
        step = max(1, BLOCK // len(values))
        for block in (slice(start, start + step) for start in range(0, len(ranked), step)):
            ordered = np.array(values[:, ranked[block]].T, dtype=np.float32, order="C")
            ordered.sort()
            _quantiles(ordered, knots[block], shares[block])
        return cls(bounds, ranked, knots, ndtri(shares))

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Overwrites and returns float32 `values` (rows, features)."""
        if values.shape[1] != self.bounds.shape[1]:
            raise ValueError(f"X has {values.shape[1]} columns, but {self.bounds.shape[1]} were fitted.")
        _rescale(values, self.bounds, self.ranked, self.knots, self.scores)
        return values

    def to_dict(self) -> dict[str, Any]:
        return {name: each.tolist() for name, each in vars(self).items()}

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> Self:
        bounds = np.array(state["bounds"], np.float32).reshape(2, -1)
        ranked = np.arange(bounds.shape[1])[np.array(state["ranked"], int)]
        lines = (
            np.array(state[name], np.float32).reshape(len(ranked), KNOTS) for name in ("knots", "scores")
        )
        return cls(bounds, ranked, *lines)


@compiled
def _kurtosis(values: np.ndarray) -> np.ndarray:
    counts, means, squares, fourths = np.zeros((4, values.shape[1]))
    for row in values:
        for feature in range(len(row)):
            known = not np.isnan(row[feature])
            counts[feature] += known
            means[feature] += row[feature] if known else 0
    for feature in range(len(means)):
        means[feature] /= counts[feature]
    for row in values:
        for feature in range(len(row)):
            square = 0 if np.isnan(row[feature]) else (row[feature] - means[feature]) ** 2
            squares[feature] += square
            fourths[feature] += square * square
    for feature in range(len(means)):
        fourths[feature] *= counts[feature] / squares[feature] ** 2
    return fourths


@compiled
def _quantiles(ordered: np.ndarray, knots: np.ndarray, shares: np.ndarray) -> None:
    """Knots lie closer in the tails. A run of ties at either end keeps the value next to it as a knot."""
    last = knots.shape[1] - 1
    grid = (1 - np.cos(np.arange(last + 1) * (np.pi / last))) / 2
    for feature in range(len(ordered)):
        line, count = ordered[feature], ordered.shape[1]
        while count and np.isnan(line[count - 1]):
            count -= 1
        lowest, highest = 0, count - 1
        while lowest < count - 1 and line[lowest] == line[0]:
            lowest += 1
        while highest > lowest and line[highest] == line[count - 1]:
            highest -= 1
        below, above = 0, 0
        for knot in range(last + 1):
            place = lowest + int((highest - lowest) * grid[knot] + 0.5)
            place = 0 if knot == 0 else lowest if knot == 1 else count - 1 if knot == last else place
            value = line[place] if count else np.nan
            while below < count and line[below] < value:
                below += 1
            while above < count and line[above] <= value:
                above += 1
            knots[feature, knot], shares[feature, knot] = value, (below + above + 1) / (2 * count + 2)


@compiled
def _rescale(
    values: np.ndarray, bounds: np.ndarray, ranked: np.ndarray, knots: np.ndarray, scores: np.ndarray
) -> None:
    for row in values:
        for feature in range(len(row)):
            value, low, high = row[feature], bounds[0, feature], bounds[1, feature]
            row[feature] = low if value < low else high if high < value < np.inf else value
    for first in range(0, len(ranked), 128):  # so that the knots stay in the cache
        for row in values:
            for line in range(first, min(first + 128, len(ranked))):
                value, knot = row[ranked[line]], 0
                if np.isfinite(value):
                    for inner in range(1, knots.shape[1] - 1):
                        knot += knots[line, inner] < value
                    low, high, start = knots[line, knot], knots[line, knot + 1], scores[line, knot]
                    share = (value - low) / (high - low) if high > low else 0
                    row[ranked[line]] = start + share * (scores[line, knot + 1] - start)


@dataclass(frozen=True)
class RobustPreprocessor:
    """A Preprocessor that works on the robust scale."""

    scale: RobustScale
    then: Preprocessor

    @property
    def sources_(self) -> np.ndarray:
        return self.then.sources_

    def transform(self, X: np.ndarray, *, copy: bool = True) -> np.ndarray:
        values = np.array(X, dtype=np.float32, order="C", copy=copy or None)
        return self.then.transform(self.scale.apply(values), copy=False)

    def to_dict(self) -> dict[str, Any]:
        return self.then.to_dict() | {"robust": self.scale.to_dict()}


AnyPreprocessor = Preprocessor | RobustPreprocessor


def preprocessor_from_dict(state: dict[str, Any]) -> AnyPreprocessor:
    plain = Preprocessor.from_dict(state)
    return RobustPreprocessor(RobustScale.from_dict(state["robust"]), plain) if "robust" in state else plain
