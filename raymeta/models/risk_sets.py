"""Cox's partial likelihood and baseline hazard, for many risk scores at once and in linear time."""

from typing import NamedTuple

import numpy as np

LOWEST_LOG_RISK = -300.0  # relative to the highest: keeps sums, and their squared inverses, finite


def survival_chances(risks: np.ndarray, hazards: np.ndarray) -> np.ndarray:
    """(rows, times), from log hazard ratios (rows,) and the baseline's cumulative hazards (times,)."""
    return np.exp(-np.outer(np.exp(np.minimum(risks, -LOWEST_LOG_RISK)), hazards))


class BaselineHazard(NamedTuple):
    """The cumulative hazard of a risk score of 0, which steps up to `hazards` at each of `times`."""

    times: np.ndarray
    hazards: np.ndarray

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.append(0, self.hazards)[np.searchsorted(self.times, times, "right")]

    def survival(self, risks: np.ndarray, times: np.ndarray) -> np.ndarray:
        """(rows, times) chances of no event up to and including each time, for log hazard ratios (rows,)."""
        return survival_chances(risks, self.at(times))


class RiskSets:
    """Who is at risk at each event of `y`. Ties follow Efron; a row censored at a tie is still at risk.

    Scores are (..., rows), in the order of `y`.
    """

    def __init__(self, y: np.ndarray) -> None:
        self.event = y["event"]
        self._order = np.argsort(-y["time"], kind="stable")
        falling, ends = y["time"][self._order], self.event[self._order]
        self._events, self._times = self._order[ends], falling[ends]
        is_first = np.diff(self._times, prepend=np.inf) != 0
        self._first, self._tie = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        sizes = np.diff(self._first, append=len(self._tie))
        self._gone = (np.arange(len(self._tie)) - self._first[self._tie]) / sizes[self._tie]
        self._tied = len(sizes) < len(self._tie)
        self._last = np.searchsorted(-falling, -self._times, "right") - 1
        self._seen = np.empty(len(y), int)  # events up to each row's time
        self._seen[self._order] = len(self._times) - np.searchsorted(-self._times, -falling)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(..., events) sums of `values` over those at risk."""
        sums = values.take(self._order, -1).cumsum(axis=-1).take(self._last, -1)
        return sums - self._gone * self._over_ties(values.take(self._events, -1)) if self._tied else sums

    def _over_ties(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self._first, axis=-1).take(self._tie, -1)

    def _risks(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scores = np.maximum(scores - scores.max(axis=-1, keepdims=True), LOWEST_LOG_RISK)
        risks = np.exp(scores)
        totals = self.sums(risks)
        return risks, totals, np.log(totals) - scores.take(self._events, -1)

    def losses(self, scores: np.ndarray) -> np.ndarray:
        """(..., rows) each row's term of minus the log partial likelihood: 0 where it is censored."""
        losses = np.zeros(scores.shape)
        losses[..., self._events] = self._risks(scores)[2]
        return losses

    def loss(self, scores: np.ndarray) -> np.ndarray:
        """(...) minus the log partial likelihood."""
        return self._risks(scores)[2].sum(axis=-1)

    def expected(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The loss, and each row's expected events. The loss's gradient is the latter less `event`."""
        risks, totals, losses = self._risks(scores)
        return losses.sum(axis=-1), self._expected(risks, totals)

    def _expected(self, risks: np.ndarray, totals: np.ndarray) -> np.ndarray:
        hazards = np.zeros((*totals.shape[:-1], totals.shape[-1] + 1))
        np.cumsum(1 / totals[..., ::-1], axis=-1, out=hazards[..., 1:])
        exposure = hazards.take(self._seen, -1)
        if self._tied:
            exposure[..., self._events] -= self._over_ties(self._gone / totals)
        return risks * exposure

    def residuals(self, scores: np.ndarray | None = None) -> np.ndarray:
        """Martingale residuals: events seen less events expected, by default with equal risks."""
        return self.event - self.expected(np.zeros(len(self.event)) if scores is None else scores)[1]

    def information(self, columns: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """(..., width, width) the loss's Hessian in the coefficients of `columns` (..., width, rows)."""
        risks, totals, _ = self._risks(scores)
        means = self.sums(columns * risks[..., None, :]) / totals[..., None, :]
        return (columns * self._expected(risks, totals)[..., None, :]) @ columns.mT - means @ means.mT

    def baseline(self, scores: np.ndarray) -> BaselineHazard:
        """Breslow's estimate for the fitted `scores` (rows,), with Efron's correction for ties."""
        steps = np.add.reduceat(1 / self._risks(scores)[1], self._first) * np.exp(-scores.max())
        return BaselineHazard(self._times[self._first][::-1].copy(), np.cumsum(steps[::-1]))


class StratifiedRiskSets:
    """Risk sets within each of `strata` (rows,), such as sites, which so get a baseline hazard each."""

    def __init__(self, y: np.ndarray, strata: np.ndarray) -> None:
        self.event = y["event"]
        members = (np.flatnonzero(strata == stratum) for stratum in np.unique(strata[self.event]))
        self._strata = [(rows, RiskSets(y[rows])) for rows in members]

    def expected(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `RiskSets.expected`."""
        total, expected = np.zeros(scores.shape[:-1]), np.zeros(scores.shape)
        for rows, sets in self._strata:
            loss, expected[..., rows] = sets.expected(scores[..., rows])
            total += loss
        return total, expected

    def information(self, columns: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """As `RiskSets.information`."""
        parts = [sets.information(columns[..., rows], scores[..., rows]) for rows, sets in self._strata]
        return np.sum(parts, axis=0)
