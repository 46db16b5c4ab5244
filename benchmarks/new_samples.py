"""How often `predict` refuses honest samples, and faulty ones."""

import warnings
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.feature_selection import f_classif
from sklearn.model_selection import StratifiedKFold

from benchmarks.harness import DATA, Row
from raymeta.data import DataOptions, Dataset, load_dataset, load_new_samples
from raymeta.errors import UserError
from raymeta.reading.reference import panel_reference

PANEL, SINGLES = 10, 15
TABLES = {
    "wisconsin/wdbc_data.csv": {"target": "diagnosis"},
    "wisconsin/breast-cancer-wisconsin.data": {"target": "last"},
    "brca/miRNA-Combine-Dataset.xlsx": {"target": "label"},
    "microarray/ALLAML.mat": {},
    "microarray/Prostate-GE.mat": {},
    "microarray/arcene.mat": {},
    "microarray/SRBCT.arff.gz": {},
    "microarray/colon/alon_inputs.csv.gz": {"labels": DATA / "microarray/colon/alon_outputs.csv"},
    "panels/RELATHE.mat": {},
    "panels/baxter.shared.gz": {"labels": DATA / "panels/baxter_samples.tsv", "target": "dx"},
    "survival/whas500.csv.gz": {"target": "event", "drop": "time"},
    "survival/flchain.csv.gz": {"target": "event", "drop": "time"},
}


def cases(held: pd.DataFrame, labels: np.ndarray, column: str) -> Iterator[tuple[str, pd.DataFrame]]:
    yield "honest cohort", held
    yield from (("honest class", held[labels == label]) for label in np.unique(labels))
    yield from (
        ("honest row", held.iloc[[row]]) for row in np.linspace(0, len(held) - 1, SINGLES).astype(int)
    )
    yield "column / 10", held.assign(**{column: held[column] / 10})
    yield "column * 10", held.assign(**{column: held[column] * 10})
    yield "cell -999", held.assign(**{column: np.r_[-999, held[column].iloc[1:]]})


def refusals(whole: Dataset) -> Iterator[tuple[str, str]]:
    """Each case in each of five folds, and why it was refused, if it was."""
    kept = slice(None, None, 1 + len(whole.names) // 400)  # fewer columns, for speed
    frame = pd.DataFrame(whole.values[:, kept]).add_prefix("f")
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(frame, whole.labels):
        dataset = load_dataset(frame.iloc[train].assign(y=whole.labels[train]), DataOptions(target="y"))
        strength = np.nan_to_num(f_classif(np.nan_to_num(dataset.values), dataset.labels)[0])
        panel = [dataset.names[column] for column in np.argsort(-strength)[:PANEL]]
        schema = panel_reference(dataset, panel)[0]
        held = frame.iloc[test][frame.columns if "counts" in schema.transforms else panel]
        for case, table in cases(held, whole.labels[test], panel[0]):
            try:
                load_new_samples(table, schema)
                yield case, ""
            except UserError as error:
                yield case, str(error)


def tables(quick: bool) -> Iterator[Dataset]:
    if quick:
        yield load_dataset(load_breast_cancer(as_frame=True).frame, DataOptions(target="target"))
        return
    for path, options in TABLES.items():
        yield load_dataset(DATA / path, DataOptions(**options, transform="none"))


def measure(quick: bool) -> Iterator[Row]:
    refused = defaultdict(list)
    with warnings.catch_warnings(action="ignore"):  # of constant columns
        for table in tables(quick):
            for case, why in refusals(table):
                refused[case].append(bool(why))
    for case, each in refused.items():
        yield Row(f"New samples: {case}", sum(each), f"of {len(each)} refused")
