"""Any sampler or optimizer as a Ray Tune searcher."""

import logging
import math
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.tune.search import Searcher

from raymeta import optimizers
from raymeta.errors import UserError, check_count, listing
from raymeta.optimizers import OptimizerLike
from raymeta.search.log import Log
from raymeta.search.trial import State, Trial
from raymeta.seeds import seed_from
from raymeta.spaces.nesting import name_of
from raymeta.tune.experiment import Experiment, Method, SavedExperiment
from raymeta.tune.idle import IdleWatch
from raymeta.tune.objectives import DEFAULT_METRIC, Objectives, as_tune_takes, listed
from raymeta.tune.param_space import HIDDEN_DISTRIBUTION, Config, ParamSpace
from raymeta.tune.pending import allow_pending, pending_trials

logger = logging.getLogger(__name__)

NO_LIMIT = (-1, sys.maxsize)  # as `num_samples`


class KnownResult(NamedTuple):
    """A result from elsewhere."""

    config: Config
    value: Any  # a number, a list of them or a dict of metrics; None if it failed
    pruned: bool = False
    steps: int | None = None

    def as_trial(self, param_space: ParamSpace, objectives: Objectives) -> tuple[int, Trial]:
        """Its cell, and its trial."""
        cell, settings = param_space.known(self.config)
        trial = Trial(0, settings)
        if self.value is None:
            return cell, trial.fail()
        objectives.read_known(self.value).enter(trial)
        if self.pruned and trial.values:
            trial.state, trial.fidelity = State.PRUNED, self.steps
        return cell, trial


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
        self._metric, self._mode = as_tune_takes(metric, mode)
        self._constraints = listed(constraints)
        self._evaluations = None if evaluations is None else check_count("evaluations", evaluations)
        self._method = Method(optimizers.resolve(optimizer, **parameters), seed_from(seed), asynchronous)
        self._starts, self._known = _starts_and_known(points_to_evaluate, evaluated_rewards)
        self._arguments = {
            "optimizer": optimizer,
            "evaluations": evaluations,
            "seed": self._method.seed,
            "asynchronous": asynchronous,
            "metric": metric,
            "mode": mode,
            "constraints": self._constraints,
            "points_to_evaluate": self._starts,
            **parameters,
        }
        self._experiment: Experiment | None = None
        self._concurrency: int | None = None
        self._paused: set[str] = set()
        self._unheard: set[str] = set()  # live when the state was saved, and silent since it was restored
        self._idle = IdleWatch()
        self._has_seen_config = False
        self._unset_pending: Callable[[], object] = lambda: None

    # What Tune calls

    def set_search_properties(self, metric: str | None, mode: str | None, config: dict, **spec: Any) -> bool:
        if (self._mode or mode) is None:
            raise UserError("MetaSearch needs a metric and a mode. Set them in TuneConfig or in MetaSearch.")
        self._metric, self._mode = as_tune_takes(self._metric or metric or DEFAULT_METRIC, self._mode or mode)
        budget = self._budget(spec.get("num_samples", -1))
        param_space, earlier = ParamSpace(config), self._experiment
        if earlier is not None and earlier.has_begun and param_space.searches_as(earlier.param_space):
            self._go_on(earlier, param_space, budget)
        else:
            self._start(earlier, param_space, budget)
        self._unset_pending()
        if ray.is_initialized():
            count = self._concurrency or pending_trials(budget, waits=self._running().waits)
            self._unset_pending = allow_pending(count, self)
        return True

    def set_max_concurrency(self, max_concurrent: int) -> bool:
        # Counted here, since a limiter would wait for ever for trials that a restore has dropped.
        self._concurrency = max_concurrent
        return True

    def suggest(self, trial_id: str) -> Any:
        self._unset_pending()
        experiment = self._running()
        has_room = len(experiment.live) - len(self._paused) < (self._concurrency or math.inf)
        trial = experiment.ask(trial_id) if has_room else None
        if trial is not None:
            self._idle.reset()
            return trial.parameters
        if self._unheard and self._idle.asked_in_vain():
            # Tune has skipped them, under `resume_unfinished=False` or as a kill split its state from ours.
            for skipped in [each for each in experiment.live if each in self._unheard]:
                self._end(skipped)
        return Searcher.FINISHED if experiment.done else None

    def on_trial_result(self, trial_id: str, result: dict) -> None:
        experiment = self._running()
        if trial_id not in experiment.live:
            return
        if not self._has_seen_config:
            experiment.param_space.check_config(result)
            self._has_seen_config = True
        self._unheard.discard(trial_id)
        self._idle.reset()
        experiment.report(trial_id, result)

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        # Tune shows a searcher the same whether a scheduler gave a trial up or the trial met its goal.
        # So a trial counts with what it reported, whoever ended it.
        experiment = self._running()
        if trial_id not in experiment.live:  # Tune may report an id twice, or one that it made up itself
            return
        if error:
            self._warn_of_hidden()
            self._end(trial_id, "It raised an error, or its process died.")
            return
        if result:
            self.on_trial_result(trial_id, result)
        elif experiment.live[trial_id].report is not None:  # Tune gives no result for a paused trial
            experiment.expect_pauses()
        self._end(trial_id)

    def on_pause(self, trial_id: str) -> None:
        """`HyperBandForBOHB` calls this. A paused trial leaves room for another."""
        experiment = self._running()
        if trial_id in experiment.live:
            self._paused.add(trial_id)
            experiment.expect_pauses()

    def on_unpause(self, trial_id: str) -> None:
        self._paused.discard(trial_id)

    # What users call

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
            self._known.append(known)
        else:
            experiment.add(*known.as_trial(experiment.param_space, experiment.objectives))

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
        self._adopt(SavedExperiment.from_json(Path(checkpoint_path).read_bytes(), checkpoint_path))

    def __getstate__(self) -> dict[str, Any]:
        """A Tuner pickles its searcher. That pickle must name nothing that a later release may move."""
        return {
            "arguments": self._arguments,
            "known": [tuple(each) for each in self._known],
            "concurrency": self._concurrency,
            "experiment": None if self._experiment is None else self._experiment.saved().to_json(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        MetaSearch.__init__(self, **state["arguments"])
        self._known = [KnownResult(*each) for each in state["known"]]
        self._concurrency = state["concurrency"]
        if state["experiment"] is not None:
            self._adopt(SavedExperiment.from_json(state["experiment"], "The pickled searcher"))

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
        self._unheard, self._paused = set(self._experiment.live), set()

    # Starting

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

    def _start(self, earlier: Experiment | None, param_space: ParamSpace, budget: int | None) -> None:
        """Start from the known results, and from those of an earlier space that lie in this one."""
        objectives = self._objectives()
        first = [each.as_trial(param_space, objectives) for each in self._known]
        for trial in [] if earlier is None else earlier.ended():
            with suppress(UserError):
                cell, settings = param_space.known(trial.parameters)
                first.append((cell, replace(trial, parameters=settings, point=None)))
        if earlier is None or not earlier.has_begun:
            starts = list(param_space.starts(self._starts, seed=self._method.seed))
            first += [(cell, Trial(0, settings)) for cell, settings in starts[:budget]]
        self._experiment = Experiment(param_space, objectives, self._method, budget, first=first)
        self._known, self._unheard, self._paused = [], set(), set()

    def _go_on(self, earlier: Experiment, param_space: ParamSpace, budget: int | None) -> None:
        """A searcher that has run before, or was restored by hand, goes on in a new Tuner."""
        if budget is not None and self._evaluations is None:
            budget += earlier.spent  # `num_samples` counts the further trials
        self._experiment = Experiment.restored(earlier.saved(), self._method, param_space)
        self._experiment.start_again(budget)
        self._unheard, self._paused = set(), set()

    def _objectives(self) -> Objectives:
        return Objectives(listed(self._metric), listed(self._mode), self._constraints)

    # Running

    def _running(self) -> Experiment:
        if self._experiment is None:
            raise UserError("MetaSearch has nothing to search. Give the Tuner a param_space.")
        return self._experiment

    def _end(self, trial_id: str, error: str | None = None) -> None:
        self._paused.discard(trial_id)
        self._unheard.discard(trial_id)
        self._idle.reset()
        self._running().end(trial_id, error)

    def _warn_of_hidden(self) -> None:
        """A trial that fails shows no config, so a hidden distribution can only be suspected."""
        hidden = self._running().param_space.hidden
        if hidden and not self._has_seen_config and not self._running().spent:
            names = listing(map(name_of, hidden))
            logger.warning("The first trial failed. It got %s as a constant. %s", names, HIDDEN_DISTRIBUTION)


def _starts_and_known(
    points: Config | Sequence[Config] | None, rewards: Sequence[Any] | None
) -> tuple[list[Config], list[KnownResult]]:
    """The points without a reward, and those with one."""
    configs = [points] if isinstance(points, Mapping) else list(points or [])
    if rewards is None:
        return configs, []
    if len(rewards) != len(configs):
        raise UserError("evaluated_rewards needs one entry for each of points_to_evaluate.")
    pairs = list(zip(configs, rewards, strict=True))
    starts = [config for config, reward in pairs if reward is None]
    return starts, [KnownResult(config, reward) for config, reward in pairs if reward is not None]
