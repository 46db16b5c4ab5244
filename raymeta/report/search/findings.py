"""All that the report of a search shows, worked out once."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from raymeta.search.driver import Search
from raymeta.search.importance import MOST_TRIALS, Surrogate
from raymeta.search.table import Setting, TrialTable, at_most
from raymeta.search.trial import State, Trial
from raymeta.spaces.nesting import ABSENT, flattened


class Findings:
    """What a search has found so far.

    Attributes
    ----------
    metrics, modes : a name, and "min" or "max", for each objective.
    front : empty with one objective.
    table : of the trials to draw: those that have ended, or a sample of many. The best is among them.
    settings : those of the table that have more than one value, the most important first.
    """

    def __init__(self, search: Search) -> None:
        self.search, self.trials = search, list(search.history)
        self.best, self.recommended = search.best, search.recommended
        objectives = 1 if self.best is None else len(self.best.values)
        self.modes = [search.mode] * objectives if isinstance(search.mode, str) else list(search.mode)
        self.metrics = _metrics(search.about.get("metric"), len(self.modes))
        self.front = list(search.history.front()) if objectives > 1 else []

        self.surrogate = Surrogate.of(search.space, self.trials)
        self.importances = {} if self.surrogate is None else self.surrogate.importances()
        drawn = at_most(MOST_TRIALS // 2, [trial for trial in self.trials if trial.state != State.RUNNING])
        if self.best is not None and self.best not in drawn:
            drawn.append(self.best)
        self.table = TrialTable(search.space, drawn)
        searched = [setting for setting in self.table.settings if setting.is_searched]
        self.settings = sorted(searched, key=lambda setting: -self.importances.get(setting.name, 0))

    def with_state(self, state: State) -> list[Trial]:
        return [trial for trial in self.trials if trial.state == state]

    def whole_parameters(self, number: int) -> Any:
        """A trial's parameters or, of a Tune experiment, its config: nested, and with its constants."""
        trial = self.trials[number]
        return trial.details["config"] if "tune_experiment" in self.search.about else trial.parameters

    def best_row(self, setting: Setting) -> int | None:
        """The row in the table of the best trial in which the setting has an effect."""
        trials = self.table.trials
        rows = [row for row, value in enumerate(setting.values) if value is not ABSENT and trials[row].values]
        return min(rows, key=lambda row: trials[row].standing, default=None)


def named_values(parameters: Any) -> dict[str, Any]:
    """A trial's settings, or the numbers of its point, by name."""
    if isinstance(parameters, Mapping):
        return flattened(parameters)
    return {f"x_{index}": value for index, value in enumerate(np.ravel(parameters).tolist())}


def value_text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def settings_text(parameters: Any) -> str:
    return ", ".join(f"{name}={value_text(value)}" for name, value in named_values(parameters).items())


def _metrics(named: str | list[str] | None, objectives: int) -> list[str]:
    names = [named] if isinstance(named, str) else named or []
    if len(names) == objectives:
        return names
    return ["value"] if objectives == 1 else [f"value_{index}" for index in range(objectives)]
