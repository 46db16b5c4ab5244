"""The scores of classes. A prediction is each class's probability, then the class called."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from raymeta.analysis.calibration import logistic_intercept, logistic_slope
from raymeta.analysis.estimates import Estimate, stacked
from raymeta.analysis.intervals import Score
from raymeta.analysis.metrics import (
    AVERAGES,
    METRICS,
    Calls,
    multiclass_mcc,
    one_against_rest,
    share_of_calls,
)
from raymeta.errors import listing
from raymeta.targets.scorer import CalibrationLine, Scorer, Scores


class ClassScores(Scores):
    per_class: dict[str, dict[str, dict[str, Score]]]  # by model, class and metric


@dataclass(frozen=True)
class ClassScorer(Scorer):
    metrics, primary, title, guess = METRICS, "balanced_accuracy", "Balanced accuracy", "majority"

    classes: Sequence[str]
    positive: int | None = None

    @property
    def headline(self) -> Sequence[str]:
        calls = ["accuracy"] if self.positive is None else ["sensitivity", "specificity"]
        return [self.primary, "auc", *calls]

    def measure(self, metric: str, y: np.ndarray, predictions: np.ndarray, folds: np.ndarray) -> Estimate:
        """What the metric's plain name means: see docs/scores.md."""
        calls = Calls.of(y, predictions, folds)
        if metric == "accuracy":
            return share_of_calls(predictions[:, -1] == y)
        if metric == "mcc":
            return multiclass_mcc(calls)
        if metric == "balanced_accuracy":
            mean = self._macro(one_against_rest("sensitivity", calls), y)
            return replace(mean, chance=1 / len(self.classes))
        if self.positive is None:
            return self._macro(one_against_rest(metric, calls), y)
        return one_against_rest(metric, calls.only(self.positive))[0]

    def calibration(self, predictions: np.ndarray) -> list[CalibrationLine]:
        """That of the positive class, or else of each class against the rest."""
        codes = range(len(self.classes)) if self.positive is None else [self.positive]
        patients = self.sampling.effective_patients
        return [
            CalibrationLine(
                label=self.classes[code],
                intercept=logistic_intercept(predictions[:, code], self.y == code, patients),
                slope=logistic_slope(predictions[:, code], self.y == code, patients, self.strata),
            )
            for code in codes
        ]

    def summarize(self, models: Mapping[str, np.ndarray]) -> ClassScores:
        summary = ClassScores(**super().summarize(models), per_class={})
        for model, predictions in models.items():
            by_metric = {metric: self._each_class_and_average(metric, predictions) for metric in METRICS}
            summary["per_class"][model] = {
                name: {metric: scores[code] for metric, scores in by_metric.items()}
                for code, name in enumerate(self.classes)
            }
            summary["scores"][model] |= {
                f"{average}_{metric}": scores[place]
                for place, average in enumerate(AVERAGES, start=len(self.classes))
                for metric, scores in by_metric.items()
            }
        return summary

    def _each_class_and_average(self, metric: str, predictions: np.ndarray) -> list[Score]:
        estimates = self._over_sites_and_repeats(partial(self._measure_each, metric), predictions)
        return [self.sampling.score(estimates[place]) for place in range(len(estimates.value))]

    def _measure_each(
        self, metric: str, y: np.ndarray, predictions: np.ndarray, folds: np.ndarray
    ) -> Estimate:
        """Each class against the rest, then the `AVERAGES`."""
        calls = Calls.of(y, predictions, folds)
        each, micro = one_against_rest(metric, calls), one_against_rest(metric, calls.pooled())
        weighted = each.average(self._sizes(y) / len(y))
        return stacked([each, self._macro(each, y), micro, weighted])

    def _macro(self, each: Estimate, y: np.ndarray) -> Estimate:
        """The mean over the classes that are present."""
        present = self._sizes(y) > 0
        mean = each.average(present / present.sum())
        if self.sampling.within_sites and present.sum() == 1:
            # Here a model that calls everyone that class is perfect, so such a site gets no say.
            return replace(mean, weights=np.zeros(len(y)))
        return mean

    def _sizes(self, y: np.ndarray) -> np.ndarray:
        return np.bincount(y, minlength=len(self.classes))

    def _rows_in_words(self) -> str:
        rows = super()._rows_in_words()
        absent = [name for name, size in zip(self.classes, self._sizes(self.y), strict=True) if not size]
        return f"{rows}, which has no sample of {listing(absent, 5)}," if absent else rows
