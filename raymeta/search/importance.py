"""Which settings matter, and how: read from a Gaussian process that is fitted to a search's results."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from raymeta.engine.workers import on_one_thread
from raymeta.search.gp.features import Features
from raymeta.search.gp.model import GaussianProcess
from raymeta.search.gp.sampler import GPSampler
from raymeta.search.gp.targets import objective_targets, penalties
from raymeta.search.table import Setting, TrialTable, at_most
from raymeta.search.trial import State, Trial

MOST_TRIALS = 1000  # that are looked at
MODEL_TRIALS = 200  # that the model holds, which bounds its cost
FITS = 3
KNEE = 0.9  # the worst results count by their logarithm, so that a diverged trial does not decide everything
DRAWS, MOST_PREDICTIONS = 512, 20_000
FOLDS = 5


class Surrogate:
    """A model of one objective across the whole space."""

    def __init__(self, table: TrialTable, objective: int) -> None:
        assert table.space is not None
        self._space, self._settings = table.space, table.settings
        self._features = Features(table.space)
        x = self._features(table.units)
        spread = _spread_out(x)
        self._x = x[spread]
        trials = [table.trials[row] for row in spread]
        losses = _losses(trials, objective)
        fidelities = [(trial.fidelity or 0) if trial.state == State.PRUNED else math.inf for trial in trials]
        self._targets = objective_targets(losses, np.array(fidelities, float), KNEE)
        self._losses = losses
        self._model = GaussianProcess(self._features, broad=True)
        for _ in range(FITS):
            self._model.fit(self._x, self._targets)
        self._posterior = self._model.posterior(self._x, self._targets, self._x[:0])

    @classmethod
    def of(cls, space: Any, trials: Sequence[Trial], objective: int = 0) -> "Surrogate | None":
        """None unless there are results that differ, and few enough settings."""
        trials = at_most(MOST_TRIALS, [trial for trial in trials if trial.values])
        losses = _losses(trials, objective)
        is_usable = np.isfinite(losses) & ~penalties(losses)
        if len(set(losses[is_usable])) < 2 or len(space.bounds) > GPSampler.max_dim:
            return None
        table = TrialTable(space, [trials[row] for row in np.flatnonzero(is_usable)])
        return on_one_thread(cls, table, objective) if table.settings else None

    def importances(self) -> dict[str, float]:
        """Sobol's total effects, by Jansen's (1999) estimator, as shares and the largest first.

        A setting's total effect is the variance that is lost if it is fixed. That counts its interactions,
        and counts a conditional setting only as often as it applies.
        """
        draws = min(DRAWS, MOST_PREDICTIONS // len(self._settings))
        rng = np.random.default_rng(0)
        first, second = self._drawn(draws, rng), self._drawn(draws, rng)
        predicted = self._predicted(first)
        effects = {}
        for setting in self._settings:
            columns = [column.index for column in setting.columns]
            changed = first.copy()
            changed[:, columns] = second[:, columns]
            effects[setting.name] = float(np.square(self._predicted(changed) - predicted).mean())
        return _shares(effects)

    def losses_along(self, setting: Setting, units: np.ndarray, values: Sequence[Any]) -> np.ndarray:
        """The expected losses if that setting of one config takes these values. NaN outside its range."""
        active = self._space.active(units[None])[0]
        column = [column for column in setting.columns if active[column.index]][-1]
        changed = np.tile(units, (len(values), 1))
        low, high = column.dimension.decode(np.array([0.0, 1.0]))
        is_inside = np.array([low <= value <= high for value in values])
        changed[is_inside, column.index] = [column.dimension.encode(v) for v in np.array(values)[is_inside]]
        # Targets rise with the losses, so those pairs lead back from a target to a loss.
        losses = np.interp(self._predicted(changed), np.sort(self._targets), np.sort(self._losses))
        return np.where(is_inside, losses, math.nan)

    def explained(self) -> float:
        """The share of the results' variance that is predicted from the other results."""
        folds = np.arange(len(self._x)) % FOLDS
        errors = np.empty(len(folds))
        for fold in np.unique(folds):
            held = folds == fold
            posterior = self._model.posterior(self._x[~held], self._targets[~held], self._x[:0])
            errors[held] = posterior.predict(self._x[held])[0] - self._targets[held]
        return max(1 - float(np.square(errors).mean()), 0.0)  # the targets are standardised

    def _drawn(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """A Latin hypercube. A setting that several alternatives share stays put if another is chosen."""
        places = [(column.path, column.dimension) for column in self._space.columns]
        strata = rng.permuted(np.tile(np.arange(count), (len(places), 1)), axis=1).T
        return (strata[:, [places.index(place) for place in places]] + 0.5) / count

    def _predicted(self, units: np.ndarray) -> np.ndarray:
        means, _ = on_one_thread(self._posterior.predict, self._features(self._space.snap(units)))
        return means


def _losses(trials: Sequence[Trial], objective: int) -> np.ndarray:
    return np.array([trial.minimized().values[objective] for trial in trials])


def _spread_out(x: np.ndarray) -> np.ndarray:
    """Rows that each lie farthest from those before. Most trials crowd around the best, and say little."""
    if len(x) <= MODEL_TRIALS:
        return np.arange(len(x))
    rows, distances = [0], np.full(len(x), math.inf)
    while len(rows) < MODEL_TRIALS:
        distances = np.minimum(distances, np.square(x - x[rows[-1]]).sum(axis=1))
        distances[rows[-1]] = -1  # or repeated trials would give it again
        rows.append(int(distances.argmax()))
    return np.array(rows)


def _shares(effects: dict[str, float]) -> dict[str, float]:
    total = sum(effects.values())
    order = sorted(effects, key=effects.__getitem__, reverse=True)
    return {name: effects[name] / total if total else 1 / len(effects) for name in order}
