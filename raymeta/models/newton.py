"""Newton's method, and the lasso's path, for any likelihood of one linear predictor."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from raymeta.models.columns import descending
from raymeta.optimizers.compiled import compiled

NEWTON_STEPS = 50
HALVINGS = 30
TOLERANCE = 1e-9  # of the loss
# Convergence is quadratic, so a step that promises less than this is the last one needed.
LAST_GAIN = TOLERANCE**0.5
LEAST_CURVATURE = 1e-8  # keeps the Hessian invertible
LASSO_ADDED = 20  # columns that join the working set at once
SWEEPS = 2_000


class Derivatives(NamedTuple):
    """Minus the log likelihood, and its derivatives in the coefficients."""

    loss: np.ndarray  # (...)
    gradient: np.ndarray  # (..., width)
    information: np.ndarray  # (..., width, width) the Hessian


class Likelihood(Protocol):
    def derivatives(self, columns: np.ndarray, scores: np.ndarray) -> Derivatives:
        """For the coefficients of `columns` (..., width, rows), at those that give `scores` (..., rows)."""


class RowLikelihood(Likelihood, Protocol):
    def residuals(self, scores: np.ndarray) -> np.ndarray:
        """(rows,): the slope of the log likelihood in each row's score."""


def lasso_path(
    X: np.ndarray, likelihood: RowLikelihood, shares: Sequence[float], free: Sequence[int] = ()
) -> Iterator[np.ndarray]:
    """Minimisers (columns,) of minus the log likelihood + penalty |b|. The columns `free` have no penalty.

    The penalties are falling `shares` of the least one that leaves every other coefficient 0. Each is solved
    on a working set, which grows until the loss pulls on no other column harder than the penalty holds it.
    """
    point = np.zeros(X.shape[1])
    is_penalised = np.ones(X.shape[1], bool)
    is_penalised[list(free)] = False

    def solve(working: np.ndarray, penalty: float) -> np.ndarray:
        """Move `point`, and return how hard the loss then pulls on each column outside the working set."""
        columns = np.ascontiguousarray(X[:, working].T, float)
        if len(working):
            penalties = penalty * is_penalised[working]
            point[working] = newton(likelihood, columns[None], point[None, working], lasso=penalties).points[
                0
            ]
        pulls = np.abs(likelihood.residuals(point[working] @ columns).astype(X.dtype) @ X)
        pulls[working] = 0
        return pulls

    pulls = solve(np.flatnonzero(~is_penalised), 0)
    for penalty in np.array(shares) * pulls.max():
        working = np.flatnonzero((point != 0) | ~is_penalised)
        is_solved = False
        while True:
            waiting = np.flatnonzero(pulls > penalty * (1 + 1e-5))
            if is_solved and not len(waiting):
                break
            working = np.append(working, waiting[descending(pulls[waiting])[:LASSO_ADDED]])
            pulls = solve(working, penalty)
            is_solved = True
        yield point.copy()


class Solution(NamedTuple):
    points: np.ndarray  # (models, width)
    last_steps: np.ndarray  # (models, width)
    information: np.ndarray  # (models, width, width) before the last step; 0 if the model did not converge


def newton(
    likelihood: Likelihood,
    columns: np.ndarray,
    points: np.ndarray,
    *,
    ridge: float = 0.0,
    lasso: np.ndarray | None = None,
    last_gain: float = LAST_GAIN,
) -> Solution:
    """Newton's method with step halving, from `points` (models, width) on `columns` (models, width, rows).

    With `lasso`, an L1 penalty for each column, it is proximal and takes one model.
    """
    diagonal = (ridge + LEAST_CURVATURE) * np.eye(points.shape[1])

    def evaluate(columns: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The penalised losses, and the derivatives of their smooth part."""
        losses, gradients, hessians = likelihood.derivatives(columns, scores_of(columns, points))
        if lasso is not None:
            losses += np.abs(points) @ lasso
        if ridge:
            losses += ridge / 2 * np.vecdot(points, points)
            gradients += ridge * points
        return losses, gradients, hessians + diagonal

    found = Solution(np.empty(points.shape), np.zeros(points.shape), np.zeros((len(points), *diagonal.shape)))
    models = np.arange(len(points))  # those still at work
    losses, gradients, hessians = evaluate(columns, points)
    for _ in range(NEWTON_STEPS):
        if lasso is not None:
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


def scores_of(columns: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(models, rows) linear predictors."""
    return (points[:, None] @ columns)[:, 0]


def _products(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each model's matrix times its vector."""
    return (matrices @ vectors[..., None])[..., 0]


@compiled
def _minimise_quadratic(
    hessian: np.ndarray, gradient: np.ndarray, start: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """The minimiser of the quadratic model around `start`, plus the lasso penalty: coordinate descent."""
    point, slopes = start.copy(), gradient.copy()
    for _ in range(SWEEPS):
        largest = 0.0
        for j in range(len(point)):
            pull = hessian[j, j] * point[j] - slopes[j]
            moved = np.sign(pull) * max(abs(pull) - penalties[j], 0.0) / hessian[j, j]
            change, point[j] = moved - point[j], moved
            if change:
                largest = max(largest, hessian[j, j] * change**2)
                for k in range(len(point)):
                    slopes[k] += hessian[j, k] * change
        if largest < TOLERANCE:
            break
    return point
