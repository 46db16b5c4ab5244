"""What the models make of the results so far: how promising any config is, and where to look for one."""

import math
from typing import Any, NamedTuple

import numpy as np

from raymeta.optimizers.pareto import nondominated
from raymeta.search.gp.acquisition import (
    HypervolumeImprovement,
    log_expected_improvement,
    log_feasibility,
    log_novelty,
    log_off_plateau,
    plateau_radius,
)
from raymeta.search.gp.candidates import Score
from raymeta.search.gp.features import Features
from raymeta.search.gp.model import GaussianProcess, Posterior
from raymeta.search.gp.results import Results
from raymeta.search.gp.targets import FRONT_KNEE, KNEE, constraint_targets, objective_targets

REFIT_GROWTH, REFIT_INTERVAL = 0.12, 16  # fit again after this share of new results, or this number
PARENTS = 5
FAILURE = 10.0  # as a constraint's value, where success is -1: a config must be far from failing
REFERENCE_MARGIN = 0.04  # beyond the front, as a share of the range of the targets
# This share of trials looks far beyond a front of two objectives, which may be one end of the true one.
# With more objectives that mostly finds points that are best in one and useless in the others.
WIDE_SHARE = 0.1
EARLY_WIDENING, SETTLED_RESULTS = 0.5, 60  # more variance at first, so that the search looks around
# A search returns its best result, so a lucky one is an improvement too. That is counted on only in a finite
# space: in a range, the noise may be fine detail, and the search would crowd around its best trial.
LUCK = 2.0  # times the noise
PLATEAU_MARGIN = 1.15


class Models:
    """A search's Gaussian processes, by index: one for each objective, for failure and for each constraint.

    Their hyperparameters last from one proposal to the next.
    """

    def __init__(self, features: Features, objectives: int) -> None:
        self.features, self._objectives = features, objectives
        self._models: dict[int, GaussianProcess] = {}
        self._fitted_at: dict[int, int] = {}  # the number of results at the time

    def posterior(
        self, index: int, x: np.ndarray, y: np.ndarray, pending: np.ndarray, results: int
    ) -> Posterior:
        """Fits the model first, if the search has had enough new `results`."""
        model, last = self._model(index), self._fitted_at[index]
        if abs(results - last) >= min(REFIT_GROWTH * last, REFIT_INTERVAL) and y.any():
            model.fit(x, y)
            self._fitted_at[index] = results
        return model.posterior(x, y, pending)

    def scaled(self, units: np.ndarray) -> np.ndarray:
        """Features in which distances count as they do for the first objective."""
        return self._model(0).scaled(self.features(units))

    def memo(self) -> list[Any]:
        return [[index, self._fitted_at[index], model.logs.tolist()] for index, model in self._models.items()]

    def restore(self, memo: list[Any]) -> None:
        for index, fitted_at, logs in memo:
            self._model(index).logs[:] = logs
            self._fitted_at[index] = fitted_at

    def _model(self, index: int) -> GaussianProcess:
        if index not in self._models:
            self._models[index] = GaussianProcess(self.features, broad=self._objectives > 1)
            self._fitted_at[index] = 0
        return self._models[index]


class Limit(NamedTuple):
    """A constraint's model, and the target at which it is just met."""

    posterior: Posterior
    target: float


class Outlook:
    """Serves one proposal. At least one of the results must have a value.

    Parameters
    ----------
    pending : the units of the running trials.
    total : the number of results in the search, of which `results` may be a part.
    is_finite : whether the space is.

    Attributes
    ----------
    count : the number of `results` that have a value.
    """

    def __init__(
        self,
        models: Models,
        results: Results,
        pending: np.ndarray,
        total: int,
        is_finite: bool,
        rng: np.random.Generator,
    ) -> None:
        self._models, self._total, self._is_finite, self._rng = models, total, is_finite, rng
        failed = results.failed
        # From here on, rows come in this order: results with values, failures, and pending trials.
        if failed.any():
            results = results[failed.argsort(kind="stable")]
        self.count = count = len(results) - np.count_nonzero(failed)
        self._units, self._x = results.units, models.features(np.concatenate([results.units, pending]))
        self._limits: list[Limit] = []
        self._violations = np.zeros(len(self._x))  # in standard deviations; predicted for a pending trial
        self._model_limits(results)

        # A failed trial has no value, but like a pending one it leaves nothing to find out where it is.
        values, fidelities = results.values[:count], results.fidelities[:count]
        knee = KNEE if values.shape[1] == 1 else FRONT_KNEE
        targets = [objective_targets(column, fidelities, knee) for column in values.T]
        self._objectives = [
            models.posterior(index, self._x[:count], column, self._x[count:], total)
            for index, column in enumerate(targets)
        ]
        self._targets = np.array(targets).T
        self._means = np.array([each.means for each in self._objectives]).T
        self._gain = self._choose_gain()

        outcomes = np.concatenate([values, results.constraints[:count]], axis=1)
        self._plateau = PLATEAU_MARGIN * plateau_radius(self._x[:count], outcomes)

    @property
    def is_blank(self) -> bool:
        """Whether the results say nothing about where to look."""
        return self._gain is None and not self._limits

    def score(self, units: np.ndarray) -> np.ndarray:
        """The logarithm of each config's expected gain, times the chance that it is feasible and new."""
        x = self._models.features(units)
        scores = np.zeros(len(x)) if self._gain is None else self._gain(x)
        for posterior, target in self._limits:
            scores += log_feasibility(*posterior.predict(x), posterior.noise, target)
        if self._plateau:
            scores += log_off_plateau(x, self._x, self._plateau)
        return scores

    def best(self) -> np.ndarray:
        """The units of the best result."""
        return self._units[leaders(self._targets, self._violations[: self.count], self._rng)[0]]

    def parents(self) -> np.ndarray:
        """The units to search around, best first, going by both the results and the models."""
        values = self._targets + self._means[: self.count]
        return self._units[leaders(values, self._violations[: self.count], self._rng)]

    def _model_limits(self, results: Results) -> None:
        """Model each constraint that has been violated, failure being one more."""
        failures = np.where(results.failed, FAILURE, -1.0)
        pending = self._x[len(results) :]
        for index, column in enumerate([failures, *results.constraints.T], start=results.values.shape[1]):
            is_violated = column > 0
            if not is_violated.any():
                continue
            known = np.flatnonzero(~np.isnan(column))
            targets, limit = constraint_targets(column[known])
            self._violations[known] += is_violated[known] * np.maximum(targets - limit, 1e-9)
            if targets.any():
                posterior = self._models.posterior(index, self._x[known], targets, pending, self._total)
                self._limits.append(Limit(posterior, limit))
                self._violations[len(results) :] += np.maximum(posterior.means[len(known) :] - limit, 0)

    def _choose_gain(self) -> Score | None:
        """Scores features by what they may add. None until a result is feasible, and two differ."""
        is_feasible = self._violations == 0
        if not (is_feasible[: self.count].any() and self._targets.any()):
            return None
        if len(self._objectives) > 1:
            return self._hypervolume_gain(self._means[is_feasible])
        # Having to beat a lucky result, too, keeps the search from circling one noisy spot.
        best_result = self._targets[is_feasible[: self.count]].min()
        return self._improvement(min(best_result, self._means[is_feasible].min()))

    def _improvement(self, best: float) -> Score:
        (posterior,) = self._objectives
        settled = min(self._total / SETTLED_RESULTS, 1)
        luck = math.sqrt(LUCK * settled * posterior.noise)
        widening = math.sqrt(1 + EARLY_WIDENING * (1 - settled))

        def improvement(x: np.ndarray) -> np.ndarray:
            mean, deviation = posterior.predict(x)
            if self._is_finite:
                return log_expected_improvement(mean, np.hypot(deviation, luck), best)
            expected = log_expected_improvement(mean, widening * deviation, best)
            return expected + log_novelty(deviation, posterior.noise)

        return improvement

    def _hypervolume_gain(self, reached: np.ndarray) -> Score:
        front = reached[nondominated(reached)]
        is_wide = len(self._objectives) == 2 and self._rng.random() < WIDE_SHARE
        ranges = np.maximum(self._means.max(axis=0) - front.min(axis=0), 1)
        reference = front.max(axis=0) + (1 if is_wide else REFERENCE_MARGIN) * ranges
        improvement = HypervolumeImprovement(front, reference)

        def gain(x: np.ndarray) -> np.ndarray:
            means, deviations = zip(*(each.predict(x) for each in self._objectives), strict=True)
            return improvement(np.array(means), np.array(deviations))

        return gain


def leaders(values: np.ndarray, violations: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The best few rows, best first. With several objectives they are the front, in a random order."""
    if values.shape[1] > 1 and not violations.all():
        feasible = np.flatnonzero(violations == 0)
        return rng.permutation(feasible[nondominated(values[feasible])])
    return np.lexsort((values[:, 0], violations))[:PARENTS]
