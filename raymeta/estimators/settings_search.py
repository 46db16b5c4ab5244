"""An optimizer's search of an estimator's settings, in one task or spread over many."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral, Number
from typing import Any

import numpy as np

from raymeta import optimizers
from raymeta.engine.plan import Plan, Shared
from raymeta.errors import unknown_name
from raymeta.estimators.candidates import configure, final_step, gpus_for
from raymeta.estimators.finals import CANDIDATES_PER_FINALIST, hold_finals
from raymeta.estimators.network_base import BaseNetwork
from raymeta.estimators.network_training import ENOUGH_VALIDATION_ROWS
from raymeta.estimators.objective import Objective
from raymeta.estimators.scoreboard import Scoreboard
from raymeta.estimators.trials import Trial, best_trials, failures_of
from raymeta.search.driver import scaled_population, search
from raymeta.search.evaluator import Evaluator
from raymeta.search.pruner import RUNG_EPOCHS, RankPruner
from raymeta.search.trial import Scores
from raymeta.seeds import derive_seed
from raymeta.spaces import SettingsSpace

COST_SAMPLES = 8
_HIDDEN_LAYER_SETTINGS = ("width", "taper", "activation", "dropout")

Record = tuple[np.ndarray, list[int], list[dict[str, Any]]]  # points, their indices into the results, results


class SettingsSearch:
    """One run of `optimizer`. The `keep` best candidates keep their probabilities.

    Where one network is to be chosen by its loss on few rows, up to `finalists` train again.
    """

    def __init__(
        self,
        objective: Objective,
        space: Mapping[str, Any],
        optimizer: Any,
        evaluations: int,
        *,
        keep: int,
        finalists: int,
        seed: int,
    ) -> None:
        self._optimizer, self._evaluations, self._keep, self._seed = optimizer, evaluations, keep, seed
        self._space = SettingsSpace(space, seed=seed)
        estimator, population = objective.estimator, self._create().population
        params = estimator.get_params()
        for name in space:
            if name not in params and not any(name.startswith(f"{other}__") for other in space):
                raise unknown_name(f"{type(estimator).__name__} parameter", name, params)
        self._network = step if isinstance(step := final_step(estimator), BaseNetwork) else None
        self._prefix = next((f"{name}__" for name, value in params.items() if value is step), "")
        self._seeds = {
            name: derive_seed(seed, name)
            for name, value in params.items()
            if name.split("__")[-1] == "random_state" and value is None
            if name not in space and not name.startswith(tuple(f"{other}__" for other in space))
        }
        few_rows = sum(len(fold.y_valid) for fold in objective.folds) < ENOUGH_VALIDATION_ROWS
        by_luck = self._network is not None and keep == 1 and few_rows and not objective.scorer
        self._finalists = min(finalists, evaluations // CANDIDATES_PER_FINALIST) if by_luck else 0
        objective = replace(objective, estimator=configure(estimator, self._seeds)).prepared(space)
        bounds, gpus = self._space.bounds, gpus_for(estimator)
        samples = bounds[:, 0] + np.random.default_rng(0).random((COST_SAMPLES, len(bounds)))
        cost = math.inf if gpus else sum(map(objective.cost, self._space.decode(samples))) / COST_SAMPLES
        self._evaluator = Evaluator(_score, (Shared(objective),), cost, population, gpus=gpus, signature=repr)
        self.pays_to_spread = self._evaluator.spreads

    def plan(self) -> Plan[list[Trial]]:
        """One Trial for each evaluation, in order."""
        points, order, results = yield from self._evaluator.place(self._search, self._evaluations)
        distinct: dict[int, Trial] = {}
        for index, settings in zip(order, self._space.decode(points), strict=True):
            if index not in distinct:
                refit = self._seeds | self._seeded(settings, index) | results[index].pop("refit", {})
                distinct[index] = Trial(settings, refit, **results[index])
        failures_of(trials := [distinct[index] for index in order]).raise_if_all_failed()
        for beaten in best_trials(trials, self._finalists)[self._keep :]:
            beaten.probabilities = None
        return trials

    def _create(self) -> optimizers.Optimizer:
        return optimizers.create(
            self._optimizer,
            self._space.bounds,
            evaluations=self._evaluations,
            seed=self._seed,
            default_population=scaled_population(self._evaluations),
        )

    def _search(self) -> Plan[Record]:
        epochs = getattr(self._network, "epochs", None)
        pruner = RankPruner(int(epochs) if isinstance(epochs, Integral) else RUNG_EPOCHS)
        board = Scoreboard(max(self._keep, self._finalists), pruner)
        known: dict[Hashable, int] = {}
        tried: list[np.ndarray] = []
        order: list[int] = []
        candidates: list[dict[str, Any]] = []

        def evaluate(points: np.ndarray) -> Plan[list[float]]:
            new: list[dict[str, Any]] = []
            for settings in self._space.decode(points):
                order.append(index := known.setdefault(self._identity(settings), len(known)))
                if index == len(board.results) + len(new):
                    new.append(self._seeded(settings, index))
            board.add((yield from self._scores(new, board.bar, board.pruner.thresholds(board.bar))))
            tried.append(points.copy())
            candidates.extend(new)
            return [board.losses[index] for index in order[-len(points) :]]

        yield from search(self._create(), evaluate)
        finalists = [(candidates[n], board.results[n]) for n in board.leaders if board.losses[n] < math.inf]
        if self._finalists and len(finalists) > 1 and all("curves" in result for _, result in finalists):
            rerun = partial(self._scores, bar=-math.inf, bars={}, counted=False)
            yield from hold_finals(finalists, rerun, self._prefix, self._seed)
        return np.vstack(tried), order, board.results

    def _scores(
        self, new: list[dict[str, Any]], bar: float, bars: dict[int, float], counted: bool = True
    ) -> Plan[list[dict[str, Any]]]:
        return list((yield from self._evaluator(new, bar, bars, counted=counted)).details) if new else []

    def _seeded(self, settings: dict[str, Any], index: int) -> dict[str, Any]:
        """Each network starts from weights of its own, so that an ensemble's members differ."""
        name = f"{self._prefix}random_state"
        if self._network is None or name not in self._seeds:
            return settings
        return settings | {name: (self._seeds[name] + index) % 2**32}

    def _identity(self, settings: dict[str, Any]) -> Hashable:
        """Equal for candidates that make the same model. Choices come back untouched, so `id` will do."""
        ignored = [self._prefix + name for name in self._without_effect(settings)]
        return tuple(
            repr(value) if isinstance(value, Number | str) else id(value)
            for name, value in settings.items()
            if name not in ignored
        )

    def _without_effect(self, settings: dict[str, Any]) -> tuple[str, ...]:
        if self._network is None:
            return ()
        hidden, depth = (
            settings.get(self._prefix + n, getattr(self._network, n)) for n in ("hidden", "depth")
        )
        return _HIDDEN_LAYER_SETTINGS if (depth == 0 if hidden is None else np.size(hidden) == 0) else ()


def _score(objective: Objective, candidates: list[dict[str, Any]], *limits: Any) -> Scores:
    results = objective.score(candidates, *limits)
    losses = [math.nan if "error" in each else each["fold_losses"].mean() for each in results]
    errors = {row: each["error"] for row, each in enumerate(results) if "error" in each}
    return Scores(np.array(losses), None, errors, details=results)
