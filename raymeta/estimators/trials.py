"""A search of an estimator's settings, and its record."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Number
from typing import Any

import numpy as np
from scipy.stats import rankdata

from raymeta import optimizers
from raymeta.engine.failures import Failures
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.engine.search import scaled_population, search
from raymeta.errors import unknown_name
from raymeta.estimators.candidates import Objective, final_step, score_candidate
from raymeta.estimators.network_classifier import NetworkClassifier
from raymeta.estimators.network_settings import gpus_of
from raymeta.networks.folds import Fold
from raymeta.seeds import derive_seed
from raymeta.spaces import Real, SettingsSpace

TAIL = 1e-4  # the share of a distribution cut from each end, which may be infinite
_HIDDEN_LAYER_SETTINGS = ("width", "taper", "activation", "dropout")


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


@dataclass(frozen=True)
class _Quantiles(Real):
    """A frozen SciPy distribution, searched through its quantile function."""

    distribution: Any = None

    def decode(self, units: np.ndarray) -> list[Any]:
        values = self.distribution.ppf(super().decode(units))
        return values.astype(int if hasattr(self.distribution, "pmf") else float).tolist()


def _dimension(values: Any) -> Any:
    if hasattr(values, "ppf"):
        return _Quantiles(TAIL, 1 - TAIL, distribution=values)
    if isinstance(values, range | np.ndarray):
        return np.asarray(values).tolist()
    return values


class SettingsSearch:
    """Each new candidate is one task. The `keep` best so far set the bar for later generations."""

    def __init__(self, objective: Objective, space: Mapping[str, Any], *, keep: int, seed: int) -> None:
        self._objective, self._keep, self._seed = Shared(objective), keep, seed
        self._space = SettingsSpace({name: _dimension(values) for name, values in space.items()}, seed=seed)
        params = objective.estimator.get_params()
        for name in space:
            if name not in params and not any(name.startswith(f"{other}__") for other in space):
                raise unknown_name(f"{type(objective.estimator).__name__} parameter", name, params)
        unseeded = [
            name for name in params if name.split("__")[-1] == "random_state" and params[name] is None
        ]
        replaced = tuple(f"{name}__" for name in space)
        self._seeds = {name: derive_seed(seed, name) for name in unseeded if not name.startswith(replaced)}
        self._network = (
            network if isinstance(network := final_step(objective.estimator), NetworkClassifier) else None
        )
        self._prefix = next((f"{name}__" for name, value in params.items() if value is self._network), "")
        self._known: dict[Hashable, Trial] = {}

    def plan(
        self, optimizer: Any, evaluations: int, make_folds: Callable[..., list[Fold]], *data: Any
    ) -> Plan[list[Trial]]:
        """One Trial for each evaluation, in order."""
        searcher = optimizers.create(
            optimizer,
            self._space.bounds,
            evaluations=evaluations,
            seed=self._seed,
            default_population=scaled_population(evaluations),
        )
        trials: list[Trial] = []

        def evaluate(points: np.ndarray) -> Plan[list[float]]:
            generation = yield from self._generation(self._space.decode(points), make_folds, data)
            trials.extend(generation)
            return [trial.loss for trial in generation]

        yield from search(searcher, evaluate)
        failures_of(trials).raise_if_all_failed()
        return trials

    def _generation(
        self, candidates: list[dict[str, Any]], make_folds: Callable[..., list[Fold]], data: tuple[Any, ...]
    ) -> Plan[list[Trial]]:
        keys = [self._identity(settings) for settings in candidates]
        new: dict[Hashable, dict[str, Any]] = {}
        for key, settings in zip(keys, candidates, strict=True):
            if key not in self._known:
                new.setdefault(key, settings)
        kept = best_trials(self._known.values(), self._keep)
        bar = kept[-1].loss if len(kept) == self._keep else math.inf
        gpus = gpus_of(self._network) if self._network else 0
        results = yield from gather(
            call(
                score_candidate,
                self._objective,
                self._seeds | s,
                bar,
                make_folds,
                *data,
                gpus=gpus,
                signature=repr(s),
            )
            for s in new.values()
        )
        for (key, settings), result in zip(new.items(), results, strict=True):
            self._known[key] = Trial(settings, self._seeds | settings | result.pop("refit", {}), **result)
            kept.append(self._known[key])
        for trial in set(kept) - set(best_trials(kept, self._keep)):
            trial.probabilities = None
        return [self._known[key] for key in keys]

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
