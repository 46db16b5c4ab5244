"""Back-propagation as a network's parameters ask for it: on folds, or on all rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from raymeta.data.outcome_arrays import strata_of
from raymeta.data.splits import assign_folds
from raymeta.errors import UserError
from raymeta.estimators.network_settings import check_settings, network_of, schedule_of
from raymeta.networks.folds import ClassWeight, Fold, Rows, Scaling
from raymeta.networks.heads import ClassHead, Head
from raymeta.networks.network import Network
from raymeta.networks.schedule import EpochHook
from raymeta.networks.trainer import train
from raymeta.networks.training import Trained, Training
from raymeta.seeds import derive_seed

if TYPE_CHECKING:
    from raymeta.estimators.network_base import BaseNetwork

STACKING_SETTINGS = ("standardize", "class_weight")
STOPPING_FOLDS = 5
ENOUGH_VALIDATION_ROWS = 2_000  # further folds would hardly move the best epoch
STOPPING_VALUES = 50_000_000  # each fold is a copy of the table, so a huge one gets fewer
MAX_DENSIFIED = 500_000_000  # values: 4 GB


@dataclass(frozen=True)
class StackedFolds:
    """Folds as the trainer reads them. They serve all settings that agree in STACKING_SETTINGS."""

    head: Head
    scalings: list[Scaling] | None
    rows: Rows
    held_out: Rows
    held_out_counts: list[int]

    @classmethod
    def of(
        cls,
        folds: Sequence[Fold],
        settings: "BaseNetwork",
        loss_weight: ClassWeight,
        head: Head | None = None,
    ) -> "StackedFolds":
        """Without a `head`, all folds take that of the first one's training rows."""
        X_train, y_train, X_valid, y_valid, _ = zip(*folds, strict=True)
        head = head or settings.head_for(np.asarray(y_train[0]), np.concatenate([*y_train, *y_valid]))
        tables = [dense(table) for table in X_train]
        scalings = [Scaling.of(table) for table in tables] if settings.standardize else None
        rows = Rows.of(tables, y_train, head, class_weight_of(settings), scalings)
        held_out = Rows.of([dense(table) for table in X_valid], y_valid, head, loss_weight, scalings)
        return cls(head, scalings, rows, held_out, [len(y) for y in y_valid])

    def network(self, settings: "BaseNetwork") -> Network:
        """As wide as the widest fold."""
        folds, _, columns = self.rows.inputs.shape
        return network_of(settings, columns, self.head, folds)


@dataclass
class TrainedFolds:
    """One network a fold, at the epoch where the fold-mean validation loss was lowest."""

    folds: StackedFolds = field(repr=False)
    network: Network
    vectors: np.ndarray  # (folds, weights)
    logits: np.ndarray  # (folds, outputs, validation rows)
    fold_losses: np.ndarray  # (folds,)
    epoch: int  # counted from 1
    curves: np.ndarray  # (2, epochs run): training and validation loss
    dropped: bool  # stopped because it missed a threshold

    @classmethod
    def of(cls, folds: StackedFolds, network: Network, trained: Trained) -> "TrainedFolds":
        curves = np.array([trained.training_losses, trained.validation_losses])
        return cls(
            folds,
            network,
            trained.vectors,
            trained.logits,
            trained.losses,
            trained.epoch,
            curves,
            trained.dropped,
        )

    @property
    def loss(self) -> float:
        return float(self.fold_losses.mean())

    @property
    def predictions(self) -> np.ndarray:
        """For the validation rows of all folds: probabilities (rows, classes), numbers or risk scores."""
        padded = zip(self.folds.head.predictions(self.logits), self.folds.held_out_counts, strict=True)
        return np.concatenate([each[:count] for each, count in padded])


def train_folds(
    settings: "BaseNetwork",
    folds: StackedFolds,
    *,
    seed: int,
    thresholds: Mapping[int, float] | None = None,
    on_epoch: EpochHook | None = None,
    start: np.ndarray | None = None,
) -> TrainedFolds:
    """Train all folds as one stack, from random weights or from the vector `start`."""
    network, vectors, rng = _start(settings, folds, seed, start)
    trained = train(
        network,
        vectors,
        schedule_of(settings),
        folds.rows,
        folds.held_out,
        seed=rng,
        device=settings.device,
        thresholds=thresholds,
        on_epoch=on_epoch,
    )
    return TrainedFolds.of(folds, network, trained)


def training_of(
    settings: "BaseNetwork", folds: StackedFolds, seed: int, thresholds: Mapping[int, float] | None
) -> Training:
    """What `train_folds` would run, for a stack of many candidates."""
    network, vectors, rng = _start(settings, folds, seed, None)
    return Training(network, vectors, schedule_of(settings), folds.rows.inputs.shape[1], rng, thresholds)


def _start(
    settings: "BaseNetwork", folds: StackedFolds, seed: int, start: np.ndarray | None
) -> tuple[Network, np.ndarray, np.random.Generator]:
    check_settings(settings)
    network = folds.network(settings)
    count = len(folds.held_out_counts)
    rng = np.random.default_rng(seed)
    vectors = network.random_vectors(count, rng) if start is None else np.tile(start, (count, 1))
    return network, vectors, rng


def train_members(
    settings: "BaseNetwork",
    X: np.ndarray,
    y: np.ndarray,
    groups: np.ndarray | None,
    starts: np.ndarray | None,
    seed: int,
) -> Trained:
    """Train the members on all rows. With patience, inner folds first choose the number of epochs."""
    network = settings.network_
    schedule = schedule_of(settings)
    validation_losses = []
    folds = [] if settings.patience is None else _stopping_folds(X, y, groups, settings.head_, seed)
    if folds:
        tried = train_folds(
            settings,
            StackedFolds.of(folds, settings, class_weight_of(settings), settings.head_),
            seed=derive_seed(seed, "stopping"),
            start=None if starts is None else starts[0],
        )
        schedule = replace(schedule, epochs=tried.epoch)
        validation_losses = tried.curves[1].tolist()
    rng = np.random.default_rng(seed)
    vectors = network.random_vectors(settings.members, rng) if starts is None else starts
    trained = train(network, vectors, schedule, all_rows(settings, X, y), seed=rng, device=settings.device)
    return replace(trained, validation_losses=validation_losses)


def dense(table: Any) -> np.ndarray:
    if not sparse.issparse(table):
        array = np.asarray(table)
        return array.astype(float) if array.dtype == object else array  # as a frame of mixed types gives
    if math.prod(table.shape) > MAX_DENSIFIED:
        raise UserError(f"A sparse table of shape {table.shape} is too large to make dense. Select features.")
    return table.toarray()


def class_weight_of(settings: "BaseNetwork") -> ClassWeight:
    return getattr(settings, "class_weight", None)


def all_rows(model: "BaseNetwork", X: np.ndarray, y: np.ndarray) -> Rows:
    """The rows from which the network `model` took its head and scaling."""
    scalings = None if model.scaling_ is None else [model.scaling_]
    return Rows.of([X], [y], model.head_, class_weight_of(model), scalings)


def _stopping_folds(
    X: np.ndarray, y: np.ndarray, groups: np.ndarray | None, head: Head, seed: int
) -> list[Fold]:
    """As many of STOPPING_FOLDS folds as it takes, without any whose training rows would lack a stratum."""
    if len(y if groups is None else np.unique(groups)) < STOPPING_FOLDS:
        return []
    codes = np.searchsorted(head.classes, y) if isinstance(head, ClassHead) else strata_of(y)
    numbers = assign_folds(codes, groups, STOPPING_FOLDS, derive_seed(seed, "stopping folds"))
    masks = [numbers == number for number in np.unique(numbers)]
    usable = [held for held in masks if np.bincount(codes[~held], minlength=codes.max() + 1).all()]
    needed = math.ceil(ENOUGH_VALIDATION_ROWS * STOPPING_FOLDS / len(y))
    affordable = max(1, STOPPING_VALUES // X.size)
    return [Fold(X[~held], y[~held], X[held], y[held]) for held in usable[: min(needed, affordable)]]
