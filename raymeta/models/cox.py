"""Cox regression: along a path of ridge or lasso penalties, or without one. Columns are on one scale."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from raymeta.models.columns import descending
from raymeta.models.linear import Linear, is_wide, principal_axes
from raymeta.models.risk_sets import RiskSets, StratifiedRiskSets
from raymeta.optimizers.compiled import compiled

NEWTON_COLUMNS = 64  # past these, a Hessian costs more than the steps that it saves
NEWTON_STEPS = 50
HALVINGS = 30
TOLERANCE = 1e-9  # of the loss
# Convergence is quadratic, so a step that promises less than this is the last one needed.
LAST_GAIN = TOLERANCE**0.5
LEAST_CURVATURE = 1e-8  # keeps the Hessian invertible
LARGEST_VARIANCE = 1e6  # a coefficient with more is on its way to infinity
LASSO_ADDED = 20  # columns that join the working set at once
SWEEPS = 2_000


class Effects(NamedTuple):
    """Log hazard ratios and their standard errors, each (models, width). NaN where there is no estimate."""

    coefficients: np.ndarray
    errors: np.ndarray
    losses: np.ndarray  # (models,) minus the log partial likelihood


def effects(sets: RiskSets | StratifiedRiskSets, columns: np.ndarray) -> Effects:
    """Many regressions without a penalty, on standardised `columns` (models, width, rows).

    statsmodels' PHReg gives the same values, but takes 40 to 200 times as long for one model.
    """
    # With this strict a limit, the information before the last step is as good as that after it.
    coefficients, last_steps, information = _newton(
        sets, columns, np.zeros(columns.shape[:2]), last_gain=TOLERANCE
    )
    covariance = np.linalg.pinv(information, rtol=1e-10, hermitian=True)
    variances = np.diagonal(covariance, axis1=1, axis2=2)
    # A coefficient without a finite estimate keeps moving, for ever less gain.
    has_converged = np.abs(last_steps) < 1e-3
    # This fails for a column that repeats others.
    is_identified = np.abs(np.diagonal(covariance @ information, axis1=1, axis2=2) - 1) < 1e-3
    known = has_converged & is_identified & (variances > 0) & (variances < LARGEST_VARIANCE)
    losses = sets.derivatives(columns[:, :0], _scores(columns, coefficients)).loss
    return Effects(np.where(known, coefficients, np.nan), np.sqrt(np.where(known, variances, np.nan)), losses)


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
    columns = np.ascontiguousarray(X.T, float)[None]
    point, path = np.zeros((1, X.shape[1])), []
    for penalty in penalties:
        point = _newton(sets, columns, point, ridge=penalty).points
        path.append(point)
    return np.concatenate(path)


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
    """L-BFGS, in units in which the loss has about the same curvature along every column."""
    scale = 1 / np.sqrt(curvatures + penalty)

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        point = scaled * scale
        loss, expected = sets.expected(X @ point)
        return loss + penalty * point @ point / 2, ((expected - sets.event) @ X + penalty * point) * scale

    options = {"gtol": 1e-4, "ftol": 1e-12, "maxiter": 500}
    return minimize(objective, start / scale, jac=True, method="L-BFGS-B", options=options).x * scale


def lasso_path(X: np.ndarray, sets: RiskSets, shares: Sequence[float]) -> Iterator[np.ndarray]:
    """Minimisers (columns,) of minus the log partial likelihood + penalty |b|, for centred X.

    The penalties are falling `shares` of the least one that leaves every coefficient 0. Each is solved on a
    working set, which grows until the loss pulls on no other column harder than the penalty holds it.
    """
    point = np.zeros(X.shape[1])
    pulls = np.abs(sets.residuals().astype(X.dtype) @ X)
    for penalty in np.array(shares) * pulls.max():
        working = np.flatnonzero(point)
        is_solved = not len(working)
        while True:
            pulls[working] = 0
            waiting = np.flatnonzero(pulls > penalty * (1 + 1e-5))
            if is_solved and not len(waiting):
                break
            working = np.append(working, waiting[descending(pulls[waiting])[:LASSO_ADDED]])
            columns = np.ascontiguousarray(X[:, working].T, float)
            point[working] = _newton(sets, columns[None], point[None, working], lasso=penalty).points[0]
            pulls = np.abs(sets.residuals(point[working] @ columns).astype(X.dtype) @ X)
            is_solved = True
        yield point.copy()


class _Solution(NamedTuple):
    points: np.ndarray  # (models, width)
    last_steps: np.ndarray  # (models, width)
    information: np.ndarray  # (models, width, width) before the last step; 0 if the model did not converge


def _newton(
    sets: RiskSets | StratifiedRiskSets,
    columns: np.ndarray,
    points: np.ndarray,
    *,
    ridge: float = 0.0,
    lasso: float = 0.0,
    last_gain: float = LAST_GAIN,
) -> _Solution:
    """Newton's method with step halving, from `points` (models, width) on `columns` (models, width, rows).

    With a lasso penalty it is proximal, and takes one model.
    """
    diagonal = (ridge + LEAST_CURVATURE) * np.eye(points.shape[1])

    def evaluate(columns: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The penalised losses, and the derivatives of their smooth part."""
        losses, gradients, hessians = sets.derivatives(columns, _scores(columns, points))
        if lasso:
            losses += lasso * np.abs(points).sum()
        if ridge:
            losses += ridge / 2 * np.vecdot(points, points)
            gradients += ridge * points
        return losses, gradients, hessians + diagonal

    found = _Solution(
        np.empty(points.shape), np.zeros(points.shape), np.zeros((len(points), *diagonal.shape))
    )
    models = np.arange(len(points))  # those still at work
    losses, gradients, hessians = evaluate(columns, points)
    for _ in range(NEWTON_STEPS):
        if lasso:
            steps = _minimise_quadratic(hessians[0], gradients[0], points[0], lasso) - points
        else:
            steps = -np.linalg.solve(hessians, gradients[..., None])[..., 0]
        going_on = np.vecdot(steps, _products(hessians, steps)) >= last_gain
        if not going_on.all():
            found.points[models] = points + steps
            found.last_steps[models] = steps
            found.information[models] = hessians - diagonal
            if not going_on.any():
                return found
            models, columns, points, steps, losses = (
                each[going_on] for each in (models, columns, points, steps, losses)
            )
        before = losses
        losses, gradients, hessians = evaluate(columns, points + steps)
        for _ in range(HALVINGS):
            better = losses < before
            if better.all():
                break
            worse = ~better
            steps[worse] /= 2
            losses[worse], gradients[worse], hessians[worse] = evaluate(
                columns[worse], (points + steps)[worse]
            )
        else:
            gradients[worse], hessians[worse] = 0, diagonal  # no step helps, so these models end here
        points = points + steps
    found.points[models] = points
    found.information[models] = 0
    return found


def _scores(columns: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(models, rows) risk scores."""
    return (points[:, None] @ columns)[:, 0]


def _products(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each model's matrix times its vector."""
    return (matrices @ vectors[..., None])[..., 0]


@compiled
def _minimise_quadratic(
    hessian: np.ndarray, gradient: np.ndarray, start: np.ndarray, penalty: float
) -> np.ndarray:
    """The minimiser of the quadratic model around `start`, plus the lasso penalty: coordinate descent."""
    point, slopes = start.copy(), gradient.copy()
    for _ in range(SWEEPS):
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
