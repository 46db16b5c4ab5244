"""When `minimize` ends before its budget does."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from raymeta.errors import UserError, check_count
from raymeta.search.trial import Trial


@dataclass
class Stopping:
    """Watches trials in order. `reason` names the first rule that was met."""

    callback: Callable[[Trial], Any] | None
    target: float | None
    patience: int | None
    deadline: float = math.inf  # of `time.monotonic`
    reason: str | None = None
    _leaders: list[tuple[float, ...]] = field(default_factory=list)  # that no trial has matched or beaten
    _improved_at: int = 0

    def __post_init__(self) -> None:
        if self.callback is not None and not callable(self.callback):
            raise UserError(f"callback must be a function that takes a trial, not {self.callback!r}.")
        if self.target is not None and not (isinstance(self.target, Real) and not math.isnan(self.target)):
            raise UserError(f"target must be a number, not {self.target!r}.")
        if self.patience is not None:
            check_count("patience", self.patience)

    @property
    def is_set(self) -> bool:
        return not (self.callback is None and self.target is None and self.patience is None)

    @property
    def may_stop(self) -> bool:
        """Whether anything but the budget can end the search."""
        return self.is_set or self.deadline < math.inf

    def is_over(self) -> bool:
        return self.reason is not None or time.monotonic() >= self.deadline

    def see(self, trial: Trial, spent: int, is_new: bool = True) -> None:
        """Watch the evaluation that brought their number to `spent`. The callback is shown only new ones."""
        if self.patience is not None and trial.values and self._improves(trial):
            self._improved_at = spent
        if self.target is not None and len(trial.values) > 1:
            raise UserError("target is for one objective. With several, stop from a callback.")
        if self.target is not None and trial.feasible and trial.value <= self.target:
            self.reason = self.reason or "target"
        if is_new and self.callback is not None and self._asks_to_stop(self.callback, trial):
            self.reason = self.reason or "callback"

    def is_met(self, spent: int) -> bool:
        if self.patience is not None and spent - self._improved_at >= self.patience:
            self.reason = self.reason or "patience"
        return self.reason is not None

    def _improves(self, trial: Trial) -> bool:
        new = (0.0, *trial.values) if trial.feasible else (trial.violation, *[math.inf] * len(trial.values))
        if any(all(map(float.__le__, old, new)) for old in self._leaders):
            return False
        self._leaders = [*(old for old in self._leaders if not all(map(float.__le__, new, old))), new]
        return True

    @staticmethod
    def _asks_to_stop(callback: Callable[[Trial], Any], trial: Trial) -> bool:
        try:
            answer = callback(trial)
        except StopIteration:  # as in SciPy
            return True
        return isinstance(answer, bool | np.bool_) and bool(answer)  # not the count that `file.write` returns
