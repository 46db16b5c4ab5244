"""What a study fits: a panel, its preprocessing, an ensemble and its calibration."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from raymeta.data.preprocess import Preprocessor
from raymeta.targets.base import Target


@dataclass(frozen=True)
class PanelModel:
    features: list[str]
    target: Target
    preprocessor: Preprocessor
    members: list[Any]
    calibration: Any

    def predict(self, values: np.ndarray) -> np.ndarray:
        """(n, features) values as a Dataset holds them -> the target's predictions."""
        X = self.preprocessor.transform(values)
        return self.calibration.predict(np.mean([self.target.raw(each, X) for each in self.members], axis=0))
