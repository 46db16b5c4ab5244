"""What the network estimators share: their parameters, fitting, prediction and saving."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from raymeta.engine.cluster import check_workers
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.engine.runner import run_plan
from raymeta.errors import UserError
from raymeta.estimators.network_settings import check_settings, gpus_of, network_of, schedule_of
from raymeta.estimators.network_training import (
    StackedFolds,
    TrainedFolds,
    all_rows,
    class_weight_of,
    dense,
    train_folds,
    train_members,
)
from raymeta.estimators.weight_search import WeightSearch
from raymeta.networks.devices import choose_device
from raymeta.networks.folds import Fold, Scaling
from raymeta.networks.heads import Head, head_from_json
from raymeta.networks.schedule import EpochHook
from raymeta.networks.weights import WeightFitness
from raymeta.seeds import derive_seed, seed_from

PREDICT_FLOATS = 2**22  # rows are scaled and passed forward this many values at a time
USUAL_POPULATION = 30
INPUT: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


class _Fitted(NamedTuple):
    weights: np.ndarray  # (members, size)
    loss_curve: list[float]
    validation_curve: list[float]
    search_curve: np.ndarray


@dataclass(eq=False, repr=False)
class BaseNetwork(BaseEstimator):
    """The parameters are described in NetworkClassifier. A subclass checks `y` and says what outputs mean."""

    hidden: Sequence[int] | None = None
    _: KW_ONLY
    depth: int = 1
    width: int = 32
    taper: float = 1.0
    activation: str = "relu"
    dropout: float | Sequence[float] = 0.0
    solver: str = "adam"
    learning_rate: float = 0.01
    momentum: float = 0.9
    batch_size: int = 64
    weight_decay: float = 0.001
    rate_decay: float = 0.0
    epochs: int = 100
    patience: int | None = 10
    members: int = 1
    standardize: bool = True
    optimizer: Any = None
    evaluations: int = 10_000
    inner_epochs: int = 0
    fitness: str = "loss"
    bound: float = 1.0
    device: str = "cpu"
    precision: str = "auto"
    random_state: int | np.random.RandomState | None = None
    workers: int | None = 1
    address: str | None = None

    def head_for(self, y: np.ndarray, held_out: np.ndarray | None = None) -> Head:
        """The head of a network that trains on `y`, and must also take the outcomes `held_out`."""
        raise NotImplementedError

    def _checked(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        return validate_data(self, X, y, **INPUT)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train the network.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, columns)
            Numbers, with none missing.
        y : array-like of shape (rows,)
            The outcome.
        groups : array-like of shape (rows,), optional
            The rows of a group stay on one side of the folds that choose the number of epochs.
        """
        check_settings(self)
        check_workers(self.workers)
        X, y = self._checked(X, y)
        X = dense(X)
        if groups is not None:
            groups = column_or_1d(groups)
            check_consistent_length(y, groups)
        self.head_ = self.head_for(y)
        self.network_ = network_of(self, X.shape[1], self.head_, self.members)
        self.scaling_ = Scaling.of(X) if self.standardize else None
        seed = seed_from(self.random_state)
        searches = self._weight_searches(X, y, seed)
        is_large = len(searches) > 1 or any(search.pays_to_spread for search in searches)
        worth_ray = is_large or self.address or gpus_of(self.device)
        plan = self._plan(searches, X, y, groups, seed)
        fitted = run_plan(plan, workers=self.workers if worth_ray else 1, address=self.address)
        self.weights_ = fitted.weights
        self.loss_curve_ = fitted.loss_curve
        self.validation_curve_ = fitted.validation_curve
        self.search_curve_ = fitted.search_curve
        self.epochs_ = len(self.loss_curve_)
        return self

    def _weight_searches(self, X: np.ndarray, y: np.ndarray, seed: int) -> list[WeightSearch]:
        if self.optimizer is None:
            return []
        inner = replace(schedule_of(self), epochs=self.inner_epochs) if self.inner_epochs else None
        fitness = WeightFitness(self.network_, all_rows(self, X, y), self.fitness, inner, seed)
        step_cost = USUAL_POPULATION * fitness.cost / fitness.passes
        fitness.device = choose_device(self.device, step_cost, self.evaluations * fitness.cost)
        gpus = gpus_of(fitness.device)
        seeds = [derive_seed(seed, "weights", member) for member in range(self.members)]
        return [
            WeightSearch(fitness, self.optimizer, self.evaluations, self.bound, own, gpus) for own in seeds
        ]

    def _plan(
        self, searches: list[WeightSearch], X: np.ndarray, y: np.ndarray, groups: np.ndarray | None, seed: int
    ) -> Plan[_Fitted]:
        found = yield from gather(each.plan() for each in searches)
        starts = np.array([each.vector for each in found]) if found else None
        curve = found[0].curve if found else np.empty((0, 2))
        if starts is not None and not self.epochs:
            return _Fitted(starts, [], [], curve)
        trained = yield from call(
            train_members, self, Shared(X), y, groups, starts, seed, gpus=gpus_of(self.device)
        )
        return _Fitted(trained.vectors, trained.training_losses, trained.validation_losses, curve)

    def train_folds(self, folds: Sequence[Fold], *, on_epoch: EpochHook | None = None) -> TrainedFolds:
        """Cross-validate these settings, all folds as one stack. This does not fit the estimator.

        `on_epoch(epoch, training_loss, validation_loss)` is called after each epoch; True stops.
        """
        if self.optimizer is not None:
            raise UserError("train_folds only back-propagates. Set optimizer=None, or fit each fold.")
        stacked = StackedFolds.of(folds, self, class_weight_of(self))
        return train_folds(self, stacked, seed=seed_from(self.random_state), on_epoch=on_epoch)

    def _mean_over_members(
        self, X: Any, of_logits: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> np.ndarray:
        """By default, of the head's predictions. Needs no torch."""
        check_is_fitted(self, "weights_")
        X = dense(validate_data(self, X, reset=False, **INPUT))
        vectors = self.weights_.astype(float)
        of_logits = of_logits or self.head_.predictions
        parts = []
        for part in np.array_split(X, min(len(X), math.ceil(X.size / PREDICT_FLOATS))):
            inputs = self.scaling_.apply(part) if self.scaling_ else part.astype(float)
            parts.append(of_logits(self.network_.logits(vectors, inputs)).mean(axis=0))
        return np.concatenate(parts)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """All that was fitted, as numeric arrays that safetensors can hold. None is a training row."""
        check_is_fitted(self, "weights_")
        names = getattr(self, "feature_names_in_", np.array([]))
        labels = self.head_.to_json() | {"columns": self.n_features_in_, "names": names.tolist()}
        text = np.frombuffer(json.dumps(labels).encode(), np.uint8)
        arrays = {"weights": self.weights_, "labels": text}
        if self.scaling_ is not None:
            arrays |= self.scaling_._asdict()
        return arrays

    @classmethod
    def from_arrays(cls, params: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """The fitted network with these `get_params()` and `to_arrays()`."""
        labels = json.loads(arrays["labels"].tobytes())
        scaling = Scaling(arrays["mean"], arrays["scale"]) if "mean" in arrays else None
        head = head_from_json(labels)
        model = cls(**params).with_weights(arrays["weights"], head, labels["columns"], scaling)
        if labels["names"]:
            model.feature_names_in_ = np.array(labels["names"], object)
        return model

    def with_weights(self, weights: np.ndarray, head: Head, columns: int, scaling: Scaling | None) -> Self:
        """Take (members, weights) `weights` found elsewhere as the fit."""
        check_settings(self)
        network = network_of(self, columns, head)
        if weights.shape[1:] != (network.size,):
            raise UserError(f"Weights of shape {weights.shape} do not fit layers of sizes {network.sizes}.")
        self.network_ = network
        self.weights_ = weights
        self.scaling_ = scaling
        self.head_ = head
        self.n_features_in_ = columns
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
