import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import matplotlib
import pandas as pd
import psutil
import pytest

import raymeta

STUDY = {"optimizers": "mine:Walk,de", "problems": "mine:bowl", "runs": 3, "evaluations": 20, "out": "study"}


def allow_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a test run in the background inherits "ignore"


class Desk:
    """A user's working folder, which is also their home, with `mine.py` in it."""

    evaluations = 3 * 3 * 20  # of the whole study, random search included

    def __init__(self, path):
        self.path, self.processes = path, []

    def compare(self, **changes):
        """The study's runs and solutions, computed or resumed in this process."""
        raymeta.compare(**STUDY | {"workers": 1} | changes)
        return self.results(changes.get("out", STUDY["out"]))

    def results(self, out="study"):
        runs, solutions = (pd.read_csv(self.path / out / name) for name in ("runs.csv", "solutions.csv"))
        return runs.drop(columns="seconds").assign(solution=solutions["solution"])

    def start(self, *arguments, before=allow_interrupts):
        """A command, in a process group of its own as in a terminal."""
        with (self.path / "output").open("w") as output:
            process = psutil.Popen(
                [sys.executable, "-m", "raymeta", *arguments],
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                preexec_fn=before,
            )
        self.processes.append(process)
        return process

    def start_study(self, workers=1, hold_at=None, **options):
        """With `hold_at`, returns once that evaluation has begun. It goes on until `release`."""
        if hold_at is not None:
            (self.path / "hold").write_text(str(hold_at))
        flags = [f"--{name}={value}" for name, value in STUDY.items()]
        process = self.start("compare", *flags, f"--workers={workers}", **options)
        self.wait_until(lambda: len(self.evaluated) >= (hold_at or 0), process)
        return process

    def release(self):
        (self.path / "hold").unlink()

    @property
    def evaluated(self):
        """The process id of each evaluation so far."""
        log = self.path / "evaluated"
        return [int(pid) for pid in log.read_text().split()] if log.exists() else []

    @property
    def output(self):
        return (self.path / "output").read_text()

    def wait_until(self, condition, process=None, patience=300):
        deadline = time.monotonic() + patience
        while not condition():
            assert time.monotonic() < deadline
            assert process is None or process.poll() is None, self.output
            time.sleep(0.02)


def _desk(path, monkeypatch):
    shutil.copy(Path(__file__).with_name("mine.py"), path)
    monkeypatch.chdir(path)
    monkeypatch.setenv("MPLCONFIGDIR", matplotlib.get_cachedir())  # or each new home rebuilds the font list
    monkeypatch.setenv("HOME", str(path))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr(
        "raymeta.report.writer.write_report", lambda *_, **__: None
    )  # slow, and tested elsewhere
    sys.modules.pop("mine", None)
    return Desk(path)


@pytest.fixture
def desk(tmp_path, monkeypatch):
    desk = _desk(tmp_path, monkeypatch)
    yield desk
    sys.modules.pop("mine", None)
    for process in desk.processes:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """The results of the study when nothing goes wrong."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        return _desk(tmp_path_factory.mktemp("unbroken"), monkeypatch).compare()
