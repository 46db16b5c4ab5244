"""Any sampler or optimizer as a Ray Tune searcher."""

import logging
import math
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray import cloudpickle
from ray.tune.search import Searcher

from raymeta import optimizers
from raymeta.errors import UserError, check_count, listing
from raymeta.optimizers import OptimizerLike
from raymeta.search.log import Log
from raymeta.search.strategy import Strategy
from raymeta.search.trial import State, Trial
from raymeta.seeds import seed_from
from raymeta.spaces.distributions import is_frozen
from raymeta.spaces.nesting import name_of, value_at, with_values
from raymeta.spaces.plain_data import Codec
from raymeta.tune.experiment import Experiment, entered
from raymeta.tune.idle import IdleWatch
from raymeta.tune.objectives import DEFAULT_METRIC, Objectives, as_tune_takes, listed
from raymeta.tune.param_space import HIDDEN_DISTRIBUTION, Config, ParamSpace
from raymeta.tune.pending import allow_pending, pending_trials

logger = logging.getLogger(__name__)

FIRST_ROUND = 100  # evaluations, when only a time limit or a stopper ends the experiment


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
        if evaluations is not None:
            check_count("evaluations", evaluations)
        self._spec, self._seed = optimizers.resolve(optimizer, **parameters), seed_from(seed)
        self._evaluations, self._asynchronous = evaluations, asynchronous
        self._constraints = listed(constraints)
        self._concurrency: int | None = None
        self._known: list[tuple[Config, Any, bool, int | None]] = []  # until there is a space
        self._starts = (
            [points_to_evaluate] if isinstance(points_to_evaluate, Mapping) else points_to_evaluate or []
        )
        self._state: Experiment | None = None
        self._paused: set[str] = set()
        self._unheard: set[str] = set()  # live when the state was saved, and silent since it was restored
        self._idle = IdleWatch()
        self._has_seen_config = False
        self._unset_pending: Callable[[], object] | None = None
        if evaluated_rewards is not None:
            if len(evaluated_rewards) != len(self._starts):
                raise UserError("evaluated_rewards needs one entry for each of points_to_evaluate.")
            pairs, self._starts = zip(self._starts, evaluated_rewards, strict=True), []
            for config, reward in pairs:
                if reward is None:
                    self._starts.append(config)
                else:
                    self.add_evaluated_point(config, reward)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_unset_pending": None}

    def set_search_properties(self, metric: str | None, mode: str | None, config: dict, **spec: Any) -> bool:
        if (self._mode or mode) is None:
            raise UserError("MetaSearch needs a metric and a mode. Set them in TuneConfig or in MetaSearch.")
        self._metric, self._mode = as_tune_takes(self._metric or metric or DEFAULT_METRIC, self._mode or mode)
        samples = spec.get("num_samples", -1)
        endless = self._evaluations is None and samples in (-1, sys.maxsize)
        budget = self._evaluations or (FIRST_ROUND if endless else samples)
        if samples == 1 < budget:
            warnings.warn(
                f"num_samples is 1, its default, so Tune will run 1 of the {budget} evaluations. "
                "Set num_samples=-1 in TuneConfig.",
                stacklevel=2,
            )
        param_space, earlier = ParamSpace.of(config), self._state
        if earlier is None or not earlier.issued or not _is_same(param_space, earlier.param_space):
            self._state = self._new_experiment(param_space, budget, endless, earlier)
        else:
            self._go_on(earlier, budget, endless)
        self._leave_environment()
        if ray.is_initialized():
            count = self._concurrency or pending_trials(budget, waits=self._experiment().waits)
            self._unset_pending = allow_pending(count, self)
        return True

    def set_max_concurrency(self, max_concurrent: int) -> bool:
        # Counted here, since a limiter would wait for ever for trials that a restore has dropped.
        self._concurrency = max_concurrent
        return True

    def suggest(self, trial_id: str) -> Any:
        self._leave_environment()
        experiment = self._experiment()
        has_room = len(experiment.live) - len(self._paused) < (self._concurrency or math.inf)
        trial = experiment.ask(trial_id) if has_room else None
        if trial is not None:
            self._idle.reset()
            return with_values(trial.parameters, {})  # a copy
        if self._unheard and self._idle.asked_in_vain():
            # Tune has skipped them, under `resume_unfinished=False` or as a kill split its state from ours.
            for skipped in [each for each in experiment.live if each in self._unheard]:
                self._end(skipped)
        return Searcher.FINISHED if experiment.done and not experiment.live else None

    def on_trial_result(self, trial_id: str, result: dict) -> None:
        live = self._experiment().live.get(trial_id)
        if live is not None:
            self._check_hidden(result)
            self._unheard.discard(trial_id)
            self._idle.reset()
            live.report = self._objectives().read(result)

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        live = self._experiment().live.get(trial_id)
        if live is None:  # Tune may report an id twice, or one that it made up itself
            return
        if error:
            live.report = None
            self._warn_of_hidden()
        elif result:
            self.on_trial_result(trial_id, result)
        elif live.report is not None:  # Tune gives no result for a trial that it stops while paused
            self._expect_pauses()
        self._end(trial_id)

    def on_pause(self, trial_id: str) -> None:
        """`HyperBandForBOHB` calls this. A paused trial leaves room for another."""
        if trial_id in self._experiment().live:
            self._paused.add(trial_id)
            self._expect_pauses()

    def on_unpause(self, trial_id: str) -> None:
        self._paused.discard(trial_id)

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
        if self._state is None:
            self._known.append(known)
        else:
            self._state.add(*self._known_trial(self._state.param_space, *known))

    @property
    def history(self) -> list[Trial]:
        """The trials that have ended, as the search learnt of them. A metric to maximise is negated."""
        return self._state.ended() if self._state else []

    def front(self, results: Iterable[Any]) -> list[Any]:
        """The feasible results of `Tuner.fit` that no other dominates, in order of the first metric."""
        if self._metric is None or self._mode is None:
            raise UserError("front needs the metric and the mode. Give them to MetaSearch.")
        results = [each for each in results if each.metrics and not each.error]
        reports = [self._objectives().read(each.metrics) for each in results]
        log = Log.of(entered(Trial(number, None), report) for number, report in enumerate(reports))
        return [results[trial.number] for trial in log.front()] if results else []

    def save(self, checkpoint_path: str) -> None:
        self._leave_environment()
        Path(checkpoint_path).write_bytes(cloudpickle.dumps((self._metric, self._mode, self._state)))

    def restore(self, checkpoint_path: str) -> None:
        metric, mode, saved = cloudpickle.loads(Path(checkpoint_path).read_bytes())
        if saved and self._state and not _is_same(saved.param_space, self._state.param_space):
            raise UserError(
                "MetaSearch cannot be restored into another param_space. To carry its results over, "
                "restore a new MetaSearch and give that to a new Tuner."
            )
        self._metric, self._mode, self._state = self._metric or metric, self._mode or mode, saved
        self._unheard, self._paused = set(saved.live if saved else ()), set()

    def _experiment(self) -> Experiment:
        if self._state is None:
            raise UserError("MetaSearch has nothing to search. Give the Tuner a param_space.")
        return self._state

    def _objectives(self) -> Objectives:
        return Objectives(listed(self._metric), listed(self._mode), self._constraints)

    def _leave_environment(self) -> None:
        if self._unset_pending is not None:
            self._unset_pending()

    def _end(self, trial_id: str) -> None:
        """A trial counts with its last report, whoever ended it.

        Tune shows a searcher the same whether a scheduler gave the trial up or it met its goal.
        """
        self._paused.discard(trial_id)
        self._unheard.discard(trial_id)
        self._idle.reset()
        self._experiment().tell(trial_id, self._experiment().live[trial_id].report)

    def _expect_pauses(self) -> None:
        """A scheduler that pauses trials compares many at once, and a search that waits would starve it."""
        if self._asynchronous is None and self._experiment().waits:
            self._experiment().stop_waiting()

    def _check_hidden(self, result: Mapping[str, Any]) -> None:
        """A result holds the config as the trainable got it, with the objects that Tune hides."""
        if self._has_seen_config:
            return
        self._has_seen_config = True
        for path in self._experiment().param_space.hidden:
            for cut in range(1, len(path) + 1):  # Tune flattens dicts, but not lists
                outer = result.get(name_of(("config", *path[:cut])))
                if is_frozen(value_at({"value": outer}, ("value", *path[cut:]))):
                    raise UserError(
                        f"Cannot search {name_of(path)!r}: {HIDDEN_DISTRIBUTION} "
                        "If it is meant as a constant, bind it with tune.with_parameters."
                    )

    def _warn_of_hidden(self) -> None:
        hidden = self._experiment().param_space.hidden
        if hidden and not self._has_seen_config and not self._experiment().ended():
            logger.warning(
                "The first trial failed. It got %s as it stands in param_space. %s",
                listing(map(name_of, hidden)),
                HIDDEN_DISTRIBUTION,
            )

    def _go_on(self, earlier: Experiment, budget: int, endless: bool) -> None:
        """A searcher that has run before, or was restored by hand, goes on with a further round."""
        for trial_id in list(earlier.live):
            earlier.take_back(trial_id)
        self._unheard, self._paused = set(), set()
        for search in earlier.searches:
            search.strategy = replace(search.strategy, spec=self._spec, asynchronous=self._asynchronous)
        earlier.endless = endless
        more = budget - earlier.issued if self._evaluations else budget
        if more > 0 and (self._evaluations is None or more > earlier.left):
            earlier.extend(more)

    def _new_experiment(
        self, param_space: ParamSpace, budget: int, endless: bool, earlier: Experiment | None
    ) -> Experiment:
        outside = [self._known_trial(param_space, *each) for each in self._known]
        self._known = []
        for trial in earlier.ended() if earlier else []:
            with suppress(UserError):  # it lies outside the new space
                cell, settings = param_space.known(trial.parameters)
                outside.append((cell, replace(trial, parameters=settings)))
        if not (earlier and earlier.issued):
            starts = list(param_space.starts(self._starts, seed=self._seed))[:budget]
            outside += [(cell, Trial(0, settings)) for cell, settings in starts]
        space, objectives = param_space.space(seed=self._seed), len(listed(self._metric))
        strategy = Strategy(
            self._spec,
            space,
            self._seed,
            objectives,
            bool(self._constraints),
            self._asynchronous,
            costly=True,
        )
        return Experiment(param_space, strategy, budget, outside, endless)

    def _known_trial(
        self, param_space: ParamSpace, config: Config, value: Any, pruned: bool, fidelity: Any
    ) -> tuple[int, Trial]:
        cell, settings = param_space.known(config)
        trial = entered(Trial(0, settings), None if value is None else self._objectives().read_known(value))
        if pruned and trial.values:
            trial.state, trial.fidelity = State.PRUNED, fidelity
        return cell, trial


def _is_same(first: ParamSpace, second: ParamSpace) -> bool:
    return Codec(first.searched).ranges_data == Codec(second.searched).ranges_data
