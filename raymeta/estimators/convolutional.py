"""The small convolutional network of the PSO-ANN paper: a torch module that skorch trains."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from raymeta.engine.workers import on_one_thread
from raymeta.errors import UserError, check_count, check_number
from raymeta.estimators.network_classifier import NetworkClassifier
from raymeta.estimators.network_settings import check_settings
from raymeta.extras import import_optional, require
from raymeta.networks.folds import ClassWeight, class_weights
from raymeta.seeds import seed_from

if TYPE_CHECKING:
    import torch

SHRINKAGE = 4  # two poolings each halve the image's side
PREDICT_FLOATS = 2**20  # pixels passed forward at a time


class ConvolutionalClassifier(ClassifierMixin, BaseEstimator):
    """Two 3 x 3 convolutions, each with ReLU and max pooling, then one dense layer, trained by SGD.

    A row's features, which should be standardised, fill a square image in order, and zeros fill the rest.
    It needs the `papers` extra.

    Parameters
    ----------
    channels : int, default=6
        The depth of each convolution.
    dropout : float, default=0.0
        The rate after each pooling.
    learning_rate, momentum, batch_size, rate_decay, class_weight, random_state : optional
        As in `NetworkClassifier`.
    epochs : int, default=30
        The epochs to train for. There is no early stopping.

    Attributes
    ----------
    weights_ : dict of ndarray
        The module's parameters by name, so that a saved model holds no torch object.
    loss_curve_ : ndarray
        The training loss of each epoch.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(n_class=2, return_X_y=True)
    >>> ConvolutionalClassifier(epochs=5, random_state=0).fit(X / 8 - 1, y).score(X / 8 - 1, y) > 0.9
    True
    """

    def __init__(
        self,
        channels: int = 6,
        *,
        dropout: float = 0.0,
        learning_rate: float = 0.01,
        momentum: float = 0.9,
        batch_size: int = 32,
        rate_decay: float = 0.0,
        epochs: int = 30,
        class_weight: ClassWeight = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.channels = channels
        self.dropout = dropout
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.batch_size = batch_size
        self.rate_decay = rate_decay
        self.epochs = epochs
        self.class_weight = class_weight
        self.random_state = random_state

    def check_settings(self) -> None:
        """Raise `UserError` for a wrong setting or a missing skorch, without data."""
        require("skorch", "The convolutional network")
        shared = self.get_params()
        check_count("channels", shared.pop("channels"), 1)
        check_number("dropout", self.dropout, 0, 1)
        check_count("epochs", self.epochs, 1)
        check_settings(NetworkClassifier(**shared))

    def fit(self, X: Any, y: Any) -> Self:
        """Train on `X` (rows, features) and class labels `y` (rows,)."""
        self.check_settings()
        X, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise UserError("y has one class. A classifier needs two or more.")
        with _private_torch(seed_from(self.random_state)):
            trainer = self._trainer(class_weights(self.class_weight, [y], self.classes_))
            on_one_thread(trainer.fit, self._images(X), codes)
        self.weights_ = {name: each.numpy() for name, each in trainer.module_.state_dict().items()}
        self.loss_curve_ = np.array(trainer.history[:, "train_loss"])
        if not all(np.isfinite(each).all() for each in self.weights_.values()):
            raise UserError("Training diverged. Standardise the features, or lower learning_rate.")
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes). Needs no skorch."""
        torch = import_optional("torch", "The convolutional network")
        check_is_fitted(self, "weights_")
        images = torch.from_numpy(self._images(validate_data(self, X, reset=False, dtype=np.float32)))
        with _private_torch(0), torch.no_grad():
            module = self._module().double().eval()
            module.load_state_dict({name: torch.tensor(each) for name, each in self.weights_.items()})
            batches = images.split(math.ceil(PREDICT_FLOATS / self._side**2))
            return softmax(torch.cat([module(batch.double()) for batch in batches]).numpy(), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    @property
    def _side(self) -> int:
        return math.ceil(math.sqrt(self.n_features_in_))

    def _images(self, X: np.ndarray) -> np.ndarray:
        """(rows, features) -> (rows, 1, side, side)."""
        padded = np.pad(X, ((0, 0), (0, self._side**2 - X.shape[1])))
        return padded.reshape(len(X), 1, self._side, self._side)

    def _module(self) -> "torch.nn.Module":
        import torch
        from torch import nn

        def stage(inputs: int) -> list[nn.Module]:
            convolution = nn.Conv2d(inputs, self.channels, 3, padding=1)
            # Pooling and ReLU commute, and this order leaves ReLU a quarter of the pixels.
            return [convolution, nn.MaxPool2d(2, ceil_mode=True), nn.ReLU(), nn.Dropout(self.dropout)]

        pixels = self.channels * math.ceil(self._side / SHRINKAGE) ** 2
        module = nn.Sequential(
            *stage(1), *stage(self.channels), nn.Flatten(), nn.Linear(pixels, len(self.classes_))
        )
        return module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _trainer(self, costs: np.ndarray) -> Any:
        import torch
        from skorch import NeuralNet
        from skorch.callbacks import LRScheduler

        return NeuralNet(
            self._module(),
            torch.nn.CrossEntropyLoss(torch.tensor(costs, dtype=torch.float32)),
            optimizer=torch.optim.SGD,
            optimizer__momentum=self.momentum,
            lr=self.learning_rate,
            max_epochs=self.epochs,
            batch_size=self.batch_size,
            iterator_train__shuffle=True,
            train_split=None,
            callbacks=[LRScheduler("ExponentialLR", gamma=1 - self.rate_decay)],
            callbacks__print_log=None,
        )


@contextmanager
def _private_torch(seed: int) -> Iterator[None]:
    """torch's layers and loaders draw from its global generator: seed that, and restore it afterwards."""
    import torch

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
