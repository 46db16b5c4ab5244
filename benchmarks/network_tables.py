"""The tables and splits on which the network benchmarks run, the same for raymeta and its peers."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.small_table import SMALL
from benchmarks.tables import load
from raymeta.data.splits import assign_folds
from raymeta.networks.folds import Fold
from raymeta.selection.filters import rank_features

TABLES = {  # the table, and how many features an F-test keeps
    "brca": ("BRCA", 20),
    "brca-208": ("BRCA", 208),
    "wdbc": ("WDBC", None),
    "wdbc-17": ("WDBC", 17),
    "prostate": ("Prostate", 20),
    "arcene": ("Arcene", 20),
    "diabetes": ("Early diabetes", None),
    "brfss": ("BRFSS", None),
    "small": (SMALL, 8),
}
LOOPS = {"plain": "plain PyTorch", "sliced": "hand-tuned PyTorch"}  # see peers/plain_torch.py
LARGE = 10_000  # rows from which one validation split is enough


def splits(name: str, seed: int) -> tuple[Fold, list[Fold]]:
    """A held-out fifth, and five inner folds of the rest (one, if it is large), each prepared by itself."""
    source, count = TABLES[name]
    data = load(source)

    def fold(train: np.ndarray, valid: np.ndarray) -> Fold:
        X, y, _, _, X_valid, y_valid = data.split(train, valid)
        if count:
            kept = rank_features(X, y, method="f-test", count=count)
            X, X_valid = X.take(kept, axis=1), X_valid.take(kept, axis=1)
        return Fold(X, y, X_valid, y_valid)

    held_out = assign_folds(data.labels, data.groups, 5, seed) == 0
    rest = np.flatnonzero(~held_out)
    numbers = assign_folds(data.labels[rest], data.groups[rest], 5, seed + 1)
    inner = [fold(rest[numbers != n], rest[numbers == n]) for n in range(1 if len(rest) > LARGE else 5)]
    return fold(rest, np.flatnonzero(held_out)), inner


@contextmanager
def saved(folds: Sequence[Fold]) -> Iterator[Path]:
    """The folds as a file for a peer: four arrays a fold, in order."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "folds.npz", *(array for fold in folds for array in fold[:4]))
        yield path
