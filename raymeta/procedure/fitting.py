"""From a choice of panel and members to a model that is fitted on all of a fold's training rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from raymeta.estimators.candidates import fit_with_groups
from raymeta.procedure.folds import Panel, StudyData
from raymeta.procedure.quick_models import QuickModel
from raymeta.targets import Target
from raymeta.targets.base import Calibration
from raymeta.targets.panel_model import PanelModel


class Blueprint(NamedTuple):
    """An unfitted model. Each quick model has one vote, and the estimators share one."""

    panel: Panel
    scale: str
    quick: Sequence[QuickModel] = ()
    estimators: Sequence[Any] = ()


class TrainingRows(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None  # rows that resampling made have none

    @classmethod
    def of(
        cls, data: StudyData, target: Target, X: np.ndarray, rows: np.ndarray, seed: int
    ) -> "TrainingRows":
        """`X` holds the `rows` of `data`, preprocessed. The target may resample them."""
        balanced, y = target.resample(X, data.y[rows], seed)
        return cls(balanced, y, data.groups[rows] if balanced is X else None)


def fit_model(
    blueprint: Blueprint,
    data: StudyData,
    target: Target,
    rows: np.ndarray,
    calibration: Calibration,
    seed: int,
) -> PanelModel:
    """The model that these training rows give. Its features have no names yet."""
    preprocessing, X = data.prepare(rows, blueprint.panel, blueprint.scale)
    training = TrainingRows.of(data, target, X, rows, seed)
    voters: list[list[Any]] = [
        [each.fit(target, training.X, training.y, preprocessing.free, seed)] for each in blueprint.quick
    ]
    if blueprint.estimators:
        voters.append([fit_with_groups(each, *training) for each in blueprint.estimators])
    members = [member for voter in voters for member in voter]
    weights = [1 / len(voter) / len(voters) for voter in voters for _ in voter]
    return PanelModel([], target, preprocessing, members, weights, calibration)


def predict_rows(model: PanelModel, data: StudyData, rows: np.ndarray, panel: Panel) -> np.ndarray:
    if not len(rows):  # the final fit holds nothing out
        return np.empty(0)
    return model.predict(data.cut(rows, panel), data.batch_of(rows))
