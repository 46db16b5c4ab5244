"""Bayesian optimisation with Gaussian processes."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from raymeta.errors import UserError
from raymeta.optimizers.pareto import nondominated
from raymeta.search.gp.acquisition import (
    HypervolumeGain,
    log_expected_improvement,
    log_feasibility,
    log_novelty,
)
from raymeta.search.gp.candidates import Candidates
from raymeta.search.gp.features import Features
from raymeta.search.gp.model import GaussianProcess, Posterior
from raymeta.search.gp.targets import constraint_targets, objective_targets
from raymeta.search.trial import State, Trial
from raymeta.seeds import derive_seed
from raymeta.spaces import SettingsSpace

SPREAD_TRIALS = 6  # before the models take over
LEAST_RESULTS = 4
MODEL_TRIALS, MODEL_PENDING = 200, 100  # the most that a model holds, which bounds its cost
REFIT_GROWTH, REFIT_INTERVAL = (
    0.12,
    16,
)  # hyperparameters are fitted again after this share or number of results
PARENTS = 5

Score = Callable[[np.ndarray], np.ndarray]


class GPSampler:
    """Proposes the trial that Gaussian processes, fitted to the results so far, expect most of.

    Parameters
    ----------
    space : SettingsSpace
    seed : int
        With the order of the calls, it fixes every proposal.
    evaluations : int, optional
        The budget, if known. A very small one shortens the random start.
    objectives : int, default 1
        With several, it grows the hypervolume of their front.

    Examples
    --------
    >>> from raymeta import Real
    >>> sampler = GPSampler(SettingsSpace({"x": Real(-5, 5)}, seed=0), seed=0)
    >>> trials = []
    >>> for number in range(20):
    ...     trials.append(trial := sampler.ask(number))
    ...     sampler.tell(trial.finish((trial.parameters["x"] - 2) ** 2))
    >>> round(min(trials, key=lambda trial: trial.value).parameters["x"], 1)
    2.0
    """

    def __init__(
        self, space: SettingsSpace, *, seed: int, evaluations: int | None = None, objectives: int = 1
    ) -> None:
        self._space, self._objectives = space, objectives
        self._spread = min(SPREAD_TRIALS, (evaluations or math.inf) / 2)
        self._rng = np.random.default_rng(derive_seed(seed, "gp"))
        self._candidates, self._features = Candidates(space, self._rng), Features(space)
        self._models: dict[int, GaussianProcess] = {}  # the objectives', then the constraints'
        self._fitted_at: dict[int, int] = {}
        self._pending: dict[int, np.ndarray] = {}
        self._units: dict[int, np.ndarray] = {}
        self._results: dict[int, tuple[float, ...]] = {}  # fidelity, values, constraints

    @property
    def exhausted(self) -> bool:
        return self._space.size < math.inf and self._candidates.first_untried() is None

    def ask(self, number: int) -> Trial | None:
        """A new running trial, however many are pending. None only if the space is exhausted."""
        units = None
        if len(self._candidates) >= self._spread and len(self._results) >= LEAST_RESULTS:
            with _thread_pools().limit(limits=1, user_api="blas"):
                units = self._propose()
        if units is None and (units := self._candidates.take_spread()) is None:
            return None
        self._pending[number] = units
        return Trial(number, self._space.from_units(units[None])[0])

    def tell(self, trial: Trial) -> None:
        """Learn of a trial, which may come from outside. Telling a number again replaces its result."""
        if trial.values and len(trial.values) != self._objectives:
            raise UserError(
                f"Trial {trial.number} has {len(trial.values)} values, but the search has "
                f"{self._objectives} objectives. Give one value for each."
            )
        units = self._pending.pop(trial.number, self._units.get(trial.number))
        if units is None:
            units = self._space.snap(self._space.to_units([trial.parameters]))[0]
            self._candidates.add(units)
        if trial.state == State.RUNNING:
            self._pending[trial.number] = units
            return
        fidelity = (trial.fidelity or 0) if trial.state == State.PRUNED else math.inf
        self._units[trial.number] = units
        values = trial.values or (math.nan,) * self._objectives
        self._results[trial.number] = (fidelity, *values, *trial.constraints)

    def _propose(self) -> np.ndarray | None:
        """None while the results are all alike."""
        units, fidelities, values, constraints = self._table()
        x = self._features(units)
        waiting = list(self._pending.values())[-MODEL_PENDING:]
        pending = self._features(np.reshape(waiting, (len(waiting), units.shape[1])))

        targets = np.column_stack([objective_targets(column, fidelities) for column in values.T])
        objectives = [self._posterior(n, x, column, pending) for n, column in enumerate(targets.T)]
        limits: list[tuple[Posterior, float]] = []
        violations = np.zeros(len(x) + len(pending))  # in standard deviations; predicted, if pending
        for number, column in enumerate(constraints.T, self._objectives):
            known = np.flatnonzero(~np.isnan(column))
            violations[known] += 1e-9 * (column[known] > 0)
            if (column[known] > 0).any() and (scaled := constraint_targets(column[known]))[0].any():
                limits.append((self._posterior(number, x[known], scaled[0], pending), scaled[1]))
                violations[known] += np.maximum(scaled[0] - scaled[1], 0)
                violations[len(x) :] += np.maximum(limits[-1][0].means[len(known) :] - scaled[1], 0)
        violations[: len(x)][np.isnan(values[:, 0])] = math.inf

        means = np.column_stack([each.means for each in objectives])
        feasible = violations == 0
        gain = None
        if feasible[: len(x)].any() and targets.any():
            gain = self._gain(objectives, means[feasible])
        elif not limits:
            return None

        def score(candidates: np.ndarray) -> np.ndarray:
            features = self._features(candidates)
            total = np.zeros(len(features)) if gain is None else gain(features)
            for posterior, limit in limits:
                total += log_feasibility(*posterior.predict(features), limit)
            return total

        return self._candidates.take_best(score, units[self._leaders(means[: len(x)], violations[: len(x)])])

    def _gain(self, objectives: list[Posterior], reached: np.ndarray) -> Score:
        if self._objectives == 1:
            best = reached.min()

            def improvement(x: np.ndarray) -> np.ndarray:
                mean, deviation = objectives[0].predict(x)
                return log_expected_improvement(mean, deviation, best) + log_novelty(
                    deviation, objectives[0].noise
                )

            return improvement
        gain = HypervolumeGain(reached[nondominated(reached)], self._rng)
        return lambda x: gain(*np.stack([each.predict(x) for each in objectives], axis=2))

    def _leaders(self, values: np.ndarray, violations: np.ndarray) -> np.ndarray:
        """The rows to search around, best first: with several objectives, the front in a random order."""
        feasible = np.flatnonzero(violations == 0)
        if self._objectives > 1 and len(feasible):
            return self._rng.permutation(feasible[nondominated(values[feasible])])
        return np.lexsort((values[:, 0], violations))[:PARENTS]

    def _posterior(self, number: int, x: np.ndarray, y: np.ndarray, pending: np.ndarray) -> Posterior:
        model, last = self._model(number), self._fitted_at.get(number, 0)
        if y.any() and len(self._results) - last >= min(REFIT_GROWTH * last, REFIT_INTERVAL):
            model.fit(x, y)
            self._fitted_at[number] = len(self._results)
        return model.posterior(x, y, pending)

    def _model(self, number: int) -> GaussianProcess:
        if number not in self._models:
            self._models[number] = GaussianProcess(self._features)
        return self._models[number]

    def _table(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Units, fidelities, values and constraints of the trials to model. What is unknown is NaN."""
        width = max(map(len, self._results.values()))
        results = np.array([row + (math.nan,) * (width - len(row)) for row in self._results.values()])
        units = np.array(list(self._units.values()))
        fidelities, values, constraints = np.split(results, [1, 1 + self._objectives], axis=1)
        if len(units) <= MODEL_TRIALS:
            return units, fidelities[:, 0], values, constraints
        violations = np.where(np.isnan(values[:, 0]), math.inf, (constraints > 0).sum(axis=1))
        violations += np.isfinite(fidelities[:, 0]) / 2
        x = self._model(0).scaled(self._features(units))
        x -= x[self._leaders(values, violations)[0]]
        order = np.argsort(np.einsum("ij,ij->i", x, x), kind="stable")
        near = 2 * MODEL_TRIALS // 3
        rows = np.concatenate(
            [order[:near], self._rng.choice(order[near:], MODEL_TRIALS - near, replace=False)]
        )
        return units[rows], fidelities[rows, 0], values[rows], constraints[rows]


@cache
def _thread_pools() -> ThreadpoolController:
    """Threads only slow matrices this small, and their number would change the last bits of a result."""
    return ThreadpoolController()
