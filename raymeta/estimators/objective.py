"""Scores a search's candidates on its folds: as one stack for a network, fold by fold for the rest."""

import copy
import math
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import validate_data

from raymeta.data.outcome_arrays import is_survival
from raymeta.engine.failures import CANDIDATE_ERRORS, failure_of
from raymeta.errors import UserError
from raymeta.estimators.candidates import backpropagates, configure, final_step, fit_with_groups, transformed
from raymeta.estimators.losses import LogLoss, prediction_losses
from raymeta.estimators.network_base import BaseNetwork
from raymeta.estimators.network_settings import check_settings, schedule_of
from raymeta.estimators.network_training import (
    STACKING_SETTINGS,
    StackedFolds,
    TrainedFolds,
    dense,
    train_folds,
    training_of,
)
from raymeta.estimators.scoring import (
    BALANCED_LOG_LOSS,
    by_metric,
    followed_metric,
    metrics_of,
    scorer_of,
    scores_by_loss,
)
from raymeta.estimators.search_inputs import CutFolds, Metadata
from raymeta.models.scikit import log_odds
from raymeta.networks.folds import ClassWeight, Fold, Rows
from raymeta.networks.heads import NumberHead
from raymeta.networks.network import TRAINING_PASSES
from raymeta.networks.stack import open_stack
from raymeta.networks.trainer import train_together
from raymeta.networks.training import Training
from raymeta.search.trial import Scores
from raymeta.seeds import seed_from

Result = dict[str, Any]  # fields of a trial, or what one fold adds to them; or only an "error"


@dataclass(frozen=True)
class Objective:
    """What a search minimises: minus `scorer`, or without one the outcome's own loss.

    That is the log loss weighted by `loss_weight`, half the squared error in the outcome's variances, or
    minus the log partial likelihood of a row. A stack of hazard networks has the loss that it trains on.
    """

    estimator: Any
    folds: Sequence[Fold]
    scorer: Callable[..., Any] | None
    loss_weight: ClassWeight
    keep_pipeline: bool = False  # a user's own scorer may look at its steps, and fit parameters name them
    metadata: Metadata = field(default_factory=Metadata)
    refit: str | bool = False  # as in `followed_metric`
    train_scores: bool = False
    raises: bool = False  # whether a candidate's error ends the search
    prefix: str = ""  # of the settings' names, once `estimator` is only a pipeline's last step
    stacked: StackedFolds | None = None

    @classmethod
    def of(
        cls,
        estimator: Any,
        scoring: Any,
        refit: Any,
        searched: Collection[str],
        folds: Sequence[Fold],
        metadata: Metadata,
    ) -> "Objective":
        """The objective for the `scoring` and `refit` of a `MetaSearchCV`."""
        by_loss = scores_by_loss(estimator, scoring, searched, folds[0].y_valid)
        followed = refit if isinstance(refit, str) else bool(refit) and not callable(refit)
        metrics = metrics_of(scoring)
        if metrics:
            followed_metric(list(metrics), followed)  # refuses a name that is none of them
        weight = getattr(final_step(estimator), "class_weight", None)
        return cls(
            estimator,
            folds,
            None if by_loss else scorer_of(estimator, scoring),
            "balanced" if scoring == BALANCED_LOG_LOSS or isinstance(weight, str) else weight,
            keep_pipeline=bool(metadata.fit) or any(map(callable, [scoring, *metrics.values()])),
            metadata=metadata,
            refit=followed,
        )

    def prepared(self, searched: Collection[str]) -> "Objective":
        """The same objective, with the work done that no `searched` setting changes."""
        objective = self._without_fixed_steps(searched)
        network, names = objective.estimator, {name.removeprefix(objective.prefix) for name in searched}
        if (
            isinstance(network, Pipeline)
            or not self._stacks(network)
            or names & {*STACKING_SETTINGS, "optimizer"}
        ):
            return objective
        stacked = StackedFolds.of(_with_arrays(objective.folds), network, self.loss_weight)
        return replace(
            objective, stacked=stacked, folds=objective.folds if self.scorer or self.train_scores else ()
        )

    def _without_fixed_steps(self, searched: Collection[str]) -> "Objective":
        model, owners = self.estimator, {name.partition("__")[0] for name in searched}
        if type(model) is not Pipeline or self.keep_pipeline or not owners <= set(model.named_steps):
            return self
        fixed = min(index for index, (name, _) in enumerate(model.steps) if name in owners)
        folds = (
            [transformed(model[:fixed], fold, self.metadata.routed) for fold in self.folds]
            if fixed
            else self.folds
        )
        last, _ = model.steps[-1]
        if fixed + 1 < len(model) or last in searched:
            return replace(self, estimator=model[fixed:], folds=folds)
        return replace(self, estimator=model[-1], folds=folds, prefix=f"{last}__")

    def cost(self, settings: dict[str, Any]) -> tuple[float, float]:
        """About how many multiply-adds one step of a candidate takes, and all; infinite where unknown."""
        if self.stacked is None:
            return math.inf, math.inf
        try:
            model = self._model(settings)
            check_settings(model)
            row_cost, schedule = TRAINING_PASSES * self.stacked.network(model).cost, schedule_of(model)
        except UserError:
            return math.inf, math.inf
        folds, rows, _ = self.stacked.rows.inputs.shape
        step_cost = folds * row_cost * min(schedule.batch_size, rows)
        return step_cost, folds * row_cost * rows * schedule.usual_epochs

    def score(
        self, candidates: list[dict[str, Any]], to_lead: float, thresholds: Mapping[int, float]
    ) -> Scores:
        """The candidates' losses, with the other fields of their trials as details.

        One above `to_lead` keeps no probabilities. A network that misses one of `thresholds` is pruned.
        """
        results = [self._attempt(self._score, each, to_lead, thresholds) for each in candidates]
        return _as_scores(results, to_lead)

    def score_together(
        self, candidates: list[dict[str, Any]], to_lead: float, thresholds: Mapping[int, float]
    ) -> Scores:
        """What `score` gives for networks on `stacked` folds, from stacks that each hold many of them."""
        stacked = self.stacked
        assert stacked is not None
        start, networks = perf_counter(), list(map(self._model, candidates))
        trainings: dict[int, Training] = {}
        for row, network in enumerate(networks):
            with suppress(UserError):  # `_score` will report it
                if network.precision != "bfloat16":
                    seed = seed_from(network.random_state)
                    trainings[row] = training_of(network, stacked, seed, None if self.scorer else thresholds)
        try:
            train_together(list(trainings.values()), stacked.rows, stacked.held_out, self.estimator.device)
        except RuntimeError as error:  # such as a lack of memory, which is no candidate's fault
            warnings.warn(f"The candidates train one by one, as their stack failed: {error}", stacklevel=1)
            trainings = {}
        seconds = (perf_counter() - start) / len(candidates)

        def read(row: int) -> Result:
            training = trainings.get(row)
            if training is None:
                return self._score(candidates[row], to_lead, thresholds)
            training.check_finite()
            trained = TrainedFolds.of(stacked, training.network, training.result)
            return self._read_stack(networks[row], trained, self.folds, self.prefix, seconds, to_lead)

        return _as_scores([self._attempt(read, row) for row in range(len(candidates))], to_lead)

    def score_folds(self, jobs: list[tuple[dict[str, Any], int]]) -> Scores:
        """Fit each of these settings on the fold of that index. The details are for `join_folds`."""

        def fit(settings: dict[str, Any], index: int) -> Result:
            return self._fit_fold(self._model(settings), index)

        return Scores(np.zeros(len(jobs)), details=[self._attempt(fit, *job) for job in jobs])

    def join_folds(self, folds: Scores, to_lead: float) -> Scores:
        """What `score` gives, from what `score_folds` gave for every fold of each candidate in turn."""
        results = [
            {"error": folds.errors[row]} if row in folds.errors else folds.details[row]
            for row in range(len(folds.values))
        ]
        count, joined = len(self.folds), []
        for start in range(0, len(results), count):
            own = results[start : start + count]
            joined.append(
                next((each for each in own if "error" in each), None) or self._attempt(self._join, own)
            )
        return _as_scores(joined, to_lead)._replace(seconds=folds.seconds)

    def fits_fold_by_fold(self, settings: dict[str, Any]) -> bool:
        try:
            return not self._stacks(self._model(settings))
        except CANDIDATE_ERRORS:
            return True  # where it fails, and is reported

    def _attempt(self, function: Callable[..., Result], *arguments: Any) -> Result:
        try:
            return function(*arguments)
        except CANDIDATE_ERRORS as error:
            if self.raises:
                raise
            return {"error": failure_of(error)}

    def _score(self, settings: dict[str, Any], to_lead: float, thresholds: Mapping[int, float]) -> Result:
        model = self._model(settings)
        if self._stacks(model):
            return self._score_stack(model, to_lead, thresholds)
        return self._join([self._fit_fold(model, index) for index in range(len(self.folds))])

    def _model(self, settings: dict[str, Any]) -> Any:
        own = {name.removeprefix(self.prefix): value for name, value in settings.items()}
        if self.stacked is None:
            return configure(self.estimator, own)
        network = copy.copy(self.estimator)  # `clone` takes as long as a small training
        vars(network).update(own)
        return network

    def _stacks(self, model: Any) -> bool:
        """Whether this is a back-propagated network, alone or ending a pipeline without samplers."""
        network = model[-1] if type(model) is Pipeline else model
        takes_metadata = self.metadata.fit or (self.metadata.score and not self.scorer)
        return not isinstance(network, Pipeline) and backpropagates(network) and not takes_metadata

    def _score_stack(self, model: Any, to_lead: float, thresholds: Mapping[int, float]) -> Result:
        network, folds, prefix, start = model, self.folds, self.prefix, perf_counter()
        if isinstance(model, Pipeline):
            network, prefix = model[-1], f"{prefix}{model.steps[-1][0]}__"
            if len(model) > 1:
                folds = [transformed(model[:-1], fold, self.metadata.routed) for fold in folds]
        stacked = self.stacked or StackedFolds.of(_with_arrays(folds), network, self.loss_weight)
        seed = seed_from(network.random_state)
        trained = train_folds(network, stacked, seed=seed, thresholds=None if self.scorer else thresholds)
        return self._read_stack(network, trained, folds, prefix, perf_counter() - start, to_lead)

    def _read_stack(
        self,
        network: BaseNetwork,
        trained: TrainedFolds,
        folds: Sequence[Fold],
        prefix: str,
        seconds: float,
        to_lead: float,
    ) -> Result:
        count = len(trained.fold_losses)
        if self.scorer:
            models = ((_fold_model(network, trained, n, fold), fold, n) for n, fold in enumerate(folds))
            result = self._join([self._measure(*each, seconds / count) for each in models])
        else:
            measures = {"fit_time": np.full(count, seconds / count), "score_time": np.zeros(count)}
            measures["test_score"] = -trained.fold_losses
            if self.train_scores:
                measures["train_score"] = -_training_losses(trained, folds, self.loss_weight)
            result = {"fold_losses": trained.fold_losses, "measures": measures}
        leads = result["fold_losses"].mean() <= to_lead
        return result | {
            "refit": {f"{prefix}epochs": trained.epoch, f"{prefix}patience": None},
            "probabilities": _as_columns(trained.predictions) if leads else None,
            "curves": trained.curves,
            "curve": {} if self.scorer else dict(enumerate(trained.curves[1].tolist(), start=1)),
            "pruned": trained.dropped,
            "fidelity": trained.curves.shape[1],
        }

    def _fit_fold(self, model: Any, index: int) -> Result:
        fold, model = self.folds[index], clone(model)
        if not isinstance(self.folds, CutFolds):
            fold = copy.deepcopy(fold)  # an estimator may work in place
        params, start = self.metadata.for_fit(index), perf_counter()
        fit_with_groups(model, fold.X_train, fold.y_train, fold.groups_train, params, self.metadata.routed)
        seconds = perf_counter() - start
        return self._measure(model, self.folds[index] if self.train_scores else fold, index, seconds)

    def _measure(self, model: Any, fold: Fold, index: int, fit_time: float) -> Result:
        """A fitted model's scores on one fold or, without a scorer, its outputs."""

        def on(side: str, X: Any, y: Any) -> Any:
            if self.scorer:
                with config_context(enable_metadata_routing=self.metadata.routed):
                    data = [X] if y is None else [X, y]
                    scores = self.scorer(model, *data, **self.metadata.for_score(index, side))
                return {name: float(each) for name, each in by_metric(scores).items()}
            if is_classifier(model):
                return log_odds(model, X, self._classes)
            return np.asarray(model.predict(X), float).ravel()

        start = perf_counter()
        result = {"fit_time": fit_time, "test": on("test", fold.X_valid, fold.y_valid)}
        result |= {"score_time": perf_counter() - start, "margins": not hasattr(model, "predict_proba")}
        return result | ({"train": on("train", fold.X_train, fold.y_train)} if self.train_scores else {})

    def _join(self, folds: list[Result]) -> Result:
        """A trial's fields, from what `_measure` gave for each fold."""
        measures = {name: np.array([each[name] for each in folds]) for name in ("fit_time", "score_time")}
        sides = {side: [each[side] for each in folds] for side in ("test", "train") if side in folds[0]}
        if self.scorer:
            names = list(sides["test"][0])
            for name in names:
                measures |= {f"{side}_{name}": np.array([s[name] for s in sides[side]]) for side in sides}
            return {
                "fold_losses": -measures[f"test_{followed_metric(names, self.refit)}"],
                "measures": measures,
            }
        arguments = {side: (sides[side], self._outcomes[side], self._row_weights(side)) for side in sides}
        outputs = np.concatenate(sides["test"])
        if outputs.ndim == 2:
            of_side = {side: LogLoss(*arguments[side], self._classes, self.loss_weight) for side in sides}
            log_sharpness = of_side["test"].best_log_sharpness() if folds[0]["margins"] else 0.0
            losses = {side: of_side[side](log_sharpness) for side in sides}
            outputs = softmax(outputs, axis=1)
        else:
            y = np.concatenate(self._outcomes["train"])
            scale = 1.0 if is_survival(y) else NumberHead.of(y).scale
            losses = {side: prediction_losses(*arguments[side], scale) for side in sides}
        measures |= {f"{side}_score": -losses[side] for side in sides}
        return {"fold_losses": losses["test"], "measures": measures, "probabilities": _as_columns(outputs)}

    @cached_property
    def _outcomes(self) -> dict[str, list[np.ndarray]]:
        train, test = zip(*((fold.y_train, fold.y_valid) for fold in self.folds), strict=True)
        return {"train": list(map(np.asarray, train)), "test": list(map(np.asarray, test))}

    @cached_property
    def _classes(self) -> np.ndarray:
        return np.unique(np.concatenate(self._outcomes["train"] + self._outcomes["test"]))

    def _row_weights(self, side: str) -> list[np.ndarray]:
        given = (self.metadata.for_score(n, side).get("sample_weight") for n in range(len(self.folds)))
        return [
            np.ones(len(y)) * (1 if weights is None else np.asarray(weights, float))
            for y, weights in zip(self._outcomes[side], given, strict=True)
        ]


def _with_arrays(folds: Sequence[Fold]) -> list[Fold]:
    """The trainer takes outcomes by position, where a Series would look up its index."""
    return [
        fold._replace(y_train=np.asarray(fold.y_train), y_valid=np.asarray(fold.y_valid)) for fold in folds
    ]


def _as_scores(results: list[Result], to_lead: float) -> Scores:
    losses, errors = np.full(len(results), math.nan), {}
    for row, result in enumerate(results):
        if "error" in result:
            errors[row], results[row] = result["error"], {}
            continue
        loss = result["fold_losses"].mean()
        if not math.isfinite(loss):
            errors[row], results[row] = failure_of(UserError(f"The mean score of the folds is {-loss}.")), {}
        else:
            losses[row] = loss
            if loss > to_lead:
                result["probabilities"] = None
    return Scores(losses, None, errors, details=results)


def _training_losses(trained: TrainedFolds, folds: Sequence[Fold], loss_weight: ClassWeight) -> np.ndarray:
    tables, outcomes = zip(*((dense(fold.X_train), np.asarray(fold.y_train)) for fold in folds), strict=True)
    rows = Rows.of(tables, outcomes, trained.folds.head, loss_weight, trained.folds.scalings)
    with open_stack(trained.network, trained.vectors, "cpu") as stack:
        return stack.score(stack.take(rows))


def _as_columns(predictions: np.ndarray) -> np.ndarray:
    return predictions.reshape(len(predictions), -1)


def _fold_model(network: BaseNetwork, trained: TrainedFolds, index: int, fold: Fold) -> BaseNetwork:
    """One model of the stack as a fitted estimator, for a scorer to call."""
    columns, scalings = np.shape(fold.X_train)[1], trained.folds.scalings
    weights = trained.network.narrowed(trained.vectors[index : index + 1], columns)
    model = clone(network).with_weights(
        weights, trained.folds.head, columns, scalings[index] if scalings else None
    )
    validate_data(model, fold.X_train, skip_check_array=True)  # takes the column names
    return model
