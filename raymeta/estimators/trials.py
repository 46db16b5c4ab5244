"""The record of a search of settings."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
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
    """

    refit_settings: dict[str, Any] = field(default_factory=dict)
    fold_losses: np.ndarray | None = None
    probabilities: np.ndarray | None = field(default=None, repr=False)
    curves: np.ndarray | None = field(default=None, repr=False)
    final_loss: float = math.inf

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


def results_table(trials: list[CrossValidatedTrial], splits: int) -> dict[str, Any]:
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
        "dropped": np.array([trial.state == State.PRUNED for trial in trials]),
        "error": [trial.error for trial in trials],
    }


def failures_of(trials: Iterable[Trial]) -> Failures:
    return Log.of(trials).failures()
