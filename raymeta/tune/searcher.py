"""Any sampler or optimizer as a Ray Tune searcher."""

import math
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ray import cloudpickle
from ray.tune.search import ConcurrencyLimiter, Searcher

from raymeta import optimizers
from raymeta.engine.ray_internals import TuneController, flattened
from raymeta.errors import UserError, check_count
from raymeta.optimizers import OptimizerLike
from raymeta.search.log import Log
from raymeta.search.strategy import Strategy
from raymeta.search.trial import State, Trial
from raymeta.seeds import seed_from
from raymeta.tune.experiment import Experiment
from raymeta.tune.space import TuneSpace, space_fingerprint

DEFAULT_METRIC = "_metric"  # Tune's name for a number that a trainable returns bare
FIDELITY = "training_iteration"
FIRST_ROUND = 100  # evaluations, when only a time limit or a stopper ends the experiment
MOST_PENDING = 1000  # MetaSearch itself offers no more trials than can run

Config = Mapping[Any, Any]


class MetaSearch(Searcher):
    """A Tune `search_alg`: a model of the results so far, or any population optimizer.

    Parameters
    ----------
    optimizer : str or Optimizer subclass, default="auto"
        A name such as "gp", "gmvo", "de:population=20" or "module:Class". "auto" is "gp" for up to 1,000
        trials, and a population method beyond.
    evaluations : int, optional
        The budget. By default it is `num_samples`. If you give it, set `num_samples=-1`, since Tune stops at
        whichever is lower. With neither, the search goes on until Tune stops it.
    seed : int or None, default=0
        None draws fresh entropy.
    asynchronous : bool, optional
        Whether to go on without waiting for slow trials. If not, the seed fixes the trials whatever the order
        in which they end. By default "auto", "gp" and "tpe" go on, and the others wait.
    metric : str or list of str, optional
        By default that of `TuneConfig`. "valid/loss" names a nested metric. A list gives several objectives.
    mode : str or list of str, optional
        "min" or "max", for each metric. By default that of `TuneConfig`.
    constraints : list of str, optional
        The names of reported metrics that must be at most zero.
    points_to_evaluate : list of dict, optional
        Configs to try first, nested or as `{"net/depth": 2}`. A setting that is left out is drawn at random.
    evaluated_rewards : list, optional
        The known results of those configs, which are then not run again.
    **parameters
        The optimizer's own, such as `population`.

    Examples
    --------
    >>> from ray import tune
    >>> searcher = MetaSearch(metric="loss", mode="min")
    >>> searcher.set_search_properties(None, None, {"x": tune.randint(0, 9)}, num_samples=9)
    True
    >>> sorted(searcher.suggest(str(trial))["x"] for trial in range(9))
    [0, 1, 2, 3, 4, 5, 6, 7, 8]
    """

    def __init__(
        self,
        optimizer: OptimizerLike = "auto",
        *,
        evaluations: int | None = None,
        seed: int | None = 0,
        asynchronous: bool | None = None,
        metric: str | Sequence[str] | None = None,
        mode: str | Sequence[str] | None = None,
        constraints: str | Sequence[str] = (),
        points_to_evaluate: Sequence[Config] | None = None,
        evaluated_rewards: Sequence[Any] | None = None,
        **parameters: Any,
    ) -> None:
        super().__init__()
        self._metric, self._mode = _checked_objectives(metric, mode)
        if evaluations is not None:
            check_count("evaluations", evaluations)
        self._spec, self._seed = optimizers.resolve(optimizer, **parameters), seed_from(seed)
        self._evaluations, self._asynchronous = evaluations, asynchronous
        self._constraints = _listed(constraints)
        self._concurrency = math.inf
        self._reported: dict[str, Any] = {}  # the fidelity at which each running trial was last let go on
        self._known: list[tuple[Config, Any, bool, int | None]] = []  # until there is a space
        self._starts = (
            [points_to_evaluate] if isinstance(points_to_evaluate, Mapping) else points_to_evaluate or []
        )
        # Tune starts a searcher's trials one by one, unless it finds a limiter along the attributes
        # named `searcher`. It saves and restores the last in that chain.
        self._store = _Store()
        self.searcher = ConcurrencyLimiter(self._store, max_concurrent=MOST_PENDING)
        if evaluated_rewards is not None:
            if len(evaluated_rewards) != len(self._starts):
                raise UserError("evaluated_rewards needs one entry for each of points_to_evaluate.")
            pairs, self._starts = zip(self._starts, evaluated_rewards, strict=True), []
            for config, reward in pairs:
                if reward is None:
                    self._starts.append(config)
                else:
                    self.add_evaluated_point(config, reward)

    def set_search_properties(self, metric: str | None, mode: str | None, config: dict, **spec: Any) -> bool:
        if (self._mode or mode) is None:
            raise UserError("MetaSearch needs a metric and a mode. Set them in TuneConfig or in MetaSearch.")
        self._metric, self._mode = _checked_objectives(
            self._metric or metric or DEFAULT_METRIC, self._mode or mode
        )
        samples = spec.get("num_samples", -1)
        endless = self._evaluations is None and samples in (-1, sys.maxsize)
        budget = self._evaluations or (FIRST_ROUND if endless else samples)
        if samples == 1 < budget:
            warnings.warn(
                f"num_samples is 1, its default, so Tune will run 1 of the {budget} evaluations. "
                "Set num_samples=-1 in TuneConfig.",
                stacklevel=2,
            )
        earlier = self._store.experiment
        if (
            earlier is None
            or not earlier.issued
            or space_fingerprint(config) != space_fingerprint(earlier.space.param_space)
        ):
            self._store.experiment = self._new_experiment(config, budget, endless, earlier)
            return True
        # A searcher that has run before, or was restored by hand, goes on with a further round.
        earlier.strategy = replace(earlier.strategy, spec=self._spec, asynchronous=self._asynchronous)
        earlier.endless, self._store.restored = endless, True
        more = budget - earlier.issued if self._evaluations else budget
        if more > 0 and (self._evaluations is None or more > earlier.driver.left):
            earlier.extend(more)
        return True

    def set_max_concurrency(self, max_concurrent: int) -> bool:
        # Counted here, since a limiter would wait for ever for trials that a restore has dropped.
        self._concurrency = max_concurrent
        return True

    def suggest(self, trial_id: str) -> Any:
        experiment, controller = self._experiment(), TuneController.calling()
        if controller is not None:
            controller.keep_idle_actors()
            if self._store.restored:
                self._settle_with(controller)
        self._store.restored = False
        if len(experiment.awaited) >= self._concurrency or (controller is not None and controller.is_full()):
            return None
        if (trial := experiment.ask(trial_id)) is None:
            return Searcher.FINISHED if experiment.done else None
        return experiment.space.config(trial.parameters, constants=False)

    def on_trial_result(self, trial_id: str, result: dict) -> None:
        if (fidelity := result.get(FIDELITY)) is not None and trial_id in self._experiment().awaited:
            self._reported[trial_id] = fidelity
            self._experiment().reach(fidelity)

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        # Tune may report an id twice, or one that it made up itself.
        if (trial := self._experiment().awaited.pop(trial_id, None)) is not None:
            self._enter(trial, None if error else result)
            # Tune shows a searcher no result at which it stops a trial.
            was_let_go_on = self._reported.pop(trial_id, math.nan) == trial.fidelity
            self._experiment().tell(
                trial, ended_itself=was_let_go_on and TuneController.calling() is not None
            )

    def add_evaluated_point(
        self,
        parameters: Config,
        value: Any,
        error: bool = False,
        pruned: bool = False,
        intermediate_values: list[float] | None = None,
    ) -> None:
        """Learn of a config's result from elsewhere. With several objectives, `value` is a list."""
        known = parameters, None if error else value, pruned, len(intermediate_values or ()) or None
        if (experiment := self._store.experiment) is None:
            self._known.append(known)
        else:
            experiment.driver.add(self._known_trial(experiment.space, *known))

    def front(self, results: Iterable[Any]) -> list[Any]:
        """The feasible results of `Tuner.fit` that no other dominates, in order of the first metric."""
        if self._metric is None or self._mode is None:
            raise UserError("front needs the metric and the mode. Give them to MetaSearch.")
        results = list(results)
        log = Log.of(
            self._enter(Trial(n, None), None if r.error else r.metrics) for n, r in enumerate(results)
        )
        return [results[trial.number] for trial in log.front()] if results else []

    def save(self, checkpoint_path: str) -> None:
        self._store.save(checkpoint_path)

    def restore(self, checkpoint_path: str) -> None:
        self._store.restore(checkpoint_path)

    def get_state(self) -> dict:
        # `Tuner.restore` without a param_space never calls `set_search_properties`.
        return {"metric": self._metric, "mode": self._mode}

    def set_state(self, state: dict) -> None:
        self._metric, self._mode = state["metric"], state["mode"]

    def _experiment(self) -> Experiment:
        if self._store.experiment is None:
            raise UserError("MetaSearch has nothing to search. Give the Tuner a param_space.")
        return self._store.experiment

    def _new_experiment(
        self, config: Config, budget: int, endless: bool, earlier: Experiment | None
    ) -> Experiment:
        space = TuneSpace(config, seed=self._seed)
        outside = [self._known_trial(space, *each) for each in self._known]
        outside += earlier.results_within(space) if earlier else []
        self._known = []
        objectives, constrained = len(_listed(self._metric)), bool(self._constraints)
        strategy = Strategy(
            self._spec, space, self._seed, objectives, constrained, self._asynchronous, costly=True
        )
        starts = [] if earlier and earlier.issued else space.starts(self._starts)[:budget]
        return Experiment(strategy, space, budget, [*outside, *starts], endless)

    def _known_trial(
        self, space: TuneSpace, config: Config, value: Any, pruned: bool, fidelity: Any
    ) -> Trial:
        metrics = _listed(self._metric)
        if value is not None and not isinstance(value, Mapping):
            values = list(value) if isinstance(value, Iterable) else [value]
            if len(values) != len(metrics):
                raise UserError(f"A known result needs one number for each of {metrics}, not {value!r}.")
            value = dict(zip(metrics, values, strict=True))
        if value is not None and (missing := [name for name in self._constraints if name not in value]):
            raise UserError(f"A known result must be a dict of metrics that holds the constraints {missing}.")
        trial = self._enter(space.known(config), value)
        if pruned and trial.values:
            trial.state, trial.fidelity = State.PRUNED, fidelity
        return trial

    def _enter(self, trial: Trial, result: Mapping[str, Any] | None) -> Trial:
        if not result:
            return trial.fail()
        trial.fidelity, trial.seconds = result.get(FIDELITY), result.get("time_total_s", 0.0)
        objectives = zip(_listed(self._metric), _listed(self._mode), strict=True)
        values = [loss_of(result, metric, mode) for metric, mode in objectives]
        return trial.finish(*values, constraints=[loss_of(result, name, "min") for name in self._constraints])

    def _settle_with(self, controller: TuneController) -> None:
        """Stop waiting for restored trials that Tune will never report.

        It skips them under `resume_unfinished=False`, and a kill can leave its state out of step with ours.
        """
        experiment, trials = self._experiment(), controller.trials()
        for trial_id in list(experiment.awaited):
            trial = trials.get(trial_id)
            if trial is None:
                experiment.take_back(trial_id)
            elif trial.is_finished():
                self.on_trial_complete(trial_id, trial.last_result, error=trial.status == "ERROR")


class _Store(Searcher):
    """The end of the chain of searchers, which is what Tune saves and restores."""

    def __init__(self) -> None:
        super().__init__()
        self.experiment: Experiment | None = None
        self.restored = False

    def set_max_concurrency(self, max_concurrent: int) -> bool:
        return True

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).write_bytes(cloudpickle.dumps(self.experiment))

    def restore(self, checkpoint_path: str) -> None:
        saved, present = cloudpickle.loads(Path(checkpoint_path).read_bytes()), self.experiment
        if (
            saved
            and present
            and space_fingerprint(saved.space.param_space) != space_fingerprint(present.space.param_space)
        ):
            raise UserError(
                "MetaSearch cannot be restored into another param_space. To carry its results over, "
                "restore a new MetaSearch and give that to a new Tuner."
            )
        self.experiment, self.restored = saved, True


def loss_of(result: Mapping[str, Any], metric: str, mode: str) -> float:
    """A result's metric, signed so that lower is better; NaN if it is missing or no number."""
    try:
        return float((result if metric in result else flattened(result))[metric]) * (
            1 if mode == "min" else -1
        )
    except (KeyError, TypeError, ValueError):
        return math.nan


def _listed(names: Any) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _checked_objectives(metric: Any, mode: Any) -> tuple[Any, Any]:
    """Names as Tune takes them: one as it is, several as a list. One mode serves for all the metrics."""
    metrics, modes = (list(each) if isinstance(each, list | tuple) else [each] for each in (metric, mode))
    modes *= len(metrics) if len(modes) == 1 else 1
    is_valid = all(isinstance(each, str) for each in metrics) or metric is None
    if not (
        is_valid
        and len(modes) == len(metrics) > 0
        and (mode is None or all(m in ("min", "max") for m in modes))
    ):
        raise UserError(
            f"MetaSearch needs the mode 'min' or 'max' for each metric, not {metric!r} and {mode!r}."
        )
    return (metrics[0], modes[0]) if len(metrics) == 1 else (metrics, mode and modes)
