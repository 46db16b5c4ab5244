"""Cox regression: along a path of ridge penalties, or without one. Columns are on one scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from raymeta.models.linear import Linear, is_wide, principal_axes
from raymeta.models.newton import TOLERANCE, newton, scores_of
from raymeta.models.risk_sets import RiskSets, StratifiedRiskSets

NEWTON_COLUMNS = 64  # past these, a Hessian costs more than the steps that it saves
LARGEST_VARIANCE = 1e6  # a coefficient with more is on its way to infinity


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
    coefficients, last_steps, information = newton(
        sets, columns, np.zeros(columns.shape[:2]), last_gain=TOLERANCE
    )
    covariance = np.linalg.pinv(information, rtol=1e-10, hermitian=True)
    variances = np.diagonal(covariance, axis1=1, axis2=2)
    # A coefficient without a finite estimate keeps moving, for ever less gain.
    has_converged = np.abs(last_steps) < 1e-3
    # This fails for a column that repeats others.
    is_identified = np.abs(np.diagonal(covariance @ information, axis1=1, axis2=2) - 1) < 1e-3
    known = has_converged & is_identified & (variances > 0) & (variances < LARGEST_VARIANCE)
    losses = sets.derivatives(columns[:, :0], scores_of(columns, coefficients)).loss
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
        point = newton(sets, columns, point, ridge=penalty).points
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
