"""The fixed-target view of BBOB: the evaluations it takes to reach an error (Hansen and others, 2016)."""

import numpy as np

TARGETS = 10.0 ** (np.arange(10, -41, -1) / 5)  # 51 errors, from 100 to 1e-8
TABULATED = (5, 10, 15, 20, 25, 35, 45, 50)  # the places of 10, 1, 0.1, 0.01, 1e-3, 1e-5, 1e-7 and 1e-8


def hitting_times(trace: np.ndarray) -> np.ndarray:
    """(targets,): when each was first reached, or infinity. `trace` has rows (evaluation, error)."""
    evaluations, errors = trace.T
    return np.append(evaluations, np.inf)[np.searchsorted(-errors, -TARGETS)]


def expected_running_times(hits: np.ndarray, budget: int) -> np.ndarray:
    """(runs, targets) -> (targets,): the evaluations of all runs until they hit, for each run that does."""
    successes = np.isfinite(hits).sum(axis=0)
    spent = np.minimum(hits, budget).sum(axis=0)
    return np.divide(spent, successes, out=np.full(len(spent), np.inf), where=successes > 0)


def share_reached(hits: np.ndarray, evaluations: np.ndarray) -> np.ndarray:
    """The share of all pairs of a run and a target that each number of `evaluations` reaches."""
    return np.searchsorted(np.sort(hits, axis=None), evaluations, side="right") / hits.size
