"""Gaussian process regression. Equation numbers are those of Rasmussen and Williams (2006)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.spatial.distance import cdist

from raymeta.search.gp.features import Features


class Prior(NamedTuple):
    """A normal prior for the logarithm of a hyperparameter, and its bounds."""

    mean: float
    deviation: float
    low: float
    high: float


# The places of the hyperparameters that all settings share. A length for each setting follows them.
JOINT, EFFECTS, NOISE, ROUGH, DECAY, SHARED = range(6)
SHARED_PRIORS = (
    Prior(-0.7, 1.0, -5.0, 6.0),  # the variance of the Matérn part
    Prior(0.0, 1.0, -8.0, 6.0),  # of the settings' own effects
    Prior(-4.0, 3.0, -16.0, 1.0),  # of the noise
    Prior(-2.5, 1.0, -16.0, 2.0),  # of the rough part
    Prior(1.0, 0.5, -2.0, 4.0),  # how fast the rough part decays
)
LENGTH_PRIOR = Prior(-0.45, 0.9, -4.0, 5.0)
USUAL_SETTINGS = 8  # with more, the prior lengths grow as the distances do (Hvarfner and others, 2024)
BROAD_EFFECTS, BROAD_LENGTH = 1.5, 0.45  # added to the means of those priors
NOISY_START = -2.0
FIT_STEPS, HALVINGS = 8, 3  # the most in one fit, and of one step that overshoots
ENOUGH_GAIN = 1.0  # in log posterior. A step that gains less is the last
ROOT_5 = math.sqrt(5)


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

    Attributes
    ----------
    logs : the logarithms of the hyperparameters.
    """

    def __init__(self, features: Features, broad: bool = False) -> None:
        self._features = features
        priors = np.array([*SHARED_PRIORS, *[LENGTH_PRIOR] * features.settings])
        self._means, self._deviations, self._lows, self._highs = priors.T.copy()
        self._means[SHARED:] += math.log(max(features.settings / USUAL_SETTINGS, 1)) / 2
        if broad:
            self._means[EFFECTS] += BROAD_EFFECTS
            self._means[SHARED:] += BROAD_LENGTH
        self.logs = self._means.copy()

    def expect_noise(self, rough: bool) -> None:
        """Start the next fit from a noisy reading of the targets and, unless `rough`, drop the rough part."""
        self.logs[NOISE] = NOISY_START
        if not rough:
            self.logs[ROUGH] = self._means[ROUGH] = self._highs[ROUGH] = self._lows[ROUGH]

    def fit(self, x: np.ndarray, y: np.ndarray) -> float:
        """Move the hyperparameters towards the mode of their posterior, and give its logarithm there.

        Each fit starts from the last, so one or two of Newton's steps mostly do.
        """
        sample = Sample(self._features, x, y)
        likelihood = Likelihood(sample, self.kernel(self.logs))
        value = likelihood.value + self.log_prior(self.logs)
        for _ in range(FIT_STEPS):
            step, before = self._newton_step(likelihood), value
            for _ in range(HALVINGS):
                logs = np.minimum(np.maximum(self.logs + step, self._lows), self._highs)
                likelihood = Likelihood(sample, self.kernel(logs))
                reached = likelihood.value + self.log_prior(logs)
                if reached > value:
                    self.logs, value = logs, reached
                    break
                step /= 2
            if value - before < ENOUGH_GAIN:
                break
        return value

    def posterior(self, x: np.ndarray, y: np.ndarray, pending: np.ndarray) -> "Posterior":
        return Posterior(self._features, self.kernel(self.logs), np.concatenate([x, pending]), y)

    def scaled(self, x: np.ndarray) -> np.ndarray:
        """Features in units of their length scales."""
        return x * self.kernel(self.logs).scales

    def log_prior(self, logs: np.ndarray) -> float:
        surprise = (logs - self._means) / self._deviations
        return -float(surprise @ surprise) / 2

    def _newton_step(self, likelihood: "Likelihood") -> np.ndarray:
        gradient, curvature = likelihood.derivatives()
        precisions = self._deviations**-2
        gradient += precisions * (self._means - self.logs)
        curvature.flat[:: len(curvature) + 1] += precisions
        step = lapack.dposv(curvature, gradient)[1]
        # The curvature holds only nearby.
        return np.minimum(np.maximum(step, -self._deviations), self._deviations)

    def kernel(self, logs: np.ndarray) -> Kernel:
        values = np.exp(logs)
        joint, effects, noise, rough, decay = values[:SHARED].tolist()
        relevance = 1 / values[SHARED:]
        weights = math.sqrt(effects / len(relevance)) * relevance[self._features.setting_of_effect]
        return Kernel(relevance[self._features.setting_of], weights, joint, noise, rough, decay)


class Sample:
    """The data of a fit, with all that does not depend on the hyperparameters.

    Attributes
    ----------
    gaps, squares : (settings, n, n), the city-block and the squared distances in each setting alone.
    """

    def __init__(self, features: Features, x: np.ndarray, y: np.ndarray) -> None:
        self.features, self.y, self.effects = features, y, features.effects(x)
        self.gaps, self.squares = np.empty((2, features.settings, len(x), len(x)))
        ordered = x.T[: features.ordered].copy()
        np.abs(ordered[:, :, None] - ordered[:, None], out=self.gaps[: features.ordered])
        np.square(self.gaps[: features.ordered], out=self.squares[: features.ordered])
        for setting in range(features.ordered, features.settings):
            one_hot = x[:, features.setting_of == setting]
            self.gaps[setting] = cdist(one_hot, one_hot, "cityblock")
            self.squares[setting] = cdist(one_hot, one_hot, "sqeuclidean")


class Likelihood:
    """The log marginal likelihood of a kernel (5.8), up to a constant, as `value`."""

    def __init__(self, sample: Sample, kernel: Kernel) -> None:
        self._sample, self._kernel = sample, kernel
        relevance = kernel.scales[sample.features.first_of_setting]
        self._gap_factors, self._square_factors = kernel.decay * relevance, 5 * relevance * relevance
        self._distance = np.sqrt(_weighted_sum(self._square_factors, sample.squares))
        self._matern = _matern(self._distance, kernel.joint)
        self._rough = np.exp(math.log(kernel.rough) - _weighted_sum(self._gap_factors, sample.gaps))
        self._effects = sample.effects * kernel.weights
        covariance = self._matern + self._rough + self._effects @ self._effects.T
        self._factor = _cholesky(covariance, kernel.noise)
        self._alpha = lapack.dpotrs(self._factor, sample.y, lower=1)[0]
        self.value = float(-(sample.y @ self._alpha) / 2 - np.log(self._factor.diagonal()).sum())

    def derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """By the logarithms of the hyperparameters: the gradient (5.9), and about minus the Hessian.

        That is the average information of Gilmour and others (1995), which costs no more than the gradient.
        """
        sample, alpha, effects, noise = self._sample, self._alpha, self._effects, self._kernel.noise
        whitening = lapack.dtrtri(self._factor, lower=1)[0]
        inverse = whitening.T @ whitening
        slope = (1 + self._distance) * np.exp(math.log(self._kernel.joint / 3) - self._distance)
        of_setting = sample.features.effects_of_setting

        # For each hyperparameter, with D the covariance's derivative by it: D @ alpha.
        by_gap = self._gap_factors[:, None] * np.vecdot(sample.gaps, self._rough * alpha)
        by_square = self._square_factors[:, None] * np.vecdot(sample.squares, slope * alpha)
        by_effect = (of_setting * (alpha @ effects)) @ effects.T
        shared = [self._matern @ alpha, by_effect.sum(0), noise * alpha, self._rough @ alpha, -by_gap.sum(0)]
        products = np.concatenate([shared, by_gap + by_square - 2 * by_effect])

        # And the trace of inverse @ D.
        rough = inverse * self._rough
        by_gap = self._gap_factors * _inner_products(sample.gaps, rough)
        by_square = self._square_factors * _inner_products(sample.squares, inverse * slope)
        by_effect = of_setting @ np.vecdot(effects.T @ inverse, effects.T)
        shared = [np.vdot(inverse, self._matern), by_effect.sum(), noise * inverse.trace(), rough.sum()]
        traces = np.concatenate([shared, [-by_gap.sum()], by_gap + by_square - 2 * by_effect])

        whitened = products @ whitening.T
        return (products @ alpha - traces) / 2, whitened @ whitened.T / 2


class Posterior:
    """What is known after observing `y` at the first rows of `x`.

    The other rows are pending. They count as observed at their predicted mean, which moves no mean and
    shrinks the variance around them.

    Attributes
    ----------
    means : at every row of `x`.
    """

    def __init__(self, features: Features, kernel: Kernel, x: np.ndarray, y: np.ndarray) -> None:
        self._features, self._kernel, self.noise = features, kernel, kernel.noise
        self._x, self._effects = self._scaled(x)
        covariance = self._covariance(self._x, self._effects)
        self._whitening = lapack.dtrtri(_cholesky(covariance, kernel.noise), lower=1, overwrite_c=1)[0]
        self._alpha = (self._whitening[: len(y), : len(y)] @ y) @ self._whitening[: len(y)]
        self.means = covariance @ self._alpha

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean (2.25) and the standard deviation (2.26) of the function, without its noise."""
        x, effects = self._scaled(x)
        covariance = self._covariance(x, effects)
        whitened = covariance @ self._whitening.T
        prior = np.vecdot(effects, effects) + (self._kernel.joint + self._kernel.rough)
        variance = prior - np.vecdot(whitened, whitened)
        return covariance @ self._alpha, np.sqrt(np.maximum(variance, 1e-14))

    def _scaled(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return x * (ROOT_5 * self._kernel.scales), self._features.effects(x) * self._kernel.weights

    def _covariance(self, x: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Between these rows and those that are known."""
        kernel = self._kernel
        covariance = _matern(cdist(x, self._x), kernel.joint)
        rough = cdist(x, self._x, "cityblock")
        rough *= -kernel.decay / ROOT_5
        covariance += kernel.rough * np.exp(rough, out=rough)
        covariance += effects @ self._effects.T
        return covariance


def _matern(distance: np.ndarray, variance: float) -> np.ndarray:
    """(4.17), for distances in lengths that have been multiplied by the square root of 5."""
    decay = math.log(variance / 3) - distance
    matern = distance + 3  # in place from here on, as new arrays of this size are slow
    matern *= distance
    matern += 3
    matern *= np.exp(decay, out=decay)
    return matern


def _weighted_sum(weights: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    return (weights @ matrices.reshape(len(weights), -1)).reshape(matrices.shape[1:])


def _inner_products(matrices: np.ndarray, other: np.ndarray) -> np.ndarray:
    return matrices.reshape(len(matrices), -1) @ other.ravel()


def _cholesky(covariance: np.ndarray, noise: float) -> np.ndarray:
    """The lower factor of the noisy covariance, with more noise if rounding leaves it undefined."""
    for attempt in range(10):
        noisy = covariance.copy()
        noisy.flat[:: len(noisy) + 1] += noise * 100.0**attempt
        factor, failed = lapack.dpotrf(noisy.T, lower=1, overwrite_a=1)
        if not failed:
            return factor
    raise np.linalg.LinAlgError("The covariance matrix is not finite.")
