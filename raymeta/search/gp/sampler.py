"""Bayesian optimisation with Gaussian processes."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import ndtri

from raymeta.engine.workers import on_one_thread
from raymeta.errors import UserError
from raymeta.search.gp.candidates import SPREAD_TRIALS, Candidates
from raymeta.search.gp.features import Features, NamedSpace
from raymeta.search.gp.outlook import Models, Outlook, leaders
from raymeta.search.gp.results import Results, ResultsByNumber
from raymeta.search.samplers.base import Sampler
from raymeta.search.trial import State, Trial
from raymeta.seeds import derive_seed

LEAST_RESULTS = 4
MODEL_TRIALS, MODEL_PENDING = 200, 100  # the most that a model holds, which bounds its cost
GENERATIONS, FRONT_GENERATIONS = 2, 4  # of candidates. The ends of a front lie in corners, which take more
NEIGHBOUR_SHARE, NEIGHBOURS_FROM = 0.4, 15  # of the trials in a finite space, from this many results on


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
    ...     trial = sampler.ask(number)
    ...     trials.append(trial)
    ...     sampler.tell(trial.finish((trial.parameters["x"] - 2) ** 2))
    >>> round(min(trials, key=lambda trial: trial.value).parameters["x"], 1)
    2.0
    """

    multi_objective = takes_places = True
    max_dim, max_evaluations = 200, 20_000

    def __init__(self, space: Any, **options: Any) -> None:
        super().__init__(space, **options)
        self._named = NamedSpace(space, self.seed)
        self._space = self._named.settings
        self._spread = min(SPREAD_TRIALS, (self.evaluations or math.inf) / 2)
        self.rng = np.random.default_rng(derive_seed(self.seed, "gp"))
        self._candidates = Candidates(self._space, self.rng, self._allows if self.allowed else None)
        self._models = Models(Features(self._space), self.objectives)
        self._pending: dict[int, np.ndarray] = {}  # the units of the running trials, by number
        self._results = ResultsByNumber(len(self._space.columns), self.objectives)

    @property
    def exhausted(self) -> bool:
        return self._candidates.exhausted

    def ask(self, number: int) -> Trial | None:
        """A new running trial, however many are pending. None only if the space is exhausted."""
        units = None
        is_start = len(self._candidates) < self._spread
        if not is_start:
            units = on_one_thread(self._propose)
        if units is None:
            units = self._candidates.take_spread(central=is_start or self.places is not None)
        return None if units is None else self._start(number, units)

    def tell(self, trial: Trial) -> None:
        """Learn of a trial, which may come from outside. Telling a number again replaces its result."""
        if trial.values and len(trial.values) != self.objectives:
            raise UserError(
                f"Trial {trial.number} has {len(trial.values)} values, but the search has "
                f"{self.objectives} objectives. Give one value for each."
            )
        units = self._pending.pop(trial.number, self._results.units(trial.number))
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
            "models": self._models.memo(),
        }

    def replay(self, number: int, memo: Any) -> Trial:
        """Fits no model, so that the time to reopen a search grows only as its trials do."""
        self.rng.bit_generator.state = memo["rng"]
        self._candidates.draws = memo["draws"]
        self._models.restore(memo["models"])
        units = np.array(memo["units"], float).reshape(len(self._space.columns))
        self._candidates.add(units)
        return self._start(number, units)

    def _start(self, number: int, units: np.ndarray) -> Trial:
        self._pending[number] = units
        point = self._named.point(units)
        return Trial(number, self.space.decode(point[None])[0], point=point)

    def _allows(self, config: dict[Any, Any]) -> bool:
        return self.allowed is None or self.allowed(*self._named.parameters([config]))

    def _propose(self) -> np.ndarray | None:
        """None while the results say nothing about where to look."""
        results, running = self._results.arrays(), self._pending
        if self.places is not None:
            results, running = self._foreseen(results, self.places)
        total, is_finite = len(results), self._space.size < math.inf
        results = self._modelled(results)
        if total < LEAST_RESULTS or results.failed.all():
            return None
        pending = self._stacked(list(running.values())[-MODEL_PENDING:])
        outlook = Outlook(self._models, results, pending, total, is_finite, self.rng)
        if outlook.is_blank:
            return None
        if is_finite and outlook.count >= NEIGHBOURS_FROM and self.rng.random() < NEIGHBOUR_SHARE:
            neighbour = self._candidates.take_neighbour(outlook.score, outlook.best())
            if neighbour is not None:
                return neighbour
        generations = GENERATIONS if self.objectives == 1 else FRONT_GENERATIONS
        return self._candidates.take_best(outlook.score, outlook.parents(), generations)

    def _foreseen(self, ended: Results, places: Mapping[int, float]) -> tuple[Results, dict[int, np.ndarray]]:
        """Results whose values are the trials' places, and the running trials that have no place yet."""
        placed = {number: units for number, units in self._pending.items() if number in places}
        numbers = [*self._results.numbers(), *placed]
        # As normal scores. How far apart the losses are at one step says little of how far they will end.
        values = ndtri(np.array([places.get(number, math.nan) for number in numbers]))[:, None]
        failed = np.concatenate([ended.failed, np.zeros(len(placed), bool)])
        is_known = failed | ~np.isnan(values[:, 0])
        values[failed] = math.nan
        unreported = np.full((len(placed), ended.constraints.shape[1]), math.nan)
        results = Results(
            np.concatenate([ended.units, self._stacked(list(placed.values()))]),
            np.full(len(values), math.inf),
            values,
            np.concatenate([ended.constraints, unreported]),
        )
        return results[is_known], {n: units for n, units in self._pending.items() if n not in placed}

    def _stacked(self, units: list[np.ndarray]) -> np.ndarray:
        return np.array(units).reshape(len(units), len(self._space.columns))

    def _modelled(self, results: Results) -> Results:
        """All results or, if they are too many, those nearest the best and a random sample of the others."""
        if len(results) <= MODEL_TRIALS:
            return results
        violations = (results.constraints > 0).sum(axis=1) + np.isfinite(results.fidelities) / 2
        best = leaders(results.values, np.where(results.failed, math.inf, violations), self.rng)[0]
        x = self._models.scaled(results.units)
        offsets = x - x[best]
        order = np.vecdot(offsets, offsets).argsort(kind="stable")
        near = 2 * MODEL_TRIALS // 3
        far = self.rng.choice(order[near:], MODEL_TRIALS - near, replace=False)
        return results[np.concatenate([order[:near], far])]
