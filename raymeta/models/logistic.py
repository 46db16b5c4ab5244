"""Logistic regression along a path of ridge or lasso penalties."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import helmert
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from raymeta.models.linear import Linear

MOST_NEWTON_WEIGHTS = 400  # a step's time grows with their square
NEWTON_STEPS = 50
NEWTON_TOLERANCE = 1e-5  # of the loss, for each row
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
    """Newton's method with step halving. `theta` has a row for each contrast of the classes."""
    classes = codes.max() + 1
    # With two classes the penalty falls on the difference of the outputs, as in scikit-learn.
    contrasts = helmert(classes) / (2**0.5 if classes == 2 else 1)
    design = np.column_stack([X, np.ones(len(X))])
    indicators = np.eye(classes)[codes]
    theta = np.zeros((len(contrasts), design.shape[1]))

    def evaluate(theta: np.ndarray, ridge: np.ndarray) -> tuple[float, np.ndarray]:
        """The penalised loss, and the (rows, classes) probabilities."""
        logits = design @ theta.T @ contrasts
        logits -= logits.max(axis=1, keepdims=True)
        odds = np.exp(logits)
        totals = odds.sum(axis=1)
        losses = np.log(totals) - logits[np.arange(len(codes)), codes]
        return weights @ losses + (ridge * theta**2).sum() / 2, odds / totals[:, None]

    for penalty in penalties:
        ridge = np.append(np.full(X.shape[1], penalty), INTERCEPT_PENALTY)
        loss, probabilities = evaluate(theta, ridge)
        for _ in range(NEWTON_STEPS if classes > 1 else 0):
            gradient = contrasts @ ((probabilities - indicators).T * weights) @ design + ridge * theta
            hessian = _hessian(design, weights, probabilities, contrasts)
            hessian += np.diag(np.tile(ridge, len(contrasts)))
            step = np.linalg.solve(hessian, gradient.ravel()).reshape(theta.shape)
            promised_gain = np.vdot(step, gradient)
            highest_loss = loss + 1e-9  # a rise within rounding is none
            loss, probabilities = evaluate(theta - step, ridge)
            while loss > highest_loss:
                step /= 2
                loss, probabilities = evaluate(theta - step, ridge)
            theta = theta - step
            if promised_gain < NEWTON_TOLERANCE * len(X):
                break
        by_class = theta.T @ contrasts
        yield Linear(by_class[:-1], by_class[-1])


def _hessian(
    design: np.ndarray, weights: np.ndarray, probabilities: np.ndarray, contrasts: np.ndarray
) -> np.ndarray:
    """Of the loss without its penalty: a block for each pair of contrasts."""
    count, columns = len(contrasts), design.shape[1]
    means = probabilities @ contrasts.T
    blocks = np.empty((count, columns, count, columns))
    for a in range(count):
        for b in range(a, count):
            covariances = probabilities @ (contrasts[a] * contrasts[b]) - means[:, a] * means[:, b]
            curvatures = weights * covariances
            if a == b:  # NumPy multiplies a matrix by its own transpose in half the time
                scaled = design * np.sqrt(np.maximum(curvatures, 0))[:, None]
                blocks[a, :, a] = scaled.T @ scaled
            else:
                blocks[a, :, b] = blocks[b, :, a] = (design.T * curvatures) @ design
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


def lasso_path(X: np.ndarray, labels: np.ndarray, shares: Sequence[float]) -> Iterator[np.ndarray]:
    """Coefficients (models, columns) of each class against the rest, which counts as much as it does.

    Two classes need one model. The penalties are falling `shares` of the least one that leaves every
    coefficient 0.
    """
    classes = np.unique(labels)
    members = [labels == each for each in (classes[-1:] if len(classes) == 2 else classes)]
    widest_gap = max(np.abs(X[each].mean(axis=0) - X[~each].mean(axis=0)).max() for each in members)
    largest = max(widest_gap * len(X) / 4, 1e-6)  # the steepest slope of the loss at zero
    model = LogisticRegression(solver="liblinear", class_weight="balanced", tol=0.01, random_state=0)
    # scikit-learn 1.8 replaced `penalty` by `l1_ratio`.
    model.set_params(**({"penalty": "l1"} if model.get_params().get("penalty") == "l2" else {"l1_ratio": 1}))
    for share in shares:
        model.set_params(C=1 / (share * largest))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            coefficients = [model.fit(X, each).coef_[0] for each in members]
        yield np.array(coefficients)
