"""Runs a Tune trainable in this process, without the seconds that Tune spends on a trial's actor."""

import inspect
import sys
import tempfile
from collections.abc import Generator, Iterator, Mapping
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from typing import Any
from unittest.mock import patch

from raymeta.spaces.nesting import flattened
from raymeta.tune.objectives import DEFAULT_METRIC, STEP

# Tune has no public way to call a trainable outside a Tuner. This file alone, which only `as_problem` needs,
# knows how it does so itself.
SESSION_MODULE = "ray.train._internal.session"


class _Stopped(BaseException):
    """Unwinds a trainable that has met its stopping criteria."""


class _Trial:
    """Stands in for Tune's session: what `tune.report`, `get_checkpoint` and `get_context` talk to."""

    loaded_checkpoint = world_rank = None
    trial_id = trial_name = experiment_name = "raymeta"

    def __init__(self, folder: str, stop: Mapping[str, float]) -> None:
        self.trial_dir, self._stop = folder, stop
        self.result: dict[str, Any] = {STEP: 0}

    def report(self, metrics: Any, checkpoint: object = None) -> None:
        if metrics is None:
            return
        reported = flattened(metrics) if isinstance(metrics, dict) else {DEFAULT_METRIC: metrics}
        self.result = {STEP: self.result[STEP] + 1, **reported}
        if self.result.get("done") or self._meets_stop():
            raise _Stopped

    def _meets_stop(self) -> bool:
        return any(name in self.result and self.result[name] >= end for name, end in self._stop.items())


def last_result(trainable: Any, config: dict[Any, Any], stop: Mapping[str, float]) -> dict[str, Any]:
    """What a function, generator or `tune.Trainable` class reports last. `stop` is as in `RunConfig`."""
    with tempfile.TemporaryDirectory(prefix="raymeta-trial-") as folder:
        trial = _Trial(folder, stop)
        with _as_session(trial), suppress(_Stopped), closing(_results(trainable, config, folder)) as results:
            for metrics in results:
                trial.report(metrics)
    return trial.result


def _as_session(trial: _Trial) -> AbstractContextManager[Any]:
    """On a Ray that keeps its session elsewhere, trainables that return or yield their results still run."""
    module = sys.modules.get(SESSION_MODULE)
    return patch.object(module, "_session", trial) if hasattr(module, "_session") else nullcontext()


def _results(trainable: Any, config: dict[Any, Any], folder: str) -> Generator[Any, None, None]:
    if inspect.isclass(trainable):
        yield from _steps(trainable, config, folder)
        return
    returned = trainable(config)
    if inspect.isgenerator(returned):
        yield from returned
    else:
        yield returned


def _steps(cls: Any, config: dict[Any, Any], folder: str) -> Iterator[Any]:
    trainable = cls.__new__(cls)  # Trainable.__init__ would write to ~/ray_results
    vars(trainable).update(config=config, _logdir=folder, _iteration=0, _trial_info=None)
    trainable.setup(config)
    try:
        while True:
            yield trainable.step() or {}
            trainable._iteration += 1
    finally:
        trainable.cleanup()
