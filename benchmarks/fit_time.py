"""The commands as a user waits for them: default settings, two workers, start-up and report included."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator

from benchmarks.harness import DATA, Row, run_command, timed


def measure(quick: bool) -> Iterator[Row]:
    show_help = [sys.executable, "-m", "raymeta", "--help"]
    times = [timed(lambda: subprocess.run(show_help, check=True, capture_output=True))[0] for _ in range(5)]
    yield Row("`raymeta --help`, median of 5", sorted(times)[2], target="0.5 s")
    commands = {"`fit` on BRCA": ["fit", DATA / "brca/miRNA-Combine-Dataset.xlsx", "--target", "label"]}
    for work, arguments in (commands | ({} if quick else {"`demo`": ["demo"]})).items():
        with tempfile.TemporaryDirectory() as out:
            seconds, memory = run_command([*arguments, "--workers", 2, "--out", out])
        yield Row(work, seconds, target="30 s", quality=f"{memory:.2f} GB at most")
