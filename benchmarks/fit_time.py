"""The commands as a user waits for them: default settings, two workers, start-up and report included."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from statistics import median
from typing import Any

from benchmarks.harness import DATA, Row, run_command, timed
from benchmarks.small_table import SMALL, write_small_table


def help_row(runs: int) -> Row:
    command = [sys.executable, "-m", "raymeta", "--help"]
    times = [timed(lambda: subprocess.run(command, check=True, capture_output=True))[0] for _ in range(runs)]
    return Row(f"`raymeta --help`, median of {runs}", median(times), target="0.5 s")


def study_row(work: str, arguments: list[Any], workers: int = 2) -> Row:
    with tempfile.TemporaryDirectory() as out:
        seconds, memory = run_command([*arguments, "--workers", workers, "--out", out])
    return Row(work, seconds, target="30 s", quality=f"{memory:.2f} GB at most")


def measure(quick: bool) -> Iterator[Row]:
    yield help_row(1 if quick else 5)
    if quick:
        with tempfile.TemporaryDirectory() as folder:
            arguments = ["fit", write_small_table(folder), "--target", "label", "--folds", 2]
            yield study_row(f"`fit` on {SMALL}", arguments, workers=1)
        return
    yield study_row("`fit` on BRCA", ["fit", DATA / "brca/miRNA-Combine-Dataset.xlsx", "--target", "label"])
    yield study_row("`demo`", ["demo"])
