"""The tables that benchmarks read, and how a split of one is prepared: the same for raymeta and its peers."""

import functools
from typing import NamedTuple

import numpy as np

from benchmarks.harness import DATA
from benchmarks.small_table import SMALL, small_table
from raymeta.data import DataOptions, Dataset, load_dataset
from raymeta.preprocessing.scales import standard_scale

FILES = {
    "BRCA": ("brca/miRNA-Combine-Dataset.xlsx", {"target": "label"}),
    "Colon": ("microarray/colon/alon_inputs.csv.gz", {"labels": DATA / "microarray/colon/alon_outputs.csv"}),
    "ALLAML": ("microarray/ALLAML.mat", {}),
    "Prostate": ("microarray/Prostate-GE.mat", {}),
    "SRBCT": ("microarray/SRBCT.arff.gz", {}),
    "Arcene": ("microarray/arcene.mat", {}),
    "Madelon": ("panels/madelon.mat", {}),
    "RELATHE": ("panels/RELATHE.mat", {}),
    "Baxter": (
        "panels/baxter.shared.gz",
        {
            "labels": DATA / "panels/baxter_samples.tsv",
            "target": "dx",
            "classes": {"cancer": "cancer", "normal": "normal"},
            "keep": "fit_result",
        },
    ),
    "Skewed marker": ("../faults/assays/skewed_marker.csv", {"target": "status"}),
    "WDBC": ("wisconsin/wdbc_data.csv", {"target": "diagnosis"}),
    "GSE58606": ("brca/GSE58606_data.csv.gz", {"target": "target", "drop": "target_actual"}),
    "Liver": (
        "geo/GSE14520-GPL571_series_matrix.txt.gz",
        {"target": "Tissue", "classes": {"tumour": "Liver Tumor Tissue", "other": "Liver Non-Tumor Tissue"}},
    ),
    "Early diabetes": ("diabetes/diabetes_data_upload.csv", {"target": "class"}),
    "BRFSS": (
        "diabetes/diabetes_binary_5050split_health_indicators_BRFSS2015.csv.zip",
        {"target": "Diabetes_binary"},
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


class Samples(NamedTuple):
    values: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    categorical: tuple[int, ...] = ()

    def split(self, train: np.ndarray, held: np.ndarray) -> Split:
        """Both sets of rows, prepared as the training rows alone decide."""
        prepare = standard_scale(self.values[train], self.categorical)
        X, X_held = prepare.apply(self.values[train]), prepare.apply(self.values[held])
        return Split(X, self.labels[train], self.groups[train], prepare.sources, X_held, self.labels[held])


def read(name: str, canonical: bool = False) -> Dataset:
    if name == SMALL:
        return load_dataset(small_table(), DataOptions(target="label"), canonical=canonical)
    file, options = FILES[name]
    return load_dataset(DATA / file, DataOptions(**options), canonical=canonical)


@functools.cache
def load(name: str) -> Samples:
    data = read(name)
    return Samples(data.values, data.labels, data.groups, tuple(data.categories))
