"""A search of an estimator's settings on given folds, in one task or spread over many."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np

from raymeta import optimizers
from raymeta.engine.failures import worth_retrying
from raymeta.engine.plan import Plan, Shared
from raymeta.engine.workers import on_one_thread
from raymeta.errors import UserError, check_budget, check_count, unknown_name
from raymeta.estimators.candidates import configure, final_network, final_prefix, gpus_for
from raymeta.estimators.network_training import ENOUGH_VALIDATION_ROWS
from raymeta.estimators.objective import Objective
from raymeta.estimators.reruns import CANDIDATES_PER_FINALIST, rerun_best
from raymeta.estimators.search_inputs import Metadata, as_spaces, names_in
from raymeta.estimators.trials import CrossValidatedTrial, best_trials, failures_of
from raymeta.networks.devices import choose_device
from raymeta.networks.folds import Fold
from raymeta.search.driver import Search
from raymeta.search.evaluator import Evaluator
from raymeta.search.running import Run
from raymeta.search.samplers.base import Allowed
from raymeta.search.storage import Storage
from raymeta.search.strategy import Strategy
from raymeta.search.trial import Scores, State, Trial
from raymeta.seeds import derive_seed
from raymeta.spaces import SettingsSpace

COST_SAMPLES = 8
GRACE_EPOCHS = 4  # to stop a network sooner saves less than it costs to start one
SMALL_NETWORK_COST = 200_000_000  # multiply-adds a candidate, below which "auto" chooses otherwise
STACKING_DEVICE = "cuda"  # a core gains nothing from stacking candidates
LARGEST_STACK, LEAST_ROUNDS = 32, 3


@dataclass(frozen=True)
class SettingsSearch:
    """What to search, and how. The fields are those of `MetaSearchCV`, which also cuts folds and refits."""

    estimator: Any
    space: Any
    _: KW_ONLY
    evaluations: int
    seed: int
    optimizer: Any = "auto"
    scoring: Any = None
    ensemble: int = 1
    finalists: int = 0
    refit: bool | str | Callable[..., int] = True
    trial_timeout: float | None = None
    allowed: Allowed | None = None
    train_scores: bool = False
    raises: bool = False  # whether a candidate's error ends the search
    verbose: int = 0

    def __post_init__(self) -> None:
        check_count("ensemble", self.ensemble)
        check_count("finalists", self.finalists, least=0)
        if callable(self.refit) and self.ensemble > 1:
            raise UserError("A callable refit chooses one candidate. Leave ensemble at 1.")

    def plan_trials(self, folds: Sequence[Fold]) -> Plan[list[CrossValidatedTrial]]:
        """The trials on these folds, in order. The best `ensemble` keep their probabilities."""
        return on_one_thread(SettingsRun, self, folds, Metadata()).plan()


class SettingsRun:
    """A search on its folds. With `spread_folds`, each fold is a task of its own, which changes no result.

    Attributes
    ----------
    objective : how a candidate is scored.
    pays_to_spread : whether the candidates are worth sending out as tasks. If not, the search is one task.
    """

    def __init__(
        self, request: SettingsSearch, folds: Sequence[Fold], metadata: Metadata, spread_folds: bool = False
    ) -> None:
        self._request, self._evaluations = request, check_budget("evaluations", request.evaluations)
        spaces = as_spaces(request.space, pairs_are_choices=False, seed=request.seed)
        estimator, searched = request.estimator, names_in(spaces)
        objective = Objective.of(estimator, request.scoring, request.refit, searched, folds, metadata)
        self._space = SettingsSpace(spaces, seed=request.seed)
        spec = optimizers.resolve(request.optimizer)
        strategy = Strategy(spec, self._space, request.seed, costly=True, allowed=request.allowed)
        strategy.width(self._evaluations)  # refuses an optimizer that cannot search this
        _check_names(estimator, searched)

        self._network, self._prefix = final_network(estimator), final_prefix(estimator)
        unseeded = [name for name in _unseeded(estimator) if not _is_within(name, searched)]
        self._seeds = {name: derive_seed(request.seed, name) for name in unseeded}
        self._finalists = self._count_finalists(objective)
        self.objective = replace(
            objective,
            estimator=configure(estimator, self._seeds),
            train_scores=request.train_scores,
            raises=request.raises,
        ).prepared(searched)

        stack, cost = self._choose_device(strategy, searched)
        gpus = gpus_for(self.objective.estimator)
        if gpus or stack or self.objective.scorer:
            cost = math.inf
        if cost < SMALL_NETWORK_COST and not spec.parameters:
            needs = replace(strategy.needs(self._evaluations), subject="small networks")
            strategy = replace(strategy, spec=optimizers.choose(spec, needs))
        by_fold = spread_folds and self.objective.stacked is None and request.trial_timeout is None
        self._evaluator = (_FoldEvaluator if by_fold else Evaluator)(
            Objective.score_together if stack else Objective.score,
            (Shared(self.objective),),
            cost,
            strategy.width(self._evaluations),
            batch=stack,
            gpus=gpus,
            timeout=request.trial_timeout,
            signature=repr,
        )
        self.pays_to_spread = self._evaluator.spreads
        self._strategy = replace(
            strategy, serial=not self.pays_to_spread, costly=self.pays_to_spread, batch=stack
        )
        self._search: Search | None = None

    def open(self, storage: Storage | None, about: Mapping[str, Any]) -> Search:
        """The search that `plan` will run, for a caller that stores it or needs it after an interruption.

        Its values are scores, as a user reads them. All else here works with losses.
        """
        self._search = self._new_search(storage, about)
        return self._search

    def plan(self) -> Plan[list[CrossValidatedTrial]]:
        """The trials, in order."""
        plain = yield from self._evaluator.place(self._plan_plain, self._evaluations, _retry_trials)
        trials = self.cross_validated(plain)
        failures_of(trials).raise_if_all_failed()
        return trials

    def cross_validated(self, ended: Sequence[Trial]) -> list[CrossValidatedTrial]:
        """The search's trials as a user reads them, numbered without gaps."""
        trials: list[CrossValidatedTrial] = []
        all_settings = self._space.decode(np.array([trial.point for trial in ended]))
        for trial, settings in zip(ended, all_settings, strict=True):
            details = dict(trial.details)
            refit = self._seeds | self._seeded(settings, trial.number) | details.pop("refit", {})
            fields: dict[str, Any] = {**vars(trial.minimized()), **details}
            fields.update(number=len(trials), parameters=settings, state=State(trial.state), details={})
            trials.append(CrossValidatedTrial(**fields, refit_settings=refit))
        for beaten in best_trials(trials, len(trials))[self._request.ensemble :]:
            beaten.probabilities = None
        return trials

    def _count_finalists(self, objective: Objective) -> int:
        """Where one network is to be chosen by its loss on few rows, the best train again."""
        request = self._request
        if self._network is None or request.ensemble > 1 or objective.scorer or not request.finalists:
            return 0
        if sum(len(fold.y_valid) for fold in objective.folds) >= ENOUGH_VALIDATION_ROWS:
            return 0
        return min(request.finalists, self._evaluations // CANDIDATES_PER_FINALIST)

    def _choose_device(self, strategy: Strategy, searched: list[str]) -> tuple[int | None, float]:
        """Put a network where it trains best. Gives the candidates of a GPU's stack, and the cost of one."""
        objective, bounds = self.objective, self._space.bounds
        samples = bounds[:, 0] + np.random.default_rng(0).random((COST_SAMPLES, len(bounds)))
        step_cost, cost = np.mean(list(map(objective.cost, self._space.decode(samples))), axis=0).tolist()
        if objective.stacked is None or any(name.split("__")[-1] == "device" for name in searched):
            return None, cost
        stack = 1 if self._request.trial_timeout else _stack_size(strategy, self._evaluations)
        work = (stack * step_cost, self._evaluations * cost) if cost < math.inf else (0, 0)
        device = choose_device(objective.estimator.device, *work)
        self.objective = replace(objective, estimator=configure(objective.estimator, {"device": device}))
        return (stack if stack > 1 and str(device).startswith(STACKING_DEVICE) else None), cost

    def _new_search(self, storage: Storage | None, about: Mapping[str, Any]) -> Search:
        """Networks that are judged by their own loss are stopped early if they lag."""
        epochs = None if self.objective.scorer else getattr(self._network, "epochs", None)
        steps = int(epochs) if isinstance(epochs, Integral) and int(epochs) > 0 else None
        # With checks, networks took 60% more epochs for a loss that was 2% lower.
        strategy = replace(self._strategy, trusts_curves=True)
        return Search.of(strategy, self._evaluations, mode="max", steps=steps, storage=storage, about=about)

    def _plan_plain(self) -> Plan[list[Trial]]:
        """The trials as a journal can keep them: their points stand for their settings."""
        search = self._search or self._new_search(None, {})
        kept = max(self._request.ensemble, self._finalists)
        leaders: list[Trial] = []  # best first. Only these keep their probabilities

        def inputs(trials: list[Trial]) -> tuple[Any, ...]:
            to_lead = leaders[-1].value if len(leaders) == kept else math.inf
            limits = max((search.limits(trial).losses for trial in trials), key=len)  # a call takes one set
            # A network that is among the leaders always goes on, since an ensemble may need it.
            thresholds = {
                epoch: max(loss, to_lead) for epoch, loss in limits.items() if epoch >= GRACE_EPOCHS
            }
            return [self._seeded(t.parameters, t.number) for t in trials], to_lead, thresholds

        def observe(scored: list[Trial]) -> None:
            trials = [trial.minimized() for trial in scored]
            lowest = leaders[0].value if leaders else math.inf
            for trial in trials:
                if self._request.verbose > (0 if trial.value < lowest else 1):
                    print(_progress(trial, self._evaluations), flush=True)
            leaders.extend(trial for trial in trials if trial.values)
            leaders.sort(key=lambda trial: trial.value)
            while len(leaders) > kept:
                leaders.pop().details["probabilities"] = None

        yield from Run(search, self._evaluator, inputs, observe, negate=True).plan()
        if self._finalists and len(leaders) > 1 and all("curves" in trial.details for trial in leaders):
            yield from rerun_best(
                [(self._seeded(trial.parameters, trial.number), trial.details) for trial in leaders],
                lambda candidates: self._evaluator(candidates, -math.inf, {}, counted=False),
                self._prefix,
                self._request.seed,
            )
        return [replace(trial.minimized(), parameters=None) for trial in search.history.ended()]

    def _seeded(self, settings: dict[str, Any], index: int) -> dict[str, Any]:
        """Seeds for the estimators among the settings, and a network's own, so that ensembles differ."""
        inner = (f"{name}__{each}" for name, value in settings.items() for each in _unseeded(value))
        seed = self._request.seed
        settings = settings | {name: derive_seed(seed, name) for name in inner if name not in settings}
        name = f"{self._prefix}random_state"
        if self._network is None or name not in self._seeds:
            return settings
        return settings | {name: (self._seeds[name] + index) % 2**32}


def _is_within(name: str, searched: list[str]) -> bool:
    """Whether the parameter is searched, or belongs to an estimator that is."""
    return any(name == other or name.startswith(f"{other}__") for other in searched)


def _check_names(estimator: Any, searched: list[str]) -> None:
    parameters = estimator.get_params()
    for name in searched:
        if name not in parameters and not any(name.startswith(f"{other}__") for other in searched):
            raise unknown_name(f"{type(estimator).__name__} parameter", name, parameters)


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


def _retry_trials(trials: list[Trial]) -> bool:
    errors = [trial.error for trial in trials]
    return worth_retrying(errors, all_failed=all(errors))
