"""A fitted linear model of any outcome, and the quick logistic fit that a search repeats many times."""

import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

MOST_NEWTON_WEIGHTS = 400  # a step's time grows with their square
NEWTON_STEPS, NEWTON_TOLERANCE = 50, 1e-5


class Linear(NamedTuple):
    coefficients: np.ndarray  # (columns, outputs)
    intercepts: np.ndarray  # (outputs,)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """(rows, outputs) linear predictors."""
        return X @ self.coefficients + self.intercepts


def logistic_path(
    X: np.ndarray, labels: np.ndarray, weights: np.ndarray, classes: int, penalties: Sequence[float]
) -> Iterator[Linear]:
    """A logistic regression for each L2 penalty, which is 1 / C of scikit-learn. It has an output a class."""
    present, codes = np.unique(labels, return_inverse=True)
    small = X.shape[1] * (len(present) - 1) <= MOST_NEWTON_WEIGHTS
    for fitted in (_newton if small else _quasi_newton)(X, codes, weights, penalties):
        coefficients, intercepts = np.zeros((X.shape[1], classes)), np.full(classes, -1e3)
        coefficients[:, present], intercepts[present] = fitted
        yield Linear(coefficients, intercepts)


def _newton(
    X: np.ndarray, codes: np.ndarray, weights: np.ndarray, penalties: Sequence[float]
) -> Iterator[Linear]:
    """Newton's method on contrasts of the classes, each fit starting from the last."""
    classes = codes.max() + 1
    # With two classes the penalty falls on the difference of the outputs, as in scikit-learn.
    contrasts = helmert(classes) / (2**0.5 if classes == 2 else 1)
    design, truth = np.column_stack([X, np.ones(len(X))]), np.eye(classes)[codes]
    free, columns = classes - 1, design.shape[1]
    theta = np.zeros((free, columns))

    def objective(theta: np.ndarray, ridge: np.ndarray) -> tuple[float, np.ndarray]:
        logits = design @ theta.T @ contrasts
        logits -= logits.max(axis=1, keepdims=True)
        odds = np.exp(logits)
        totals = odds.sum(axis=1)
        losses = np.log(totals) - logits[np.arange(len(codes)), codes]
        return weights @ losses + (ridge * theta**2).sum() / 2, odds / totals[:, None]

    for penalty in penalties:
        ridge = np.append(np.full(columns - 1, penalty), 1e-8)
        loss, chances = objective(theta, ridge)
        for _ in range(NEWTON_STEPS if free else 0):
            gradient = contrasts @ ((chances - truth).T * weights) @ design + ridge * theta
            means, hessian = chances @ contrasts.T, np.empty((free, columns, free, columns))
            for a, b in zip(*np.triu_indices(free), strict=True):
                curvature = weights * (chances @ (contrasts[a] * contrasts[b]) - means[:, a] * means[:, b])
                if a == b:  # NumPy multiplies a matrix by its own transpose in half the time
                    scaled = design * np.sqrt(np.maximum(curvature, 0))[:, None]
                    hessian[a, :, a] = scaled.T @ scaled
                else:
                    hessian[a, :, b] = hessian[b, :, a] = (design.T * curvature) @ design
            square = hessian.reshape(theta.size, theta.size) + np.diag(np.tile(ridge, free))
            step = np.linalg.solve(square, gradient.ravel()).reshape(theta.shape)
            promised = np.vdot(step, gradient)
            while (tried := objective(theta - step, ridge))[0] > loss + 1e-9:
                step /= 2
            theta, (loss, chances) = theta - step, tried
            if promised < NEWTON_TOLERANCE * len(X):
                break
        whole = theta.T @ contrasts
        yield Linear(whole[:-1], whole[-1])


def _quasi_newton(
    X: np.ndarray, codes: np.ndarray, weights: np.ndarray, penalties: Sequence[float]
) -> Iterator[Linear]:
    model = LogisticRegression(max_iter=1000, warm_start=True)
    for penalty in penalties:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(C=1 / penalty).fit(X, codes, weights)
        outputs = np.array([[-0.5, 0.5]]) if len(model.classes_) == 2 else np.eye(len(model.classes_))
        yield Linear(model.coef_.T @ outputs, model.intercept_ @ outputs)
