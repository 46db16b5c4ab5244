"""Ordering features for any outcome, once it is a weighted least-squares problem."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import enet_path

from raymeta.selection.training_set import descending, first_appearances

PATH_COLUMNS = 500  # the most relevant; the first few dozen to enter a path are among them
PATH_STEP, PATH_STEPS = 0.85, 45
L1_RATIO = 0.7  # a little ridge lets correlated features enter together


@dataclass(frozen=True)
class LeastSquares:
    """Columns and outputs, centred and scaled by the root of each row's weight."""

    X: np.ndarray  # (rows, columns)
    targets: np.ndarray  # (rows, outputs), with a mean square of 1 over each row

    @classmethod
    def of(cls, X: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Self:
        roots = np.sqrt(weights)[:, None]
        return cls((X - weights @ X / weights.sum()) * roots, centred(values, weights) * roots)


def centred(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`values` (rows, outputs) with weighted mean 0 and variance 1, in as few outputs as span them."""
    values = values - weights @ values / weights.sum()
    variances, directions = np.linalg.eigh((values.T * weights) @ values / weights.sum())
    if not variances[-1] > 0:
        return np.zeros((len(values), 1))
    return values @ directions[:, variances > 1e-9 * variances[-1]] / variances.sum() ** 0.5


def relevance(X: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(columns,): each standardised column's squared covariance with the outcome."""
    residuals = (centred(values, weights) * weights[:, None]).astype(X.dtype)
    return ((residuals.T @ X / len(X)) ** 2).sum(axis=0)


def lasso_order(
    X: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    sources: np.ndarray,
    count: int,
) -> np.ndarray:
    """The features at the point of the L1 path where there are `count`, in the order of their entry."""
    columns = descending(relevance(X, values, weights))[: max(PATH_COLUMNS, 4 * count)]
    problem = LeastSquares.of(X[:, columns], values, weights)
    design, targets = problem.X, problem.targets
    if len(design) > 2 * len(columns):  # the same problem, in as many rows as columns
        basis, design = np.linalg.qr(design)
        targets = basis.T @ targets
    design, features = np.asfortranarray(design), sources[columns]
    largest = np.linalg.norm(design.T @ targets, axis=1).max() / len(design) / L1_RATIO
    outcome = np.asfortranarray(targets[:, 0] if targets.shape[1] == 1 else targets)
    coefficients, area = None, np.zeros(len(columns))
    sizes = area
    for step in range(1, PATH_STEPS if largest > 0 else 0):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            path = enet_path(
                design, outcome, l1_ratio=L1_RATIO, alphas=[largest * PATH_STEP**step],
                coef_init=coefficients, precompute=False, check_input=False, tol=1e-3, max_iter=100,
            )  # fmt: skip
        coefficients = path[1][..., 0]
        sizes = np.linalg.norm(np.atleast_2d(coefficients), axis=0)
        area = area + sizes
        if len(np.unique(features[sizes > 0])) >= count:
            break
    return first_appearances(features[descending(area * (sizes > 0))])[:count]


def forward_order(
    X: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    sources: np.ndarray,
    kept: np.ndarray,
    penalty: float,
) -> np.ndarray:
    """Every feature of a narrow table: `kept`, then each time the one that most lowers ridge's error."""
    problem = LeastSquares.of(X, values, weights)
    gram = problem.X.T @ problem.X + penalty * np.eye(X.shape[1])
    products, order = problem.X.T @ problem.targets, list[int]()
    features, places = np.unique(sources, return_inverse=True)
    while len(order) < len(features):
        gains = np.bincount(places, (products**2).sum(axis=1) / np.maximum(np.diag(gram), penalty))
        gains[np.isin(features, kept)], gains[order] = np.inf, -np.inf
        order.append(int(gains.argmax()))
        for column in np.flatnonzero(places == order[-1]):
            along = gram[:, column] / gram[column, column]
            products, gram = (
                products - np.outer(along, products[column]),
                gram - np.outer(along, gram[column]),
            )
    return features[order]
