"""Scores a search's candidates on its folds: as one stack for a network, fold by fold for the rest."""

import copy
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import validate_data

from raymeta.analysis.risk_sets import RiskSets
from raymeta.data.outcome_arrays import as_survival, is_survival
from raymeta.engine.failures import CANDIDATE_ERRORS, failure_of
from raymeta.errors import UserError
from raymeta.estimators.candidates import configure, fit_with_groups, log_odds, transformed
from raymeta.estimators.network_base import BaseNetwork
from raymeta.estimators.network_settings import check_settings
from raymeta.estimators.network_training import STACKING_SETTINGS, StackedFolds, TrainedFolds, train_folds
from raymeta.networks.folds import ClassWeight, Fold, class_weights, classes_of
from raymeta.networks.heads import NumberHead
from raymeta.networks.network import TRAINING_PASSES
from raymeta.search.trial import Scores
from raymeta.seeds import seed_from

PROBABILITY_FLOOR = 1e-4  # else one zero from a forest or from neighbours would outweigh all other rows
LOG_SHARPNESS_BOUNDS = (-5.0, 5.0)
USUAL_EPOCHS = 25  # until patience ends


@dataclass(frozen=True)
class Objective:
    """What a search minimises: minus `scorer`, or without one the outcome's own loss.

    That is the log loss weighted by `loss_weight`, half the squared error in the outcome's variances, or
    minus the log partial likelihood of a row. A stack of hazard networks has the loss that it trains on.
    """

    estimator: Any
    folds: Sequence[Fold]
    scorer: Callable[..., float] | None
    loss_weight: ClassWeight
    keep_pipeline: bool = False  # a user's own scorer may look at its steps
    prefix: str = ""  # of the settings' names, once `estimator` is only a pipeline's last step
    stacked: StackedFolds | None = None

    def prepared(self, searched: Collection[str]) -> "Objective":
        """The same objective, with the work done that no `searched` setting changes."""
        objective = self._without_fixed_steps(searched)
        network, names = objective.estimator, {name.removeprefix(objective.prefix) for name in searched}
        if (
            not isinstance(network, BaseNetwork)
            or not _stacks(network)
            or names & {*STACKING_SETTINGS, "optimizer"}
        ):
            return objective
        stacked = StackedFolds.of(objective.folds, network, self.loss_weight)
        return replace(objective, stacked=stacked, folds=objective.folds if self.scorer else ())

    def _without_fixed_steps(self, searched: Collection[str]) -> "Objective":
        model, owners = self.estimator, {name.partition("__")[0] for name in searched}
        if type(model) is not Pipeline or self.keep_pipeline or not owners <= set(model.named_steps):
            return self
        fixed = min(index for index, (name, _) in enumerate(model.steps) if name in owners)
        folds = [transformed(model[:fixed], fold) for fold in self.folds] if fixed else self.folds
        if fixed + 1 < len(model) or (last := model.steps[-1][0]) in searched:
            return replace(self, estimator=model[fixed:], folds=folds)
        return replace(self, estimator=model[-1], folds=folds, prefix=f"{last}__")

    def cost(self, settings: dict[str, Any]) -> float:
        """About how many multiply-adds a candidate takes; infinite where that is unknown."""
        if self.stacked is None or self.scorer:
            return math.inf
        try:
            check_settings(model := self._model(settings))
            row_cost = self.stacked.network(model).cost
        except UserError:
            return math.inf
        epochs = model.epochs if model.patience is None else min(model.epochs, USUAL_EPOCHS)
        return TRAINING_PASSES * epochs * self.stacked.rows.weights.size * row_cost

    def score(self, candidates: list[dict[str, Any]], bar: float, bars: Mapping[int, float]) -> Scores:
        """The candidates' losses, with the other fields of their trials as details.

        One above `bar` keeps no probabilities. A network that misses one of `bars` is pruned.
        """
        results = [self._score(settings, bar, bars) for settings in candidates]
        errors = {row: each.pop("error") for row, each in enumerate(results) if "error" in each}
        losses = [each["fold_losses"].mean() if each else math.nan for each in results]
        return Scores(np.array(losses), None, errors, details=results)

    def _score(self, settings: dict[str, Any], bar: float, bars: Mapping[int, float]) -> dict[str, Any]:
        try:
            model = self._model(settings)
            result = self._score_stack(model, bar, bars) if _stacks(model) else self._score_each(model)
            if not math.isfinite(loss := result["fold_losses"].mean()):
                raise UserError(f"The score is {-loss}.")
        except CANDIDATE_ERRORS as error:
            return {"error": failure_of(error)}
        return result if loss <= bar else result | {"probabilities": None}

    def _model(self, settings: dict[str, Any]) -> Any:
        own = {name.removeprefix(self.prefix): value for name, value in settings.items()}
        if self.stacked is None:
            return configure(self.estimator, own)
        vars(network := copy.copy(self.estimator)).update(own)  # `clone` takes as long as a small training
        return network

    def _score_stack(self, model: Any, bar: float, bars: Mapping[int, float]) -> dict[str, Any]:
        network, folds, prefix = model, self.folds, self.prefix
        if isinstance(model, Pipeline):
            network, prefix = model[-1], f"{prefix}{model.steps[-1][0]}__"
            folds = [transformed(model[:-1], fold) for fold in folds] if len(model) > 1 else folds
        stacked = self.stacked or StackedFolds.of(folds, network, self.loss_weight)
        seed = seed_from(network.random_state)
        trained = train_folds(network, stacked, seed=seed, bars=None if self.scorer else bars)
        losses = trained.fold_losses
        if self.scorer:
            models = [_fold_model(network, trained, index, fold) for index, fold in enumerate(folds)]
            losses = -np.array(
                [self.scorer(m, f.X_valid, f.y_valid) for m, f in zip(models, folds, strict=True)]
            )
        return {
            "fold_losses": losses,
            "refit": {f"{prefix}epochs": trained.epoch, f"{prefix}patience": None},
            "probabilities": _as_columns(trained.predictions) if losses.mean() <= bar else None,
            "curves": trained.curves,
            "pruned": trained.dropped,
            "fidelity": trained.curves.shape[1],
        }

    def _score_each(self, model: Any) -> dict[str, Any]:
        folds = self.folds
        copies = map(copy.deepcopy, folds)  # an estimator may work in place
        fitted = ((fit_with_groups(clone(model), f.X_train, f.y_train, f.groups_train), f) for f in copies)
        if self.scorer:
            return {"fold_losses": np.array([-self.scorer(each, f.X_valid, f.y_valid) for each, f in fitted])}
        if not is_classifier(model):
            predictions = [np.asarray(each.predict(fold.X_valid), float).ravel() for each, fold in fitted]
            losses = _prediction_losses(predictions, folds)
            return {"fold_losses": losses, "probabilities": _as_columns(np.concatenate(predictions))}
        classes, labels = classes_of(folds), [fold.y_valid for fold in folds]
        scores = np.concatenate([log_odds(each, fold.X_valid, classes) for each, fold in fitted])
        codes = np.searchsorted(classes, np.concatenate(labels))
        weights = class_weights(self.loss_weight, labels, classes)[codes]
        fold_of = np.repeat(np.arange(len(folds)), [len(y) for y in labels])

        def fold_losses(log_sharpness: float) -> np.ndarray:
            chances = softmax(scores * math.exp(log_sharpness), axis=1)[np.arange(len(codes)), codes]
            losses = -np.log(np.maximum(chances, PROBABILITY_FLOOR))
            return np.bincount(fold_of, losses * weights) / np.bincount(fold_of, weights)

        log_sharpness = 0.0
        if not hasattr(
            model, "predict_proba"
        ):  # a margin's scale is arbitrary, and must not rank the candidates
            log_sharpness = minimize_scalar(lambda s: fold_losses(s).mean(), bounds=LOG_SHARPNESS_BOUNDS).x
        return {"fold_losses": fold_losses(log_sharpness), "probabilities": softmax(scores, axis=1)}


def _prediction_losses(predictions: list[np.ndarray], folds: Sequence[Fold]) -> np.ndarray:
    pairs = zip(predictions, (fold.y_valid for fold in folds), strict=True)
    if is_survival(folds[0].y_valid):
        return np.array(
            [RiskSets(as_survival(y, need_events=False)).losses(risks).mean() for risks, y in pairs]
        )
    scale = NumberHead.of(np.concatenate([fold.y_train for fold in folds])).scale
    return np.array([np.mean(((numbers - y) / scale) ** 2) / 2 for numbers, y in pairs])


def _as_columns(predictions: np.ndarray) -> np.ndarray:
    return predictions.reshape(len(predictions), -1)


def _stacks(model: Any) -> bool:
    """Whether this is a back-propagated network, alone or ending a pipeline without samplers."""
    network = model[-1] if type(model) is Pipeline else model
    return isinstance(network, BaseNetwork) and network.optimizer is None


def _fold_model(network: BaseNetwork, trained: TrainedFolds, index: int, fold: Fold) -> BaseNetwork:
    """One model of the stack as a fitted estimator, for a scorer to call."""
    columns, scalings = np.shape(fold.X_train)[1], trained.folds.scalings
    weights = trained.network.narrowed(trained.vectors[index : index + 1], columns)
    model = clone(network).with_weights(
        weights, trained.folds.head, columns, scalings[index] if scalings else None
    )
    validate_data(model, fold.X_train, skip_check_array=True)  # takes the column names
    return model
