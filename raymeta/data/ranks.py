"""Normal scores: a scale on which neither skew nor outliers count."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from raymeta.data.preprocess import Preprocessor
from raymeta.optimizers.compiled import compiled

KNOTS = 21
BLOCK = 2_000_000  # values sorted at a time


@dataclass(frozen=True)
class RankScale:
    """For each feature, a broken line from its training quantiles to the normal scores of their ranks.

    Equal values share their mean rank, so "not detected" stays one level, apart from the lowest detected
    value. Values beyond the training range count as its ends. Missing values and categories stay as they are.
    """

    knots: np.ndarray  # (features, KNOTS), ascending; NaN for a feature that is left alone
    scores: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, categorical: Iterable[int] = ()) -> Self:
        rows, features = values.shape
        knots, shares = np.empty((2, features, KNOTS), np.float32)
        step = max(1, BLOCK // rows)
        for block in (slice(start, start + step) for start in range(0, features, step)):
            ordered = np.array(values[:, block].T, dtype=np.float32, order="C")
            ordered.sort()
            _quantiles(ordered, knots[block], shares[block])
        knots[list(categorical)] = np.nan
        return cls(knots, ndtri(shares))

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Overwrites and returns float32 `values` (rows, features)."""
        _interpolate(values, self.knots, self.scores)
        return values

    def to_dict(self) -> dict[str, Any]:
        return {"knots": self.knots.tolist(), "scores": self.scores.tolist()}

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> Self:
        return cls(np.array(state["knots"], np.float32), np.array(state["scores"], np.float32))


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
def _interpolate(values: np.ndarray, knots: np.ndarray, scores: np.ndarray) -> None:
    last = knots.shape[1] - 1
    for first in range(0, values.shape[1], 128):  # so that the knots stay in the cache
        for row in range(len(values)):
            for feature in range(first, min(first + 128, values.shape[1])):
                value = values[row, feature]
                if not np.isfinite(value) or np.isnan(knots[feature, 0]):
                    continue
                knot = 0
                for inner in range(1, last):
                    knot += knots[feature, inner] < value
                low, high = knots[feature, knot], knots[feature, knot + 1]
                share = min(max((value - low) / (high - low), 0), 1) if high > low else 0
                start = scores[feature, knot]
                values[row, feature] = start + share * (scores[feature, knot + 1] - start)


@dataclass(frozen=True)
class RankedPreprocessor:
    """A Preprocessor that works on normal scores."""

    ranks: RankScale
    then: Preprocessor

    @property
    def sources_(self) -> np.ndarray:
        return self.then.sources_

    def transform(self, X: np.ndarray, *, copy: bool = True) -> np.ndarray:
        values = np.array(X, dtype=np.float32, order="C", copy=copy or None)
        return self.then.transform(self.ranks.apply(values), copy=False)

    def to_dict(self) -> dict[str, Any]:
        return self.then.to_dict() | {"ranks": self.ranks.to_dict()}


AnyPreprocessor = Preprocessor | RankedPreprocessor


def preprocessor_from_dict(state: dict[str, Any]) -> AnyPreprocessor:
    plain = Preprocessor.from_dict(state)
    return RankedPreprocessor(RankScale.from_dict(state["ranks"]), plain) if "ranks" in state else plain
