"""A target owns what depends on the outcome: strata, losses, models, calibration, baselines and scores."""

from collections.abc import Mapping, Sequence
from typing import Any

from raymeta.data.dataset import Dataset
from raymeta.errors import UserError
from raymeta.targets.base import Target
from raymeta.targets.classes import Classes
from raymeta.targets.numbers import Numbers
from raymeta.targets.survival import Survival

__all__ = ["Target", "target_from_dict", "target_of"]

TARGETS: dict[str, Any] = {each.task: each for each in (Classes, Numbers, Survival)}


def target_of(
    dataset: Dataset, sensitivity: float | None = None, horizons: float | Sequence[float] | None = None
) -> Target:
    """The target of a data set. Each kind makes itself with `of(dataset)`."""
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
