"""Results of any scale, as the standardised targets that a Gaussian process can fit."""

import math

import numpy as np

WIDEST_GAP = 30  # the largest ratio kept between neighbouring values, each less the best
PENALTY_GAP, PENALTY_SPREAD = 1000, 2  # a penalty is this far above all other values, and this near its like


def penalties(values: np.ndarray) -> np.ndarray:
    """Which values only say "bad", as infinity or 1e30 does. As numbers, they would make a cliff."""
    is_penalty = values == math.inf
    rest = values[np.isfinite(values)]
    while len(rest):
        lower = rest[rest < rest.max() / PENALTY_SPREAD]
        if not (len(lower) and 0 < np.abs(lower).max() < rest.max() / PENALTY_GAP):
            break
        is_penalty, rest = values > lower.max(), lower
    return is_penalty


def objective_targets(values: np.ndarray, fidelities: np.ndarray, knee: float) -> np.ndarray:
    """Targets in the order of the values: about linear up to the quantile `knee`, and logarithmic beyond.

    `fidelities` is infinite except for trials that were stopped early.
    """
    finite = np.isfinite(values)
    targets = np.sign(values)
    if finite.any():
        targets[finite] = inner = _demoted(_compressed(values[finite], knee), fidelities[finite])
        margin = np.ptp(inner) / 10 or 1
        targets[~finite] = np.where(values[~finite] < 0, inner.min() - margin, inner.max() + margin)
    return _standardised(targets)[0]


def constraint_targets(values: np.ndarray) -> tuple[np.ndarray, float]:
    """Targets, and the one at which the constraint is just met."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    typical, largest = (np.quantile(sizes, 0.5, method="lower"), sizes.max()) if len(sizes) else (1.0, 1.0)
    with np.errstate(over="ignore"):
        return _standardised(np.arcsinh((values.clip(-largest, largest) / typical).clip(-1e3, 1e3)))


def _compressed(values: np.ndarray, knee: float) -> np.ndarray:
    """log(1 + excess / typical excess) over the best. A penalty such as 1e30 is first drawn in."""
    excess, order = np.unique(values / 4 - values.min() / 4, return_inverse=True)  # quarters cannot overflow
    logs = np.log(excess[1:])
    logs = np.cumsum(np.minimum(np.diff(logs, prepend=logs[:1]), math.log(WIDEST_GAP)))
    if not len(logs):
        return np.zeros(len(values))
    return np.concatenate([[0], np.logaddexp(0, logs - logs[int(knee * len(logs))])])[order]


def _demoted(targets: np.ndarray, fidelities: np.ndarray) -> np.ndarray:
    """A trial stopped early never looks better than the typical one that ran longer."""
    for fidelity in np.unique(fidelities)[-2::-1]:
        stopped = fidelities == fidelity
        targets[stopped] += max(np.median(targets[fidelities > fidelity]) - targets[stopped].min(), 0)
    return targets


def _standardised(targets: np.ndarray) -> tuple[np.ndarray, float]:
    """Also gives the place of zero. Constant targets become zeros."""
    if targets.min() == targets.max():
        return np.zeros_like(targets), 0.0
    mean, deviation = targets.mean(), targets.std()
    return (targets - mean) / deviation, -mean / deviation
