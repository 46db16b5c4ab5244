"""Any sampler or optimizer as a Ray Tune searcher."""

import logging
import math
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray.tune.search import Searcher

from raymeta import optimizers
from raymeta.errors import UserError, check_count, listing
from raymeta.optimizers import OptimizerLike
from raymeta.search.log import Log
from raymeta.search.samplers.base import Allowed
from raymeta.search.trial import Trial
from raymeta.seeds import seed_from
from raymeta.spaces.nesting import name_of
from raymeta.tune.experiment import Experiment, Method
from raymeta.tune.folder import is_experiment, read_folder
from raymeta.tune.objectives import DEFAULT_METRIC, SCOPES, Objectives, as_tune_takes, listed
from raymeta.tune.param_space import HIDDEN_DISTRIBUTION, Config, ParamSpace
from raymeta.tune.pending import allow_pending, pending_trials
from raymeta.tune.saved import SavedExperiment
from raymeta.tune.scheduler import MetaScheduler
from raymeta.tune.warm_start import KnownResult, WarmStart, within

logger = logging.getLogger(__name__)

NO_LIMIT = (-1, sys.maxsize)  # as `num_samples`
PICKLE_MARK = b"\x80"  # a pickle's first byte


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
        in which they end. By default "auto", "gp" and "tpe" go on, and the others wait until a scheduler
        is seen to pause trials.
    metric : str or list of str, optional
        By default that of `TuneConfig`. "valid/loss" names a nested metric. A list gives several objectives.
    mode : str or list of str, optional
        "min" or "max", for each metric. By default that of `TuneConfig`.
    constraints : list of str, optional
        The names of reported metrics that must be at most zero.
    scope : {"last", "best"}, default="last"
        Which of a trial's reports counts. "best" suits a training whose best checkpoint is kept.
    allowed : callable, optional
        Takes a config. Those for which it is false are never run, and cost none of the budget.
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
        scope: str = "last",
        allowed: Allowed | None = None,
        points_to_evaluate: Sequence[Config] | None = None,
        evaluated_rewards: Sequence[Any] | None = None,
        **parameters: Any,
    ) -> None:
        super().__init__()
        self._metric, self._mode = as_tune_takes(metric, mode)
        if scope not in SCOPES:
            raise UserError(f"scope is 'last' or 'best', not {scope!r}.")
        if not (allowed is None or callable(allowed)):
            raise UserError(f"allowed must be a function that takes a config, not {allowed!r}.")
        self._constraints, self._scope = listed(constraints), scope
        self._evaluations = None if evaluations is None else check_count("evaluations", evaluations)
        spec = optimizers.resolve(optimizer, **parameters)
        self._method = Method(spec, seed_from(seed), asynchronous, allowed)
        self._warm_start = WarmStart.of(points_to_evaluate, evaluated_rewards)
        self._arguments: dict[str, Any] = {
            "optimizer": optimizer,
            "evaluations": evaluations,
            "seed": self._method.seed,
            "asynchronous": asynchronous,
            "metric": metric,
            "mode": mode,
            "constraints": self._constraints,
            "scope": scope,
            "allowed": allowed,
            **parameters,
        }
        self._experiment: Experiment | None = None
        self._concurrency: int | None = None
        self._refusal: UserError | None = None  # of the last restore
        self._has_seen_config = False
        self._unset_pending: Callable[[], object] = lambda: None

    # What Tune calls

    def set_search_properties(self, metric: str | None, mode: str | None, config: dict, **spec: Any) -> bool:
        self._take_metric(metric, mode)
        budget = self._budget(spec.get("num_samples", -1))
        self._experiment, self._refusal = self._next_experiment(ParamSpace(config), budget), None
        self._unset_pending()
        if ray.is_initialized():
            count = self._concurrency or pending_trials(budget, waits=self._experiment.waits)
            self._unset_pending = allow_pending(count, self)
        return True

    def set_max_concurrency(self, max_concurrent: int) -> bool:
        # Counted here, since a limiter would wait for ever for trials that a restore has dropped.
        self._concurrency = max_concurrent
        return True

    def suggest(self, trial_id: str) -> Any:
        self._unset_pending()
        experiment = self._running()
        if experiment.param_space.lacks_objects:
            raise UserError("The choices of this search hold objects. Give its param_space to Tuner.restore.")
        trial = experiment.ask(trial_id, self._concurrency or math.inf)
        if trial is not None:
            return trial.parameters
        return Searcher.FINISHED if experiment.done else None

    def on_trial_result(self, trial_id: str, result: dict) -> None:
        self.report(trial_id, result)

    def report(self, trial_id: str, result: dict) -> bool:
        """Learn of a result, and say whether its trial should go on. The `scheduler` calls this first."""
        if not self._running().awaits(trial_id):
            return True
        self._check_config(result)
        return self._running().report(trial_id, result)

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        if not self._running().awaits(trial_id):
            return
        if error:
            self._warn_of_hidden()
            self._running().fail(trial_id)
        else:
            self._check_config(result)
            self._running().complete(trial_id, result)

    def on_pause(self, trial_id: str) -> None:
        """`HyperBandForBOHB` calls this. A paused trial leaves room for another."""
        if self._running().awaits(trial_id):
            self._running().pause(trial_id)

    def on_unpause(self, trial_id: str) -> None:
        if self._running().awaits(trial_id):
            self._running().unpause(trial_id)

    # What users call

    def scheduler(self, steps: int) -> MetaScheduler:
        """A Tune `scheduler` with which this searcher learns from the curves, and stops poor trials early.

        Parameters
        ----------
        steps : int
            How often a whole trial reports, such as its epochs. No trial runs longer.

        Returns
        -------
        MetaScheduler
            For the `TuneConfig` whose `search_alg` is this searcher. It needs no checkpoints.
        """
        self._method = replace(self._method, steps=check_count("steps", steps))
        return MetaScheduler(self)

    def add_evaluated_point(
        self,
        parameters: Config,
        value: Any,
        error: bool = False,
        pruned: bool = False,
        intermediate_values: list[float] | None = None,
    ) -> None:
        """Learn of a config's result from elsewhere. With several objectives, `value` is a list."""
        steps = len(intermediate_values) if intermediate_values else None
        known = KnownResult(parameters, None if error else value, pruned, steps)
        experiment = self._experiment
        if experiment is None:
            self._warm_start.known.append(known)
        else:
            experiment.add(*known.placed(experiment.param_space, experiment.objectives))

    @property
    def history(self) -> list[Trial]:
        """The trials that have ended, as the search learnt of them."""
        return [] if self._experiment is None else self._experiment.ended()

    def front(self, results: Iterable[Any]) -> list[Any]:
        """The feasible results of `Tuner.fit` that no other dominates, in order of the first metric."""
        if self._metric is None or self._mode is None:
            raise UserError("front needs the metric and the mode. Give them to MetaSearch.")
        objectives = self._objectives()
        results = [each for each in results if each.metrics and not each.error]
        log = Log.of(
            objectives.read(result.metrics).enter(Trial(number, None, mode=objectives.mode))
            for number, result in enumerate(results)
        )
        return [results[trial.number] for trial in log.front()] if results else []

    # Saving and restoring

    def save(self, checkpoint_path: str) -> None:
        self._unset_pending()
        if self._experiment is not None:
            Path(checkpoint_path).write_text(self._experiment.saved().to_json())

    def restore(self, checkpoint_path: str) -> None:
        self._refusal = None
        try:
            self._restore(Path(checkpoint_path))
        except UserError as error:
            self._refusal = error  # Tune would only log it, and start the experiment again
            raise

    def __getstate__(self) -> dict[str, Any]:
        """A Tuner pickles its searcher. That pickle must name nothing that a later release may move."""
        return {
            "arguments": self._arguments,
            "warm_start": self._warm_start.to_builtins(),
            "concurrency": self._concurrency,
            "steps": self._method.steps,
            "experiment": None if self._experiment is None else self._experiment.saved().to_json(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        MetaSearch.__init__(self, **state["arguments"])
        self._warm_start = WarmStart.from_builtins(state["warm_start"])
        self._concurrency = state["concurrency"]
        self._method = replace(self._method, steps=state["steps"])
        if state["experiment"] is not None:
            self._adopt(SavedExperiment.from_json(state["experiment"], "The pickled searcher"))

    def _restore(self, file: Path) -> None:
        content = file.read_bytes()
        if not content.startswith(PICKLE_MARK):
            self._adopt(SavedExperiment.from_json(content, file))
        elif self._experiment is None and is_experiment(file.parent):
            ended = [trial for trial in read_folder(file.parent).trials if trial.has_ended]
            self._warm_start = WarmStart(known=self._warm_start.known, from_folder=ended)
        else:
            raise UserError(
                f"{file} is a pickle, of raymeta 0.5.0 or earlier or of another searcher. To go on from its "
                "results, call restore_from_dir on a new MetaSearch, with the experiment's folder."
            )

    def _adopt(self, saved: SavedExperiment) -> None:
        param_space = saved.read_param_space()
        if self._experiment is not None:
            if not self._experiment.param_space.searches_as(param_space):
                raise UserError(
                    "MetaSearch cannot be restored into another param_space. To carry its results over, "
                    "restore a new MetaSearch and give that to a new Tuner."
                )
            param_space = self._experiment.param_space  # which holds the objects that JSON cannot
        self._experiment = Experiment.restored(saved, self._method, param_space)
        # `Tuner.restore` without a param_space never calls `set_search_properties`.
        objectives = self._experiment.objectives
        self._metric, self._mode = as_tune_takes(objectives.metrics, objectives.modes)

    # Starting

    def _take_metric(self, metric: str | None, mode: str | None) -> None:
        """The searcher's own, else the Tuner's, else those of the experiment that it has restored."""
        metric = self._arguments["metric"] or metric or self._metric or DEFAULT_METRIC
        mode = self._arguments["mode"] or mode or self._mode
        if mode is None:
            raise UserError("MetaSearch needs a metric and a mode. Set them in TuneConfig or in MetaSearch.")
        self._metric, self._mode = as_tune_takes(metric, mode)
        earlier = self._experiment
        if earlier is not None and earlier.ended() and earlier.objectives != self._objectives():
            raise UserError(
                f"MetaSearch holds results for {earlier.objectives}, which must not be mixed with those for "
                f"{self._objectives()}. Give it the same, or use a new MetaSearch."
            )

    def _budget(self, num_samples: int) -> int | None:
        if self._evaluations is None:
            return None if num_samples in NO_LIMIT else num_samples
        if num_samples == 1 < self._evaluations:
            warnings.warn(
                f"num_samples is 1, its default, so Tune will run 1 of the {self._evaluations} evaluations. "
                "Set num_samples=-1 in TuneConfig.",
                stacklevel=3,
            )
        return self._evaluations

    def _next_experiment(self, param_space: ParamSpace, budget: int | None) -> Experiment:
        """A searcher that has run before, or was restored by hand, goes on from its results."""
        earlier, method, objectives = self._experiment, self._method, self._objectives()
        has_begun = earlier is not None and earlier.has_begun
        is_same = earlier is not None and earlier.steps == method.steps
        if earlier is not None and has_begun and is_same and param_space.searches_as(earlier.param_space):
            if budget is not None and self._evaluations is None:
                budget += earlier.spent  # `num_samples` counts the further trials
            experiment = Experiment.restored(earlier.saved(), method, param_space)
            experiment.start_again(budget)
            return experiment
        first = self._warm_start.results(param_space, objectives) + within(param_space, self.history)
        if not has_begun:
            starts = list(param_space.starts(self._warm_start.starts, method.allowed, seed=method.seed))
            first += [(cell, Trial(0, settings)) for cell, settings in starts[:budget]]
        experiment = Experiment(param_space, objectives, method, budget, first=first)
        self._warm_start = WarmStart(self._warm_start.starts)  # the experiment holds the results now
        return experiment

    def _objectives(self) -> Objectives:
        return Objectives(listed(self._metric), listed(self._mode), self._constraints, self._scope)

    # Running

    def _running(self) -> Experiment:
        if self._refusal is not None:
            raise self._refusal
        if self._experiment is None:
            raise UserError(
                "MetaSearch has nothing to search. Make it the search_alg of a Tuner with a param_space."
            )
        return self._experiment

    def _check_config(self, result: dict | None) -> None:
        if result and not self._has_seen_config:
            self._running().param_space.check_config(result)
            self._has_seen_config = True

    def _warn_of_hidden(self) -> None:
        """A trial that fails shows no config, so a hidden distribution can only be suspected."""
        hidden = self._running().param_space.hidden
        if hidden and not self._has_seen_config and not self._running().spent:
            names = listing(map(name_of, hidden))
            logger.warning("The first trial failed. It got %s as a constant. %s", names, HIDDEN_DISTRIBUTION)
