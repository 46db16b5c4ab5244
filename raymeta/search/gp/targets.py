"""Results of any scale, as the standardised targets that a Gaussian process can fit."""

import math

import numpy as np

KNEE, FRONT_KNEE = 0.4, 0.99  # quantiles, for one objective and for a front, whose high values matter too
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
    if finite.all():
        return _standardised(_demoted(_compressed(values, knee), fidelities))[0]
    targets = np.sign(values)
    if finite.any():
        targets[finite] = inner = _demoted(_compressed(values[finite], knee), fidelities[finite])
        margin = np.ptp(inner) / 10 or 1
        targets[~finite] = np.where(values[~finite] < 0, inner.min() - margin, inner.max() + margin)
    return _standardised(targets)[0]


def constraint_targets(values: np.ndarray) -> tuple[np.ndarray, float]:
    """Targets, and the one at which the constraint is just met."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    sizes.sort()
    typical, largest = (sizes[(len(sizes) - 1) // 2], sizes[-1]) if len(sizes) else (1.0, 1.0)
    with np.errstate(over="ignore"):
        return _standardised(np.arcsinh((values.clip(-largest, largest) / typical).clip(-1e3, 1e3)))


def _compressed(values: np.ndarray, knee: float) -> np.ndarray:
    """log(1 + excess / typical excess) over the best. A penalty such as 1e30 is first drawn in."""
    excess = values / 4 - values.min() / 4  # quarters cannot overflow
    levels = np.array(sorted(set(excess.tolist())))
    if len(levels) == 1:
        return np.zeros(len(values))
    logs = np.log(levels[1:])
    logs[1:] = logs[0] + np.minimum(logs[1:] - logs[:-1], math.log(WIDEST_GAP)).cumsum()
    targets = np.zeros(len(levels))
    targets[1:] = np.logaddexp(0, logs - logs[int(knee * len(logs))])
    return targets[levels.searchsorted(excess)]


def _demoted(targets: np.ndarray, fidelities: np.ndarray) -> np.ndarray:
    """A trial stopped early never looks better than the typical one that ran longer."""
    for fidelity in sorted(set(fidelities.tolist()))[-2::-1]:
        stopped = fidelities == fidelity
        targets[stopped] += max(np.median(targets[fidelities > fidelity]) - targets[stopped].min(), 0)
    return targets


def _standardised(targets: np.ndarray) -> tuple[np.ndarray, float]:
    """Also gives the place of zero. Constant targets become zeros."""
    if targets.min() == targets.max():
        return np.zeros_like(targets), 0.0
    mean = targets.sum() / len(targets)
    centred = targets - mean
    deviation = math.hypot(*centred.tolist()) / math.sqrt(len(targets))
    return centred / deviation, -mean / deviation
