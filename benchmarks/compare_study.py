"""The AHALA paper's whole CEC2021 study as one command: its time, peak memory and folder size."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row, run_command

OPTIMIZERS = "ahala,ala,rime,qle-sca,enhanced-two,rw-gwo,gbo"


def measure(quick: bool) -> Iterator[Row]:
    runs = 1 if quick else 30
    work = f"compare: 8 optimizers, CEC2021, D = 20, {runs} x 75,000 evaluations, two workers"
    with tempfile.TemporaryDirectory() as out:
        study = ["--optimizers", OPTIMIZERS, "--problems", "cec2021", "--dim", 20, "--evaluations", 75_000]
        seconds, memory = run_command(["compare", *study, "--runs", runs, "--workers", 2, "--out", out])
        size = sum(file.stat().st_size for file in Path(out).rglob("*") if file.is_file())
    yield Row(work, seconds, target="" if quick else "under 900 s")
    yield Row("its peak memory", memory, "GB", target="under 2 GB")
    yield Row("its results folder", size / 1e6, "MB", target="" if quick else "under 50 MB")
