"""A scale on which neither skew nor outliers count, and which leaves well-behaved features as they are."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from raymeta.optimizers.compiled import compiled
from raymeta.preprocessing.step import Samples, Step

KNOTS = 21
HEAVY_TAILS = 6.0  # of kurtosis: twice that of a normal distribution
SORTED_AT_ONCE = 2_000_000  # values


@dataclass(frozen=True)
class RankScale(Step, name="rank-scale"):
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
    def fit(cls, samples: Samples) -> Self:
        values = samples.values
        bounds = np.array([np.fmin.reduce(values), np.fmax.reduce(values)], np.float32)
        bounds[:, list(samples.categorical)] = np.nan
        ranked = np.flatnonzero((_kurtosis(values) > HEAVY_TAILS) & ~np.isnan(bounds[0]))
        knots, shares = np.empty((2, len(ranked), KNOTS), np.float32)
        width = max(1, SORTED_AT_ONCE // len(values))
        for start in range(0, len(ranked), width):
            part = slice(start, start + width)
            ordered = np.array(values[:, ranked[part]].T, dtype=np.float32, order="C")
            ordered.sort()
            _quantiles(ordered, knots[part], shares[part])
        return cls(bounds, ranked, knots, ndtri(shares))

    def apply(self, samples: Samples) -> Samples:
        # The compiled loop checks no bounds, and a saved step may have been edited.
        if samples.values.shape[1] != self.bounds.shape[1]:
            raise ValueError(f"The rank scale was fitted on {self.bounds.shape[1]} columns.")
        _rescale(samples.values, self.bounds, self.ranked, self.knots, self.scores)
        return samples

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        bounds = np.array(state["bounds"], np.float32).reshape(2, -1)
        ranked = np.arange(bounds.shape[1])[np.array(state["ranked"], int)]  # refuses a column out of range
        knots = np.array(state["knots"], np.float32).reshape(len(ranked), KNOTS)
        scores = np.array(state["scores"], np.float32).reshape(len(ranked), KNOTS)
        return cls(bounds, ranked, knots, scores)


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
            if knot == 0:
                place = 0
            elif knot == 1:
                place = lowest
            elif knot == last:
                place = count - 1
            else:
                place = lowest + int((highest - lowest) * grid[knot] + 0.5)
            value = line[place] if count else np.nan
            while below < count and line[below] < value:
                below += 1
            while above < count and line[above] <= value:
                above += 1
            knots[feature, knot] = value
            shares[feature, knot] = (below + above + 1) / (2 * count + 2)  # the mean rank, over count + 1


@compiled
def _rescale(
    values: np.ndarray, bounds: np.ndarray, ranked: np.ndarray, knots: np.ndarray, scores: np.ndarray
) -> None:
    for row in values:
        for feature in range(len(row)):
            value, low, high = row[feature], bounds[0, feature], bounds[1, feature]
            if value < low:
                row[feature] = low
            elif high < value < np.inf:  # infinity marks a feature that was not measured
                row[feature] = high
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
