"""A default `fit` on the 27 omics tables, beside its baselines, nested `cv.glmnet` and an earlier release.

    python -m benchmarks.omics record FOLDER [--seeds N...]    any release can run this file
    python -m benchmarks.omics glmnet FOLDER                   needs Rscript with glmnet; on FOLDER's folds
    python -m benchmarks.omics show FOLDER [EARLIER_FOLDER]

Times are processor seconds from reading the file to the finished report, with the libraries loaded.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import raymeta
from benchmarks.harness import DATA, HERE, Row
from benchmarks.small_table import SMALL, write_small_table
from raymeta.analysis.stability import nogueira

TABLES = sorted((DATA / "omics").glob("*.csv.gz"))
SECONDS = "cpu.json"
GLMNET = "glmnet.json"


def record(folder: Path, seeds: Sequence[int], tables: Sequence[Path], folds: int = 5) -> None:
    with tempfile.TemporaryDirectory() as out:  # loads the libraries and the kernels
        raymeta.fit(tables[0], "label", folds=2, workers=1, out=out)
    for seed in seeds:
        for table in tables:
            out = folder / f"{table.name.split('.')[0]}-{seed}"
            if not (out / SECONDS).exists():
                start = time.process_time()
                raymeta.fit(table, "label", folds=folds, seed=seed, workers=1, out=out)
                (out / SECONDS).write_text(json.dumps(time.process_time() - start))


def studies(folder: Path) -> list[Path]:
    return sorted(each.parent for each in folder.glob(f"*/{SECONDS}"))


def run_glmnet(study: Path) -> None:
    """The lasso with its penalty chosen on five inner folds, on the outer folds of a finished study."""
    table = DATA / "omics" / f"{study.name.rpartition('-')[0]}.csv.gz"
    command = ["Rscript", HERE / "peers" / "nested_glmnet.R", table, study / "predictions.csv"]
    said = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    held = pd.read_csv(study / "predictions.csv", dtype={"label": str})
    chances = np.reshape(said["probabilities"], (len(said["classes"]), -1))
    aucs = []
    for _, fold in held.groupby("fold"):
        members = [fold["label"] == name for name in said["classes"]]
        pairs = zip(members, chances[:, fold.index], strict=True)
        aucs.append(np.mean([roc_auc_score(*pair) for pair in pairs if pair[0].any()]))
    scores = {
        "auc": np.mean(aucs),
        "features": np.mean([len(panel) for panel in said["panels"]]),
        "stability": nogueira(said["panels"], said["features"]),
        "seconds": said["seconds"],
    }
    (study / GLMNET).write_text(json.dumps(scores))


def scores_of(folder: Path) -> pd.DataFrame:
    rows = {}
    for study in studies(folder):
        summary = json.loads((study / "summary.json").read_text())
        accuracy = summary["scores"]["raymeta"]["balanced_accuracy"]
        row = {name: scores["auc"]["mean"] for name, scores in summary["scores"].items()}
        row |= {"accuracy": accuracy["mean"], "interval": accuracy["high"] - accuracy["low"]}
        row |= {"features": summary["panel_sizes"]["raymeta"], "stability": summary["stability"]}
        row["seconds"] = json.loads((study / SECONDS).read_text())
        if (study / GLMNET).exists():
            row |= {f"glmnet {name}": each for name, each in json.loads((study / GLMNET).read_text()).items()}
        rows[study.name] = row
    return pd.DataFrame.from_dict(rows, orient="index").drop(columns="majority")


def show(folders: Sequence[Path]) -> None:
    """Means over the studies that every folder has."""
    tables = pd.concat({folder.name: scores_of(folder) for folder in folders}, axis=1, join="inner")
    print(f"{len(tables)} studies. A model's row is its AUC.")
    print(tables.mean().unstack(0).round(4).to_string())


def measure(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if quick:
            record(folder, [0], [write_small_table(folder)], folds=2)
        else:
            record(folder, range(3), TABLES)
        if shutil.which("Rscript") and not quick:
            for study in studies(folder):
                run_glmnet(study)
        mean = scores_of(folder).mean()
    work = f"`fit`, {SMALL if quick else 'omics tables'}"
    yield Row(work, mean.raymeta, "AUC", quality=f"lasso {mean.lasso:.3f}")
    yield Row("The same", mean.features, "features", target="at most 15")
    yield Row("The same", mean.stability, "stability", target="at least 0.53")
    yield Row("The same", mean.seconds, "s", "cv.glmnet", mean.get("glmnet seconds"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["record", "glmnet", "show"])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    given = parser.parse_args()
    if given.action == "record":
        record(given.folders[0], given.seeds, TABLES)
    elif given.action == "glmnet":
        for each in studies(given.folders[0]):
            run_glmnet(each)
    else:
        show(given.folders)
