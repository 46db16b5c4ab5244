"""`load_dataset` on a very wide and a very long CSV file, beside pandas and, if given, an earlier release.

RAYMETA_BEFORE names a checkout of the earlier release.
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.harness import HERE, Row, run_peer


def write_table(path: Path, rows: int, features: int) -> None:
    """Logged expression, with a sample ID and a class."""
    rng = np.random.default_rng(0)
    columns = {"sample": [f"S{row}" for row in range(rows)], "label": rng.choice(["a", "b"], rows)}
    columns |= {f"gene{number}": (8 + rng.normal(size=rows)).round(3) for number in range(features)}
    csv.write_csv(pa.table(columns), path, csv.WriteOptions(quoting_style="none"))


def measure(quick: bool) -> Iterator[Row]:
    before = os.environ.get("RAYMETA_BEFORE")
    for rows, features in [(100, 200)] if quick else [(1000, 60_000), (1_000_000, 50)]:
        with tempfile.TemporaryDirectory() as scratch:
            write_table(path := Path(scratch) / "data.csv", rows, features)
            ours = run_peer(None, "read_csv", path=path, checkout=HERE.parent)
            peers = {"`pandas.read_csv`": (None, "")} | ({"earlier release": (before, 0.8)} if before else {})
            for peer, (checkout, target) in peers.items():
                theirs = run_peer(None, "read_csv", path=path, checkout=checkout)
                memory = f"{ours['memory']:.2f} GB at most, against {theirs['memory']:.2f}"
                work = f"Reading {rows:,} x {features:,}"
                yield Row(work, ours["seconds"], "CPU s", peer, theirs["seconds"], target, memory)
