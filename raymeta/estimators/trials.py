"""The record of a search of settings."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Number
from typing import Any

import numpy as np

from raymeta.engine.failures import Failures
from raymeta.search.log import Log
from raymeta.search.trial import State, Trial


@dataclass(eq=False)
class CrossValidatedTrial(Trial):
    """A trial of an estimator's settings. Its value is the mean loss over the folds.

    Attributes
    ----------
    refit_settings : the settings, seeds and, for a network, its best number of epochs.
    fold_losses : (folds,).
    probabilities : (all folds' validation rows, classes), kept only for the best trials.
    curves : (2, epochs), a network's training and validation loss.
    final_loss : of a finalist, trained again from other seeds.
    measures : (folds,) values by name, such as "test_score", "train_accuracy" and "fit_time".
    """

    refit_settings: dict[str, Any] = field(default_factory=dict)
    fold_losses: np.ndarray | None = None
    probabilities: np.ndarray | None = field(default=None, repr=False)
    curves: np.ndarray | None = field(default=None, repr=False)
    final_loss: float = math.inf
    measures: dict[str, np.ndarray] = field(default_factory=dict, repr=False)

    @property
    def settings(self) -> dict[str, Any]:
        return self.parameters

    @property
    def loss(self) -> float:
        return self.value

    @property
    def standing(self) -> tuple[float, ...]:
        """Sorts the best first: finalists, then the rest."""
        return self.final_loss, self.value


def best_trials(trials: Iterable[CrossValidatedTrial], count: int) -> list[CrossValidatedTrial]:
    """The `count` best trials that did not fail, best first."""
    return sorted((trial for trial in trials if trial.values), key=lambda trial: trial.standing)[:count]


def results_table(
    trials: list[CrossValidatedTrial], splits: int, followed: str, error_score: float
) -> dict[str, Any]:
    """The columns of scikit-learn's `cv_results_`, and `final_test_score`, `dropped` and `error`.

    `followed` names the metric that the search followed. A trial that failed ranks last in every metric.
    """
    names = dict.fromkeys(name for trial in trials for name in trial.settings)
    table: dict[str, Any] = {f"param_{name}": _settings_column(trials, name) for name in names}
    table["params"] = [trial.settings for trial in trials]
    for name in next(trial.measures for trial in trials if trial.values):
        is_time = name in ("fit_time", "score_time")
        failed = np.full(splits, math.nan if is_time else error_score, float)
        values = np.array([trial.measures[name] if trial.values else failed for trial in trials])
        if not is_time:
            table |= {f"split{index}_{name}": column for index, column in enumerate(values.T)}
        table[f"mean_{name}"], table[f"std_{name}"] = values.mean(axis=1), values.std(axis=1)
        if name == f"test_{followed}":
            table[f"rank_{name}"] = _ranks([trial.standing for trial in trials])
        elif name.startswith("test_"):
            losses = np.nan_to_num(-values.mean(axis=1), nan=math.inf)
            table[f"rank_{name}"] = _ranks([(not t.values, v) for t, v in zip(trials, losses, strict=True)])
    return table | {
        "final_test_score": np.array(
            [-t.final_loss if t.final_loss < math.inf else math.nan for t in trials]
        ),
        "dropped": np.array([trial.state == State.PRUNED for trial in trials]),
        "error": [trial.error for trial in trials],
    }


def _ranks(keys: list[Any]) -> np.ndarray:
    ordered = sorted(keys)
    return np.array([bisect_left(ordered, key) + 1 for key in keys], np.int32)


def _settings_column(trials: list[CrossValidatedTrial], name: str) -> np.ma.MaskedArray:
    """Masked for the trials of a space without this setting."""
    values = {row: trial.settings[name] for row, trial in enumerate(trials) if name in trial.settings}
    are_numbers = all(isinstance(value, Number) for value in values.values())
    column = np.ma.masked_all(len(trials), np.array([*values.values()]).dtype if are_numbers else object)
    for row, value in values.items():
        column.data[row], column.mask[row] = value, False
    return column


def failures_of(trials: Iterable[Trial]) -> Failures:
    return Log.of(trials).failures()
