"""Ready trainables and their spaces. Bind the data with `tune.with_parameters` or `functools.partial`.

scikit-learn and torch are imported on use, so that `MetaSearch` alone needs neither.
"""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from ray import tune

from raymeta.errors import unknown_name
from raymeta.tune.domains import as_domain, vector

if TYPE_CHECKING:
    from raymeta.estimators.network_classifier import NetworkClassifier
    from raymeta.networks.folds import Fold


def network_space(rows: int, columns: int) -> dict[str, Any]:
    """The ranges that `raymeta fit` searches for a network, as a `param_space` for `network_trainable`.

    Parameters
    ----------
    rows, columns : int
        The size of the table.

    Returns
    -------
    dict

    Examples
    --------
    >>> sorted(network_space(500, 30))
    ['batch_size', 'depth', 'dropout', 'learning_rate', 'weight_decay', 'width']
    """
    from raymeta.estimators.network_classifier import default_space

    return {name: as_domain(dimension) for name, dimension in default_space(rows, columns).items()}


def network_trainable(
    config: Mapping[str, Any],
    *,
    X: Any,
    y: Any,
    groups: Any = None,
    categorical: Sequence[int] = (),
    folds: int = 5,
    seed: int = 0,
) -> None:
    """A trainable that cross-validates a `NetworkClassifier`, and reports after each epoch.

    It reports the `epoch`, the `training_loss`, the `validation_loss`, which is the mean log loss over the
    folds, and `loss`, which is the lowest of those so far.

    Parameters
    ----------
    config : dict
        Parameters of `NetworkClassifier`. A "panel" lists the columns to use, as indices or as names.
    X : array-like of shape (rows, columns)
        The features. Missing values are filled inside each fold.
    y : array-like of shape (rows,)
        The classes.
    groups : array-like of shape (rows,), optional
        The rows of a group stay on one side of every split.
    categorical : list of int, optional
        The columns that hold codes of categories.
    folds : int, default=5
        The number of stratified folds.
    seed : int, default=0
        Fixes the folds and the network.

    Examples
    --------
    >>> from functools import partial
    >>> from sklearn.datasets import load_iris
    >>> from raymeta import minimize
    >>> from raymeta.tune import as_problem
    >>> X, y = load_iris(return_X_y=True)
    >>> trainable = partial(network_trainable, X=X, y=y)
    >>> problem = as_problem(trainable, network_space(*X.shape), metric="loss", mode="min")
    >>> minimize(problem, evaluations=4).fun < 0.5
    True
    """
    settings = {"random_state": seed, **config}
    columns = _column_indices(X, settings.pop("panel", None))
    coded = [place for place, column in enumerate(columns) if column in categorical]
    splits = _folds(np.asarray(X, np.float32)[:, columns], np.asarray(y), groups, coded, folds, seed)
    lowest = math.inf

    def report(epoch: int, training_loss: float, validation_loss: float) -> None:
        nonlocal lowest
        lowest = min(lowest, validation_loss)
        losses = {"loss": lowest, "validation_loss": validation_loss, "training_loss": training_loss}
        tune.report({"epoch": epoch, **losses})

    _classifier(settings).train_folds(splits, on_epoch=report)


def weights_space(X: Any, y: Any, **settings: Any) -> dict[str, Any]:
    """A `param_space` of all the weights of a network, for `weights_trainable`.

    Parameters
    ----------
    X, y : array-like
        The features and the classes, which fix the numbers of inputs and outputs.
    **settings
        Parameters of `NetworkClassifier`, such as `hidden` and `bound`.

    Returns
    -------
    dict
        The settings, and "weights".

    Examples
    --------
    >>> len(weights_space([[0.0], [1.0]], [0, 1], hidden=(4,))["weights"].sample())
    13
    """
    from raymeta.estimators.network_settings import network_of

    classifier = _classifier(settings)
    size = network_of(classifier, np.shape(X)[1], classifier.head_for(np.asarray(y))).size
    return {**settings, "weights": vector([(-classifier.bound, classifier.bound)] * size)}


def weights_trainable(config: Mapping[str, Any], *, X: Any, y: Any) -> dict[str, float]:
    """A trainable that scores one vector of a network's weights.

    Parameters
    ----------
    config : dict
        A config from `weights_space`.
    X, y : array-like
        The features and the classes.

    Returns
    -------
    dict
        The log `loss` and the `error` rate on these rows.

    Examples
    --------
    >>> weights_trainable({"hidden": (), "weights": [1.0, 0.0]}, X=[[0.0], [1.0]], y=[0, 1])["error"]
    0.0
    """
    from raymeta.estimators.network_training import all_rows
    from raymeta.networks.network import MEASURES
    from raymeta.networks.weights import WeightFitness

    classifier = weights_classifier(config, X=X, y=y)
    rows = all_rows(classifier, np.asarray(X, float), np.asarray(y))
    fitnesses = {name: WeightFitness(classifier.network_, rows, name) for name in MEASURES}
    return {name: float(fitness(classifier.weights_)[0]) for name, fitness in fitnesses.items()}


def weights_classifier(config: Mapping[str, Any], *, X: Any, y: Any) -> "NetworkClassifier":
    """Turn a config from `weights_space` into a fitted classifier.

    Parameters
    ----------
    config : dict
        Usually the best config of a search.
    X, y : array-like
        The rows that it was searched on, which give the scaling and the classes.

    Returns
    -------
    NetworkClassifier

    Examples
    --------
    >>> network = weights_classifier({"hidden": (), "weights": [1.0, 0.0]}, X=[[0.0], [1.0]], y=["no", "yes"])
    >>> network.predict([[0.9]]).tolist()
    ['yes']
    """
    from raymeta.networks.folds import Scaling

    settings, X = dict(config), np.asarray(X, float)
    weights = np.array([settings.pop("weights")], np.float32)
    classifier = _classifier(settings)
    scaling = Scaling.of(X) if classifier.standardize else None
    return classifier.with_weights(weights, classifier.head_for(np.asarray(y)), X.shape[1], scaling)


def _classifier(settings: Mapping[str, Any]) -> "NetworkClassifier":
    from raymeta.estimators.network_classifier import NetworkClassifier

    known = NetworkClassifier().get_params()
    for name in settings:
        if name not in known:
            raise unknown_name("network setting", name, known)
    return NetworkClassifier(**settings)


def _column_indices(X: Any, panel: Sequence[Any] | None) -> list[int]:
    if panel is None:
        return list(range(np.shape(X)[1]))
    return [X.columns.get_loc(column) if isinstance(column, str) else column for column in panel]


def _folds(
    X: np.ndarray, y: np.ndarray, groups: Any, categorical: list[int], count: int, seed: int
) -> list["Fold"]:
    """Stratified, grouped folds, each imputed and scaled from its training rows alone."""
    from raymeta.data.splits import assign_folds
    from raymeta.networks.folds import Fold
    from raymeta.preprocessing.scales import standard_scale

    codes = np.unique(y, return_inverse=True)[1]
    numbers = assign_folds(codes, None if groups is None else np.asarray(groups), count, seed)
    folds = []
    for held in (numbers == number for number in np.unique(numbers)):
        transform = standard_scale(X[~held], categorical).apply
        folds.append(Fold(transform(X[~held]), y[~held], transform(X[held]), y[held]))
    return folds
