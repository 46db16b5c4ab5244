"""The metrics that a search in Tune follows, and what a reported result says of them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from raymeta.errors import UserError
from raymeta.search.trial import SIGNS, Mode, Trial
from raymeta.spaces.nesting import flattened

DEFAULT_METRIC = "_metric"  # Tune's name for a number that a trainable returns bare
STEP = "training_iteration"
SECONDS = "time_total_s"
MODES = ("min", "max")
SCOPES = ("last", "best")

Names = str | Sequence[str]


@dataclass(frozen=True)
class Report:
    """One result of a trial. NaN stands for whatever is missing or no number."""

    values: Sequence[float]
    constraints: Sequence[float]
    step: int | None
    seconds: float

    @property
    def is_valid(self) -> bool:
        return not any(map(math.isnan, [*self.values, *self.constraints]))

    def enter(self, trial: Trial, pruned: bool = False) -> Trial:
        """Finish the trial with this result."""
        trial.fidelity, trial.seconds = self.step, self.seconds
        return trial.finish(*self.values, constraints=self.constraints, pruned=pruned)


@dataclass(frozen=True)
class Objectives:
    """The metrics, their modes, those that must be at most zero, and which report of a trial counts."""

    metrics: list[str]
    modes: list[str]
    constraints: list[str]
    scope: str = "last"

    def __post_init__(self) -> None:
        if self.scope == "best" and len(self.metrics) > 1:
            raise UserError("With several metrics no report is the best. Leave scope out.")

    @property
    def mode(self) -> Mode:
        """As a `Search` takes it."""
        return self.modes[0] if len(self.modes) == 1 else tuple(self.modes)

    def read(self, result: Mapping[str, Any]) -> Report:
        values = [number_in(result, name) for name in self.metrics]
        constraints = [number_in(result, name) for name in self.constraints]
        return Report(values, constraints, result.get(STEP), result.get(SECONDS, 0.0))

    def are_in(self, result: Mapping[str, Any]) -> bool:
        return self.metrics[0] in result or self.metrics[0] in flattened(result)

    def counting(self, reports: Sequence[Report]) -> Report | None:
        """What a trial with these reports counts with. Its steps and seconds are always those of the last."""
        if not reports:
            return None
        last = reports[-1]
        valid = [report for report in reports if report.is_valid]
        if self.scope == "last" or not valid:
            return last
        return replace(min(valid, key=self._standing), step=last.step, seconds=last.seconds)

    def _standing(self, report: Report) -> tuple[float, float]:
        violation = sum(max(each, 0.0) for each in report.constraints)
        return violation, SIGNS[self.modes[0]] * report.values[0]

    def read_known(self, value: Any) -> Report:
        """A result from elsewhere: a number, a list with one for each metric, or a dict of metrics."""
        if not isinstance(value, Mapping):
            values = list(value) if isinstance(value, Iterable) else [value]
            if len(values) != len(self.metrics):
                raise UserError(f"A known result needs one number for each of {self.metrics}, not {value!r}.")
            value = dict(zip(self.metrics, values, strict=True))
        missing = [name for name in self.constraints if name not in value]
        if missing:
            raise UserError(f"A known result must be a dict of metrics that holds the constraints {missing}.")
        return self.read(value)


def number_in(result: Mapping[str, Any], metric: str) -> float:
    """A result's metric, or NaN if it is missing or no number."""
    metrics = result if metric in result else flattened(result)
    try:
        return float(metrics[metric])
    except (KeyError, TypeError, ValueError, OverflowError):
        return math.nan


def listed(names: Any) -> list[Any]:
    return list(names) if isinstance(names, list | tuple) else [names]


def as_tune_takes(metric: Names | None, mode: Names | None) -> tuple[Any, Any]:
    """One metric and its mode as they are, and several as lists. One mode serves for all the metrics."""
    metrics, modes = listed(metric), listed(mode)
    if len(modes) == 1:
        modes = modes * len(metrics)
    has_names = metric is None or all(isinstance(each, str) for each in metrics)
    has_modes = mode is None or all(each in MODES for each in modes)
    if not (metrics and has_names and has_modes and len(modes) == len(metrics)):
        raise UserError(
            f"MetaSearch needs the mode 'min' or 'max' for each metric, not {metric!r} and {mode!r}."
        )
    if len(metrics) == 1:
        return metrics[0], modes[0]
    return metrics, None if mode is None else modes
