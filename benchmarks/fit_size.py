"""`fit` with default settings on a very wide and a very long table, and on a tenth of each."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd

from benchmarks.harness import DATA, Row, run_command
from raymeta import open_results

MARKERS = 20


def write_wide(path: Path, features: int, samples: int = 1000) -> None:
    """Log expression under ten hidden factors. The first MARKERS carry the class."""
    rng = np.random.default_rng(0)
    labels, loadings = rng.integers(2, size=samples), 0.2 * rng.normal(size=(10, features))
    with path.open("w") as file:
        print("sample", "label", *(f"gene{number}" for number in range(features)), sep=",", file=file)
        for number, label in enumerate(labels):
            row = 8 + rng.normal(size=features) + rng.normal(size=10) @ loadings
            row[:MARKERS] += 0.5 * label
            print(f"S{number},{'ab'[label]},{','.join(map('{:.3f}'.format, row.tolist()))}", file=file)


def write_long(path: Path, tenths: int) -> None:
    """That many tenths of the patients of Diabetes-130."""
    with ZipFile(DATA / "diabetes/dataset_diabetes.zip") as archive:
        table = pd.read_csv(archive.open("dataset_diabetes/diabetic_data.csv"), dtype=str, na_filter=False)
    table[pd.factorize(table["patient_nbr"])[0] % 10 < tenths].to_csv(path, index=False)


def measure(quick: bool) -> Iterator[Row]:
    wide = ["--target", "label", "--workers", 2]
    long = ["--target", "readmitted", "--group", "patient_nbr", "--workers", 2]
    cases = [
        ("1,000 x 6,000", write_wide, 6_000, wide, ""),
        ("a tenth of Diabetes-130", write_long, 1, long, ""),
        ("1,000 x 60,000", write_wide, 60_000, wide, "300 s, 3 GB"),
        ("Diabetes-130", write_long, 10, long, "600 s"),
    ]
    if quick:
        briefly = ["--target", "label", "--workers", 1, "--folds", 2]
        cases = [("40 x 30", partial(write_wide, samples=40), 30, briefly, "")]
    for name, write, size, options, target in cases:
        with tempfile.TemporaryDirectory() as scratch:
            data, out = Path(scratch) / "data.csv", Path(scratch) / "results"
            write(data, size)
            seconds, memory = run_command(["fit", data, *options, "--out", out])
            scores = open_results(out).read_json("summary.json")["scores"]
        ours, logistic = (scores[model]["auc"]["mean"] for model in ("raymeta", "logistic"))
        quality = f"{memory:.2f} GB at most; AUC {ours:.3f}, logistic {logistic:.3f}"
        yield Row(f"`fit` on {name}", seconds, target=target, quality=quality)
