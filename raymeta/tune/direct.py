"""Runs a Tune trainable in this process, without the seconds that Tune spends on a trial's actor."""

import inspect
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from unittest.mock import patch

from ray.train._internal import session
from ray.tune.result import DEFAULT_METRIC, DONE, TRAINING_ITERATION
from ray.tune.utils import flatten_dict


class _Stopped(BaseException):
    """Unwinds a trainable that has met its stopping criteria."""


class _Trial:
    """Stands in for Tune's session: what `tune.report`, `get_checkpoint` and `get_context` talk to."""

    loaded_checkpoint = world_rank = None
    trial_id = trial_name = experiment_name = "raymeta"

    def __init__(self, folder: str, stop: Mapping[str, float]) -> None:
        self.trial_dir, self._stop = folder, stop
        self.result: dict[str, Any] = {TRAINING_ITERATION: 0}

    def report(self, metrics: Any, checkpoint: object = None) -> None:
        if metrics is None:
            return
        reported = flatten_dict(metrics) if isinstance(metrics, dict) else {DEFAULT_METRIC: metrics}
        result = self.result = {TRAINING_ITERATION: self.result[TRAINING_ITERATION] + 1, **reported}
        if result.get(DONE) or any(key in result and result[key] >= end for key, end in self._stop.items()):
            raise _Stopped


def last_result(trainable: Any, config: dict[Any, Any], stop: Mapping[str, float]) -> dict[str, Any]:
    """What a function, generator or `tune.Trainable` class reports last. `stop` is as in `RunConfig`."""
    with tempfile.TemporaryDirectory(prefix="raymeta-trial-") as folder:
        trial = _Trial(folder, stop)
        with patch.object(session, "_session", trial), suppress(_Stopped):
            if inspect.isclass(trainable):
                _run_class(trainable, config, trial)
            else:
                returned = trainable(config)
                for metrics in returned if inspect.isgenerator(returned) else [returned]:
                    trial.report(metrics)
    return trial.result


def _run_class(cls: Any, config: dict[Any, Any], trial: _Trial) -> None:
    trainable = cls.__new__(cls)  # Trainable.__init__ would write to ~/ray_results
    vars(trainable).update(config=config, _logdir=trial.trial_dir, _iteration=0, _trial_info=None)
    trainable.setup(config)
    try:
        while True:
            trial.report(trainable.step() or {})
            trainable._iteration += 1
    finally:
        trainable.cleanup()
