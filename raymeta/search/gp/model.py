"""Gaussian process regression. Equation numbers are those of Rasmussen and Williams (2006)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, squareform

from raymeta.search.gp.features import Features

# For the logarithm of each hyperparameter: the mean and deviation of its normal prior, and its bounds.
JOINT_VARIANCE = (-0.7, 1.0, -5.0, 6.0)
EFFECTS_VARIANCE = (0.0, 1.0, -8.0, 6.0)
NOISE_VARIANCE = (-4.0, 3.0, -16.0, 1.0)
ROUGH_VARIANCE = (-2.5, 1.0, -16.0, 2.0)
ROUGH_DECAY = (1.0, 0.5, -2.0, 4.0)
LENGTH = (-0.45, 0.9, -4.0, 5.0)
USUAL_SETTINGS = 8  # with more, the prior lengths grow as the distances do (Hvarfner and others, 2024)
BROAD_EFFECTS, BROAD_LENGTH = 1.5, 0.45  # added to the means of those priors
SHARED = 5  # the hyperparameters that come before the lengths
NOISE, ROUGH = 2, 3  # the places of those variances among them
NOISY_START = -2.0
FIT_STEPS = 8  # few will do, since each fit starts from the last


class Kernel(NamedTuple):
    """The factors for the features and for their effects, three variances, and the rough part's decay."""

    scales: np.ndarray
    weights: np.ndarray
    joint: float
    noise: float
    rough: float
    decay: float


class GaussianProcess:
    """A Matérn 5/2 kernel with a length for each setting, plus each setting's own effect, plus noise.

    A long length also shrinks that setting's own effect, so one number says how much a setting matters. A
    rough part, exponential in the city-block distance, holds the luck that a trial shares with those that
    differ from it in little that matters. The targets should be standardised.

    A `broad` one expects trends across the whole space more than local detail, as suits a search for a front.
    """

    def __init__(self, features: Features, broad: bool = False) -> None:
        self._features = features
        shared = [JOINT_VARIANCE, EFFECTS_VARIANCE, NOISE_VARIANCE, ROUGH_VARIANCE, ROUGH_DECAY]
        self._priors = np.array(shared + [LENGTH] * features.settings)
        self._priors[SHARED:, 0] += math.log(max(features.settings / USUAL_SETTINGS, 1)) / 2
        if broad:
            self._priors[1, 0] += BROAD_EFFECTS
            self._priors[SHARED:, 0] += BROAD_LENGTH
        self.logs = self._priors[:, 0].copy()  # of the hyperparameters

    def expect_noise(self, rough: bool) -> None:
        """Start the next fit from a noisy reading of the targets and, unless `rough`, drop the rough part."""
        self.logs[NOISE] = NOISY_START
        if not rough:
            least = self._priors[ROUGH, 2]
            self._priors[ROUGH] = least, 1.0, least, least
            self.logs[ROUGH] = least

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        """Move the hyperparameters towards the mode of their posterior."""
        self.logs = minimize(
            self.loss,
            self.logs,
            (x, self._features.effects(x), self.gaps(x), y),
            jac=True,
            method="L-BFGS-B",
            bounds=self._priors[:, 2:],
            options={"maxiter": FIT_STEPS, "ftol": 1e-4},
        ).x

    def gaps(self, x: np.ndarray) -> np.ndarray:
        """(settings, pairs of rows): the city-block distances in each setting alone."""
        parts = (x[:, self._features.setting_of == each] for each in range(self._features.settings))
        pairs = np.flatnonzero(~np.tri(len(x), dtype=bool))  # as in pdist, whose call alone takes longer
        return np.array([cdist(part, part, "cityblock").take(pairs) for part in parts])

    def loss(
        self, logs: np.ndarray, x: np.ndarray, effects: np.ndarray, gaps: np.ndarray, y: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The negative log posterior of the hyperparameters (5.8), and its gradient (5.9)."""
        kernel = self._kernel(logs)
        x, effects = x * kernel.scales, effects * kernel.weights
        distance = _distances(x, x)
        decay = kernel.joint * np.exp(-distance)
        slope = (1 + distance) * decay
        matern = slope + distance * distance * decay / 3
        rates = kernel.decay * np.exp(-logs[SHARED:])
        rough = kernel.rough * np.exp(-rates @ gaps)
        covariance = matern + effects @ effects.T + squareform(rough)
        whitening = _inverse_cholesky(covariance, kernel.noise + kernel.rough)
        inverse = whitening.T @ whitening
        alpha = inverse @ y
        inverse -= np.outer(alpha, alpha)  # now twice the loss's derivative by the kernel matrix

        slope *= inverse
        rough *= squareform(inverse, checks=False)
        by_length = ((slope.sum(axis=1)[:, None] * x - slope @ x) * x).sum(axis=0) * (5 / 3)
        by_effect = ((inverse @ effects) * effects).sum(axis=0)
        by_gap, by_diagonal = rates * (gaps @ rough), inverse.trace() / 2
        gradient = np.empty_like(logs)
        gradient[:3] = np.vdot(inverse, matern) / 2, by_effect.sum() / 2, kernel.noise * by_diagonal
        gradient[3:SHARED] = rough.sum() + kernel.rough * by_diagonal, -by_gap.sum()
        gradient[SHARED:] = by_gap + np.bincount(self._features.setting_of, by_length)
        gradient[SHARED:] -= np.bincount(self._features.setting_of_effect, by_effect)
        surprise = (logs - self._priors[:, 0]) / self._priors[:, 1]
        loss = (y @ alpha + surprise @ surprise) / 2 - np.log(whitening.diagonal()).sum()
        return loss, gradient + surprise / self._priors[:, 1]

    def posterior(self, x: np.ndarray, y: np.ndarray, pending: np.ndarray) -> "Posterior":
        return Posterior(self._features, self._kernel(self.logs), np.vstack([x, pending]), y)

    def scaled(self, x: np.ndarray) -> np.ndarray:
        """Features in units of their length scales."""
        return x * self._kernel(self.logs).scales

    def _kernel(self, logs: np.ndarray) -> Kernel:
        joint, effects, noise, rough, decay = np.exp(logs[:SHARED]).tolist()
        relevance = np.exp(-logs[SHARED:])
        weights = math.sqrt(effects / len(relevance)) * relevance[self._features.setting_of_effect]
        return Kernel(relevance[self._features.setting_of], weights, joint, noise, rough, decay)


class Posterior:
    """What is known after observing `y` at the first rows of `x`.

    The other rows are pending. They count as observed at their predicted mean, which moves no mean and
    shrinks the variance around them.
    """

    def __init__(self, features: Features, kernel: Kernel, x: np.ndarray, y: np.ndarray) -> None:
        self._features, self._kernel, self.noise = features, kernel, kernel.noise
        self._x, self._effects = x * kernel.scales, features.effects(x) * kernel.weights
        covariance, _ = self._covariance(x)
        self._whitening = _inverse_cholesky(covariance, kernel.noise)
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
        kernel = self._kernel
        x, effects = x * kernel.scales, self._features.effects(x) * kernel.weights
        distance = _distances(x, self._x)
        covariance = (distance * (distance + 3) + 3) * np.exp(math.log(kernel.joint / 3) - distance)
        covariance += kernel.rough * np.exp(-kernel.decay * cdist(x, self._x, "cityblock"))
        covariance += effects @ self._effects.T
        return covariance, kernel.joint + kernel.rough + np.einsum("ij,ij->i", effects, effects)


def _distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between the rows of a and b, times the square root of 5 (4.17)."""
    squares = a @ (-10 * b.T)
    squares += 5 * np.einsum("ij,ij->i", a, a)[:, None]
    squares += 5 * np.einsum("ij,ij->i", b, b)
    return np.sqrt(np.abs(squares, out=squares), out=squares)


def _inverse_cholesky(covariance: np.ndarray, noise: float) -> np.ndarray:
    """The inverse of the lower Cholesky factor, with more noise if rounding leaves it undefined."""
    for attempt in range(10):
        noisy = covariance.copy()
        noisy.flat[:: len(noisy) + 1] += noise * 100.0**attempt
        factor, failed = lapack.dpotrf(noisy.T, lower=1, overwrite_a=1)
        if not failed:
            return lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
    raise np.linalg.LinAlgError("The covariance matrix is not finite.")
