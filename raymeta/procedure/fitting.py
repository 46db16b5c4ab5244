"""From a choice of panel and members to a model that is fitted on all of a fold's training rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from raymeta.estimators.candidates import fit_with_groups
from raymeta.procedure.folds import Panel, StudyData, TrainingRows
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
        [each.fit(target, training, preprocessing.free, seed)] for each in blueprint.quick
    ]
    if blueprint.estimators:
        voters.append(
            [fit_with_groups(each, training.X, training.y, training.groups) for each in blueprint.estimators]
        )
    members = [member for voter in voters for member in voter]
    weights = [1 / len(voter) / len(voters) for voter in voters for _ in voter]
    return PanelModel([], target, preprocessing, members, weights, calibration)


def predict_rows(model: PanelModel, data: StudyData, rows: np.ndarray, panel: Panel) -> np.ndarray:
    if not len(rows):  # the final fit holds nothing out
        return np.empty(0)
    return model.predict(data.cut(rows, panel), data.batch_of(rows))
