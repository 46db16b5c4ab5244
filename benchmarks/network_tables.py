"""The tables and splits on which the network benchmarks run, the same for raymeta and its peers."""

import functools
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.harness import DATA
from raymeta.data import DataOptions, load_dataset
from raymeta.data.preprocess import Preprocessor
from raymeta.data.splits import assign_folds
from raymeta.networks.folds import Fold
from raymeta.selection.filters import rank_features

_BRCA = "brca/miRNA-Combine-Dataset.xlsx", {"target": "label"}
TABLES = {  # file, options, and how many features an F-test keeps
    "brca": (*_BRCA, 20),
    "brca-208": (*_BRCA, 208),
    "wdbc": ("wisconsin/wdbc_data.csv", {"target": "diagnosis"}, None),
    "wdbc-17": ("wisconsin/wdbc_data.csv", {"target": "diagnosis"}, 17),
    "prostate": ("microarray/Prostate-GE.mat", {"target": "Y"}, 20),
    "arcene": ("microarray/arcene.mat", {"target": "Y"}, 20),
    "diabetes": ("diabetes/diabetes_data_upload.csv", {"target": "class"}, None),
    "brfss": (
        "diabetes/diabetes_binary_5050split_health_indicators_BRFSS2015.csv.zip",
        {"target": "Diabetes_binary"},
        None,
    ),
}
LOOPS = {"plain": "plain PyTorch", "sliced": "hand-tuned PyTorch"}  # see peers/plain_torch.py
LARGE = 10_000  # rows from which one validation split is enough


@functools.cache
def _dataset(name: str):
    file, options, _ = TABLES[name]
    return load_dataset(DATA / file, DataOptions(**options))


def splits(name: str, seed: int) -> tuple[Fold, list[Fold]]:
    """A held-out fifth, and five inner folds of the rest (one, if it is large), each prepared by itself."""
    data = _dataset(name)

    def fold(train: np.ndarray, valid: np.ndarray) -> Fold:
        prepare = Preprocessor(categorical=tuple(data.categories)).fit(data.values[train])
        X, X_valid, y = (
            prepare.transform(data.values[train]),
            prepare.transform(data.values[valid]),
            data.labels[train],
        )
        if count := TABLES[name][2]:
            kept = rank_features(X, y, method="f-test", count=count)
            X, X_valid = X.take(kept, axis=1), X_valid.take(kept, axis=1)
        return Fold(X, y, X_valid, data.labels[valid])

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
