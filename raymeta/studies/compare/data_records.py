"""The course of a search on data, in the form that a run on a function leaves."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from raymeta.optimizers import Needs, Optimizer, choose
from raymeta.search.generations import scaled_population
from raymeta.search.trial import Scores, Trial
from raymeta.studies.compare.algorithms import Algorithm, Solver
from raymeta.studies.compare.recorder import Recorder, spread
from raymeta.studies.compare.records import Record, checkpoints


def recording(algorithm: Algorithm, kind: str, recorders: list[Recorder]) -> Algorithm:
    """The same optimizer, of which the first that the estimator runs adds a recorder to `recorders`."""
    if isinstance(algorithm, Solver):
        return algorithm
    algorithm = choose(algorithm, Needs(subject="panel" if kind == "select" else "weights"))
    cls = algorithm.cls.as_optimizer()

    def tell(self: Optimizer, values: Any, constraints: Any = None) -> None:
        cls.tell(self, values, constraints)
        if not recorders:
            recorders.append(Recorder(self))
        if recorders[0].optimizer is self:
            recorders[0](None, Scores(np.asarray(values, float)))

    return replace(algorithm, cls=type(cls.__name__, (cls,), {"tell": tell}))


def trials_record(trials: Sequence[Trial], evaluations: int) -> Record:
    """The record of a search by trials, which are read in generations of the usual size."""
    points = np.array([trial.point for trial in trials])
    best = np.minimum.accumulate([trial.value for trial in trials])
    population = scaled_population(evaluations) or Optimizer.default_population
    rows = np.minimum(checkpoints(evaluations), len(trials)) - 1  # a finite space ends a search early
    generations = [points[first : first + population] for first in rows - rows % population]
    return Record(
        evaluations=len(trials),
        best=float(best[-1]),
        iterations=math.ceil(len(trials) / population),
        curve=best[rows],
        diversity=np.array([spread(each).mean() for each in generations], np.float32),
    )


def training_record(network: Any, evaluations: int) -> Record:
    """The record of a run without a search: a solver's training loss by epoch, if there is one."""
    counts = checkpoints(evaluations)
    losses = np.fmin.accumulate(getattr(network, "loss_curve_", [np.nan]))
    epochs = getattr(network, "epochs_", 0)
    record = Record(epochs, float(losses[-1]), epochs, diversity=np.zeros(len(counts), np.float32))
    if getattr(network, "fitness", "") == "loss":  # or else the searches' curves are of something else
        record.curve = losses[np.minimum(counts, len(losses)) - 1]
    return record
