"""Bayesian optimisation with Gaussian processes."""

import math
from typing import Any

import numpy as np

from raymeta.engine.workers import on_one_thread
from raymeta.errors import UserError
from raymeta.optimizers.pareto import nondominated
from raymeta.search.gp.acquisition import (
    HypervolumeImprovement,
    log_expected_improvement,
    log_feasibility,
    log_novelty,
    log_off_plateau,
    plateau_radius,
)
from raymeta.search.gp.candidates import Candidates, Score
from raymeta.search.gp.features import Features, NamedSpace
from raymeta.search.gp.model import GaussianProcess, Posterior
from raymeta.search.gp.results import Results, ResultsByNumber
from raymeta.search.gp.targets import constraint_targets, objective_targets
from raymeta.search.samplers.base import Sampler
from raymeta.search.trial import State, Trial
from raymeta.seeds import derive_seed

SPREAD_TRIALS = 7  # before the models take over
LEAST_RESULTS = 4
MODEL_TRIALS, MODEL_PENDING = 200, 100  # the most that a model holds, which bounds its cost
REFIT_GROWTH, REFIT_INTERVAL = 0.12, 16  # fit again after this share of new results, or this number
PARENTS = 5
FAILURE = 10.0  # as a constraint's value, where success is -1: a config must be far from failing
KNEE, FRONT_KNEE = 0.4, 0.99  # of a front, the high values matter too
REFERENCE_MARGIN = 0.04  # beyond the front, as a share of the range of the targets
# This share of trials looks far beyond a front of two objectives, which may be one end of the true one.
# With more objectives that mostly finds points that are best in one and useless in the others.
WIDE_SHARE = 0.1
EARLY_WIDENING, SETTLED_RESULTS = 0.5, 60  # more variance at first, so that the search looks around
# A search returns its best result, so a lucky one is an improvement too. That is counted on only in a finite
# space: in a range, the noise may be fine detail, and the search would crowd around its best trial.
LUCK = 2.0  # times the noise
PLATEAU_MARGIN = 1.15
NEIGHBOUR_SHARE, NEIGHBOURS_FROM = 0.4, 15  # of the trials in a finite space, from this many results on

Limit = tuple[Posterior, float]  # a constraint's model, and the target at which it is just met


class GPSampler(Sampler):
    """Gaussian processes choose each trial: for small budgets and costly functions.

    Parameters
    ----------
    space : Space
        Such as a `SettingsSpace`.
    seed : int
        With the order of the calls, it fixes every proposal.
    evaluations : int, optional
        The budget, if known. A very small one shortens the random start.
    objectives : int, default 1
        With several, it grows the hypervolume of their front.
    allowed : callable, optional
        Only parameters for which this is true are proposed.

    Examples
    --------
    >>> from raymeta.spaces import Real, SettingsSpace
    >>> sampler = GPSampler(SettingsSpace({"x": Real(-5, 5)}, seed=0), seed=0)
    >>> trials = []
    >>> for number in range(20):
    ...     trials.append(trial := sampler.ask(number))
    ...     sampler.tell(trial.finish((trial.parameters["x"] - 2) ** 2))
    >>> round(min(trials, key=lambda trial: trial.value).parameters["x"], 1)
    2.0
    """

    multi_objective = True
    max_dim, max_evaluations = 200, 20_000

    def __init__(self, space: Any, **options: Any) -> None:
        super().__init__(space, **options)
        self._named = NamedSpace(space, self.seed)
        self._space = self._named.settings
        self._spread = min(SPREAD_TRIALS, (self.evaluations or math.inf) / 2)
        self.rng = np.random.default_rng(derive_seed(self.seed, "gp"))
        self._candidates = Candidates(self._space, self.rng, self._allows if self.allowed else None)
        self._features = Features(self._space)
        self._models: dict[tuple[str, int], GaussianProcess] = {}
        self._fitted_at: dict[tuple[str, int], int] = {}
        self._pending: dict[int, np.ndarray] = {}
        self._results = ResultsByNumber(self.objectives)

    @property
    def exhausted(self) -> bool:
        return self._candidates.exhausted

    def ask(self, number: int) -> Trial | None:
        """A new running trial, however many are pending. None only if the space is exhausted."""
        units = None
        is_start = len(self._candidates) < self._spread
        if not is_start and len(self._results) >= LEAST_RESULTS:
            units = on_one_thread(self._propose)
        if units is None:
            units = self._candidates.take_spread(central=is_start)
        return None if units is None else self._start(number, units)

    def tell(self, trial: Trial) -> None:
        """Learn of a trial, which may come from outside. Telling a number again replaces its result."""
        if trial.values and len(trial.values) != self.objectives:
            raise UserError(
                f"Trial {trial.number} has {len(trial.values)} values, but the search has "
                f"{self.objectives} objectives. Give one value for each."
            )
        units = self._pending.pop(trial.number, self._results.units.get(trial.number))
        if units is None:
            units = self._named.units([trial.parameters])[0]
            self._candidates.add(units)
        if trial.state == State.RUNNING:
            self._pending[trial.number] = units
        else:
            self._results.add(trial, units)

    def memo(self) -> dict[str, Any]:
        """The last proposal, and all that making it has changed."""
        return {
            "units": next(reversed(self._pending.values())).tolist(),
            "rng": self.rng.bit_generator.state,
            "draws": self._candidates.draws,
            "models": [
                [*name, self._fitted_at.get(name, 0), model.logs.tolist()]
                for name, model in self._models.items()
            ],
        }

    def replay(self, number: int, memo: Any) -> Trial:
        """Fits no model, so that the time to reopen a search grows only as its trials do."""
        self.rng.bit_generator.state = memo["rng"]
        self._candidates.skip_to(memo["draws"])
        for kind, index, fitted_at, logs in memo["models"]:
            self._model((kind, index)).logs[:] = logs
            self._fitted_at[kind, index] = fitted_at
        units = np.array(memo["units"], float).reshape(len(self._space.columns))
        self._candidates.add(units)
        return self._start(number, units)

    def _start(self, number: int, units: np.ndarray) -> Trial:
        self._pending[number] = units
        points = self.space.encode(self._named.parameters(self._space.from_units(units[None])))
        return Trial(number, self.space.decode(points)[0], point=points[0])  # equal to the last bit

    def _allows(self, config: dict[Any, Any]) -> bool:
        return self.allowed is None or self.allowed(*self._named.parameters([config]))

    def _model(self, name: tuple[str, int]) -> GaussianProcess:
        if name not in self._models:
            self._models[name] = GaussianProcess(self._features, broad=self.objectives > 1)
        return self._models[name]

    def _propose(self) -> np.ndarray | None:
        """None while the results say nothing about where to look."""
        results = self._modelled()
        x, failed = self._features(results.units), results.failed
        if failed.all():
            return None
        waiting = list(self._pending.values())[-MODEL_PENDING:]
        pending = self._features(np.reshape(waiting, (len(waiting), results.units.shape[1])))
        limits, violations = self._limits(results, x, pending)

        # A failed trial has no value, but like a pending one it leaves nothing to find out where it is.
        valued, unvalued = results[~failed], np.vstack([pending, x[failed]])
        knee = KNEE if self.objectives == 1 else FRONT_KNEE
        targets = [objective_targets(column, valued.fidelities, knee) for column in valued.values.T]
        objectives = [self._posterior(("value", n), x[~failed], y, unvalued) for n, y in enumerate(targets)]
        violations = np.concatenate([violations[: len(x)][~failed], violations[len(x) :]])
        means = np.column_stack([each.means[: len(violations)] for each in objectives])
        gain = None
        if (violations[: len(valued)] == 0).any() and np.any(targets):
            reached = means.copy()
            if self.objectives == 1:  # beating a lucky trial, too, keeps it from circling one noisy spot
                reached[: len(valued), 0] = np.minimum(means[: len(valued), 0], targets[0])
            gain = self._gain(objectives, reached[violations == 0])
        elif not limits:
            return None

        outcomes, known = np.hstack([valued.values, valued.constraints]), np.vstack([x, pending])
        radius = PLATEAU_MARGIN * plateau_radius(x[~failed], outcomes)

        def score(units: np.ndarray) -> np.ndarray:
            features = self._features(units)
            total = np.zeros(len(features)) if gain is None else gain(features)
            for posterior, limit in limits:
                total += log_feasibility(*posterior.predict(features), posterior.noise, limit)
            return total + log_off_plateau(features, known, radius) if radius else total

        violations, observed = violations[: len(valued)], np.column_stack(targets)
        is_local = self._space.size < math.inf and len(valued) >= NEIGHBOURS_FROM
        if is_local and self.rng.random() < NEIGHBOUR_SHARE:
            best = valued.units[self._leaders(observed, violations)[:1]]
            if (neighbour := self._candidates.take_neighbour(score, best)) is not None:
                return neighbour
        leaders = self._leaders(means[: len(valued)] + observed, violations)
        return self._candidates.take_best(score, valued.units[leaders])

    def _limits(self, results: Results, x: np.ndarray, pending: np.ndarray) -> tuple[list[Limit], np.ndarray]:
        """A model of each constraint that has been violated, failure being one more.

        Also each result's violation and then each pending trial's predicted one, in standard deviations.
        """
        limits, violations = [], np.zeros(len(x) + len(pending))
        failures = np.where(results.failed, FAILURE, -1.0)
        for number, column in enumerate([failures, *results.constraints.T]):
            if not (violated := column > 0).any():
                continue
            known = np.flatnonzero(~np.isnan(column))
            targets, limit = constraint_targets(column[known])
            violations[known] += violated[known] * np.maximum(targets - limit, 1e-9)
            if targets.any():
                posterior = self._posterior(("limit", number), x[known], targets, pending)
                limits.append((posterior, limit))
                violations[len(x) :] += np.maximum(posterior.means[len(known) :] - limit, 0)
        return limits, violations

    def _gain(self, objectives: list[Posterior], reached: np.ndarray) -> Score:
        """Scores features by what they may add to the values `reached`."""
        if self.objectives > 1:
            front = reached[nondominated(reached)]
            worst = np.array([each.means.max() for each in objectives])
            margin = 1 if self.objectives == 2 and self.rng.random() < WIDE_SHARE else REFERENCE_MARGIN
            reference = front.max(axis=0) + margin * np.maximum(worst - front.min(axis=0), 1)
            gain = HypervolumeImprovement(front, reference)
            return lambda x: gain(*np.stack([each.predict(x) for each in objectives], axis=1))

        settled = min(len(self._results) / SETTLED_RESULTS, 1)
        widening, noise = math.sqrt(1 + EARLY_WIDENING * (1 - settled)), objectives[0].noise

        def improvement(x: np.ndarray) -> np.ndarray:
            mean, deviation = objectives[0].predict(x)
            if self._space.size < math.inf:
                lucky = np.hypot(deviation, math.sqrt(LUCK * settled * noise))
                return log_expected_improvement(mean, lucky, reached.min())
            expected = log_expected_improvement(mean, widening * deviation, reached.min())
            return expected + log_novelty(deviation, noise)

        return improvement

    def _leaders(self, values: np.ndarray, violations: np.ndarray) -> np.ndarray:
        """The rows to search around, best first: with several objectives, the front in a random order."""
        feasible = np.flatnonzero(violations == 0)
        if self.objectives > 1 and len(feasible):
            return self.rng.permutation(feasible[nondominated(values[feasible])])
        return np.lexsort((values[:, 0], violations))[:PARENTS]

    def _posterior(
        self, name: tuple[str, int], x: np.ndarray, y: np.ndarray, pending: np.ndarray
    ) -> Posterior:
        model, last = self._model(name), self._fitted_at.get(name, 0)
        if y.any() and len(self._results) - last >= min(REFIT_GROWTH * last, REFIT_INTERVAL):
            model.fit(x, y)
            self._fitted_at[name] = len(self._results)
        return model.posterior(x, y, pending)

    def _modelled(self) -> Results:
        """All results or, if they are too many, those nearest the best and a random sample of the others."""
        results = self._results.arrays()
        if len(results) <= MODEL_TRIALS:
            return results
        violations = (results.constraints > 0).sum(axis=1) + np.isfinite(results.fidelities) / 2
        best = self._leaders(results.values, np.where(results.failed, math.inf, violations))[0]
        x = self._features(results.units)
        if model := self._models.get(("value", 0)):
            x = model.scaled(x)
        order = np.argsort(np.square(x - x[best]).sum(axis=1), kind="stable")
        near = 2 * MODEL_TRIALS // 3
        far = self.rng.choice(order[near:], MODEL_TRIALS - near, replace=False)
        return results[np.concatenate([order[:near], far])]
