"""What a report needs to know about its outcome. The rest of it is written once, for every target."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from raymeta.analysis.metrics import METRICS
from raymeta.analysis.verdict import MODEL
from raymeta.report.page import Block, Estimate

TITLES = {metric: metric.replace("_", " ").capitalize() for metric in METRICS} | {
    "false_positive_rate": "False-positive rate",
    "mcc": "MCC",
    "auc": "AUC",
    "brier": "Brier score",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "c_index": "Harrell's C",
    "uno_c": "Uno's C",
}
Tables = Mapping[str, pd.DataFrame]  # each model's predictions, ours first


def spoken(metric: str) -> str:
    """A metric's name inside a sentence."""
    return metric.replace("_", " ") if metric.endswith("accuracy") else TITLES[metric]


@dataclass(frozen=True)
class View(ABC):
    """`summary` is a fit's summary.json, or the scores of an external cohort."""

    summary: Mapping[str, Any]

    primary: ClassVar[str]
    guess: ClassVar[str]  # the baseline that ignores the features
    penalised: ClassVar[str]  # the linear model, in words
    strata: ClassVar[str]  # what the folds are stratified by
    calibration: ClassVar[str]  # how predictions were calibrated: a clause of the methods
    intercept: ClassVar[str]  # what the calibration's intercept is
    meanings: ClassVar[Mapping[str, str]]  # of the metrics
    harm: ClassVar[str]  # what the importance of a feature is

    @property
    @abstractmethod
    def aim(self) -> str:
        """What the panel is for, after "A panel to"."""

    @property
    def headline(self) -> list[str]:
        """The metrics of the tiles."""
        return list(self.summary["scores"][MODEL])

    @property
    def compared(self) -> list[str]:
        """The metrics of the table of models."""
        return self.headline

    @property
    def remark(self) -> str:
        """What a reader must know to read the scores."""
        return ""

    @property
    def effective_patients(self) -> float:
        """The independent rows that the scored ones are worth, for the intervals in figures."""
        return self.summary["effective_patients"]

    def sites(self, predictions: pd.DataFrame) -> np.ndarray | None:
        """The site of each row, if the scores were formed within sites. A held-out site is a fold."""
        if not self.summary["within_sites"]:
            return None
        return pd.factorize(predictions["fold" if "fold" in predictions else "site"])[0]

    def tiles(self) -> dict[str, object]:
        ours = self.summary["scores"][MODEL]
        return {TITLES[name]: self.estimate(name, ours[name], ".2f") for name in self.headline}

    def estimate(self, metric: str, score: Mapping[str, Any], pattern: str = ".3f") -> Estimate:
        return Estimate.of(score, pattern)

    def more_scores(self) -> list[Block]:
        return []

    @abstractmethod
    def predictions(self, tables: Tables) -> list[Block]:
        """The figures of held-out predictions."""

    @abstractmethod
    def sum_of(self, output: str) -> str:
        """The left side of the formula for one of its outputs."""

    @abstractmethod
    def formula_use(self) -> str:
        """How to come from the formula's sum to a prediction."""

    @abstractmethod
    def outcome_sentence(self, reading: Mapping[str, Any]) -> str:
        """The outcome, for the methods."""

    def method_sentences(self, settings: Mapping[str, Any]) -> list[str]:
        """What else the methods say about predicting and scoring this outcome."""
        return []
