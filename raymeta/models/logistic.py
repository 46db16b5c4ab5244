"""Logistic regression along a path of ridge or lasso penalties."""

import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from raymeta.models import newton
from raymeta.models.linear import Linear
from raymeta.models.newton import Derivatives
from raymeta.moments import row_chunks

MOST_NEWTON_WEIGHTS = 400  # a step's time grows with their square
NEWTON_STEPS = 50
NEWTON_TOLERANCE = (
    1e-3  # of the loss, for each row. Convergence is quadratic, so the last step leaves far less
)
INTERCEPT_PENALTY = 1e-8  # only keeps the Hessian invertible
ABSENT_LOGIT = -1e3  # of a class without rows


def ridge_path(
    X: np.ndarray, labels: np.ndarray, weights: np.ndarray, classes: int, penalties: Sequence[float]
) -> Iterator[Linear]:
    """A logistic regression for each L2 penalty, which is 1 / C of scikit-learn. It has an output a class.

    Each fit starts from the last, so falling penalties are fastest.
    """
    present, codes = np.unique(labels, return_inverse=True)
    is_small = X.shape[1] * (len(present) - 1) <= MOST_NEWTON_WEIGHTS
    solve = _newton if is_small else _quasi_newton
    for fitted in solve(X, codes, weights, penalties):
        coefficients = np.zeros((X.shape[1], classes))
        intercepts = np.full(classes, ABSENT_LOGIT)
        coefficients[:, present], intercepts[present] = fitted
        yield Linear(coefficients, intercepts)


def _newton(
    X: np.ndarray, codes: np.ndarray, weights: np.ndarray, penalties: Sequence[float]
) -> Iterator[Linear]:
    """Newton's method with step halving. `theta` has a row for each contrast of the classes.

    Rows lie along the last axis, since NumPy is slow to sum over a short one.
    """
    classes = codes.max() + 1
    contrasts = _contrasts(classes)
    design = np.ones((X.shape[1] + 1, len(X)))
    design[:-1] = X.T
    rough_design = design.astype(X.dtype)  # a Hessian only steers the steps, so single precision will do
    observed = contrasts[:, codes]
    theta = np.zeros((len(contrasts), len(design)))

    def evaluate(theta: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss without its penalty, and the (classes, rows) probabilities."""
        scores = theta @ design
        logits = contrasts.T @ scores
        highest = logits.max(axis=0)
        odds = np.exp(logits - highest)
        totals = odds.sum(axis=0)
        return (np.log(totals) + highest - (observed * scores).sum(axis=0)) @ weights, odds / totals

    loss, probabilities = evaluate(theta)
    for penalty in penalties:
        ridge = np.full(theta.shape, float(penalty))
        ridge[:, -1] = INTERCEPT_PENALTY
        for _ in range(NEWTON_STEPS if classes > 1 else 0):
            gradient = ((contrasts @ probabilities - observed) * weights) @ design.T + ridge * theta
            hessian = np.zeros((theta.size, theta.size))
            for rows in row_chunks(X):
                hessian += _hessian(rough_design[:, rows], weights[rows], probabilities[:, rows], contrasts)
            hessian.flat[:: len(hessian) + 1] += ridge.ravel()
            step = np.linalg.solve(hessian, gradient.ravel()).reshape(theta.shape)
            promised_gain = np.vdot(step, gradient)
            highest_loss = loss + np.vdot(ridge * theta, theta) / 2 + 1e-9  # a rise within rounding is none
            while True:
                moved = theta - step
                loss, probabilities = evaluate(moved)
                if not loss + np.vdot(ridge * moved, moved) / 2 > highest_loss:
                    break
                step /= 2
            theta = moved
            if promised_gain < NEWTON_TOLERANCE * len(X):
                break
        by_class = theta.T @ contrasts
        yield Linear(by_class[:-1], by_class[-1])


@cache
def _contrasts(classes: int) -> np.ndarray:
    """(classes - 1, classes). With two, the penalty falls on the outputs' difference, as in scikit-learn."""
    return helmert(classes) / (2**0.5 if classes == 2 else 1)


def _hessian(
    design: np.ndarray, weights: np.ndarray, probabilities: np.ndarray, contrasts: np.ndarray
) -> np.ndarray:
    """Of the loss without its penalty: a block for each pair of contrasts."""
    count, columns = len(contrasts), len(design)
    expected = contrasts @ probabilities
    blocks = np.empty((count, columns, count, columns))
    for a in range(count):
        for b in range(a, count):
            covariances = (contrasts[a] * contrasts[b]) @ probabilities - expected[a] * expected[b]
            curvatures = (weights * covariances).astype(design.dtype)
            if a == b:  # NumPy multiplies a matrix by its own transpose in half the time
                scaled = design * np.sqrt(np.maximum(curvatures, 0))
                blocks[a, :, a] = scaled @ scaled.T
            else:
                blocks[a, :, b] = blocks[b, :, a] = (design * curvatures) @ design.T
    return blocks.reshape(count * columns, count * columns)


def _quasi_newton(
    X: np.ndarray, codes: np.ndarray, weights: np.ndarray, penalties: Sequence[float]
) -> Iterator[Linear]:
    model = LogisticRegression(max_iter=1000, warm_start=True)
    for penalty in penalties:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(C=1 / penalty).fit(X, codes, weights)
        classes = len(model.classes_)
        # For two classes scikit-learn has one output, their difference.
        to_classes = np.array([[-0.5, 0.5]]) if classes == 2 else np.eye(classes)
        yield Linear(model.coef_.T @ to_classes, model.intercept_ @ to_classes)


class Binomial(NamedTuple):
    """The weighted likelihood of belonging to one class."""

    is_member: np.ndarray
    weights: np.ndarray

    def residuals(self, scores: np.ndarray) -> np.ndarray:
        return self.weights * (self.is_member - expit(scores))

    def derivatives(self, columns: np.ndarray, scores: np.ndarray) -> Derivatives:
        chances = expit(scores)
        loss = (np.logaddexp(0, scores) - self.is_member * scores) @ self.weights
        slopes = self.weights * (chances - self.is_member)
        curvatures = self.weights * chances * (1 - chances)
        information = (columns * curvatures[..., None, :]) @ columns.mT
        return Derivatives(loss, np.vecdot(columns, slopes[..., None, :]), information)


def lasso_path(
    X: np.ndarray, labels: np.ndarray, shares: Sequence[float], free: Sequence[int] = ()
) -> Iterator[np.ndarray]:
    """Coefficients (models, columns) of each class against the rest, which counts as much as it does.

    Two classes need one model. Each model's penalties are `shares` of its own largest.
    """
    design = np.column_stack([X, np.ones(len(X), X.dtype)])
    classes, paths = np.unique(labels), []
    for label in classes[-1:] if len(classes) == 2 else classes:
        is_member = labels == label
        sides = np.bincount(is_member, minlength=2)
        weights = len(labels) / 2 / sides[is_member.astype(int)]
        paths.append(newton.lasso_path(design, Binomial(is_member, weights), shares, [*free, X.shape[1]]))
    for coefficients in zip(*paths, strict=True):
        yield np.array(coefficients)[:, :-1]
