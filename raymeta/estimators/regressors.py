"""The regressors that a study can name, where to search their settings, and the quick ridge fit."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from raymeta.errors import unknown_name
from raymeta.estimators.classifiers import classifier_space, forest_settings
from raymeta.estimators.network_regressor import NetworkRegressor
from raymeta.models.linear import Linear
from raymeta.models.scikit import ForestRegressor, RidgeRegressor
from raymeta.spaces import Real

# How many candidates each gets by default.
BUDGETS = {"network": 60, "ridge": 12, "random-forest": 8, "knn": 16, "svm": 24}


def make_regressor(name: str, seed: int, *, rows: int = 0) -> Any:
    """An unfitted regressor for about `rows` standardised rows."""
    match name:
        case "network":
            return NetworkRegressor(standardize=False, random_state=seed)
        case "ridge":
            return RidgeRegressor()
        case "random-forest":
            return ForestRegressor(100, max_features=1 / 3, random_state=seed, **forest_settings(rows))
        case "knn":
            return KNeighborsRegressor(algorithm="brute")
        case "svm":  # whose margin and C are in the outcome's unit
            return TransformedTargetRegressor(SVR(), transformer=StandardScaler(), check_inverse=False)
    raise unknown_name("model for numbers", name, BUDGETS)


def regressor_space(name: str, rows: int, columns: int) -> dict[str, Any]:
    """The settings to search for a regressor that trains on `rows` by `columns`."""
    if name == "ridge":
        return {"alpha": Real(0.01, 100 * columns, log=True)}
    space = classifier_space(name, rows, columns)
    return {f"regressor__{key}": values for key, values in space.items()} if name == "svm" else space


def ridge_path(X: np.ndarray, y: np.ndarray, penalties: Sequence[float]) -> Iterator[Linear]:
    """A ridge regression for each penalty, which is alpha of scikit-learn, from one decomposition."""
    mean, wide, residuals = X.mean(axis=0, dtype=float), X.shape[1] > len(X), y - y.mean()
    centred = X - (mean.astype(X.dtype) if wide else mean)
    squares, axes = np.linalg.eigh((centred @ centred.T if wide else centred.T @ centred).astype(float))
    along = (residuals if wide else residuals @ centred) @ axes
    for penalty in penalties:
        solved = axes @ (along / (np.maximum(squares, 0) + penalty))
        coefficients = (solved.astype(X.dtype) @ centred).astype(float) if wide else solved
        yield Linear(coefficients[:, None], np.array([y.mean() - mean @ coefficients]))
