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
    device : "cpu", "cuda", or "auto", which takes a GPU only for work large enough to gain from it.
    precision : of the matrix products in training. "auto" is "float32", or "bfloat16" for a large stack on a
        CPU that multiplies it natively. Weights, updates and losses are always float32.
    workers, address : other than 1 and None, Ray takes a large weight search and any work for a GPU.

    Attributes
    ----------
    weights_ : (members, weights); `network_.layers` cuts them into layers.
    epochs_ : epochs of the final training, whose losses are `loss_curve_`.
    validation_curve_ : the inner folds' mean loss after each epoch.
    search_curve_ : (generations, 2) evaluations spent and best fitness, of the first member's weight search.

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
        """(rows, classes), the mean over members."""
        return self._mean_over_members(X)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]
