"""Plain regressions beside a study's model: on the covariates alone, and on the panel for its formula."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from raymeta.models.linear import Linear
from raymeta.procedure.evidence import MODEL_EVIDENCE, best, default_unless_beaten
from raymeta.procedure.fitting import predict_rows
from raymeta.procedure.folds import OuterFold, Panel, Split, StudyData
from raymeta.results.models import model_files
from raymeta.targets import Target
from raymeta.targets.baselines import LOGISTIC_PENALTIES
from raymeta.targets.panel_model import PanelModel

SCORE_PENALTY = 1.0  # on the slope of the markers' standardised score
LEAST_SLOPE = 1e-3  # of markers that add nothing: it keeps their signs
MOST_SITES = 30  # that get a term of their own: the largest
JACKKNIFE_FITS = 200
JACKKNIFE_ROWS = 500_000  # in all those fits together, unless that leaves fewer than a tenth of them


class Regression(NamedTuple):
    model: PanelModel  # whose only member is linear
    replicates: list[Linear]  # of that member, each without some patients; for the covariates' errors


class _Tuned(NamedTuple):
    """A scale and a penalty, and what they gave for the inner folds' validation rows."""

    scale: str
    penalty: float
    predictors: np.ndarray  # (rows, outputs)
    of_markers: np.ndarray  # the part of those that is not due to covariates


class KeptOnly(NamedTuple):
    predictions: np.ndarray  # for the held-out rows
    files: dict[str, bytes]  # of the model


def kept_only(data: StudyData, target: Target, fold: OuterFold, names: list[str]) -> KeptOnly:
    """The baseline that a panel must beat: the covariates alone, penalised as far as that helps them."""
    table = data.narrowed(np.array(data.keep))
    tuned = _tune(table, target, fold, [None] * len(fold.inner), target.scales, LOGISTIC_PENALTIES)
    model = replace(_fit(table, target, fold, None, tuned).model, features=names)
    return KeptOnly(predict_rows(model, table, fold.outer.valid, None), model_files(model))


def on_panel(
    data: StudyData,
    target: Target,
    fold: OuterFold,
    inner_panels: list[Panel],
    panel: Panel,
    scales: Sequence[str],
) -> Regression:
    """It is fitted within sites, but judged and calibrated as a reader would use it: whatever the site."""
    return _fit(data, target, fold, panel, _tune(data, target, fold, inner_panels, scales, target.penalties))


def _tune(
    data: StudyData,
    target: Target,
    fold: OuterFold,
    panels: Sequence[Panel],
    scales: Sequence[str],
    penalties: Sequence[float],
) -> _Tuned:
    y, groups, _ = fold.validation(data)
    tuned, losses = {}, {}
    for scale in scales:
        by_fold = [
            _validate(data, target, split, panel, scale, penalties, fold.seed)
            for split, panel in zip(fold.inner, panels, strict=True)
        ]
        said = dict(zip(penalties, np.concatenate(by_fold, axis=2), strict=True))
        tried = {penalty: target.losses(target.from_linear(both[0]), y) for penalty, both in said.items()}
        penalty = best(tried)
        tuned[scale], losses[scale] = _Tuned(scale, penalty, *said[penalty]), tried[penalty]
    return tuned[default_unless_beaten(losses, groups, MODEL_EVIDENCE)]


def _validate(
    data: StudyData,
    target: Target,
    split: Split,
    panel: Panel,
    scale: str,
    penalties: Sequence[float],
    seed: int,
) -> np.ndarray:
    """(penalties, 2, validation rows, outputs): the linear predictors, and the markers' part of them."""
    preprocessing, X = data.prepare(split.train, panel, scale)
    X, y = target.resample(X, data.y[split.train], seed)
    X_valid = preprocessing.apply(data.cut(split.valid, panel), copy=False)
    markers = X_valid.copy()
    markers[:, list(preprocessing.free)] = 0
    models = target.linear(X, y, penalties, preprocessing.free)
    return np.array([(model.predict(X_valid), markers @ model.coefficients) for model in models])


def _fit(data: StudyData, target: Target, fold: OuterFold, panel: Panel, tuned: _Tuned) -> Regression:
    preprocessing, X = data.prepare(fold.outer.train, panel, tuned.scale)
    X, y = target.resample(X, data.y[fold.outer.train], fold.seed)
    (linear,) = target.linear(X, y, [tuned.penalty], preprocessing.free)
    if not preprocessing.free:
        calibration = fold.calibrate(data, target, target.from_linear(tuned.predictors))
        return Regression(PanelModel([], target, preprocessing, [linear], [1.0], calibration), [])

    target = target.with_balance("none")
    y, groups, _ = fold.validation(data)
    free = list(preprocessing.free)
    covariates = preprocessing.apply(data.cut(fold.validation_rows, panel), copy=False)[:, free]
    sites = _site_columns(data, fold.validation_rows)
    stage = _SecondStage.of(target, linear, free, covariates, tuned.of_markers, sites, y)
    fitted = stage.fit()
    raw = target.from_linear(fitted.predict(stage.design))
    calibration = target.calibrate(raw, y, data.y[fold.outer.train], keep_slope=True)
    model = PanelModel([], target, preprocessing, [stage.on_columns(fitted)], [1.0], calibration)
    if len(fold.outer.valid):  # only the final formula is printed with intervals
        return Regression(model, [])
    parts = _jackknife_parts(groups, fold.seed)
    return Regression(model, [stage.on_columns(stage.fit(parts != part)) for part in np.unique(parts)])


class _SecondStage(NamedTuple):
    """A regression on the covariates and the markers' held-out score (Tibshirani and Efron 2002).

    One calibration slope for all would shrink the covariates along with the markers. This way they are
    unpenalised, and are adjusted for as much of the markers as holds on new patients.
    """

    target: Target
    first: Linear  # the penalised fit, which gives the markers' proportions
    free: list[int]
    design: np.ndarray  # the covariates' columns, then the score's
    sites: np.ndarray  # (rows, sites) further columns, so that no covariate stands in for its site
    y: np.ndarray
    spread: float  # of the score

    @classmethod
    def of(
        cls,
        target: Target,
        first: Linear,
        free: list[int],
        covariates: np.ndarray,
        score: np.ndarray,
        sites: np.ndarray,
        y: np.ndarray,
    ) -> "_SecondStage":
        spread = float(score.std()) or 1.0
        stage = cls(target, first, free, np.column_stack([covariates, score / spread]), sites, y, spread)
        slopes = stage.fit().coefficients[len(free) :]
        if np.trace(slopes) > 0:
            return stage
        # A held-out score of noise leans the wrong way, which is no reason to turn the markers round.
        return stage._replace(design=covariates)

    def fit(self, rows: np.ndarray | slice = slice(None)) -> Linear:
        """For an average site. The sites' terms are penalised, so they yield to a site that is kept."""
        X = np.column_stack([self.design[rows], self.sites[rows]])
        fitted = next(self.target.linear(X, self.y[rows], [SCORE_PENALTY], range(len(self.free))))
        return Linear(fitted.coefficients[: self.design.shape[1]], fitted.intercepts)

    def on_columns(self, fitted: Linear) -> Linear:
        """A fit of this stage, as a model of the panel's columns."""
        of_covariates, slopes = np.split(fitted.coefficients, [len(self.free)])
        markers = self.first.coefficients
        coefficients = markers @ slopes / self.spread if len(slopes) else LEAST_SLOPE * markers
        coefficients[self.free] = of_covariates
        return Linear(coefficients, fitted.intercepts)


def _site_columns(data: StudyData, rows: np.ndarray) -> np.ndarray:
    """(rows, sites) centred indicators."""
    if data.batch is None:
        return np.empty((len(rows), 0), np.float32)
    largest = np.argsort(-np.bincount(data.batch[rows]), kind="stable")[:MOST_SITES]
    indicators = (data.batch[rows, None] == largest).astype(np.float32)
    return indicators - indicators.mean(axis=0)


def _jackknife_parts(groups: np.ndarray, seed: int) -> np.ndarray:
    """(rows,): the part with which each is left out. A part is one patient, or several if there are many."""
    patients, names = pd.factorize(groups)
    count = np.clip(JACKKNIFE_ROWS // len(groups), JACKKNIFE_FITS // 10, JACKKNIFE_FITS)
    return np.random.default_rng(seed).permutation(len(names))[patients] % count
