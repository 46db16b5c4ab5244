"""Any optimizer as a Ray Tune searcher."""

import inspect
import math
import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import ray
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment import Trial
from ray.tune.result import DEFAULT_METRIC
from ray.tune.search import ConcurrencyLimiter, Searcher
from ray.tune.utils import flatten_dict

from raymeta import optimizers
from raymeta.errors import UserError
from raymeta.optimizers import OptimizerLike
from raymeta.seeds import seed_from
from raymeta.tune.generations import Generations

DEFAULT_OPTIMIZER = "pso"  # ranks highest at 100 trials among those that propose whole generations
FIRST_ROUND = 100  # evaluations, when only a time limit or a stopper ends the experiment


class MetaSearch(Searcher):
    """A Tune `search_alg` that proposes what `raymeta.minimize` would with the same seed.

    Parameters
    ----------
    optimizer : a name such as "gmvo" or "de:population=20", or a subclass of `raymeta.Optimizer`.
    evaluations : the budget; by default `num_samples`. If that is -1 too, the search runs in rounds of
        doubling length, each from the best point so far, until Tune stops it.
    seed : fixes the candidates, whatever the order in which trials end; None draws fresh entropy.
    metric, mode : by default those of `TuneConfig`.
    points_to_evaluate : configs to try first. A setting that one leaves out is drawn at random.
    **parameters : go to the optimizer.
    """

    def __init__(
        self,
        optimizer: OptimizerLike = DEFAULT_OPTIMIZER,
        *,
        evaluations: int | None = None,
        seed: int | None = 0,
        metric: str | None = None,
        mode: str | None = None,
        points_to_evaluate: Sequence[Mapping[Any, Any]] | None = None,
        **parameters: Any,
    ) -> None:
        if not isinstance(metric, str | None) or mode not in (None, "min", "max"):
            raise UserError(
                f"MetaSearch takes one metric and the mode 'min' or 'max', not {metric!r}, {mode!r}."
            )
        super().__init__(metric=metric, mode=mode)
        starts = [points_to_evaluate] if isinstance(points_to_evaluate, Mapping) else points_to_evaluate or []
        self._evaluations = evaluations
        self._generations = Generations(optimizers.resolve(optimizer, **parameters), starts, seed_from(seed))
        self._concurrency = math.inf
        # Tune starts a searcher's trials one by one, unless it finds a limiter along the attributes
        # named `searcher`. It saves and restores the last in that chain.
        self.searcher = ConcurrencyLimiter(self._generations, max_concurrent=1)

    def set_search_properties(self, metric: str | None, mode: str | None, config: dict, **spec: Any) -> bool:
        self._mode = self._mode or mode
        self._metric = self._metric or metric or DEFAULT_METRIC
        if self._mode is None:
            raise UserError("MetaSearch needs a metric and a mode. Set them in TuneConfig or in MetaSearch.")
        self._set_budget(spec.get("num_samples", -1))
        self._generations.use(config)
        cores = ray.cluster_resources().get("CPU", 1) if ray.is_initialized() else os.cpu_count() or 1
        self.searcher.max_concurrent = max(int(cores), self._generations.population)
        return True

    def set_max_concurrency(self, max_concurrent: int) -> bool:
        # Counted here, since a limiter would wait for ever for trials that a restore has dropped.
        self._concurrency = max_concurrent
        return True

    def suggest(self, trial_id: str) -> Any:
        if self._generations.restored:
            self._generations.restored = False
            self._settle_with(_trials_of_caller())
        if len(self._generations.history.awaited) >= self._concurrency:
            return None
        return self._generations.suggest(trial_id)

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        self._generations.record(trial_id, math.nan if error else loss_of(result, self.metric, self.mode))

    def save(self, checkpoint_path: str) -> None:
        self._generations.save(checkpoint_path)

    def restore(self, checkpoint_path: str) -> None:
        self._generations.restore(checkpoint_path)

    def get_state(self) -> dict:
        # `Tuner.restore` without a param_space never calls `set_search_properties`.
        return {"metric": self._metric, "mode": self._mode, "param_space": self._generations.param_space}

    def set_state(self, state: dict) -> None:
        self._metric, self._mode = state["metric"], state["mode"]
        self._generations.param_space = self._generations.param_space or state["param_space"]

    def _set_budget(self, samples: int) -> None:
        history = self._generations.history
        unlimited = samples in (-1, sys.maxsize)
        if self._evaluations is None:
            # A searcher that has run before, or was restored by hand, goes on with a further round.
            earlier = history.budgets if history.told else []
            history.budgets, history.endless = [*earlier, FIRST_ROUND if unlimited else samples], unlimited
            return
        history.budgets = [self._evaluations]
        if samples == 1 < self._evaluations:
            warnings.warn(
                f"num_samples is 1, its default, so Tune will run 1 of the {self._evaluations} evaluations. "
                "Set num_samples=-1 in TuneConfig.",
                stacklevel=2,
            )

    def _settle_with(self, trials: Mapping[str, Trial] | None) -> None:
        """Stop waiting for restored trials that Tune will never report.

        It skips them under `resume_unfinished=False`, and a kill can leave its state out of step with ours.
        """
        if trials is None:
            return
        for trial_id in list(self._generations.history.awaited):
            trial = trials.get(trial_id)
            if trial is None:
                self._generations.take_back(trial_id)
            elif trial.is_finished():
                self.on_trial_complete(trial_id, trial.last_result, error=trial.status == Trial.ERROR)


def loss_of(result: Mapping[str, Any] | None, metric: str, mode: str) -> float:
    """A result's metric, signed so that lower is better; NaN if it is missing or no number."""
    if result and metric not in result:
        result = flatten_dict(dict(result))
    try:
        return float((result or {})[metric]) * (1 if mode == "min" else -1)
    except (KeyError, TypeError, ValueError):
        return math.nan


def _trials_of_caller() -> dict[str, Trial] | None:
    """The trials of the experiment that is calling, which Tune offers a searcher no way to ask for."""
    frame = inspect.currentframe()
    while frame is not None:
        if isinstance(controller := frame.f_locals.get("self"), TuneController):
            return {trial.trial_id: trial for trial in controller.get_trials()}
        frame = frame.f_back
    return None
