"""The corrected resampled t-test (Nadeau and Bengio 2003), for scores from overlapping training sets."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

CONFIDENCE = 0.95


class TTest(NamedTuple):
    mean: float
    low: float
    high: float
    t: float
    p: float


def corrected_error(scores: np.ndarray, test_share: float) -> np.ndarray:
    """The standard error of the mean of `scores` (splits, ...), where each split held out `test_share`."""
    return np.sqrt((1 / len(scores) + test_share / (1 - test_share)) * scores.var(axis=0, ddof=1))


def t_quantile(splits: int) -> float:
    """How many standard errors a 95% interval reaches to each side."""
    return float(stdtrit(splits - 1, (1 + CONFIDENCE) / 2))


def corrected_t_test(differences: ArrayLike, test_share: float) -> TTest:
    """Two-sided test that paired `differences` (splits,) have mean 0, with the mean's 95% interval.

    `test_share` is the share of all rows that a split holds out: 0.2 for five folds.
    """
    values = np.asarray(differences, dtype=float)
    mean = float(values.mean())
    if len(values) < 2:
        return TTest(mean, -np.inf, np.inf, 0.0, 1.0)
    error = float(corrected_error(values, test_share))
    t = mean / error if error else float(np.copysign(np.inf, mean)) if mean else 0.0
    reach = t_quantile(len(values)) * error
    return TTest(mean, mean - reach, mean + reach, t, float(2 * stdtr(len(values) - 1, -abs(t))))
