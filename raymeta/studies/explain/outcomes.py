"""What `explain` does differently for each target: the errors that it measures, and its test of a feature."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from raymeta.analysis.estimates import Estimate, mean_of, ratio_of_sums
from raymeta.analysis.intervals import Sampling
from raymeta.analysis.metrics import share_of_calls
from raymeta.analysis.survival_metrics import pairs_of
from raymeta.data.dataset import Dataset
from raymeta.engine.plan import Plan, Shared, call
from raymeta.studies.explain import association
from raymeta.studies.explain.analysis import Analysis
from raymeta.studies.explain.expression import differential

Rows = dict[str, list[dict[str, object]]]  # for each table, some of its rows


@dataclass(frozen=True)
class Explainer(ABC):
    """`y` is the outcome of the rows that are scored."""

    y: np.ndarray
    classes: list[str]
    sampling: Sampling
    share_selected: float  # of the features that could have been: 1 if the outcome had no say

    name: ClassVar[str] = "association"  # of the analysis that `test_features` makes

    @abstractmethod
    def errors(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """(kinds, rows) terms whose mean is an error, averaged over one fold's (copies, rows, width)."""

    def importance(self, harm: np.ndarray) -> Rows:
        """From what shuffling one feature adds to the errors: (kinds, rows)."""
        return {"importance": [self._rise(replace(mean_of(harm[0]), step=0))]}

    def _rise(self, estimate: Estimate) -> dict[str, object]:
        """The held-out rows had a say in the final panel, so the low end allows for that choice."""
        rise = self.sampling.difference(estimate)
        if rise["mean"] is None or rise["low"] is None:
            return {"mean": rise["mean"], "low": None, "high": None}
        low = min(rise["low"], rise["mean"] - self.sampling.selected_reach(estimate, self.share_selected))
        return {"mean": rise["mean"], "low": low, "high": rise["high"]}

    @abstractmethod
    def test_features(
        self, dataset: Shared[Dataset], patient_term: bool, covariates: pd.DataFrame | None
    ) -> Plan[Analysis]:
        """Every numeric feature against the outcome."""

    @abstractmethod
    def shown(self, y: np.ndarray) -> tuple[str, np.ndarray]:
        """The column that stands for the outcome in figures of the features' values."""


class ClassesExplainer(Explainer):
    name = "expression"

    def errors(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """The squared error from 0 to 1, and how often the class is wrong."""
        squared = ((predictions[..., :-1] - np.eye(len(self.classes))[y]) ** 2).sum(axis=-1) / 2
        return np.array([squared.mean(axis=0), (predictions[..., -1] != y).mean(axis=0)])

    def importance(self, harm: np.ndarray) -> Rows:
        """The rise in the Brier score ranks the features: on a few hundred rows, accuracy is mostly noise."""
        members = self.y == np.arange(len(self.classes))[:, None]
        squared, wrong = ratio_of_sums(members * harm[0], members), share_of_calls(members * harm[1], members)

        def row(rise: Estimate, fall: Estimate, accuracy: str) -> dict[str, object]:
            largest = np.abs(harm[0][rise.weights > 0]).max()
            ends = self._rise(fall)
            fallen = {
                accuracy: ends["mean"],
                f"{accuracy}_low": ends["low"],
                f"{accuracy}_high": ends["high"],
            }
            return self._rise(replace(rise, step=largest)) | fallen

        equal = np.full(len(self.classes), 1 / len(self.classes))
        return {
            "importance": [row(squared.average(equal), wrong.average(equal), "balanced_accuracy")],
            "importance_by_class": [
                {"class": name, **row(squared[code], wrong[code], "sensitivity")}
                for code, name in enumerate(self.classes)
            ],
        }

    def test_features(
        self, dataset: Shared[Dataset], patient_term: bool, covariates: pd.DataFrame | None
    ) -> Plan[Analysis]:
        return call(differential, dataset, patient_term, covariates)

    def shown(self, y: np.ndarray) -> tuple[str, np.ndarray]:
        return "label", np.array(self.classes)[y]


class NumbersExplainer(Explainer):
    def errors(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """One less R squared."""
        return ((predictions[..., 0] - y) ** 2).mean(axis=0, keepdims=True) / self.y.var()

    def test_features(
        self, dataset: Shared[Dataset], patient_term: bool, covariates: pd.DataFrame | None
    ) -> Plan[Analysis]:
        return association.correlations(dataset, patient_term, covariates)

    def shown(self, y: np.ndarray) -> tuple[str, np.ndarray]:
        return "observed", y


class SurvivalExplainer(Explainer):
    def errors(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """One less Harrell's C, spread over the rows by their influence on it."""
        terms = np.zeros((1, len(y)))
        for risks in predictions[..., 0]:
            pairs = pairs_of(y, risks)
            total = pairs.comparable.sum() / 2
            if total:
                influence = (pairs.concordant - pairs.share * pairs.comparable) / total
                terms += 1 - pairs.share - len(y) * influence
        return terms / len(predictions)

    def test_features(
        self, dataset: Shared[Dataset], patient_term: bool, covariates: pd.DataFrame | None
    ) -> Plan[Analysis]:
        return association.hazard_ratios(dataset, patient_term, covariates)

    def shown(self, y: np.ndarray) -> tuple[str, np.ndarray]:
        return "label", np.where(y["event"], "event", "censored")


EXPLAINERS: dict[str, type[Explainer]] = {
    "classification": ClassesExplainer,
    "regression": NumbersExplainer,
    "survival": SurvivalExplainer,
}
