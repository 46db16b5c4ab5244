"""Runs a Tune trainable in this process, without the seconds that Tune spends on a trial's actor."""

import inspect
import tempfile
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any

from raymeta.engine.ray_internals import flattened, tune_session, tune_steps
from raymeta.tune.searcher import DEFAULT_METRIC, FIDELITY


class _Stopped(BaseException):
    """Unwinds a trainable that has met its stopping criteria."""


class _Trial:
    """Stands in for Tune's session: what `tune.report`, `get_checkpoint` and `get_context` talk to."""

    loaded_checkpoint = world_rank = None
    trial_id = trial_name = experiment_name = "raymeta"

    def __init__(self, folder: str, stop: Mapping[str, float]) -> None:
        self.trial_dir, self._stop = folder, stop
        self.result: dict[str, Any] = {FIDELITY: 0}

    def report(self, metrics: Any, checkpoint: object = None) -> None:
        if metrics is None:
            return
        reported = flattened(metrics) if isinstance(metrics, dict) else {DEFAULT_METRIC: metrics}
        result = self.result = {FIDELITY: self.result[FIDELITY] + 1, **reported}
        if result.get("done") or any(key in result and result[key] >= end for key, end in self._stop.items()):
            raise _Stopped


def last_result(trainable: Any, config: dict[Any, Any], stop: Mapping[str, float]) -> dict[str, Any]:
    """What a function, generator or `tune.Trainable` class reports last. `stop` is as in `RunConfig`."""
    with tempfile.TemporaryDirectory(prefix="raymeta-trial-") as folder:
        trial = _Trial(folder, stop)
        with tune_session(trial), suppress(_Stopped):
            if inspect.isclass(trainable):
                with closing(tune_steps(trainable, config, folder)) as steps:
                    for metrics in steps:
                        trial.report(metrics)
            else:
                returned = trainable(config)
                for metrics in returned if inspect.isgenerator(returned) else [returned]:
                    trial.report(metrics)
    return trial.result
