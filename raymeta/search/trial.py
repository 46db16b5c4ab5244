"""The unit of search, and the results of many at once."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np

from raymeta.values import ShapeError

Mode = str | tuple[str, ...]
SIGNS = {"min": 1.0, "max": -1.0}  # turn values into losses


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
    number : int
        Its place in the search, from 0.
    parameters : dict or ndarray
        Its settings, or its point in a box.
    fidelity : float or None
        How far it ran, such as its epochs. None if the search has no such scale.
    values : tuple of float
        One for each objective. Empty while it runs, and if it failed.
    constraints : tuple of float
        One for each constraint, which is met where it is at most zero.
    state : {"running", "complete", "pruned", "failed"}
        How it ended, if it has.
    seconds : float
        How long its evaluation took.
    error : str or None
        Why it failed.
    details : dict
        Whatever else its evaluation returned, such as the loss of each fold.
    point : ndarray or None
        Where it lies in the box that the sampler searches.
    mode : str or tuple of str
        "min" or "max": which values are better, for all objectives or for each.
    curve : dict
        The value that it reported at each step.
    basis : int
        How many of the search's first trials had to end before it could be proposed.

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
    point: np.ndarray | None = field(default=None, repr=False)
    mode: Mode = field(default="min", repr=False)
    curve: dict[float, float] = field(default_factory=dict, repr=False)
    basis: int = field(default=0, repr=False)

    def finish(self, *values: float, constraints: Any = (), pruned: bool = False) -> Self:
        """Enter the result. A NaN among the values or constraints makes it a failure."""
        self.values, self.constraints = tuple(map(float, values)), tuple(map(float, constraints))
        if not values or any(map(math.isnan, self.values + self.constraints)):
            return self.fail(self.error)
        self.state = State.PRUNED if pruned else State.COMPLETE
        return self

    def fail(self, error: str | None = None) -> Self:
        self.values, self.constraints, self.state, self.error = (), (), State.FAILED, error
        return self

    @property
    def value(self) -> float:
        """The first objective's value; infinitely bad if there is none."""
        return self.values[0] if self.values else self.sign * math.inf

    @property
    def sign(self) -> float:
        """Times the first objective's value, it gives a loss."""
        return SIGNS[self.mode if isinstance(self.mode, str) else self.mode[0]]

    @property
    def violation(self) -> float:
        """The summed excess over the constraints; infinite if there is no result."""
        return sum((max(each, 0.0) for each in self.constraints), 0.0) if self.values else math.inf

    @property
    def feasible(self) -> bool:
        return self.violation == 0

    @property
    def standing(self) -> tuple[float, ...]:
        """Sorts the best first: the feasible ahead of the rest, and the complete ahead of the pruned."""
        return self.violation, self.state == State.PRUNED, self.sign * self.value

    def copy(self) -> Self:
        twin = object.__new__(type(self))  # quicker than `copy.copy`, and each trial needs two
        vars(twin).update(vars(self))
        return twin

    def minimized(self) -> Self:
        """A copy whose values and curve are losses, as a sampler takes them."""
        twin = self.copy()
        if self.mode != "min":
            modes = [self.mode] * len(self.values) if isinstance(self.mode, str) else self.mode
            twin.values = tuple(SIGNS[mode] * value for mode, value in zip(modes, self.values, strict=False))
            twin.curve = {step: self.sign * value for step, value in self.curve.items()}
            twin.mode = "min"
        return twin


class Scores(NamedTuple):
    """The results of n candidates, as plain data and with no object for each. NaN marks a failure."""

    values: np.ndarray  # (n,), or (n, objectives)
    constraints: np.ndarray | None = None  # (n, constraints)
    errors: Mapping[int, str] = {}  # by row
    seconds: float = 0.0  # of all together
    details: Sequence[dict[str, Any]] = ()

    @classmethod
    def failure(cls, error: str) -> "Scores":
        return cls(np.array([math.nan]), errors={0: error})

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> "Scores":
        """The values, constraints and errors of trials that have ended."""
        values, constraints = _rows([t.values for t in trials]), _rows([t.constraints for t in trials])
        return cls(
            values if values.shape[1] > 1 else np.array([t.value if t.values else math.nan for t in trials]),
            constraints if constraints.size else None,
            {row: trial.error for row, trial in enumerate(trials) if trial.error},
        )

    @classmethod
    def joined(cls, batches: Sequence["Scores"]) -> "Scores":
        if len(batches) == 1:
            return batches[0]
        values, constraints, errors, seconds, details = zip(*batches, strict=True)
        counts = list(map(len, values))
        starts = accumulate(counts, initial=0)
        return cls(
            _stacked(values, counts),
            _stacked(constraints, counts),
            {start + row: own[row] for start, own in zip(starts, errors, strict=False) for row in own},
            sum(seconds),
            [d for own, n in zip(details, counts, strict=True) for d in own or [{}] * n]
            if any(details)
            else (),
        )

    @property
    def failed(self) -> np.ndarray:
        """(n,): whether each candidate failed."""
        failed = np.isnan(self.values if self.values.ndim == 1 else self.values.min(axis=1))
        return failed if self.constraints is None else failed | np.isnan(self.constraints).any(axis=1)

    @property
    def violations(self) -> np.ndarray:
        """(n,): the summed excess over the constraints; infinite for a failure."""
        excess = 0.0 if self.constraints is None else np.maximum(self.constraints, 0).sum(axis=1)
        return np.where(self.failed, math.inf, excess)

    def best(self) -> int:
        """The first row with the least violation and, among those, the lowest first objective."""
        violations = self.violations
        rows = np.flatnonzero(violations == violations.min())
        return int(rows[self.values.reshape(len(violations), -1)[rows, 0].argmin()])

    def shaped(self, objectives: int, constrained: bool) -> "Scores":
        """These scores, with the columns that a batch lacks if all of it failed."""
        values, constraints = self.values, self.constraints
        if objectives > 1 and values.ndim == 1:
            values = np.full((len(values), objectives), math.nan)
        if constrained and constraints is None:
            constraints = np.full((len(values), 1), math.nan)
        return Scores(values, constraints, *self[2:])

    def enter(self, row: int, trial: Trial) -> Trial:
        """Finish the trial with the results in that row."""
        trial.error, trial.seconds = self.errors.get(row), self.seconds / len(self.values)
        trial.details = dict(self.details[row]) if self.details else {}
        trial.fidelity, trial.curve = trial.details.pop("fidelity", None), trial.details.pop("curve", {})
        return trial.finish(
            *self.values[row : row + 1].flat,
            constraints=() if self.constraints is None else self.constraints[row],
            pruned=trial.details.pop("pruned", False),
        )


def copied(parameters: Any) -> Any:
    """A point, settings or a list of them, which a user's function may change. Other objects are shared."""
    if isinstance(parameters, np.ndarray):
        return parameters.copy()
    if type(parameters) is dict:
        return {
            name: copied(each) if type(each) in (dict, list) else each for name, each in parameters.items()
        }
    return list(map(copied, parameters)) if type(parameters) is list else parameters


def _rows(tuples: Sequence[tuple[float, ...]]) -> np.ndarray:
    missing = (math.nan,) * _one_width({len(each) for each in tuples if each}, 0)
    return np.array([each or missing for each in tuples]).reshape(len(tuples), len(missing))


def _stacked(arrays: Sequence[np.ndarray | None], counts: Sequence[int]) -> Any:
    """The arrays' rows. A batch that failed whole cannot know how many columns the others have."""
    present = [each for each in arrays if each is not None]
    if not present:
        return None
    if len(present) == len(arrays) and len({each.shape[1:] for each in present}) == 1:
        return np.concatenate(present)
    shape = _one_width({each.shape[1:] for each in present if not np.isnan(each).all()}, present[0].shape[1:])
    return np.concatenate(
        [
            each if each is not None and each.shape[1:] == shape else np.full((count, *shape), math.nan)
            for each, count in zip(arrays, counts, strict=True)
        ]
    )


def _one_width(widths: set[Any], default: Any) -> Any:
    if len(widths) > 1:
        raise ShapeError("Every candidate must give the same number of objectives, and of constraints.")
    return next(iter(widths), default)
