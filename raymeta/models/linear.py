"""A fitted linear model of any outcome, and least squares along a path of penalties.

`logistic` and `cox` have the same path for their own likelihoods. A ridge penalty is added to the loss
summed over rows, and the intercept has none.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import lapack, solve_triangular
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import enet_path

from raymeta.models.newton import Derivatives

RANK_TOLERANCE = 1e-6  # of the longest row's square: below it lies the rounding of single precision
FREE_PENALTY = 0.05  # is as good as none, but keeps finite the coefficient of a level that has only cases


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

    spanning: np.ndarray  # (rank, columns): rows of the table that span the others
    triangle: np.ndarray  # (rank, rank): their coordinates
    coordinates: np.ndarray  # (rows, rank)

    @classmethod
    def of(cls, X: np.ndarray) -> Self | None:
        """By a pivoted Cholesky factorisation. None if X is not wide, or is all zero."""
        if not is_wide(X):
            return None
        gram = smaller_gram(X)
        factor, pivots, rank, _ = lapack.dpstrf(gram, lower=True, tol=RANK_TOLERANCE * gram.max())
        if not rank:
            return None
        order = pivots - 1  # LAPACK counts from 1
        factor = np.tril(factor)[:, :rank]
        return cls(X[order[:rank]], factor[:rank], factor[np.argsort(order)])

    def on_columns(self, coefficients: np.ndarray) -> np.ndarray:
        """Coefficients (rank, outputs) of the coordinates, as those of the table's own columns."""
        row_weights = solve_triangular(self.triangle, coefficients, trans="T", lower=True, check_finite=False)
        return self.spanning.T @ row_weights.astype(self.spanning.dtype)


RidgePath = Callable[[np.ndarray, Sequence[float]], Iterable[Linear]]  # of a table, and its penalties


def fit_path(
    path: RidgePath, X: np.ndarray, penalties: Sequence[float], free: Sequence[int] = ()
) -> Iterator[Linear]:
    """What `path` gives for a table of any width, whose columns `free` have next to no penalty."""
    free = list(free)
    penalised = np.delete(np.arange(X.shape[1]), free)
    design = X[:, penalised] if free else X
    space = RowSpace.of(design)
    if space is not None:
        design = space.coordinates
    width = design.shape[1]
    # A column that is c times as large needs a coefficient c times as small, at 1 / c^2 of the penalty.
    enlargement = max(1, max(penalties) / FREE_PENALTY) ** 0.5
    if free:
        design = np.column_stack([design, enlargement * X[:, free].astype(float)])
    for fitted, intercepts in path(design, penalties):
        coefficients = np.empty((X.shape[1], len(intercepts)))
        coefficients[penalised] = fitted[:width] if space is None else space.on_columns(fitted[:width])
        coefficients[free] = enlargement * fitted[width:]
        yield Linear(coefficients, intercepts)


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


class Gaussian(NamedTuple):
    """Half the squared error, as a likelihood."""

    y: np.ndarray

    def residuals(self, scores: np.ndarray) -> np.ndarray:
        return self.y - scores

    def derivatives(self, columns: np.ndarray, scores: np.ndarray) -> Derivatives:
        errors = scores - self.y
        return Derivatives(
            np.vecdot(errors, errors) / 2, np.vecdot(columns, errors[..., None, :]), columns @ columns.mT
        )
