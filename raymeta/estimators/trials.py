"""The record of a search of settings."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from raymeta.engine.failures import Failures


@dataclass(eq=False)
class Trial:
    """One candidate. Equal candidates share a Trial."""

    settings: dict[str, Any]
    refit_settings: dict[str, Any]  # the settings, seeds and, for a network, its best number of epochs
    fold_losses: np.ndarray | None = None
    error: str | None = None
    dropped: bool = False  # stopped early as hopeless: `loss` is the best it had reached
    probabilities: np.ndarray | None = field(
        default=None, repr=False
    )  # (all folds' validation rows, classes)
    curves: np.ndarray | None = field(default=None, repr=False)  # (2, epochs): training and validation loss
    final_loss: float = math.inf  # of a finalist, trained again from other seeds

    @property
    def loss(self) -> float:
        """The mean over folds; infinite if the candidate failed."""
        return math.inf if self.fold_losses is None else float(self.fold_losses.mean())

    @property
    def standing(self) -> tuple[float, float]:
        """Sorts the best first: finalists, then the rest."""
        return self.final_loss, self.loss


def best_trials(trials: Iterable[Trial], count: int) -> list[Trial]:
    """The `count` best distinct trials that did not fail, best first."""
    scored = (trial for trial in dict.fromkeys(trials) if trial.error is None)
    return sorted(scored, key=lambda trial: trial.standing)[:count]


def results_table(trials: list[Trial], splits: int) -> dict[str, Any]:
    """The columns of scikit-learn's `cv_results_`, and `final_test_score`, `dropped` and `error`."""
    standings = sorted(trial.standing for trial in trials)
    scores = -np.array([np.full(splits, math.nan) if t.error else t.fold_losses for t in trials])
    return {
        "params": [trial.settings for trial in trials],
        **{f"param_{name}": [trial.settings[name] for trial in trials] for name in trials[0].settings},
        **{f"split{index}_test_score": column for index, column in enumerate(scores.T)},
        "mean_test_score": scores.mean(axis=1),
        "std_test_score": scores.std(axis=1),
        "rank_test_score": np.array([bisect_left(standings, t.standing) + 1 for t in trials], np.int32),
        "final_test_score": np.array(
            [-t.final_loss if t.final_loss < math.inf else math.nan for t in trials]
        ),
        "dropped": np.array([trial.dropped for trial in trials]),
        "error": [trial.error for trial in trials],
    }


def failures_of(trials: list[Trial]) -> Failures:
    errors = [trial.error for trial in trials if trial.error]
    return Failures(len(trials), len(errors), next(iter(errors), None))
