"""The tables, folds and classifier on which panels are judged, the same for raymeta and its peers."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import DATA
from raymeta.data import DataOptions, load_dataset
from raymeta.data.preprocess import Preprocessor
from raymeta.data.splits import assign_folds

FILES = {
    "BRCA": ("brca/miRNA-Combine-Dataset.xlsx", {"target": "label"}),
    "Colon": ("microarray/colon/alon_inputs.csv.gz", {"labels": DATA / "microarray/colon/alon_outputs.csv"}),
    "ALLAML": ("microarray/ALLAML.mat", {}),
    "Prostate": ("microarray/Prostate-GE.mat", {}),
    "SRBCT": ("microarray/SRBCT.arff.gz", {}),
    "Arcene": ("microarray/arcene.mat", {}),
    "WDBC": ("wisconsin/wdbc_data.csv", {"target": "diagnosis"}),
    "GSE58606": ("brca/GSE58606_data.csv.gz", {"target": "target", "drop": "target_actual"}),
    "Liver": (
        "geo/GSE14520-GPL571_series_matrix.txt.gz",
        {"target": "Tissue", "classes": {"tumour": "Liver Tumor Tissue", "other": "Liver Non-Tumor Tissue"}},
    ),
    "Diabetes-130": (
        "diabetes/dataset_diabetes.zip",
        {"target": "readmitted", "group": "patient_nbr", "classes": {"early": "<30", "other": [">30", "NO"]}},
    ),
}


class Split(NamedTuple):
    """Standardised training and held-out rows."""

    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    sources: np.ndarray
    X_held: np.ndarray
    y_held: np.ndarray


def _simulated(name: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """150 x 3,000. Sparse: 10 markers under five hidden factors. Pairs: 3 markers, each with a reference."""
    rng = np.random.default_rng(seed)
    y, X = np.arange(150) % 2, rng.normal(size=(150, 3000))
    if name == "Sparse":
        X += 0.4 * rng.normal(size=(150, 5)) @ rng.normal(size=(5, 3000))
        X[:, :10] += y[:, None]
    else:
        X[:, :3] = X[:, 3:6] + 0.25 * X[:, :3] + 0.6 * y[:, None]
    return X, y


@functools.cache
def _dataset(name: str):
    file, options = FILES[name]
    return load_dataset(DATA / file, DataOptions(**options))


def splits(name: str, seed: int) -> Iterator[Split]:
    """Five stratified folds that keep patients whole, each prepared on its own training rows."""
    if name in FILES:
        data = _dataset(name)
        values, y, groups, categorical = data.values, data.labels, data.groups, tuple(data.categories)
    else:
        values, y = _simulated(name, seed)
        groups, categorical = np.arange(len(y)), ()
    folds = assign_folds(y, groups, 5, seed)
    for fold in range(5):
        train, held = folds != fold, folds == fold
        prepare = Preprocessor(categorical).fit(values[train])
        X, X_held = prepare.transform(values[train]), prepare.transform(values[held])
        yield Split(X, y[train], groups[train], prepare.sources_, X_held, y[held])


def classifier() -> LogisticRegression:
    return LogisticRegression(C=0.3, class_weight="balanced", max_iter=1000)


def held_out(split: Split, panel: np.ndarray, method: str = "predict") -> np.ndarray:
    """The answers for the held-out rows of the classifier trained on a panel's features."""
    columns = np.isin(split.sources, panel)
    return getattr(classifier().fit(split.X[:, columns], split.y), method)(split.X_held[:, columns])
