"""Kills studies at random moments, resumes them, and checks the results against unbroken ones."""

import itertools
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine

from benchmarks.harness import Row, timed

COMPARE = "compare --optimizers ahala,de --problems cec2021-f1,cec2021-f5 --runs 10 --evaluations 20000"
SMALL = "compare --optimizers de --problems sphere --runs 2 --evaluations 200 --no-diagnostics"
FIT = "fit wine.csv --target target --folds 3 --evaluations 15"


def tables(folder: Path) -> dict[str, str]:
    """Every table of a study, without its times."""
    frames = {str(file.relative_to(folder)): pd.read_csv(file, dtype=str) for file in folder.rglob("*.csv")}
    return {name: frame.filter(regex="^(?!.*seconds)").to_csv() for name, frame in frames.items()}


def kill_and_resume(command: str, workers: int, kills: int, rng: np.random.Generator) -> Row:
    """Each kill has a study of its own. A moment may fall in start-up, in the search or in the report."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        load_wine(as_frame=True).frame.to_csv(folder / "wine.csv", index=False)

        def run(out: str, seconds: float | None = None) -> bool:
            """Whether the study ended by itself."""
            arguments = [
                sys.executable,
                "-m",
                "raymeta",
                *command.split(),
                f"--workers={workers}",
                f"--out={out}",
            ]
            with subprocess.Popen(
                arguments, cwd=folder, stdout=subprocess.DEVNULL, start_new_session=True
            ) as study:
                try:
                    if study.wait(seconds):
                        raise subprocess.CalledProcessError(study.returncode, arguments)
                except subprocess.TimeoutExpired:
                    os.kill(study.pid, signal.SIGKILL)
                    return False
            return True

        length, _ = timed(lambda: run("unbroken"))
        expected, identical, journalled = tables(folder / "unbroken"), 0, 0
        for kill in range(kills):
            for attempt in itertools.count():
                out = f"study-{kill}-{attempt}"
                moment = rng.uniform(0, length)
                if not run(out, moment):
                    break
                length = moment  # it had finished by then
            journalled += (folder / out / "journal.sqlite").exists()
            run(out)
            identical += tables(folder / out) == expected and (folder / out / "report.html").exists()
    work = f"Identical results after kill -9 at a random moment: {command.split()[0]}, --workers {workers}"
    return Row(
        work, identical, f"of {kills}", target="all", quality=f"{journalled} killed after work had begun"
    )


def measure(quick: bool) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    plan = [(SMALL, 1, 1)] if quick else [(COMPARE, 1, 12), (COMPARE, 2, 3), (FIT, 1, 4), (FIT, 2, 1)]
    for command, workers, kills in plan:
        yield kill_and_resume(command, workers, kills, rng)
