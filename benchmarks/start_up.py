"""What each of the private Ray's start-up tricks saves of a short study. One under a tenth should go."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row

ROUNDS = 2
MINIMIZE = "import raymeta; raymeta.minimize(sum, [(0, 1)], 'random', evaluations=8, workers=2)"
DEMO = "from raymeta.cli import main; main(['demo', '--workers', '2', '--out', 'study'])"
# This runs at the start of every Python, since some tricks are played in the private Ray's host.
PRELUDE = """\
import contextlib, sys
if "-c" in sys.orig_argv or "raymeta.engine.ray_host" in sys.orig_argv:
    from raymeta.engine import private_ray, private_workers, ray_patches
    {}
"""
LATE_START = "private_ray.starting_ray = lambda *_: contextlib.nullcontext()"
# By study, the statement that turns each trick off.
TRICKS = {
    ("`minimize` of 8 trials", MINIMIZE): {
        "a stand-in for Ray's agent": "ray_patches._start_without_agent = lambda f, _, *a, **k: f(*a, **k)",
    },
    ("`demo`", DEMO): {
        "an early start": LATE_START,
        "that or a computing driver": f"{LATE_START}; private_workers._can_run_here = lambda _: False",
    },
}


def seconds(study: str, change: str, rounds: int) -> float:
    """The shortest of the runs."""
    return min(_run(study, change) for _ in range(rounds))


def _run(study: str, change: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sitecustomize.py").write_text(PRELUDE.format(change))
        environment = os.environ | {"PYTHONPATH": folder}
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-c", study], cwd=folder, env=environment, check=True, capture_output=True
        )
        return time.perf_counter() - start


def measure(quick: bool) -> Iterator[Row]:
    for (name, study), tricks in TRICKS.items():
        usual = seconds(study, "pass", 1 if quick else ROUNDS)
        if quick:
            yield Row(f"{name} on two workers", usual)
            return
        for trick, change in tricks.items():
            without = seconds(study, change, ROUNDS)
            yield Row(f"{name} on two workers", usual, "s", f"without {trick}", without, target=1.11)
