"""The unit of search."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class State(StrEnum):
    """Where a trial stands. Every state but `RUNNING` is final."""

    RUNNING = "running"
    COMPLETE = "complete"
    PRUNED = "pruned"  # stopped early: its values are those that it had reached at its fidelity
    FAILED = "failed"  # raised, gave NaN, ran out of time or killed its worker: it has no values


@dataclass(eq=False)
class Trial:
    """One candidate, and what came of it.

    Attributes
    ----------
    number : its place in the search, from 0.
    parameters : a dict of settings, or a point of a box.
    fidelity : how far it ran, such as its epochs. None if the search has no such scale.
    values : one for each objective, lower being better. Empty while it runs, and if it failed.
    constraints : one for each constraint, which is satisfied where it is at most zero.
    state : "running", "complete", "pruned" or "failed".
    seconds : how long its evaluation took.
    error : why it failed.
    details : whatever else its evaluation returned, such as the loss of each fold.

    Examples
    --------
    >>> trial = Trial(0, {"rate": 0.1}).finish(0.25, constraints=[-1.0, 0.5])
    >>> trial.value, trial.violation, trial.feasible
    (0.25, 0.5, False)
    """

    number: int
    parameters: Any
    fidelity: float | None = None
    values: tuple[float, ...] = ()
    constraints: tuple[float, ...] = ()
    state: State = State.RUNNING
    seconds: float = 0.0
    error: str | None = None
    details: dict[str, Any] = field(default_factory=dict, repr=False)

    def finish(self, *values: float, constraints: Any = (), pruned: bool = False) -> "Trial":
        """Enter the result. A NaN among the values or constraints makes it a failure."""
        self.values, self.constraints = tuple(map(float, values)), tuple(map(float, constraints))
        if not values or any(map(math.isnan, self.values + self.constraints)):
            return self.fail(self.error)
        self.state = State.PRUNED if pruned else State.COMPLETE
        return self

    def fail(self, error: str | None = None) -> "Trial":
        self.values, self.constraints, self.state, self.error = (), (), State.FAILED, error
        return self

    @property
    def value(self) -> float:
        """The first objective's value; infinite if there is none."""
        return self.values[0] if self.values else math.inf

    @property
    def violation(self) -> float:
        """The summed excess over the constraints; infinite if there is no result."""
        return sum((max(each, 0.0) for each in self.constraints), 0.0) if self.values else math.inf

    @property
    def feasible(self) -> bool:
        return self.violation == 0
