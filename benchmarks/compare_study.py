"""Two whole studies, each as one command: its time, peak memory and folder size.

`python -m benchmarks.compare_study [RUNS]` runs only that on CEC2017, on every core.
"""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import psutil

from benchmarks.harness import Row, run_command

AHALA_PAPER = "ahala,ala,rime,qle-sca,enhanced-two,rw-gwo,gbo"
TODAY = "l-srtde,l-shade,de,pso,ga,gwo,ahala"


def study(optimizers: str, suite: str, dim: int, runs: int, evaluations: int, workers: int) -> list[Row]:
    count = len(optimizers.split(",")) + 1  # with random search
    size = f"{runs} x {evaluations:,}, {workers} workers"
    work = f"compare: {count} optimizers, {suite.upper()}, D = {dim}, {size}"
    with tempfile.TemporaryDirectory() as out:
        what = ["--optimizers", optimizers, "--problems", suite, "--dim", dim, "--evaluations", evaluations]
        seconds, memory = run_command(["compare", *what, "--runs", runs, "--workers", workers, "--out", out])
        stored = sum(file.stat().st_size for file in Path(out).rglob("*") if file.is_file())
    return [Row(work, seconds), Row("its peak memory", memory, "GB"), Row("its folder", stored / 1e6, "MB")]


def on_cec2017(runs: int) -> list[Row]:
    return study(TODAY, "cec2017", 30, runs, 300_000, len(psutil.Process().cpu_affinity()))


def measure(quick: bool) -> Iterator[Row]:
    if quick:
        yield from study("ahala,gwo", "sphere", 2, 1, 50, 1)
        return
    rows = study(AHALA_PAPER, "cec2021", 20, 30, 75_000, 2)
    targets = "under 900 s", "under 2 GB", "under 50 MB"
    yield from (replace(row, target=target) for row, target in zip(rows, targets, strict=True))
    yield from on_cec2017(30)


if __name__ == "__main__":
    for row in on_cec2017(int(sys.argv[1]) if sys.argv[1:] else 30):
        print(*row.cells()[:2], sep=": ")
