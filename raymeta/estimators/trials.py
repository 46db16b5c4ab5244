"""The record of a search of settings."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.stats import rankdata

from raymeta.engine.failures import Failures


@dataclass(eq=False)
class Trial:
    """One candidate. Equal candidates share a Trial."""

    settings: dict[str, Any]
    refit_settings: dict[str, Any]  # the settings, seeds and, for a network, the epochs that gave `loss`
    fold_losses: np.ndarray | None = None
    error: str | None = None
    dropped: bool = False  # stopped early as hopeless: `loss` is the best it had reached
    probabilities: np.ndarray | None = field(
        default=None, repr=False
    )  # (all folds' validation rows, classes)
    curves: np.ndarray | None = field(default=None, repr=False)  # (2, epochs): training and validation loss

    @property
    def loss(self) -> float:
        """The mean over folds; infinite if the candidate failed."""
        return math.inf if self.fold_losses is None else float(self.fold_losses.mean())


def best_trials(trials: Iterable[Trial], count: int) -> list[Trial]:
    """The `count` best distinct trials that did not fail, best first."""
    return sorted((trial for trial in dict.fromkeys(trials) if trial.error is None), key=lambda t: t.loss)[
        :count
    ]


def results_table(trials: list[Trial], splits: int) -> dict[str, Any]:
    """The columns of scikit-learn's `cv_results_`, and two more: `dropped` and `error`."""
    scores = -np.array([np.full(splits, math.nan) if t.error else t.fold_losses for t in trials])
    return {
        "params": [trial.settings for trial in trials],
        **{f"param_{name}": [trial.settings[name] for trial in trials] for name in trials[0].settings},
        **{f"split{index}_test_score": column for index, column in enumerate(scores.T)},
        "mean_test_score": scores.mean(axis=1),
        "std_test_score": scores.std(axis=1),
        "rank_test_score": rankdata([trial.loss for trial in trials], method="min").astype(np.int32),
        "dropped": np.array([trial.dropped for trial in trials]),
        "error": [trial.error for trial in trials],
    }


def failures_of(trials: list[Trial]) -> Failures:
    errors = [trial.error for trial in trials if trial.error]
    return Failures(len(trials), len(errors), next(iter(errors), None))
