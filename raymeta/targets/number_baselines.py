"""What a careful user would try first on a number: ridge on every feature, the lasso and a forest."""

import warnings
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

from raymeta.estimators.regressors import make_regressor, ridge_path
from raymeta.models.outcome_scale import OutcomeScale
from raymeta.models.trees.binned import binned_predictions, is_long
from raymeta.targets.base import Baseline, Training

RIDGE_PENALTIES = tuple(np.geomspace(100, 1e-3, 11))  # for each column
LASSO_SHARES = tuple(np.geomspace(1, 1e-3, 60))  # of the least penalty that leaves every coefficient 0
TREES, FOREST_PIECES = 50, 4
MOST_TRIED = 100  # columns at a split, or the root of their number if that is more


def number_baselines() -> dict[str, Baseline]:
    return {
        "ridge": Baseline(_ridge, RIDGE_PENALTIES),
        "lasso": Baseline(_lasso, LASSO_SHARES),
        "random-forest": Baseline(_forest, pieces=FOREST_PIECES),
    }


def _ridge(training: Training, penalties: Sequence[float]) -> Iterator[np.ndarray]:
    for model in ridge_path(training.X, training.y, [each * training.X.shape[1] for each in penalties]):
        yield model.predict(training.X_valid)


def within_size(path: Iterable[np.ndarray], training: Training, steps: int) -> Iterator[np.ndarray]:
    """A lasso path's products with the validation rows. Past the study's size, it stays at its last step."""
    products = np.zeros((len(training.X_valid), 1))
    for coefficients in path:
        used = np.flatnonzero(coefficients)
        if len(np.unique(training.sources[used])) > training.size:
            break
        products, steps = training.X_valid[:, used] @ coefficients[used, None].astype(float), steps - 1
        yield products
    yield from [products] * steps


def _lasso(training: Training, shares: Sequence[float]) -> Iterator[np.ndarray]:
    scale = OutcomeScale.of(training.y)
    path = _lasso_path(training.X, scale.standardize(training.y), shares)
    return map(scale.restore, within_size(path, training, len(shares)))


def _lasso_path(X: np.ndarray, y: np.ndarray, shares: Sequence[float]) -> Iterator[np.ndarray]:
    """A step at a time, so that it can be left early."""
    tall = len(X) > X.shape[1]
    X = np.asfortranarray(X, float if tall else None)
    products, coefficients = (y := y.astype(X.dtype)) @ X, None
    given = {"precompute": X.T @ X, "Xy": products} if tall else {"precompute": False}
    for share in shares if products.any() else ():
        alphas = [share * np.abs(products).max() / len(X)]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            found = lasso_path(X, y, alphas=alphas, coef_init=coefficients, check_input=False, **given)
        yield (coefficients := found[1][:, 0])


def _forest(training: Training, _: Sequence[None]) -> Iterator[np.ndarray]:
    X, y, X_valid = training[:3]
    tried = int(max(1, min(X.shape[1] / 3, MOST_TRIED), X.shape[1] ** 0.5))
    forest = make_regressor("random-forest", training.seed, rows=len(X))
    forest.set_params(n_estimators=TREES, max_features=tried)
    if is_long(X):  # standardised, as the leaves are float32
        scale = OutcomeScale.of(y)
        values = scale.standardize(y)[:, None]
        yield scale.restore(binned_predictions(forest, X, values, np.ones(len(X)), X_valid))
    else:
        yield forest.fit(X, y).predict(X_valid)[:, None]
