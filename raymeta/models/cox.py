"""Cox regression along a path of ridge or lasso penalties. Columns are centred and on one scale."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import minimize

from raymeta.models.linear import Linear, is_wide, principal_axes
from raymeta.models.risk_sets import RiskSets
from raymeta.optimizers.compiled import compiled

NEWTON_COLUMNS = 64  # past these, a Hessian costs more than the steps that it saves
NEWTON_STEPS = 50
TOLERANCE = 1e-9  # of the loss
LASSO_ADDED = 20  # columns that join the working set at once


def ridge_path(X: np.ndarray, sets: RiskSets, penalties: Sequence[float]) -> list[Linear]:
    """The minimisers of minus the log partial likelihood + penalty |b|^2 / 2. The mean row has a risk of 0.

    Each fit starts from the last, so falling penalties are fastest.
    """
    means = X.mean(axis=0, dtype=float)
    path = ridge_coefficients(X - means.astype(X.dtype), sets, penalties)
    return [Linear(each[:, None], np.array([-means @ each])) for each in path]


def ridge_coefficients(X: np.ndarray, sets: RiskSets, penalties: Sequence[float]) -> np.ndarray:
    """The same as (penalties, columns), for columns that are centred already."""
    if X.shape[1] > NEWTON_COLUMNS:
        return _ridge_on_components(X, sets, penalties)
    columns = np.ascontiguousarray(X.T, float)
    point, path = np.zeros(len(columns)), []
    for penalty in penalties:
        point = _newton(sets, columns, point, ridge=penalty)
        path.append(point)
    return np.array(path)


def _ridge_on_components(X: np.ndarray, sets: RiskSets, penalties: Sequence[float]) -> np.ndarray:
    """The solution lies in the span of the rows, and on principal components the Hessian is near diagonal."""
    eigenvalues, axes = principal_axes(X, tolerance=10 * float(np.finfo(X.dtype).eps))
    if not len(eigenvalues):
        return np.zeros((len(penalties), X.shape[1]))
    components = axes * np.sqrt(eigenvalues) if is_wide(X) else X @ axes
    curvatures = eigenvalues * sets.event.mean()
    point, path = np.zeros(len(eigenvalues)), []
    for penalty in penalties:
        point = _quasi_newton(sets, components, point, penalty, curvatures)
        path.append(point)
    if not is_wide(X):
        return np.array(path) @ axes.T
    row_weights = np.array(path) / np.sqrt(eigenvalues) @ axes.T
    return (row_weights.astype(X.dtype) @ X).astype(float)


def _quasi_newton(
    sets: RiskSets, X: np.ndarray, start: np.ndarray, penalty: float, curvatures: np.ndarray
) -> np.ndarray:
    scale = 1 / np.sqrt(curvatures + penalty)

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        point = scaled * scale
        loss, expected = sets.expected(X @ point)
        return loss + penalty * point @ point / 2, ((expected - sets.event) @ X + penalty * point) * scale

    options = {"gtol": 1e-4, "ftol": 1e-12, "maxiter": 500}
    return minimize(objective, start / scale, jac=True, method="L-BFGS-B", options=options).x * scale


def _newton(
    sets: RiskSets, columns: np.ndarray, point: np.ndarray, *, ridge: float = 0.0, lasso: float = 0.0
) -> np.ndarray:
    """Newton's method, proximal if there is a lasso penalty, with step halving."""

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        loss, expected = sets.expected(point @ columns)
        value = loss + ridge * point @ point / 2 + lasso * np.abs(point).sum()
        return value, columns @ (expected - sets.event) + ridge * point

    value, gradient = evaluate(point)
    for _ in range(NEWTON_STEPS):
        hessian = sets.information(columns, point @ columns) + (ridge + 1e-8) * np.eye(len(point))
        if lasso:
            step = _minimise_quadratic(hessian, gradient, point, lasso) - point
        else:
            step = -np.linalg.solve(hessian, gradient)
        promised = step @ hessian @ step
        if promised < np.sqrt(TOLERANCE):  # convergence is quadratic, so this step is the last one needed
            return point + step
        for _ in range(30):
            if (reached := evaluate(point + step))[0] < value:
                break
            step /= 2
        else:
            break
        point, (value, gradient) = point + step, reached
    return point


def lasso_path(X: np.ndarray, sets: RiskSets, shares: Sequence[float]) -> Iterator[np.ndarray]:
    """Minimisers (columns,) of minus the log partial likelihood + penalty |b|, one at a time.

    The penalties are falling `shares` of the least one that leaves every coefficient 0.
    """
    point = np.zeros(X.shape[1])
    pulls = np.abs(sets.residuals().astype(X.dtype) @ X)
    for penalty in np.array(shares) * pulls.max():
        working, solved = np.flatnonzero(point), False
        while True:
            pulls[working] = 0
            waiting = np.flatnonzero(pulls > penalty * (1 + 1e-5))
            if not len(waiting) and (solved or not len(working)):
                break
            working = np.append(working, waiting[np.argsort(-pulls[waiting], kind="stable")[:LASSO_ADDED]])
            columns = np.ascontiguousarray(X[:, working].T, float)
            point[working], solved = _newton(sets, columns, point[working], lasso=penalty), True
            pulls = np.abs(sets.residuals(point[working] @ columns).astype(X.dtype) @ X)
        yield point.copy()


@compiled
def _minimise_quadratic(
    hessian: np.ndarray, gradient: np.ndarray, start: np.ndarray, penalty: float
) -> np.ndarray:
    """The minimiser of the quadratic model around `start`, plus the lasso penalty."""
    point, slopes = start.copy(), gradient.copy()
    for _ in range(2000):
        largest = 0.0
        for j in range(len(point)):
            pull = hessian[j, j] * point[j] - slopes[j]
            moved = np.sign(pull) * max(abs(pull) - penalty, 0.0) / hessian[j, j]
            change, point[j] = moved - point[j], moved
            if change:
                largest = max(largest, hessian[j, j] * change**2)
                for k in range(len(point)):
                    slopes[k] += hessian[j, k] * change
        if largest < TOLERANCE:
            break
    return point
