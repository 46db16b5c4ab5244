"""What `explain` does differently for each target: the errors that it measures, and its test of a feature."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd

from raymeta.analysis.influence import Design, Estimate
from raymeta.analysis.survival_metrics import pairs_of
from raymeta.analysis.verdict import paired_difference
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

    name: ClassVar[str] = "association"  # of the analysis that `test_features` makes

    @abstractmethod
    def errors(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """(kinds, rows) terms whose mean is an error, averaged over one fold's (copies, rows, width)."""

    def importance(self, harm: np.ndarray, design: Design) -> Rows:
        """From what shuffling one feature adds to the errors: (kinds, repeats, rows)."""
        rise = Estimate.of_mean(harm[0])
        reach = design.test(rise)[0]
        return {"importance": [{"mean": rise.mean, "low": rise.mean - reach, "high": rise.mean + reach}]}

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

    def importance(self, harm: np.ndarray, design: Design) -> Rows:
        """The rise in the Brier score ranks the features: on a few hundred rows, accuracy is mostly noise."""

        def among(rows: np.ndarray, accuracy: str) -> dict[str, object]:
            difference = partial(
                paired_difference,
                labels=self.y[rows],
                patients=design.patients[rows],
                folds=design.folds[:, rows],
                test_share=1 / (design.folds.max() + 1),
            )
            squared, wrong = harm[..., rows]
            rise, fall = difference(squared, step=np.abs(squared).max()), difference(wrong)
            ends = {f"{accuracy}_{end}": fall[end] for end in ("low", "high")}
            return {key: rise[key] for key in ("mean", "low", "high")} | {accuracy: fall["mean"]} | ends

        by_class = [
            {"class": name, **among(self.y == code, "sensitivity")} for code, name in enumerate(self.classes)
        ]
        return {"importance": [among(self.y >= 0, "balanced_accuracy")], "importance_by_class": by_class}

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
            if total := pairs.comparable.sum() / 2:
                terms += (
                    1 - pairs.share - len(y) * (pairs.concordant - pairs.share * pairs.comparable) / total
                )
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
