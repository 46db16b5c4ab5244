"""A fitted linear model of any outcome, and least squares along paths of penalties.

`logistic` and `cox` have the same two paths for their own likelihoods. A ridge penalty is added to the loss
summed over rows, and the intercept has none. A lasso path comes a step at a time, so that it can be left
once enough columns have entered.
"""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import enet_path

RANK_TOLERANCE = 1e-6  # of the largest eigenvalue: below it lies the rounding of single precision


class Linear(NamedTuple):
    coefficients: np.ndarray  # (columns, outputs)
    intercepts: np.ndarray  # (outputs,)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """(rows, outputs) linear predictors."""
        return X @ self.coefficients + self.intercepts


def is_wide(X: np.ndarray) -> bool:
    return X.shape[1] > len(X)


def smaller_gram(X: np.ndarray) -> np.ndarray:
    """The products of the rows if X is wide, or else of the columns. Their nonzero eigenvalues are equal."""
    return (X @ X.T if is_wide(X) else X.T @ X).astype(float)


def principal_axes(X: np.ndarray, tolerance: float | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues and eigenvectors of `smaller_gram`, less those below `tolerance` times the largest."""
    eigenvalues, axes = np.linalg.eigh(smaller_gram(X))
    if tolerance is None:
        return eigenvalues, axes
    kept = eigenvalues > tolerance * eigenvalues[-1]
    return eigenvalues[kept], axes[:, kept]


class RowSpace(NamedTuple):
    """A wide table in a basis of its rows. L2-penalised coefficients lie there, so no prediction changes."""

    X: np.ndarray
    coordinates: np.ndarray  # (rows, rank)
    mixture: np.ndarray  # (rows, rank): the basis is X.T @ mixture

    @classmethod
    def of(cls, X: np.ndarray) -> Self | None:
        """None where there is nothing to gain: X is not wide, or is all zero."""
        if not is_wide(X):
            return None
        eigenvalues, axes = principal_axes(X, RANK_TOLERANCE)
        if not len(eigenvalues):
            return None
        lengths = np.sqrt(eigenvalues)
        return cls(X, axes * lengths, axes / lengths)

    def project(self, X_new: np.ndarray) -> np.ndarray:
        """The coordinates of other rows."""
        return (X_new @ self.X.T) @ self.mixture

    def on_columns(self, model: Linear) -> Linear:
        """A model of the coordinates, as one of the table's own columns."""
        row_weights = (self.mixture @ model.coefficients).astype(self.X.dtype)
        return Linear(self.X.T @ row_weights, model.intercepts)


def ridge_path(X: np.ndarray, y: np.ndarray, penalties: Sequence[float]) -> Iterator[Linear]:
    """A ridge regression for each penalty, which is alpha of scikit-learn, from one decomposition."""
    wide = is_wide(X)
    means = X.mean(axis=0, dtype=float)
    centred = X - (means.astype(X.dtype) if wide else means)  # a wide table keeps its precision, for speed
    residuals = y - y.mean()
    eigenvalues, axes = principal_axes(centred)
    along_axes = (residuals if wide else residuals @ centred) @ axes
    for penalty in penalties:
        solution = axes @ (along_axes / (np.maximum(eigenvalues, 0) + penalty))
        coefficients = (solution.astype(X.dtype) @ centred).astype(float) if wide else solution
        yield Linear(coefficients[:, None], np.array([y.mean() - means @ coefficients]))


def elastic_net_path(
    X: np.ndarray, y: np.ndarray, penalties: Iterable[float], *, l1_ratio: float, **solver: Any
) -> Iterator[np.ndarray]:
    """Coefficients (columns,), or (outputs, columns), for each of scikit-learn's falling alphas.

    X and y are centred, in Fortran's order and of one precision. `solver` is passed on to `enet_path`.
    """
    coefficients = None
    for penalty in penalties:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            _, path, _ = enet_path(
                X, y, l1_ratio=l1_ratio, alphas=[penalty], coef_init=coefficients, check_input=False, **solver
            )
        coefficients = path[..., 0]
        yield coefficients


def lasso_path(X: np.ndarray, y: np.ndarray, shares: Sequence[float]) -> Iterator[np.ndarray]:
    """Coefficients (columns,) for centred X and y.

    The penalties are falling `shares` of the least one that leaves every coefficient 0.
    """
    is_tall = len(X) > X.shape[1]
    X = np.asfortranarray(X, float if is_tall else None)
    y = y.astype(X.dtype)
    products = y @ X
    if not products.any():
        return iter(())
    largest = np.abs(products).max()
    penalties = (share * largest / len(X) for share in shares)
    if is_tall:
        return elastic_net_path(X, y, penalties, l1_ratio=1, precompute=X.T @ X, Xy=products)
    return elastic_net_path(X, y, penalties, l1_ratio=1, precompute=False)
