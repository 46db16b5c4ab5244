"""Cox's partial likelihood and baseline hazard, for many risk scores at once and in linear time."""

from typing import NamedTuple

import numpy as np

from raymeta.models.newton import Derivatives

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

    Scores are log hazard ratios (..., rows), in the order of `y`. Inside, rows and events stand latest
    first, so that a sum over those at risk is a cumulative sum.
    """

    def __init__(self, y: np.ndarray) -> None:
        self.event = y["event"]
        self._order = np.argsort(-y["time"], kind="stable")
        times = y["time"][self._order]
        is_event = self.event[self._order]
        self._event_rows = self._order[is_event]
        self._event_times = times[is_event]
        self._last_at_risk = np.searchsorted(-times, -self._event_times, "right") - 1
        self._events_seen = np.empty(len(y), int)  # by each row, up to its own time
        self._events_seen[self._order] = len(self._event_times) - np.searchsorted(-self._event_times, -times)

        # A tie is the events at one time. For Efron, k / d of a tie of d have left by its k-th event.
        starts_tie = np.diff(self._event_times, prepend=np.inf) != 0
        self._tie_starts = np.flatnonzero(starts_tie)
        self._tie_of = np.cumsum(starts_tie) - 1
        sizes = np.diff(self._tie_starts, append=len(starts_tie))
        places = np.arange(len(starts_tie)) - self._tie_starts[self._tie_of]
        self._share_gone = places / sizes[self._tie_of]
        self._has_ties = len(sizes) < len(starts_tie)

    def losses(self, scores: np.ndarray) -> np.ndarray:
        """(..., rows) each row's term of minus the log partial likelihood: 0 where it is censored."""
        _, _, of_events = self._terms(scores)
        losses = np.zeros(scores.shape)
        losses[..., self._event_rows] = of_events
        return losses

    def expected(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The summed loss, and each row's expected events. The loss's gradient is the latter less `event`."""
        risks, totals, losses = self._terms(scores)
        return losses.sum(axis=-1), self._expected(risks, totals)

    def residuals(self, scores: np.ndarray | None = None) -> np.ndarray:
        """Martingale residuals: events seen less events expected, by default with equal risks."""
        _, expected = self.expected(np.zeros(len(self.event)) if scores is None else scores)
        return self.event - expected

    def derivatives(self, columns: np.ndarray, scores: np.ndarray) -> Derivatives:
        """For the coefficients of `columns` (..., width, rows), at those that give `scores`."""
        risks, totals, losses = self._terms(scores)
        expected = self._expected(risks, totals)
        gradient = (columns @ (expected - self.event)[..., None])[..., 0]
        means = self._sums_at_risk(columns * risks[..., None, :]) / totals[..., None, :]
        information = (columns * expected[..., None, :]) @ columns.mT - means @ means.mT
        return Derivatives(losses.sum(axis=-1), gradient, information)

    def baseline(self, scores: np.ndarray) -> BaselineHazard:
        """Breslow's estimate for the fitted `scores` (rows,), with Efron's correction for ties."""
        _, totals, _ = self._terms(scores)
        steps = np.add.reduceat(1 / totals, self._tie_starts) * np.exp(-scores.max())
        times = self._event_times[self._tie_starts]
        return BaselineHazard(times[::-1].copy(), np.cumsum(steps[::-1]))

    def _terms(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's risk relative to the highest; and at each event, their sum and the loss."""
        scores = np.maximum(scores - scores.max(axis=-1, keepdims=True), LOWEST_LOG_RISK)
        risks = np.exp(scores)
        totals = self._sums_at_risk(risks)
        return risks, totals, np.log(totals) - scores.take(self._event_rows, -1)

    def _expected(self, risks: np.ndarray, totals: np.ndarray) -> np.ndarray:
        hazards = np.zeros((*totals.shape[:-1], totals.shape[-1] + 1))  # cumulative, earliest first
        np.cumsum(1 / totals[..., ::-1], axis=-1, out=hazards[..., 1:])
        exposures = hazards.take(self._events_seen, -1)
        if self._has_ties:
            exposures[..., self._event_rows] -= self._sums_over_ties(self._share_gone / totals)
        return risks * exposures

    def _sums_at_risk(self, values: np.ndarray) -> np.ndarray:
        """(..., rows) -> (..., events)."""
        sums = values.take(self._order, -1).cumsum(axis=-1).take(self._last_at_risk, -1)
        if not self._has_ties:
            return sums
        return sums - self._share_gone * self._sums_over_ties(values.take(self._event_rows, -1))

    def _sums_over_ties(self, values: np.ndarray) -> np.ndarray:
        """(..., events) -> the sum over each event's tie."""
        return np.add.reduceat(values, self._tie_starts, axis=-1).take(self._tie_of, -1)


class StratifiedRiskSets:
    """Risk sets within each of `strata` (rows,), such as sites, which so get a baseline hazard each."""

    def __init__(self, y: np.ndarray, strata: np.ndarray) -> None:
        self.event = y["event"]
        members = (np.flatnonzero(strata == stratum) for stratum in np.unique(strata[self.event]))
        self._strata = [(rows, RiskSets(y[rows])) for rows in members]

    def derivatives(self, columns: np.ndarray, scores: np.ndarray) -> Derivatives:
        """As `RiskSets.derivatives`."""
        parts = [sets.derivatives(columns[..., rows], scores[..., rows]) for rows, sets in self._strata]
        return Derivatives(*(np.sum(each, axis=0) for each in zip(*parts, strict=True)))
