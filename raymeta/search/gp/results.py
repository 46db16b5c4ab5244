"""The finished trials, as arrays."""

import math
from dataclasses import dataclass

import numpy as np

from raymeta.search.gp.targets import penalties
from raymeta.search.trial import State, Trial

FIRST_ROWS = 64


@dataclass(frozen=True)
class Results:
    """A row for each trial. What a trial did not report is NaN, and so is a penalty."""

    units: np.ndarray  # (n, dim)
    fidelities: np.ndarray  # (n,), infinite unless it was stopped early
    values: np.ndarray  # (n, objectives)
    constraints: np.ndarray  # (n, constraints)

    def __len__(self) -> int:
        return len(self.units)

    def __getitem__(self, rows: np.ndarray) -> "Results":
        return Results(self.units[rows], self.fidelities[rows], self.values[rows], self.constraints[rows])

    @property
    def failed(self) -> np.ndarray:
        return np.isnan(self.values[:, 0])


class ResultsByNumber:
    """Collects results in arrays that grow. A later one for a number replaces the earlier."""

    def __init__(self, dim: int, objectives: int) -> None:
        self._objectives = objectives
        self._rows: dict[int, int] = {}  # by number
        self._units = np.empty((FIRST_ROWS, dim))
        self._outcomes = np.empty((FIRST_ROWS, 1 + objectives))  # the fidelity, values and constraints

    def __len__(self) -> int:
        return len(self._rows)

    def units(self, number: int) -> np.ndarray | None:
        return self._units[self._rows[number]].copy() if number in self._rows else None

    def numbers(self) -> list[int]:
        """In the order of the rows."""
        return list(self._rows)

    def add(self, trial: Trial, units: np.ndarray) -> None:
        fidelity = (trial.fidelity or 0) if trial.state == State.PRUNED else math.inf
        outcome = [fidelity, *(trial.values or [math.nan] * self._objectives), *trial.constraints]
        row = self._rows.setdefault(trial.number, len(self._rows))
        if row == len(self._units):
            self._units, self._outcomes = np.tile(self._units, (2, 1)), np.tile(self._outcomes, (2, 1))
        missing = self._outcomes.shape[1] - len(outcome)
        if missing < 0:  # the first result with constraints
            self._outcomes = np.pad(self._outcomes, [(0, 0), (0, -missing)], constant_values=math.nan)
        self._units[row], self._outcomes[row] = units, outcome + [math.nan] * missing

    def arrays(self) -> Results:
        outcomes, split = self._outcomes[: len(self)], 1 + self._objectives
        values = outcomes[:, 1:split].copy()
        for is_penalty in [penalties(column) for column in values.T]:
            values[is_penalty] = math.nan
        return Results(self._units[: len(self)], outcomes[:, 0], values, outcomes[:, split:])
