"""The finished trials, as arrays."""

import math
from dataclasses import dataclass

import numpy as np

from raymeta.search.gp.targets import penalties
from raymeta.search.trial import State, Trial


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
    """Collects results. A later one for a number replaces the earlier."""

    def __init__(self, objectives: int) -> None:
        self._objectives = objectives
        self.units: dict[int, np.ndarray] = {}
        self._rows: dict[int, tuple[float, ...]] = {}

    def __len__(self) -> int:
        return len(self.units)

    def add(self, trial: Trial, units: np.ndarray) -> None:
        fidelity = (trial.fidelity or 0) if trial.state == State.PRUNED else math.inf
        self.units[trial.number] = units
        self._rows[trial.number] = (
            fidelity,
            *(trial.values or [math.nan] * self._objectives),
            *trial.constraints,
        )

    def arrays(self) -> Results:
        width = max(map(len, self._rows.values()))
        rows = np.array([row + (math.nan,) * (width - len(row)) for row in self._rows.values()])
        split = 1 + self._objectives
        values = rows[:, 1:split]
        values[np.any([penalties(column) for column in values.T], axis=0)] = math.nan
        return Results(np.array(list(self.units.values())), rows[:, 0], values, rows[:, split:])
