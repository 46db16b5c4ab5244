"""What `raymeta tune` adds to each trial, beside a Tune trainable that runs the same command.

The command is `echo`, and both search at random, so all that is timed is the running of a trial. A short
search's time is taken from a long one's, which leaves out the start and the report.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.harness import Row
from raymeta.engine.ray_connection import connected_ray
from raymeta.studies.scripts.study import ScriptSearch
from raymeta.studies.scripts.template import Template

FEW = 4
CLOCKS = ("wall", "processor")


def by_raymeta(trials: int, folder: str, workers: int) -> None:
    template = Template(["echo", "loss: {x}"], ["x=uniform(0,1)"])
    with patch("raymeta.search.live_report.LiveReport.refresh"):  # its time would drown the trials'
        ScriptSearch(template, "loss", "min", trials, optimizer="random").run(Path(folder), workers, None)


def by_tune(trials: int, folder: str, workers: int) -> None:
    from ray import tune

    def trainable(config: dict[str, Any]) -> dict[str, float]:
        return {"loss": float(subprocess.check_output(["echo", str(config["x"])]))}

    tune.Tuner(
        trainable,
        param_space={"x": tune.uniform(0, 1)},
        tune_config=tune.TuneConfig(num_samples=trials, reuse_actors=True, max_concurrent_trials=workers),
        run_config=tune.RunConfig(storage_path=folder, verbose=0),
    ).fit()


def clocks() -> np.ndarray:
    """Wall seconds, and the processor seconds of this process and all below it."""
    used = 0.0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            used += sum(process.cpu_times()[:4])
    return np.array([time.perf_counter(), used])


def milliseconds_a_trial(search: Callable[[int, str, int], None], trials: int, workers: int) -> np.ndarray:
    spent = []
    for count in (FEW, FEW, FEW + trials):  # the first also imports
        with tempfile.TemporaryDirectory() as folder:
            before = clocks()
            search(count, folder, workers)
            spent.append(clocks() - before)
    return 1e3 * (spent[2] - spent[1]) / trials


def measure(quick: bool) -> Iterator[Row]:
    alone = milliseconds_a_trial(by_raymeta, 20 if quick else 200, workers=1)
    for clock, ours in zip(CLOCKS, alone, strict=True):
        yield Row(f"A trial of `raymeta tune --workers 1`, {clock} time", ours, "ms")
    if quick:
        return
    with connected_ray(workers=2), redirect_stdout(sys.stderr):
        on_ray = milliseconds_a_trial(by_raymeta, 200, workers=2)
        in_tune = milliseconds_a_trial(by_tune, 100, workers=2)
    yield Row("A trial of `raymeta tune` on two cores, wall time", on_ray[0], "ms", "Tune", in_tune[0], 1)
    # Tune's actors end with its experiment, and take their processor time with them.
    yield Row("A trial of `raymeta tune` on two cores, processor time", on_ray[1], "ms")
