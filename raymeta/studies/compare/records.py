"""What a run leaves behind. Its size does not depend on the budget."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

EARLY_CHECKPOINTS, EVEN_CHECKPOINTS = 14, 50


def checkpoints(evaluations: int) -> np.ndarray:
    """The counts at which a run is recorded: even, but denser at first. Small budgets repeat some."""
    even = np.ceil(np.arange(1, EVEN_CHECKPOINTS + 1) * evaluations / EVEN_CHECKPOINTS)
    early = np.geomspace(1, even[0], EARLY_CHECKPOINTS, endpoint=False)
    return np.concatenate([early, even]).astype(np.int64)


def _unknown_curve() -> np.ndarray:
    return np.full(EARLY_CHECKPOINTS + EVEN_CHECKPOINTS, np.nan, np.float32)


@dataclass
class Record:
    """The outcome of one run."""

    evaluations: int
    best: float
    iterations: int | None = None
    curve: np.ndarray = field(default_factory=_unknown_curve)  # the best so far, at the checkpoints
    diversity: np.ndarray = field(default_factory=_unknown_curve)
    error: float = math.nan
    seconds: float = math.nan
    failures: int = 0
    first_error: str | None = None
    solution: str = ""  # as JSON
    columns: dict[str, Any] = field(default_factory=dict)  # further ones of runs.csv, such as `violation`
    constraints: list[float] = field(default_factory=list)  # at the solution, where at most 0 is met
    # With several objectives:
    front: np.ndarray | None = None  # (points, objectives)
    front_solutions: list[str] = field(default_factory=list)
    # On BBOB:
    trace: np.ndarray | None = None  # rows of (evaluation, error)
    hits: np.ndarray | None = None  # the evaluation that reached each target
    # On a CEC suite:
    protocol: np.ndarray | None = None  # its column of the competition's result file


class Run(NamedTuple):
    """A record, and its place in the study."""

    optimizer: str
    problem: str
    dim: int
    number: int
    seed: int | None
    record: Record
    source: str | None = None  # the file or folder from which it was included

    def place(self) -> dict[str, Any]:
        """The columns by which every table finds this run."""
        return {"optimizer": self.optimizer, "problem": self.problem, "dim": self.dim, "run": self.number}

    def row(self) -> dict[str, Any]:
        """Its row of runs.csv."""
        record = self.record
        return {
            **self.place(),
            "seed": self.seed,
            "evaluations": record.evaluations,
            "best": record.best,
            "error": record.error,
            "seconds": record.seconds,
            "iterations": record.iterations,
            "failures": record.failures,
            **record.columns,
            **({"source": self.source} if self.source else {}),
        }
