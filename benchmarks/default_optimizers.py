"""Which optimizer suits a task on data: one `raymeta compare` a table, pooled.

python -m benchmarks.default_optimizers tune --out FOLDER
"""

import argparse
from pathlib import Path

import pandas as pd

import raymeta
from benchmarks.harness import DATA
from benchmarks.tables import FILES

OPTIMIZERS = "cma-es,tpe,ahala,lgwo,gmvo,hgdbo,gwo,pso,de,ga,rime,l-shade"
TABLES = ("BRCA", "WDBC", "Prostate", "Arcene", "Early diabetes")


def runs_on(table: str, task: str, optimizers: str, out: Path, **options) -> pd.DataFrame:
    file, reading = FILES[table]
    study = raymeta.compare(
        optimizers, task, data=DATA / file, out=out / f"{task}-{table}", **reading, **options
    )
    return study.read_table("runs.csv").assign(table=table)


def pooled(runs: pd.DataFrame) -> pd.DataFrame:
    """Against random search on the same split: mean and standard error. Scores in points, the rest in %."""
    runs = runs.set_index(["optimizer", "table", "run"])
    scores, relative = runs[["balanced_accuracy", "auc"]], runs[["best", "seconds"]]
    gains = 100 * (scores - scores.loc["random"]).join(relative / relative.loc["random"].abs() - 1)
    return gains.groupby("optimizer").agg(["mean", "sem"]).sort_values(("best", "mean")).round(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["tune", "weights"])
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--optimizers", default=OPTIMIZERS)
    parser.add_argument("--tables", nargs="+", choices=FILES, default=TABLES)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--evaluations", type=int)
    parser.add_argument("--workers", type=int)
    options = vars(parser.parse_args())
    tables = options.pop("tables")
    print(pooled(pd.concat(runs_on(table, **options) for table in tables)).to_string())
