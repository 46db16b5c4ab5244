"""The folds and the classifier on which panels are judged, the same for raymeta and its peers."""

from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.tables import Samples, Split, load
from raymeta.data.splits import assign_folds

SIMULATED = ("Sparse", "Pairs")


def _simulated(name: str, seed: int) -> Samples:
    """150 x 3,000. Sparse: 10 markers under five hidden factors. Pairs: 3 markers, each with a reference."""
    rng = np.random.default_rng(seed)
    y, X = np.arange(150) % 2, rng.normal(size=(150, 3000))
    if name == "Sparse":
        X += 0.4 * rng.normal(size=(150, 5)) @ rng.normal(size=(5, 3000))
        X[:, :10] += y[:, None]
    else:
        X[:, :3] = X[:, 3:6] + 0.25 * X[:, :3] + 0.6 * y[:, None]
    return Samples(X, y, np.arange(150))


def splits(name: str, seed: int) -> Iterator[Split]:
    """Five stratified folds that keep patients whole."""
    table = _simulated(name, seed) if name in SIMULATED else load(name)
    folds = assign_folds(table.labels, table.groups, 5, seed)
    return (table.split(folds != fold, folds == fold) for fold in range(5))


def classifier() -> LogisticRegression:
    return LogisticRegression(C=0.3, class_weight="balanced", max_iter=1000)


def held_out(split: Split, panel: np.ndarray, method: str = "predict") -> np.ndarray:
    """The answers for the held-out rows of the classifier trained on a panel's features."""
    columns = np.isin(split.sources, panel)
    return getattr(classifier().fit(split.X[:, columns], split.y), method)(split.X_held[:, columns])
