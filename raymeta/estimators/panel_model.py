"""What a study fits: a panel, its preprocessing, an ensemble and its calibration."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from raymeta.data.preprocess import Preprocessor
from raymeta.estimators.calibration import Calibration
from raymeta.estimators.classifiers import raw_probabilities


@dataclass(frozen=True)
class PanelModel:
    features: list[str]
    classes: list[str]
    preprocessor: Preprocessor
    members: list[Any]
    calibration: Calibration

    def predict_proba(self, values: np.ndarray) -> np.ndarray:
        """(n, features) values as a Dataset holds them -> (n, classes) calibrated probabilities."""
        X = self.preprocessor.transform(values)
        raw = np.mean([raw_probabilities(member, X, len(self.classes)) for member in self.members], axis=0)
        return self.calibration.apply(raw)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """(n,) indices into `classes`."""
        return self.calibration.decide(probabilities)
