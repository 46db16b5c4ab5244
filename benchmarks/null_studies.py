"""Simulated studies whose truth is known, cross-validated with a cheap learner. See `error_rates`."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from raymeta.analysis.intervals import Sampling
from raymeta.data.outcome_arrays import strata_of, survival_array
from raymeta.models.risk_sets import RiskSets
from raymeta.targets.class_scores import ClassScorer
from raymeta.targets.number_scores import NumberScorer
from raymeta.targets.scorer import CalibrationLine, Scorer
from raymeta.targets.survival_scores import SurvivalScorer

OUTCOMES = ("classes", "number", "survival")
FOLDS, PANEL, MARKERS, HORIZON = 5, 10, 3, 1.0
CHANCE = {"balanced_accuracy": 0.5, "auc": 0.5, "mcc": 0, "c_index": 0.5, "uno_c": 0.5}
NEW_PATIENTS = 4_000  # on which a model's true score is taken


@dataclass(frozen=True)
class World:
    """How a table comes about. The outcome follows a liability: markers + site + noise."""

    patients: int = 80
    features: int = 5  # with so few, the folds' errors are at their most correlated
    signal: float = 0.0  # the markers' standard deviation in the liability, beside the noise's 1
    most_samples: int = 1  # of a patient, who has from 1 to so many, alike and with one outcome
    sites: int = 1  # they shift the features and the outcome, whatever the signal
    skewed: bool = False  # log-normal noise and features
    prevalence: float = 0.5
    repeats: int = 1
    held_out: str = "folds"  # or "sites", or "cohort": one model predicts as many new patients


class Table(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    patients: np.ndarray
    sites: np.ndarray


class Model(NamedTuple):
    """Ridge regression on the features that go most with the outcome."""

    outcome: str
    panel: np.ndarray
    centre: np.ndarray
    coefficients: np.ndarray
    level: float  # the training prevalence, mean or cumulative hazard

    @classmethod
    def fit(cls, outcome: str, X: np.ndarray, y: np.ndarray, size: int = PANEL) -> "Model":
        if outcome == "survival":
            sets = RiskSets(y)
            values, level = sets.residuals(), float(sets.baseline(np.zeros(len(y))).at(np.array(HORIZON)))
        else:
            values, level = y - y.mean(), y.mean()
        centred = X - X.mean(axis=0)
        panel = np.argsort(-np.abs(values @ centred) / X.std(axis=0))[:size]
        chosen = centred[:, panel]
        coefficients = np.linalg.solve(chosen.T @ chosen + len(y) / 2 * np.eye(len(panel)), values @ chosen)
        return cls(outcome, panel, X[:, panel].mean(axis=0), coefficients, level)

    def predict(self, X: np.ndarray, batch: None = None) -> np.ndarray:
        score = (X[:, self.panel] - self.centre) @ self.coefficients
        if self.outcome == "number":
            return (self.level + score)[:, None]
        if self.outcome == "survival":
            return np.column_stack([score, score > 0, np.exp(-self.level * np.exp(score))])
        probability = 1 / (1 + (1 / self.level - 1) * np.exp(-4 * score))
        return np.column_stack([1 - probability, probability, score > 0])


class Study(NamedTuple):
    table: Table
    scorer: Scorer
    predictions: dict[str, np.ndarray]  # (repeats, rows, width) of each model
    final: Model  # fitted on every training row
    models: dict[str, list[Model]]  # those that made the predictions
    shifts: np.ndarray  # (sites, features)


SIZES = {"raymeta": PANEL, "rival": 2, "guess": 0}


def scorer_of(outcome: str, y: np.ndarray, sampling: Sampling) -> Scorer:
    if outcome == "classes":
        return ClassScorer(y, sampling, ["control", "case"], positive=1)
    return NumberScorer(y, sampling) if outcome == "number" else SurvivalScorer(y, sampling, [HORIZON])


def draw(world: World, outcome: str, rng: np.random.Generator, shifts: np.ndarray, count: int = 0) -> Table:
    def noise(*shape: int) -> np.ndarray:
        values = rng.normal(size=shape)
        return (np.exp(values) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1)) if world.skewed else values

    count = count or world.patients
    sites, X = np.arange(count) % world.sites, noise(count, world.features)
    liability = noise(count) + world.signal * X[:, :MARKERS].sum(axis=1) / np.sqrt(MARKERS)
    if world.sites > 1:
        liability += np.linspace(-1, 1, world.sites)[sites]
    if outcome == "classes":
        y = (liability / np.hypot(1, world.signal) > ndtri(1 - world.prevalence)).astype(int)
    elif outcome == "number":
        y = liability
    else:
        time, end = np.exp(-liability), rng.exponential(3, count)
        y = survival_array(time <= end, np.minimum(time, end))
    patients = np.repeat(np.arange(count), rng.integers(1, world.most_samples + 1, count))
    X = X[patients] + shifts[sites[patients]]
    if world.most_samples > 1:
        X += 0.4 * noise(*X.shape)
    return Table(X, y[patients], patients, sites[patients])


def site_shifts(world: World, rng: np.random.Generator) -> np.ndarray:
    return rng.normal(0, 0.7 if world.sites > 1 else 0, (world.sites, world.features))


def stratified_folds(table: Table, rng: np.random.Generator) -> np.ndarray:
    y = table.y[np.unique(table.patients, return_index=True)[1]]
    strata = y if y.dtype == int else strata_of(y)
    order = np.lexsort((rng.random(len(y)), strata))
    return (np.argsort(order) % FOLDS)[table.patients]


def simulate(world: World, outcome: str, rng: np.random.Generator) -> Study:
    shifts = site_shifts(world, rng)
    table = draw(world, outcome, rng, shifts)
    while outcome == "classes" and np.bincount(table.y, minlength=2).min() < FOLDS:  # `fit` refuses these
        table = draw(world, outcome, rng, shifts)
    final = Model.fit(outcome, table.X, table.y)
    if world.held_out == "cohort":
        models = {name: [Model.fit(outcome, table.X, table.y, size)] for name, size in SIZES.items()}
        table, folds = draw(world, outcome, rng, shifts), None
        predictions = {name: each[0].predict(table.X)[None] for name, each in models.items()}
    else:
        by_site, models, predictions = world.held_out == "sites", {}, {}
        folds = np.array(
            [table.sites if by_site else stratified_folds(table, rng) for _ in range(world.repeats)]
        )
        for name, size in SIZES.items():
            models[name], predictions[name] = _cross_validate(outcome, table, folds, size)
    sampling = Sampling.of(table.patients, folds, sites=table.sites)
    return Study(table, scorer_of(outcome, table.y, sampling), predictions, final, models, shifts)


def _cross_validate(
    outcome: str, table: Table, folds: np.ndarray, size: int
) -> tuple[list[Model], np.ndarray]:
    models, predictions = [], np.empty((*folds.shape, 1 if outcome == "number" else 3))
    for repeat, numbers in enumerate(folds):
        for fold in np.unique(numbers):
            held = numbers == fold
            models.append(Model.fit(outcome, table.X[~held], table.y[~held], size))
            predictions[repeat, held] = models[-1].predict(table.X[held])
    return models, predictions


@cache
def _new_patients(world: World, outcome: str, draw_number: int) -> Table:
    # Log-normal errors need far more, or the truth would be as uncertain as the estimate.
    count = NEW_PATIENTS * (25 if world.skewed and outcome == "number" else 1) * 2 // (1 + world.most_samples)
    rng, no_shifts = np.random.default_rng([1, draw_number]), np.zeros((world.sites, world.features))
    return draw(world, outcome, rng, no_shifts, count)


def true_scores(
    world: World, study: Study, models: list[Model], metrics: list[str], number: int
) -> dict[str, float]:
    """The mean scores of `models` on new patients of the same sites, of whom each predicts a share."""
    ranks_by_chance = not len(models[0].panel) or (not world.signal and world.sites == 1)
    known = {metric: CHANCE[metric] for metric in metrics if ranks_by_chance and metric in CHANCE}
    if len(known) == len(metrics):
        return known
    outcome = study.final.outcome
    table = _new_patients(world, outcome, number % 8)  # several, so that their own noise averages out
    X = table.X + study.shifts[table.sites] if world.sites > 1 else table.X
    parts = np.array_split(X, len(models))
    predictions = np.concatenate([model.predict(part) for model, part in zip(models, parts, strict=True)])
    folds = np.repeat(np.arange(len(models)), [len(part) for part in parts])
    others = [metric for metric in metrics if metric not in known]
    return known | {
        metric: float(study.scorer.measure(metric, table.y, predictions, folds).value) for metric in others
    }


def true_calibration(world: World, study: Study, number: int) -> CalibrationLine:
    """That of the final model on new patients of the same sites."""
    outcome = study.final.outcome
    table = _new_patients(world, outcome, number % 8)
    scorer = scorer_of(outcome, table.y, Sampling.of(np.arange(len(table.y))))
    return scorer.calibration(study.final.predict(table.X + study.shifts[table.sites]))[0]


def new_outcomes(world: World, outcome: str) -> np.ndarray:
    return _new_patients(world, outcome, 0).y
