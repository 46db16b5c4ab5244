"""Results of any scale, as the standardised targets that a Gaussian process can fit."""

import numpy as np


def objective_targets(values: np.ndarray, fidelities: np.ndarray) -> np.ndarray:
    """Targets in the order of the values, with the bad ones drawn together.

    NaN, a failure, is worst. `fidelities` is infinite except for trials that were stopped early.
    """
    finite = np.isfinite(values)
    targets = np.zeros(len(values))
    if finite.any():
        targets[finite] = _demoted(_compressed(values[finite]), fidelities[finite])
    best, worst = targets[finite].min(initial=np.inf), targets[finite].max(initial=-np.inf)
    best, worst = (best, worst) if finite.any() else (0, 0)
    margin = (worst - best) / 10 or 1
    targets[~finite] = np.where(values[~finite] < 0, best - margin, worst + margin)
    return _standardised(targets)[0]


def constraint_targets(values: np.ndarray) -> tuple[np.ndarray, float]:
    """Targets, and the one at which the constraint is just met."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    typical, largest = (np.quantile(sizes, 0.5, method="lower"), sizes.max()) if len(sizes) else (1.0, 1.0)
    with np.errstate(over="ignore"):
        return _standardised(np.arcsinh((values.clip(-largest, largest) / typical).clip(-1e3, 1e3)))


def _compressed(values: np.ndarray) -> np.ndarray:
    """log(value - best + (median - best)), less a constant."""
    excess = values / 4 - values.min() / 4  # quarters cannot overflow
    if not excess.any():
        return excess
    typical = np.median(excess) or excess[excess > 0].min()
    with np.errstate(over="ignore"):
        return np.log1p(np.minimum(excess / typical, 1e3))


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
