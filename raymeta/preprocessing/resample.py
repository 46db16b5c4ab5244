"""Remedies for unequal classes, for training rows only."""

import numpy as np

from raymeta.errors import unknown_name
from raymeta.extras import import_optional, require

METHODS = ("weights", "none", "adasyn", "smote", "over", "under")
NEIGHBOURS = 5


def check_method(method: str) -> None:
    if method not in METHODS:
        raise unknown_name("`--balance` method", method, METHODS)
    if method not in ("weights", "none"):
        require("imblearn", f"`--balance {method}`")


def resample(X: np.ndarray, y: np.ndarray, method: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """(n, p) and (n,) with the classes made about equal; "weights" and "none" change nothing.

    A class that ADASYN cannot grow, because no other class is near it, gets SMOTE. A class of one row is
    repeated.
    """
    check_method(method)
    classes, counts = np.unique(y, return_counts=True)
    if method in ("weights", "none") or counts.min() == counts.max():
        return X, y
    if method == "under":
        sampling = import_optional("imblearn.under_sampling", f"`--balance {method}`")
        return sampling.RandomUnderSampler(random_state=seed).fit_resample(X, y)
    grown = [_grow(X, y, label, int(counts.max()), method, seed) for label in classes[counts < counts.max()]]
    return (
        np.concatenate([X, *(rows[len(y) :] for rows, _ in grown)], dtype=X.dtype),
        np.concatenate([y, *(labels[len(y) :] for _, labels in grown)]),
    )


def _grow(
    X: np.ndarray, y: np.ndarray, label: object, size: int, method: str, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows given, followed by new ones that bring class `label` to about `size`."""
    sampling = import_optional("imblearn.over_sampling", f"`--balance {method}`")
    common = {"sampling_strategy": {label: size}, "random_state": seed}
    neighbours = min(NEIGHBOURS, np.count_nonzero(y == label) - 1)
    if method == "over" or neighbours == 0:
        return sampling.RandomOverSampler(**common).fit_resample(X, y)
    if method == "smote":
        return sampling.SMOTE(k_neighbors=neighbours, **common).fit_resample(X, y)
    try:
        return sampling.ADASYN(n_neighbors=neighbours, **common).fit_resample(X, y)
    except (RuntimeError, ValueError):  # no neighbour of another class, or too few rows to share out
        return _grow(X, y, label, size, "smote", seed)
