"""Held-out predictions -> scores with intervals, leads over the baselines, and the verdict."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self, TypedDict

import numpy as np

from raymeta.analysis.estimates import Estimate, over_repeats, within
from raymeta.analysis.intervals import Difference, Sampling, Score
from raymeta.analysis.verdict import Lead, outcome_of, verdict

# From the outcomes (rows,), one model's predictions (rows, width) and the folds (rows,) of one repeat.
Measure = Callable[[np.ndarray, np.ndarray, np.ndarray], Estimate]


class Tested(TypedDict):
    samples: int
    patients: int


class CalibrationLine(TypedDict):
    label: str | None  # the class whose probability it is of
    intercept: Score
    slope: Score


class Scores(TypedDict):
    """What summary.json says of the scores of any outcome."""

    scores: dict[str, dict[str, Score]]  # by model, then by metric
    comparisons: dict[str, Lead]  # of the first model over each other one
    verdict: str
    tested: Tested
    within_sites: bool  # whether each score is the mean of the sites' own
    effective_patients: float  # for the intervals that the report draws


@dataclass(frozen=True)
class Scorer(ABC):
    """Scores any model's predictions of the outcomes `y`. They are (repeats, rows, width)."""

    y: np.ndarray
    sampling: Sampling

    metrics: ClassVar[Sequence[str]]
    primary: ClassVar[str]
    title: ClassVar[str]  # of the primary metric
    guess: ClassVar[str]  # the baseline that ignores the features

    @abstractmethod
    def measure(self, metric: str, y: np.ndarray, predictions: np.ndarray, folds: np.ndarray) -> Estimate:
        """A `Measure` of the metric."""

    @abstractmethod
    def calibration(self, predictions: np.ndarray) -> list[CalibrationLine]:
        """Of one repeat's predictions (rows, width)."""

    @property
    def headline(self) -> Sequence[str]:
        """The metrics of a short table, the primary one first."""
        return self.metrics

    @property
    def tested(self) -> Tested:
        return Tested(samples=len(self.y), patients=int(self.sampling.patients.max()) + 1)

    @property
    def strata(self) -> np.ndarray | None:
        """The sites, if scores are formed within them."""
        return self.sampling.sites if self.sampling.within_sites else None

    def among(self, rows: np.ndarray) -> Self:
        return replace(self, y=self.y[rows], sampling=self.sampling.among(rows))

    def estimate(self, metric: str, predictions: np.ndarray) -> Estimate:
        return self._over_sites_and_repeats(partial(self.measure, metric), predictions)

    def value(self, metric: str, predictions: np.ndarray) -> float | None:
        """The score without its interval."""
        value = float(self.estimate(metric, predictions).value)
        return None if np.isnan(value) else value

    def score(self, metric: str, predictions: np.ndarray) -> Score:
        return self.sampling.score(self.estimate(metric, predictions))

    def difference(self, metric: str, ours: np.ndarray, theirs: np.ndarray) -> Difference:
        """The score of `ours` less that of `theirs`, paired by patient."""
        return self.sampling.difference(self.estimate(metric, ours).less(self.estimate(metric, theirs)))

    def lead(self, ours: np.ndarray, theirs: np.ndarray) -> Lead:
        """The difference in the primary metric, and what it shows."""
        difference = self.difference(self.primary, ours, theirs)
        return Lead(metric=self.primary, **difference, outcome=outcome_of(difference))

    def summarize(self, models: Mapping[str, np.ndarray]) -> Scores:
        """Score each model, and compare the first with each of the others."""
        scores = {
            model: {metric: self.score(metric, predictions) for metric in self.metrics}
            for model, predictions in models.items()
        }
        subject, *others = models
        leads = {model: self.lead(models[subject], models[model]) for model in others}
        primary = {model: each[self.primary] for model, each in scores.items()}
        return Scores(
            scores=scores,
            comparisons=leads,
            verdict=verdict(primary, leads, title=self.title, rows=self._rows_in_words(), guess=self.guess),
            tested=self.tested,
            within_sites=self.sampling.within_sites,
            effective_patients=self.sampling.effective_patients,
        )

    def _rows_in_words(self) -> str:
        if self.sampling.is_cohort:
            return "the validation cohort"
        return "held-out sites" if self.sampling.holds_out_sites else "held-out samples"

    def _over_sites_and_repeats(self, measure: Measure, predictions: np.ndarray) -> Estimate:
        """New sites are scored one by one: together, telling them apart would pass for skill."""
        sites = self.strata
        if sites is not None:
            return within(sites, lambda rows: measure(self.y[rows], predictions[0, rows], sites[rows]))
        repeats = zip(predictions, self.sampling.folds, strict=True)
        return over_repeats([measure(self.y, each, folds) for each, folds in repeats])
