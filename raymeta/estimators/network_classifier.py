"""A small dense network as a scikit-learn classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from raymeta.errors import UserError
from raymeta.estimators.network_base import BaseNetwork
from raymeta.estimators.network_settings import default_space
from raymeta.networks.folds import ClassWeight
from raymeta.networks.heads import ClassHead

__all__ = ["NetworkClassifier", "default_space"]


@dataclass(eq=False, repr=False, kw_only=True)
class NetworkClassifier(ClassifierMixin, BaseNetwork):
    """A dense network, or an ensemble of them, found by back-propagation, by an optimizer, or by both.

    Parameters
    ----------
    hidden : tuple of int, optional
        The width of each hidden layer, such as (64, 32). With no layer, the model is logistic regression.
    depth : int, default=1
        Without `hidden`, the number of hidden layers.
    width : int, default=32
        Without `hidden`, the width of the first layer.
    taper : float, default=1.0
        Without `hidden`, each further layer is this many times as wide as the last.
    activation : {"relu", "tanh", "sigmoid"}, default="relu"
        Of the hidden layers. Two classes get one sigmoid output, and more get a softmax.
    dropout : float or tuple of float, default=0.0
        One rate for all hidden layers, or one for each.
    solver : {"adam", "sgd"}, default="adam"
        How back-propagation updates the weights.
    learning_rate : float, default=0.01
        The rate of the first epoch.
    momentum : float, default=0.9
        For Adam, this is beta 1.
    batch_size : int, default=64
        Every row counts equally, so a short last batch has a smaller gradient.
    weight_decay : float, default=0.001
        An L2 penalty on weights and biases, as in `torch.optim`.
    rate_decay : float, default=0.0
        The share of the learning rate that is lost after each epoch.
    epochs : int, default=100
        The most epochs to train for. With an `optimizer`, 0 keeps its best weights as the model.
    patience : int or None, default=10
        Inner folds train until their mean loss has not fallen for this many epochs. The network then trains
        on all rows up to their best epoch. None trains for exactly `epochs`.
    members : int, default=1
        How many networks to train together and average.
    standardize : bool, default=True
        Whether to scale each feature to mean 0 and variance 1.
    optimizer : str or Optimizer subclass, optional
        Searches the weights from which back-propagation starts. "auto" is "hgdbo".
    evaluations : int, default=10_000
        The budget of each member's weight search.
    inner_epochs : int, default=0
        Train each weight vector this long before scoring it. The trained weights are dropped.
    fitness : {"loss", "error"}, default="loss"
        What the weight search minimises on the training rows.
    bound : float, default=1.0
        The weight search keeps weights and biases between -`bound` and `bound`.
    device : {"cpu", "cuda", "auto"}, default="cpu"
        Where to train. "auto" takes a GPU only for work that is large enough to gain from it.
    precision : {"auto", "float32", "bfloat16"}, default="auto"
        Of the matrix products in training. "auto" is "bfloat16" only for a large network on a CPU that
        multiplies it natively. Weights, updates and losses are always float32.
    random_state : int, RandomState or None, default=None
        Fixes the result, whatever the workers.
    workers : int or None, default=1
        With more than one, Ray takes a large weight search and any work for a GPU. None is every core.
    address : str, optional
        A running Ray cluster to use.
    class_weight : "balanced" or dict, optional
        Weights the training loss and the validation loss.

    Attributes
    ----------
    classes_ : ndarray
        The classes, sorted.
    weights_ : ndarray of shape (members, weights)
        `network_.layers` cuts them into layers.
    epochs_ : int
        The epochs of the final training.
    loss_curve_ : ndarray
        The training loss of each of those epochs.
    validation_curve_ : ndarray
        The inner folds' mean loss after each epoch.
    search_curve_ : ndarray of shape (generations, 2)
        The evaluations spent and the best fitness, in the first member's weight search.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> NetworkClassifier(random_state=0).fit(X, y).score(X, y) > 0.9
    True
    """

    class_weight: ClassWeight = None

    @property
    def classes_(self) -> np.ndarray:
        assert isinstance(self.head_, ClassHead)
        return self.head_.classes

    def head_for(self, y: np.ndarray, held_out: np.ndarray | None = None) -> ClassHead:
        classes = np.unique(y if held_out is None else np.concatenate([y, held_out]))
        if len(classes) < 2:
            raise UserError(f"y has one class, {classes.tolist()[0]!r}. A classifier needs two or more.")
        return ClassHead(classes)

    def _checked(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        X, y = super()._checked(X, y)
        check_classification_targets(y)
        return X, y

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, averaged over the members, in shape (rows, classes)."""
        return self._mean_over_members(X)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]
