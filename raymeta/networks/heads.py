"""What a network's outputs mean: a head turns outcomes into targets, and logits into predictions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from raymeta.models.risk_sets import BaselineHazard, RiskSets

LOSSES = ("log", "squared", "hazard")
LARGEST_LOG_HAZARD = 8.0  # the hazard loss is linear past this, so that it cannot overflow
EVENTS_PER_INTERVAL = 40
MAX_INTERVALS = 8
LEAST_HAZARD = 1e-12  # so that the target of an event is above 0
LARGEST_EXPONENT = 300.0  # far from overflow, and survival is 0 long before


class Head(Protocol):
    loss: ClassVar[str]  # among LOSSES

    @property
    def outputs(self) -> int: ...

    def targets(self, y: np.ndarray) -> np.ndarray:
        """(outputs, rows)."""

    def predictions(self, logits: np.ndarray) -> np.ndarray:
        """(models, rows, ...) for (models, outputs, rows) logits."""

    def to_json(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class ClassHead:
    """One sigmoid for two classes, for the second of them; else a softmax over all."""

    classes: np.ndarray  # sorted
    loss: ClassVar[str] = "log"

    @property
    def outputs(self) -> int:
        return 1 if len(self.classes) == 2 else len(self.classes)

    def targets(self, y: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.classes, y) == np.arange(len(self.classes))[-self.outputs :, None]

    def predictions(self, logits: np.ndarray) -> np.ndarray:
        """(models, rows, classes) probabilities."""
        scores = logits.astype(float)
        if scores.shape[1] == 1:
            scores = np.concatenate([np.zeros_like(scores), scores], axis=1)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return (odds / odds.sum(axis=1, keepdims=True)).mT

    def to_json(self) -> dict[str, Any]:
        return {"classes": self.classes.tolist()}


@dataclass(frozen=True)
class NumberHead:
    """One output: the number, in standard deviations from the mean. The loss is half the squared error."""

    mean: float
    scale: float
    loss: ClassVar[str] = "squared"
    outputs: ClassVar[int] = 1

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        y = np.asarray(y, float)
        return cls(float(y.mean()), float(y.std()) if np.ptp(y) else 1.0)

    def targets(self, y: np.ndarray) -> np.ndarray:
        return (np.asarray(y, float)[None] - self.mean) / self.scale

    def predictions(self, logits: np.ndarray) -> np.ndarray:
        return logits[:, 0].astype(float) * self.scale + self.mean

    def to_json(self) -> dict[str, Any]:
        return {"mean": self.mean, "scale": self.scale}


@dataclass(frozen=True)
class HazardHead:
    """Time is cut into intervals. Each has an output: the log of a row's hazard there over the average row's.

    With E the average row's hazard summed over the time that a row spent in an interval, the row's loss there
    is E exp(output), less the output if it had its event there. So a row's loss needs no other row. The
    target is E in the interval of the event, and -E in the others.
    """

    baseline: BaselineHazard
    ends: np.ndarray  # of all intervals but the last
    loss: ClassVar[str] = "hazard"

    @classmethod
    def of(cls, y: np.ndarray, intervals: int | None = None) -> Self:
        """Intervals with equally many events of `y`."""
        events = y["time"][y["event"]]
        count = intervals or min(MAX_INTERVALS, max(1, len(events) // EVENTS_PER_INTERVAL))
        ends = np.unique(np.quantile(events, np.arange(1, count) / count, method="inverted_cdf"))
        return cls(RiskSets(y).baseline(np.zeros(len(y))), ends[ends < events.max()])

    @property
    def outputs(self) -> int:
        return len(self.ends) + 1

    def _exposures(self, times: np.ndarray) -> np.ndarray:
        reached = self.baseline.at(np.minimum(times, np.append(self.ends, np.inf)[:, None]))
        return np.diff(reached, axis=0, prepend=0)

    def targets(self, y: np.ndarray) -> np.ndarray:
        exposures = self._exposures(y["time"])
        had_event = y["event"] & (np.searchsorted(self.ends, y["time"]) == np.arange(self.outputs)[:, None])
        return np.where(had_event, np.maximum(exposures, LEAST_HAZARD), -exposures)

    def predictions(self, logits: np.ndarray) -> np.ndarray:
        """(models, rows) risk scores: the mean log hazard ratio."""
        return logits.mean(axis=1, dtype=float)

    def survival(self, logits: np.ndarray, times: np.ndarray) -> np.ndarray:
        """(models, rows, times) chances of no event up to and including each time."""
        hazard_ratios = np.exp(np.minimum(logits, LARGEST_EXPONENT, dtype=float))
        return np.exp(-hazard_ratios.mT @ self._exposures(times))

    def to_json(self) -> dict[str, Any]:
        return {"baseline": [each.tolist() for each in self.baseline], "ends": self.ends.tolist()}


def head_from_json(fields: Mapping[str, Any]) -> Head:
    if "classes" in fields:
        return ClassHead(np.array(fields["classes"]))
    if "baseline" in fields:
        return HazardHead(BaselineHazard(*np.array(fields["baseline"])), np.array(fields["ends"], float))
    return NumberHead(fields["mean"], fields["scale"])
