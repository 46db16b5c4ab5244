"""The trial that a model of all the results trusts most, for when the best value was luck."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from raymeta.engine.workers import on_one_thread
from raymeta.search.gp.features import Features, NamedSpace
from raymeta.search.gp.model import GaussianProcess
from raymeta.search.gp.sampler import GPSampler
from raymeta.search.gp.targets import objective_targets, penalties
from raymeta.search.log import Log
from raymeta.search.trial import State, Trial

LEAST_RESULTS = 8  # fewer cannot tell noise from an effect
LATEST_TRIALS = 2000  # of a longer search, whose early trials say little about its best region
NEAR_TRIALS, FAR_TRIALS = 200, 100  # the most that the models hold
FITS = 4
KNEE = 0.9  # only the worst results are compressed: stretching the best ones would favour luck
# A search crowds its trials together, so they are less evidence than the likelihood takes them for.
EVIDENCE_SCALE = 4.0
# On a grid, a config has merits of its own that no neighbour shares, so its result gets this much weight.
# In a range, close neighbours are as good as repeats.
OWN_SHARE = 0.25


@dataclass(frozen=True)
class Recommendation:
    """The settings to use if results are noisy.

    Attributes
    ----------
    parameters : dict or ndarray
        Those of the trial that is expected to do best when it is run again.
    value : float
        What it is expected to give then, in the first objective.
    number : int
        That trial's number.
    """

    parameters: Any
    value: float
    number: int


def recommend(space: Any, history: Log, best: Trial) -> Recommendation:
    """Of the feasible trials that ran to their end, the one with the best predicted value.

    Where no model can be fitted it is the `best` trial, with its own value.
    """
    latest = [trial for trial in history[-LATEST_TRIALS:] if trial.number != best.number]
    trials = [best, *(trial for trial in latest if trial.values and trial.parameters is not None)]
    is_penalty = penalties(np.array([trial.sign * trial.value for trial in trials]))
    trials = [trial for trial, is_left_out in zip(trials, is_penalty, strict=True) if not is_left_out]
    has_model = not getattr(space, "has_panel", False) and len(space.bounds) <= GPSampler.max_dim
    is_varied = len({trial.value for trial in trials}) > 1
    if not (has_model and is_varied and len(trials) >= LEAST_RESULTS and _may_win(best)):
        return Recommendation(best.parameters, best.value, best.number)
    return on_one_thread(_modelled, NamedSpace(space, seed=0), trials)


def _modelled(space: NamedSpace, trials: list[Trial]) -> Recommendation:
    features = Features(space.settings)
    x = features(space.units([trial.parameters for trial in trials]))
    rows = _around_first(x)
    x, trials = x[rows], [trials[row] for row in rows]
    losses = np.array([trial.sign * trial.value for trial in trials])
    fidelities = np.array([(t.fidelity or 0) if t.state == State.PRUNED else math.inf for t in trials], float)
    targets = objective_targets(losses, fidelities, KNEE)
    predicted = _predicted(features, x, targets)
    if space.settings.size < math.inf:
        predicted += OWN_SHARE * (targets - predicted)

    may_win = np.array([_may_win(trial) for trial in trials])
    row = np.flatnonzero(may_win)[predicted[may_win].argmin()]
    # Targets rise with the losses of whole trials, so those pairs lead back from a target to a loss.
    whole = np.isfinite(losses) & np.isinf(fidelities)
    loss = np.interp(predicted[row], np.sort(targets[whole]), np.sort(losses[whole]))
    chosen = trials[row]
    return Recommendation(chosen.parameters, chosen.sign * float(loss), chosen.number)


def _predicted(features: Features, x: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The means of two models, weighted by their evidence: one takes fine detail for real, one for noise."""
    evidence, means = [], []
    for rough in (True, False):
        model = GaussianProcess(features)
        model.expect_noise(rough)
        evidence.append(max(model.fit(x, targets) for _ in range(FITS)))
        means.append(model.posterior(x, targets, x[:0]).means)
    weight = expit((evidence[0] - evidence[1]) / EVIDENCE_SCALE)
    return weight * means[0] + (1 - weight) * means[1]


def _around_first(x: np.ndarray) -> np.ndarray:
    """The rows nearest the first, and an even sample of the others. A choice by value would favour luck."""
    if len(x) <= NEAR_TRIALS + FAR_TRIALS:
        return np.arange(len(x))
    order = np.argsort(np.square(x - x[0]).sum(axis=1), kind="stable")
    far = np.linspace(NEAR_TRIALS, len(x) - 1, FAR_TRIALS).astype(int)
    return np.concatenate([order[:NEAR_TRIALS], order[far]])


def _may_win(trial: Trial) -> bool:
    return trial.state == State.COMPLETE and trial.feasible and math.isfinite(trial.value)
