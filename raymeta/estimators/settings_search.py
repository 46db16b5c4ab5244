"""An optimizer's search of an estimator's settings, in one task or spread over many."""

import math
from dataclasses import replace
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np

from raymeta import optimizers
from raymeta.engine.failures import worth_retrying
from raymeta.engine.plan import Plan, Shared
from raymeta.engine.workers import on_one_thread
from raymeta.errors import check_budget, unknown_name
from raymeta.estimators.candidates import configure, final_network, final_prefix, gpus_for
from raymeta.estimators.network_training import ENOUGH_VALIDATION_ROWS
from raymeta.estimators.objective import Objective
from raymeta.estimators.reruns import CANDIDATES_PER_FINALIST, rerun_best
from raymeta.estimators.search_inputs import Spaces, names_in
from raymeta.estimators.trials import CrossValidatedTrial, best_trials, failures_of
from raymeta.networks.devices import choose_device
from raymeta.search.driver import Search
from raymeta.search.evaluator import Evaluator
from raymeta.search.pruners import RUNG_EPOCHS, RankPruner
from raymeta.search.running import Run
from raymeta.search.strategy import Strategy
from raymeta.search.trial import Scores, State, Trial
from raymeta.seeds import derive_seed
from raymeta.spaces import SettingsSpace

COST_SAMPLES = 8
SMALL_NETWORK_COST = 200_000_000  # multiply-adds a candidate, below which "auto" chooses otherwise
STACKING_DEVICE = "cuda"  # a core gains nothing from stacking candidates
LARGEST_STACK, LEAST_ROUNDS = 32, 3

Record = dict[str, Any]  # a trial as plain data, with its point in place of its settings


class SettingsSearch:
    """One run of `optimizer`. The `keep` best candidates keep their probabilities.

    Where one network is to be chosen by its loss on few rows, up to `finalists` train again. With
    `spread_folds`, each fold of a candidate is a task of its own, which changes no result.
    """

    def __init__(
        self,
        objective: Objective,
        spaces: Spaces,
        optimizer: Any,
        evaluations: int,
        *,
        keep: int,
        finalists: int,
        seed: int,
        trial_timeout: float | None = None,
        spread_folds: bool = False,
        verbose: int = 0,
    ) -> None:
        evaluations = check_budget("evaluations", evaluations)
        self._evaluations, self._keep, self._seed = evaluations, keep, seed
        self._space, space, self._verbose = SettingsSpace(spaces, seed=seed), names_in(spaces), verbose
        strategy = Strategy(optimizers.resolve(optimizer), self._space, seed, costly=True)
        strategy.width(evaluations)  # refuses a budget or an optimizer that makes no sense
        params = (estimator := objective.estimator).get_params()
        for name in space:
            if name not in params and not any(name.startswith(f"{other}__") for other in space):
                raise unknown_name(f"{type(estimator).__name__} parameter", name, params)
        self._network, self._prefix = final_network(estimator), final_prefix(estimator)
        self._seeds = {
            name: derive_seed(seed, name)
            for name in _unseeded(estimator)
            if name not in space and not name.startswith(tuple(f"{other}__" for other in space))
        }
        by_luck = (
            self._network is not None
            and keep == 1
            and not objective.scorer
            and finalists > 0
            and sum(len(fold.y_valid) for fold in objective.folds) < ENOUGH_VALIDATION_ROWS
        )
        self._finalists = min(finalists, evaluations // CANDIDATES_PER_FINALIST) if by_luck else 0
        objective = replace(objective, estimator=configure(estimator, self._seeds)).prepared(space)
        bounds = self._space.bounds
        samples = bounds[:, 0] + np.random.default_rng(0).random((COST_SAMPLES, len(bounds)))
        step_cost, cost = np.mean(list(map(objective.cost, self._space.decode(samples))), axis=0).tolist()
        self._stack = 0  # how many candidates train together on a GPU
        if objective.stacked is not None and "device" not in {name.split("__")[-1] for name in space}:
            stack = 1 if trial_timeout else _stack_size(strategy, evaluations)
            known = (stack * step_cost, evaluations * cost) if cost < math.inf else (0, 0)
            device = choose_device(objective.estimator.device, *known)
            objective = replace(objective, estimator=configure(objective.estimator, {"device": device}))
            self._stack = stack if stack > 1 and str(device).startswith(STACKING_DEVICE) else 0
        gpus = gpus_for(objective.estimator)
        cost = math.inf if gpus or self._stack or objective.scorer else cost
        if cost < SMALL_NETWORK_COST and not strategy.spec.parameters:
            needs = replace(strategy.needs(evaluations), subject="small networks")
            strategy = replace(strategy, spec=optimizers.choose(strategy.spec, needs))
        by_fold = spread_folds and objective.stacked is None and trial_timeout is None
        self._evaluator = (_FoldEvaluator if by_fold else Evaluator)(
            Objective.score_together if self._stack else Objective.score,
            (Shared(objective),),
            cost,
            strategy.width(evaluations),
            batch=self._stack or None,
            gpus=gpus,
            timeout=trial_timeout,
            signature=repr,
        )
        self.pays_to_spread = self._evaluator.spreads
        self._strategy = replace(
            strategy, serial=not self.pays_to_spread, costly=self.pays_to_spread, batch=self._stack or None
        )

    def plan(self) -> Plan[list[CrossValidatedTrial]]:
        """The trials, in order."""
        records = yield from self._evaluator.place(self._search, self._evaluations, _retry_trials)
        trials = []
        for number, settings in enumerate(self._space.decode(np.array([each["point"] for each in records]))):
            record = records[number]
            refit = self._seeds | self._seeded(settings, number) | record.pop("refit", {})
            record |= {"values": tuple(record["values"]), "state": State(record["state"])}
            trials.append(CrossValidatedTrial(number, settings, refit_settings=refit, **record))
        failures_of(trials).raise_if_all_failed()
        for beaten in best_trials(trials, self._finalists)[self._keep :]:
            beaten.probabilities = None
        return trials

    def _search(self) -> Plan[list[Record]]:
        epochs = getattr(self._network, "epochs", None)
        pruner = RankPruner(int(epochs) if isinstance(epochs, Integral) else RUNG_EPOCHS)
        search, kept = Search.of(self._strategy, self._evaluations), max(self._keep, self._finalists)
        leaders: list[Trial] = []  # best first. Only these keep their probabilities

        def inputs(trials: list[Trial]) -> tuple[Any, ...]:
            to_lead = leaders[-1].value if len(leaders) == kept else math.inf
            return [self._seeded(t.parameters, t.number) for t in trials], to_lead, pruner.thresholds(to_lead)

        def observe(trials: list[Trial]) -> None:
            for trial in trials:
                if self._verbose > (0 if trial.value < (leaders[0].value if leaders else math.inf) else 1):
                    print(_progress(trial, self._evaluations), flush=True)
                if "curves" in trial.details:
                    pruner.add(trial.details["curves"][1].tolist())
            leaders.extend(trial for trial in trials if trial.values)
            leaders.sort(key=lambda trial: trial.value)
            while len(leaders) > kept:
                leaders.pop().details["probabilities"] = None

        yield from Run(search, self._evaluator, inputs, observe).plan()
        if self._finalists and len(leaders) > 1 and all("curves" in trial.details for trial in leaders):
            yield from rerun_best(
                [(self._seeded(trial.parameters, trial.number), trial.details) for trial in leaders],
                lambda candidates: self._evaluator(candidates, -math.inf, {}, counted=False),
                self._prefix,
                self._seed,
            )
        fields = ("point", "values", "fidelity", "seconds", "error")
        return [
            t.details | {name: getattr(t, name) for name in fields} | {"state": str(t.state)}
            for t in search.history
        ]

    def _seeded(self, settings: dict[str, Any], index: int) -> dict[str, Any]:
        """Seeds for the estimators among the settings, and a network's own, so that ensembles differ."""
        inner = (f"{name}__{each}" for name, value in settings.items() for each in _unseeded(value))
        settings = settings | {name: derive_seed(self._seed, name) for name in inner if name not in settings}
        name = f"{self._prefix}random_state"
        if self._network is None or name not in self._seeds:
            return settings
        return settings | {name: (self._seeds[name] + index) % 2**32}


def _unseeded(value: Any) -> list[str]:
    params = value.get_params() if hasattr(value, "get_params") and not isinstance(value, type) else {}
    return [name for name, each in params.items() if name.split("__")[-1] == "random_state" and each is None]


def _stack_size(strategy: Strategy, evaluations: int) -> int:
    """A generation; or for gp, unless its lag is given, as many as leave it a few rounds to learn in."""
    spec = strategy.chosen(evaluations)
    if spec.name != "gp" or spec.parameters.get("lag", -1) >= 0:
        return min(strategy.width(evaluations), LARGEST_STACK)
    return math.ceil(evaluations / max(LEAST_ROUNDS, math.ceil(evaluations / LARGEST_STACK)))


class _FoldEvaluator(Evaluator):
    """Sends out each fold of a candidate on its own, so that a few candidates keep many workers busy."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._objective: Objective = self.data[0].value
        self._of_folds = Evaluator(Objective.score_folds, self.data, gpus=self.gpus)

    def __call__(self, candidates: Any, *arguments: Any, counted: bool = True) -> Plan[Scores]:
        if not all(map(self._objective.fits_fold_by_fold, candidates)):
            return (yield from super().__call__(candidates, *arguments, counted=counted))
        jobs = list(product(candidates, range(len(self._objective.folds))))
        folds = yield from self._of_folds(jobs, counted=False)
        return on_one_thread(self._objective.join_folds, folds, arguments[0])


def _progress(trial: Trial, evaluations: int) -> str:
    outcome = f"score={-trial.value:.4f}" if trial.values else f"failed ({trial.error})"
    settings = ", ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value!r}"
        for name, value in trial.parameters.items()
    )
    return f"[{trial.number + 1}/{evaluations}] {outcome} in {trial.seconds:.2f} s: {settings}"


def _retry_trials(records: list[Record]) -> bool:
    errors = [each["error"] for each in records]
    return worth_retrying(errors, all_failed=all(errors))
