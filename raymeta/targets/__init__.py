"""A target owns what depends on the outcome: strata, losses, models, calibration, baselines and scores."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from raymeta.data.outcome_arrays import is_survival
from raymeta.errors import UserError, unknown_name
from raymeta.targets.base import Target
from raymeta.targets.classes import Classes
from raymeta.targets.numbers import Numbers
from raymeta.targets.survival import Survival

if TYPE_CHECKING:
    from raymeta.data.dataset import Dataset

__all__ = ["TARGETS", "Target", "target_from_dict", "target_of", "task_of"]

TARGETS: dict[str, type[Target]] = {each.task: each for each in (Classes, Numbers, Survival)}
FEW_CODES = 10  # so many different whole numbers are classes, whatever they are


def target_of(
    dataset: "Dataset", sensitivity: float | None = None, horizons: float | Sequence[float] | None = None
) -> Target:
    """The target of a data set."""
    target = TARGETS[dataset.task].of(dataset)
    if horizons is not None:
        if not isinstance(target, Survival):
            raise UserError("A horizon is a time of follow-up. Name `--time` and `--event`, or leave it out.")
        target = target.with_horizons(horizons, dataset.y)
    if sensitivity is None:
        return target
    if not isinstance(target, Classes):
        raise UserError("`--sensitivity` needs two classes, and this outcome has none. Leave it out.")
    return target.with_sensitivity(sensitivity)


def target_from_dict(state: Mapping[str, Any]) -> Target:
    """The inverse of `Target.to_dict`."""
    return TARGETS[state["task"]](**{name: value for name, value in state.items() if name != "task"})


def task_of(y: np.ndarray, task: str = "auto") -> str:
    """The kind of outcome that an estimator's `y` is, unless `task` says so."""
    if task not in ("auto", *TARGETS):
        raise unknown_name("task", task, ("auto", *TARGETS))
    if is_survival(y):
        if task not in ("auto", Survival.task):
            raise UserError(
                f"y is a structured array, as for survival, but task is {task!r}. Leave task out."
            )
        return Survival.task
    y = np.asarray(y)
    if task == Classes.task and y.dtype.kind == "f" and (y % 1).any():
        raise UserError("y is continuous, so it holds no classes. Leave task out.")
    if task != "auto":
        return task
    if y.dtype.kind not in "iuf":
        return Classes.task
    values = np.unique(y)
    if (values % 1).any() or len(values) > max(FEW_CODES, len(y) / 2):
        return Numbers.task
    is_numbering = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    if len(values) <= FEW_CODES or is_numbering:
        return Classes.task
    raise UserError(
        f"y holds {len(values)} different whole numbers. Say whether they are a quantity, with "
        "task='regression', or codes for classes, with task='classification'."
    )
