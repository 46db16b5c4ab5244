"""What a study fits: a panel, its preprocessing, an ensemble and its calibration."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from raymeta.models.linear import Linear
from raymeta.models.trees import Forest
from raymeta.preprocessing.step import Preprocessing
from raymeta.targets.base import Target


@dataclass(frozen=True)
class PanelModel:
    features: list[str]
    target: Target
    preprocessing: Preprocessing
    members: list[Any]
    weights: list[float]  # of the members; they sum to 1
    calibration: Any

    def predict(self, values: np.ndarray, batch: np.ndarray | None = None) -> np.ndarray:
        """(n, features) values as a Dataset holds them -> the target's predictions."""
        X = self.preprocessing.apply(values, batch)
        raws = (
            weight * raw_of(self.target, each, X)
            for weight, each in zip(self.weights, self.members, strict=True)
        )
        return self.calibration.predict(sum(raws))


def raw_of(target: Target, member: Any, X: np.ndarray) -> np.ndarray:
    if isinstance(member, Linear):
        return target.from_linear(member.predict(X))
    if isinstance(member, Forest):
        return target.from_response(member.predict(X))
    return target.raw(member, X)
