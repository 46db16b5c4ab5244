"""Gaussian process regression. Equation numbers are those of Rasmussen and Williams (2006)."""

import math

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from raymeta.search.gp.features import Features

# For the logarithm of each hyperparameter: the mean and deviation of its normal prior, and its bounds.
LENGTH = (0.0, 1.0, -4.0, 5.0)
JOINT_VARIANCE = (-0.7, 1.0, -5.0, 6.0)
EFFECTS_VARIANCE = (0.0, 1.0, -8.0, 6.0)
NOISE_VARIANCE = (-4.5, 2.0, -16.0, 1.0)
FIT_STEPS = 8  # few will do, since each fit starts from the last


class GaussianProcess:
    """A Matérn 5/2 kernel with a length for each setting, plus each setting's own effect, plus noise.

    A long length also shrinks that setting's own effect, so one number says how much a setting matters.
    The targets should be standardised.
    """

    def __init__(self, features: Features) -> None:
        self._features = features
        self._priors = np.array(
            [JOINT_VARIANCE, EFFECTS_VARIANCE, NOISE_VARIANCE] + [LENGTH] * features.settings
        )
        self._logs = self._priors[:, 0].copy()

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        """Move the hyperparameters towards the mode of their posterior."""
        self._logs = minimize(
            self.loss,
            self._logs,
            (x, self._features.effects(x), y),
            jac=True,
            method="L-BFGS-B",
            bounds=self._priors[:, 2:],
            options={"maxiter": FIT_STEPS, "ftol": 1e-4},
        ).x

    def loss(
        self, logs: np.ndarray, x: np.ndarray, effects: np.ndarray, y: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The negative log posterior of the hyperparameters (5.8), and its gradient (5.9)."""
        joint, _, noise = np.exp(logs[:3])
        scales, weights = self._scales(logs)
        x, effects = x * scales, effects * weights
        distance = _distances(x, x)
        decay = joint * np.exp(-distance)
        slope = (1 + distance) * decay
        matern = slope + distance * distance * decay / 3
        whitening = _inverse_cholesky(matern + effects @ effects.T, noise)
        inverse = whitening.T @ whitening
        alpha = inverse @ y
        inverse -= np.outer(alpha, alpha)  # now twice the loss's derivative by the kernel matrix

        slope *= inverse
        by_length = ((slope.sum(axis=1)[:, None] * x - slope @ x) * x).sum(axis=0) * (5 / 3)
        by_effect = ((inverse @ effects) * effects).sum(axis=0)
        gradient = np.empty_like(logs)
        gradient[:3] = np.vdot(inverse, matern) / 2, by_effect.sum() / 2, noise * inverse.trace() / 2
        gradient[3:] = np.bincount(self._features.setting_of, by_length)
        gradient[3:] -= np.bincount(self._features.setting_of_effect, by_effect)
        surprise = (logs - self._priors[:, 0]) / self._priors[:, 1]
        loss = (y @ alpha + surprise @ surprise) / 2 - np.log(whitening.diagonal()).sum()
        return loss, gradient + surprise / self._priors[:, 1]

    def posterior(self, x: np.ndarray, y: np.ndarray, pending: np.ndarray) -> "Posterior":
        joint, _, noise = np.exp(self._logs[:3])
        return Posterior(self._features, *self._scales(self._logs), joint, noise, np.vstack([x, pending]), y)

    def scaled(self, x: np.ndarray) -> np.ndarray:
        """Features in units of their length scales."""
        return x * self._scales(self._logs)[0]

    def _scales(self, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The factors for the features, and for their effects."""
        relevance = np.exp(-logs[3:])
        weight = math.exp(logs[1] / 2) / math.sqrt(len(relevance))
        return relevance[self._features.setting_of], weight * relevance[self._features.setting_of_effect]


class Posterior:
    """What is known after observing `y` at the first rows of `x`.

    The other rows are pending. They count as observed, with little noise, at their predicted mean, which
    moves no mean and shrinks the variance around them.
    """

    def __init__(
        self,
        features: Features,
        scales: np.ndarray,
        weights: np.ndarray,
        joint: float,
        noise: float,
        x: np.ndarray,
        y: np.ndarray,
    ) -> None:
        self._features, self._scales, self._weights, self._joint = features, scales, weights, joint
        self._x, self._effects = x * scales, features.effects(x) * weights
        covariance, _ = self._covariance(x)
        self._whitening = _inverse_cholesky(
            covariance, np.where(np.arange(len(x)) < len(y), noise, noise / 100)
        )
        self.noise = noise
        self._alpha = (self._whitening[: len(y), : len(y)] @ y) @ self._whitening[: len(y)]
        self.means = covariance @ self._alpha  # at every row of x

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean (2.25) and the standard deviation (2.26) of the function, without its noise."""
        covariance, prior = self._covariance(x)
        whitened = covariance @ self._whitening.T
        variance = prior - np.einsum("ij,ij->i", whitened, whitened)
        return covariance @ self._alpha, np.sqrt(np.maximum(variance, 1e-14))

    def _covariance(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Between the rows of x and those known, and of each row with itself."""
        effects = self._features.effects(x) * self._weights
        distance = _distances(x * self._scales, self._x)
        matern = (distance * (distance + 3) + 3) * np.exp(math.log(self._joint / 3) - distance)
        return matern + effects @ self._effects.T, self._joint + np.einsum("ij,ij->i", effects, effects)


def _distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between the rows of a and b, times the square root of 5 (4.17)."""
    squares = a @ (-10 * b.T)
    squares += 5 * np.einsum("ij,ij->i", a, a)[:, None]
    squares += 5 * np.einsum("ij,ij->i", b, b)
    return np.sqrt(np.abs(squares, out=squares), out=squares)


def _inverse_cholesky(covariance: np.ndarray, noise: float | np.ndarray) -> np.ndarray:
    """The inverse of the lower Cholesky factor, with more noise if rounding leaves it undefined."""
    for attempt in range(10):
        noisy = covariance.copy()
        noisy.flat[:: len(noisy) + 1] += noise * 100.0**attempt
        factor, failed = lapack.dpotrf(noisy.T, lower=1, overwrite_a=1)
        if not failed:
            return lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
    raise np.linalg.LinAlgError("The covariance matrix is not finite.")
