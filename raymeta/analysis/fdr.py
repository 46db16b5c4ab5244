"""The false discovery rate."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import false_discovery_control

LEVEL = 0.05  # at which the report and the command count findings


def benjamini_hochberg(p: ArrayLike) -> np.ndarray:
    """Adjusted p-values (tests,). NaN is no test: it stays NaN and is not counted."""
    values = np.asarray(p, dtype=float)
    adjusted, tested = np.full(len(values), np.nan), ~np.isnan(values)
    adjusted[tested] = false_discovery_control(values[tested])
    return adjusted
