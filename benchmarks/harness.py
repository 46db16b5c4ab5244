"""What benchmarks share: result rows, peers in environments of their own, and timing a command.

A benchmark is a module with `measure(quick)`, which yields rows. Its quick form only shows that it runs: it
takes seconds, on tiny inputs of its own, and leaves out the peers that would have to be installed.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

HERE = Path(__file__).resolve().parent
DATA = Path(os.environ.get("RAYMETA_DATA", HERE.parents[1] / "shared" / "data"))
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Row:
    """One measurement. With a peer, `target` is the least ratio; without, a bound on `ours`, as text."""

    work: str
    ours: float
    unit: str = "s"
    peer: str = ""
    theirs: float | None = None
    target: float | str = ""
    quality: str = ""

    def cells(self) -> list[str]:
        theirs = ratio = ""
        if self.theirs is not None:
            theirs = f"{self.peer}: {self.theirs:.3g} {self.unit}"
            ratio = f"{self.theirs / self.ours if self.ours else math.inf:.3g}"
        return [self.work, f"{self.ours:.3g} {self.unit}", theirs, ratio, str(self.target), self.quality]


def benchmark_names() -> list[str]:
    return sorted(file.stem for file in HERE.glob("*.py") if "\ndef measure(" in file.read_text())


def peer_python(environment: str) -> Path:
    """The interpreter of a peer environment, installed from peers/ENVIRONMENT.txt on first use."""
    requirements = HERE / "peers" / f"{environment}.txt"
    folder = HERE / ".peers" / environment
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run(
            [python, "-m", "pip", "install", "-qq", "--no-compile", "-r", requirements], check=True
        )
        installed.write_text(requirements.read_text())
    return python


def run_peer(environment: str | None, script: str, **arguments: Any) -> Any:
    """Run peers/SCRIPT.py on one thread, in a peer environment or (None) in ours.

    The script gets `arguments` as JSON in argv[1], and prints its result as JSON on its last line.
    """
    python = sys.executable if environment is None else peer_python(environment)
    command = [python, HERE / "peers" / f"{script}.py", json.dumps(arguments, default=str)]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=os.environ | ONE_THREAD)
    return json.loads(done.stdout.splitlines()[-1])


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    """Wall seconds, and the function's result."""
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def run_command(arguments: Sequence[Any], *, memory: bool = True) -> tuple[float, float]:
    """Wall seconds of `raymeta ARGUMENTS`, and the peak memory in GB of all its processes together.

    Memory is the proportional set size, which counts shared pages once, sampled every second.
    """
    with tempfile.TemporaryFile("w+") as log:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [sys.executable, "-m", "raymeta", *map(str, arguments)], stdout=log, stderr=log
        )
        if not memory:
            process.wait()
        while memory and not psutil.wait_procs([process], timeout=1)[0]:
            peak = max(peak, sum(map(_memory, [process, *process.children(recursive=True)])))
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"raymeta {arguments} failed:\n{log.read()}")
        return time.perf_counter() - start, peak / 1e9


def _memory(process: psutil.Process) -> int:
    try:
        return process.memory_full_info().pss
    except psutil.NoSuchProcess:
        return 0
