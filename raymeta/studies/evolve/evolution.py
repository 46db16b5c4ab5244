"""The generations of one evolution, and the choice of its result."""

import math
import statistics
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from raymeta import optimizers
from raymeta.errors import UserError
from raymeta.optimizers.mirrored import MirroredStrategy, usual_population
from raymeta.seeds import derive_seed
from raymeta.studies.evolve.evaluator import Evaluator
from raymeta.studies.evolve.objective import Objective
from raymeta.studies.evolve.records import EvolveResult, Generation, Points, Settings
from raymeta.studies.evolve.survey import Survey
from raymeta.studies.evolve.weights import Weights

Recall = Callable[[str, Callable[[], np.ndarray]], np.ndarray]  # stored values by name, or else computed ones

REACH = 5.0  # units from the start, for the optimizers that need a box
FINALISTS = 3
LEAST_DRAWS, MOST_DRAWS = 3, 30  # of each finalist
DRAWS_AN_EVALUATION = 0.01


class _InBox:
    """An ordinary optimizer, in a box around the start."""

    def __init__(self, settings: Settings, weights: Weights, evaluations: int) -> None:
        bounds = np.broadcast_to([-REACH, REACH], (weights.size, 2))
        self._optimizer = optimizers.create(
            settings.optimizer, bounds, evaluations=evaluations, seed=settings.seed, x0=weights.origin()
        )

    def ask(self) -> np.ndarray:
        return self._optimizer.ask()

    def tell(self, values: np.ndarray) -> None:
        self._optimizer.tell(values)

    @property
    def centre(self) -> np.ndarray:
        return self._optimizer.positions.mean(axis=0)


def _strategy(settings: Settings, weights: Weights, evaluations: int) -> MirroredStrategy | _InBox:
    if settings.optimizer.name != "es":
        return _InBox(settings, weights, evaluations)
    population = settings.optimizer.parameters.get("population") or usual_population(settings.evaluations)
    rng = np.random.default_rng(settings.seed)
    return MirroredStrategy(weights.size, evaluations, population, rng, weights.dtype)


class Evolution:
    """Run `generations`, then `choose`. At any time between, `apply` leaves the best so far in the module."""

    def __init__(
        self, objective: Objective, evaluator: Evaluator, settings: Settings, survey: Survey, recall: Recall
    ) -> None:
        self._objective = objective
        self._evaluator = evaluator
        self._settings = settings
        self._recall = recall
        self._noisy = survey.noisy
        self._spent = survey.evaluations
        self._history: list[Generation] = []
        self._start_value = survey.start_value
        self._best_point, self._best_value = objective.weights.origin(), survey.start_value
        self._latest_median = survey.start_value
        self._is_chosen = False

        wanted = int(DRAWS_AN_EVALUATION * settings.evaluations) if survey.noisy else 0
        self._draws = min(max(wanted, LEAST_DRAWS), MOST_DRAWS) if settings.affords_checks else 0
        self._search_end = settings.evaluations - FINALISTS * self._draws
        self._strategy = _strategy(settings, objective.weights, max(self._search_end - self._spent, 1))

    def generations(self) -> Iterator[Generation]:
        sign = self._settings.sign
        while self._spent < self._search_end:
            points = self._strategy.ask()
            name = f"generation {len(self._history)}"
            seed = derive_seed(self._settings.seed, name)
            left = self._search_end - self._spent
            values = self._recall(name, partial(self._evaluator.values, points, seed, left))
            self._note(points, values)
            self._history.append(Generation(self._spent, sign * self._best_value, sign * self._latest_median))
            self._strategy.tell(values)
            yield self._history[-1]

    def choose(self) -> None:
        """Score the centre, the best sample and the start afresh, on equal draws.

        The best sample of a noisy loss was mostly lucky, so the centre wins unless another is clearly better.
        """
        if self._draws:
            finalists = [self._strategy.centre, self._best_point, self._objective.weights.origin()]
            values = self._recall(f"finalists after {self._spent}", partial(self._score, finalists))
            winner = _clear_winner(values)
            means = [statistics.mean(row) for row in values.tolist()]  # exact, if all draws are equal
            self._spent += values.size
            self._noisy = self._noisy or bool((values != values[:, :1]).any())
            self._best_point, self._best_value, self._start_value = (
                finalists[winner],
                means[winner],
                means[-1],
            )
        self._is_chosen = True
        if self._best_value == math.inf:
            self._best_point = self._objective.weights.origin()
            raise UserError(
                "The loss is NaN or infinite for the module and for all that was found. Check it."
            )

    def apply(self) -> EvolveResult:
        point, value = self._best_point, self._best_value
        if self._noisy and self._history and not self._is_chosen:
            point, value = self._strategy.centre, self._latest_median
        weights, sign = self._objective.weights, self._settings.sign
        weights.write(point.astype(weights.dtype, copy=False))
        batched = self._objective.batch > 1
        return EvolveResult(
            sign * value, sign * self._start_value, self._spent, self._noisy, batched, self._history
        )

    def _note(self, points: Points, values: np.ndarray) -> None:
        self._spent += len(values)
        self._latest_median = statistics.median_low(values.tolist())
        row = int(values.argmin())
        if values[row] < self._best_value:
            self._best_point, self._best_value = points[row : row + 1][0].copy(), float(values[row])

    def _score(self, finalists: list[np.ndarray]) -> np.ndarray:
        seeds = [derive_seed(self._settings.seed, "finalists", draw) for draw in range(self._draws)]
        return np.array([[self._objective.value(point, seed) for seed in seeds] for point in finalists])


def _clear_winner(values: np.ndarray) -> int:
    """The row that leads the first by most, after two standard errors are taken off each lead."""
    if not np.isfinite(values[0]).all():
        return int(values.max(axis=1).argmin())
    with np.errstate(invalid="ignore", over="ignore"):
        leads = values[0] - values
        margins = leads.mean(axis=1) - 2 * leads.std(axis=1, ddof=1) / math.sqrt(values.shape[1])
    return int(np.nanargmax(margins))
