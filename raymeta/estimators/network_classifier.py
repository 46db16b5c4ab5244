"""A small dense network as a scikit-learn classifier."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.engine.runner import check_workers, run_plan
from raymeta.errors import UserError
from raymeta.estimators.network_settings import (
    check_settings,
    default_space,
    gpus_of,
    network_of,
    schedule_of,
)
from raymeta.estimators.network_training import (
    StackedFolds,
    TrainedFolds,
    all_rows,
    dense,
    train_folds,
    train_members,
)
from raymeta.estimators.weight_search import WeightSearch
from raymeta.networks.folds import ClassWeight, Fold, Scaling
from raymeta.networks.network import probabilities
from raymeta.networks.schedule import EpochHook
from raymeta.networks.weights import WeightFitness
from raymeta.seeds import derive_seed, seed_from

__all__ = ["NetworkClassifier", "default_space"]

PREDICT_FLOATS = 2**22  # rows are scaled and passed forward this many values at a time
_INPUT = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


class NetworkClassifier(ClassifierMixin, BaseEstimator):
    """A dense network, or an ensemble of them, found by back-propagation, by an optimizer, or by both.

    Parameters
    ----------
    hidden : the width of each hidden layer, such as (64, 32). None: `depth` layers, the first `width` wide
        and each next one `taper` times the last. No layer at all is logistic regression.
    activation : "relu", "tanh" or "sigmoid".
    dropout : a rate for every hidden layer, or one rate each.
    solver : "adam" or "sgd". `momentum` is Adam's beta 1; `weight_decay` is torch.optim's L2 penalty.
    rate_decay : the share of the learning rate lost after each epoch.
    epochs, patience : inner folds train until their mean loss has not fallen for `patience` epochs, `epochs`
        at most; the network then trains on all rows up to their best epoch. None trains for `epochs`.
    class_weight : None, "balanced" or a dict.
    members : how many networks to train, as one stack, and average.
    standardize : scale each feature to mean 0 and variance 1.
    optimizer : searches the weights in [-`bound`, `bound`] for `evaluations` evaluations, on the training
        `fitness` ("loss" or "error") after `inner_epochs` of training. Back-propagation starts from its best
        vector; with `epochs=0` that vector is the model.
    device : "cpu" or "cuda".
    precision : of the matrix products in training. "auto" is "float32", or "bfloat16" for a large stack on a
        CPU that multiplies it natively. Weights, updates and losses are always float32.
    workers, address : other than 1 and None, Ray takes a large weight search and any work for a GPU.

    Attributes
    ----------
    weights_ : (members, weights); `network_.layers` cuts them into layers.
    epochs_ : epochs of the final training, whose losses are `loss_curve_`.
    validation_curve_ : the inner folds' mean loss after each epoch.
    search_curve_ : (generations, 2) evaluations spent and best fitness, of the first member's weight search.
    """

    def __init__(
        self,
        hidden: Sequence[int] | None = None,
        *,
        depth: int = 1,
        width: int = 32,
        taper: float = 1.0,
        activation: str = "relu",
        dropout: float | Sequence[float] = 0.0,
        solver: str = "adam",
        learning_rate: float = 0.01,
        momentum: float = 0.9,
        batch_size: int = 64,
        weight_decay: float = 0.001,
        rate_decay: float = 0.0,
        epochs: int = 100,
        patience: int | None = 10,
        class_weight: ClassWeight = None,
        members: int = 1,
        standardize: bool = True,
        optimizer: Any = None,
        evaluations: int = 10_000,
        inner_epochs: int = 0,
        fitness: str = "loss",
        bound: float = 1.0,
        device: str = "cpu",
        precision: str = "auto",
        random_state: int | np.random.RandomState | None = None,
        workers: int | None = 1,
        address: str | None = None,
    ) -> None:
        self.hidden = hidden
        self.depth = depth
        self.width = width
        self.taper = taper
        self.activation = activation
        self.dropout = dropout
        self.solver = solver
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.batch_size = batch_size
        self.weight_decay = weight_decay
        self.rate_decay = rate_decay
        self.epochs = epochs
        self.patience = patience
        self.class_weight = class_weight
        self.members = members
        self.standardize = standardize
        self.optimizer = optimizer
        self.evaluations = evaluations
        self.inner_epochs = inner_epochs
        self.fitness = fitness
        self.bound = bound
        self.device = device
        self.precision = precision
        self.random_state = random_state
        self.workers = workers
        self.address = address

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Rows of one of the `groups` stay on one side of the folds that choose the number of epochs."""
        check_settings(self)
        check_workers(self.workers)
        X, y = validate_data(self, X, y, **_INPUT)
        X = dense(X)
        check_classification_targets(y)
        if groups is not None:
            groups = column_or_1d(groups)
            check_consistent_length(y, groups)
        classes = np.unique(y)
        if len(classes) < 2:
            raise UserError(f"y has one class, {classes.tolist()[0]!r}. A classifier needs two or more.")
        self.classes_ = classes
        self.network_ = network_of(self, X.shape[1], len(classes), self.members)
        self.scaling_ = Scaling.of(X) if self.standardize else None
        seed = seed_from(self.random_state)
        searches = self._weight_searches(X, y, seed)
        worth_ray = (
            self.address or gpus_of(self) or len(searches) > 1 or any(s.pays_to_spread for s in searches)
        )
        plan = self._plan(searches, X, y, groups, seed)
        fitted = run_plan(plan, workers=self.workers if worth_ray else 1, address=self.address)
        self.weights_, self.loss_curve_, self.validation_curve_, self.search_curve_ = fitted
        self.epochs_ = len(self.loss_curve_)
        return self

    def _weight_searches(self, X: np.ndarray, y: np.ndarray, seed: int) -> list[WeightSearch]:
        if self.optimizer is None:
            return []
        inner = replace(schedule_of(self), epochs=self.inner_epochs) if self.inner_epochs else None
        fitness = WeightFitness(self.network_, all_rows(self, X, y), self.fitness, inner, seed, self.device)
        seeds = [derive_seed(seed, "weights", member) for member in range(self.members)]
        return [
            WeightSearch(fitness, self.optimizer, self.evaluations, self.bound, s, gpus_of(self))
            for s in seeds
        ]

    def _plan(
        self, searches: list[WeightSearch], X: np.ndarray, y: np.ndarray, groups: np.ndarray | None, seed: int
    ) -> Plan[tuple[Any, list[float], list[float], np.ndarray]]:
        found = yield from gather(each.plan() for each in searches)
        starts = np.array([each["vector"] for each in found]) if found else None
        curve = found[0]["curve"] if found else np.empty((0, 2))
        if not self.epochs:
            return starts, [], [], curve
        trained = yield from call(train_members, self, Shared(X), y, groups, starts, seed, gpus=gpus_of(self))
        return trained.vectors, trained.training_losses, trained.validation_losses, curve

    def train_folds(self, folds: Sequence[Fold], *, on_epoch: EpochHook | None = None) -> TrainedFolds:
        """Cross-validate these settings, all folds as one stack. This does not fit the estimator.

        `on_epoch(epoch, training_loss, validation_loss)` is called after each epoch; True stops.
        """
        if self.optimizer is not None:
            raise UserError("train_folds only back-propagates. Set optimizer=None, or fit each fold.")
        stacked = StackedFolds.of(folds, self, self.class_weight)
        return train_folds(self, stacked, seed=seed_from(self.random_state), on_epoch=on_epoch)

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes), the mean over members. Needs no torch."""
        check_is_fitted(self, "weights_")
        X = dense(validate_data(self, X, reset=False, **_INPUT))
        vectors, parts = self.weights_.astype(float), []
        for part in np.array_split(X, min(len(X), math.ceil(X.size / PREDICT_FLOATS))):
            inputs = self.scaling_.apply(part) if self.scaling_ else part.astype(float)
            parts.append(probabilities(self.network_.logits(vectors, inputs)).mean(axis=0))
        return np.concatenate(parts)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    def to_arrays(self) -> dict[str, np.ndarray]:
        """All that was fitted, as numeric arrays that safetensors can hold. None is a training row."""
        check_is_fitted(self, "weights_")
        names = getattr(self, "feature_names_in_", np.array([]))
        labels = {"classes": self.classes_.tolist(), "columns": self.n_features_in_, "names": names.tolist()}
        text = np.frombuffer(json.dumps(labels).encode(), np.uint8)
        return {
            "weights": self.weights_,
            "labels": text,
            **(self.scaling_._asdict() if self.scaling_ else {}),
        }

    @classmethod
    def from_arrays(cls, params: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """The fitted classifier with these `get_params()` and `to_arrays()`."""
        labels = json.loads(arrays["labels"].tobytes())
        scaling = Scaling(arrays["mean"], arrays["scale"]) if "mean" in arrays else None
        model = cls(**params).with_weights(
            arrays["weights"], np.array(labels["classes"]), labels["columns"], scaling
        )
        if labels["names"]:
            model.feature_names_in_ = np.array(labels["names"], object)
        return model

    def with_weights(
        self, weights: np.ndarray, classes: np.ndarray, columns: int, scaling: Scaling | None
    ) -> Self:
        """Take (members, weights) `weights` found elsewhere as the fit."""
        check_settings(self)
        network = network_of(self, columns, len(classes))
        if weights.shape[1:] != (network.size,):
            raise UserError(f"Weights of shape {weights.shape} do not fit layers of sizes {network.sizes}.")
        self.network_, self.weights_, self.scaling_ = network, weights, scaling
        self.classes_, self.n_features_in_ = classes, columns
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
