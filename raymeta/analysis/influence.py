"""Intervals and paired tests for any score, from how much each held-out row moves it."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import stdtr

from raymeta.analysis.intervals import entry
from raymeta.analysis.resampled import corrected_t_test, t_quantile
from raymeta.analysis.verdict import outcome_of


class Estimate(NamedTuple):
    """A score (repeats,), and each row's influence (repeats, rows): about what leaving it out takes away."""

    values: np.ndarray
    influence: np.ndarray

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    @classmethod
    def of_mean(cls, terms: np.ndarray) -> "Estimate":
        """The mean of (repeats, rows) terms."""
        means = terms.mean(axis=1)
        return cls(means, (terms - means[:, None]) / terms.shape[1])

    def less(self, other: "Estimate") -> "Estimate":
        return Estimate(self.values - other.values, self.influence - other.influence)


@dataclass(frozen=True)
class Design:
    """Who was held out, and when. A cohort is one fold: one model scored it all."""

    patients: np.ndarray  # (rows,) numbered from 0
    folds: np.ndarray  # (repeats, rows) numbered from 0 in each repeat

    @classmethod
    def of(cls, patients: np.ndarray, folds: np.ndarray | None) -> Self:
        repeats = [np.zeros(len(patients))] if folds is None else folds
        codes = [np.unique(each, return_inverse=True)[1] for each in (patients, *repeats)]
        return cls(codes[0], np.array(codes[1:]))

    @property
    def is_cohort(self) -> bool:
        return not self.folds.any()

    @property
    def tested(self) -> dict[str, int]:
        return {"samples": len(self.patients), "patients": int(self.patients.max() + 1)}

    def test(self, estimate: Estimate) -> tuple[float, float]:
        """How far a 95% interval reaches to each side, and the p-value of a score of 0.

        Patients are the independent units. Folds also share training rows, so the corrected t-test on
        them counts wherever it is the more doubtful.
        """
        by_patient = np.bincount(self.patients, estimate.influence.mean(axis=0))
        if (count := len(by_patient)) < 2:
            return np.inf, 1.0
        error = np.sqrt(by_patient @ by_patient * count / (count - 1))
        reach = t_quantile(count) * error
        p = 2 * stdtr(count - 1, -abs(estimate.mean) / error) if error else float(estimate.mean == 0)
        if self.is_cohort:
            return float(reach), float(p)
        folds = self.folds.max() + 1
        by_fold = [
            value + folds * np.bincount(numbers, influence, folds)
            for value, influence, numbers in zip(*estimate, self.folds, strict=True)
        ]
        by_folds = corrected_t_test(np.concatenate(by_fold), 1 / folds)
        return max(float(reach), by_folds.high - by_folds.mean), max(float(p), by_folds.p)

    def positive(self, estimate: Estimate) -> tuple[float, float, float]:
        """The mean and interval of a score that cannot be negative. Errors are skewed, so on a log scale."""
        mean = estimate.mean
        factor = np.exp(min(self.test(estimate)[0] / mean, 10)) if mean > 0 else 1
        return mean, mean / factor, mean * factor

    def comparison(self, metric: str, lead: Estimate) -> dict[str, Any]:
        """One model's `lead` over another, with its interval, p-value and outcome."""
        reach, p = self.test(lead)
        low, high = lead.mean - reach, lead.mean + reach
        return {
            "metric": metric,
            **entry(lead.mean, low, high),
            "p": None if np.isnan(p) else p,
            "outcome": outcome_of(low, high),
        }
