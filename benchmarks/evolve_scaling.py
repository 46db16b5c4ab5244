"""`evolve` on a million weights: its memory, and two of Ray's workers against one process.

Times are those of whole generations, from the third on. So Ray's start is left out.
"""

import itertools
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import torch
from torch import nn

from benchmarks.evolve_tasks import Task
from benchmarks.harness import HERE, Row
from raymeta import evolve
from raymeta.engine.ray_connection import connected_ray

WIDTH, ROWS = 706, 256  # two square layers: a million weights
POPULATION = 33  # the default for the default budget is 35
WARM_UP = 2


class Pace(NamedTuple):
    """Seconds of a generation."""

    wall: float
    driver: float  # of its main thread, for which the workers wait
    workers: float


def large_task(rows: int, evaluations: int, width: int = WIDTH) -> Task:
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
    inputs = torch.randn(rows, width)
    return Task(module, lambda module: (module(inputs) - inputs).square().mean(), evaluations)


def ray_workers() -> list[psutil.Process]:
    return [each for each in psutil.Process().children(recursive=True) if each.name().startswith("ray::")]


def pace(workers: int, generations: int, width: int = WIDTH) -> Pace:
    task, clocks, numbers = large_task(ROWS, 10_000, width), [], itertools.count(1)

    def note(_: object) -> bool:
        if next(numbers) in (WARM_UP, WARM_UP + generations):
            theirs = sum(sum(each.cpu_times()[:2]) for each in ray_workers())
            clocks.append(np.array([time.perf_counter(), time.thread_time(), theirs]))
        return len(clocks) == 2

    evolve(task.module, task.loss, task.evaluations, workers=workers, callback=note, population=POPULATION)
    return Pace(*(clocks[1] - clocks[0]) / generations)


def resident_bytes(pid: int | str, field: str) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))


def peak_copies(workers: int) -> tuple[float, float, float]:
    """The peak memory of this process and of the largest worker, and that worker's pages of Ray's store.

    All are in copies of the weights. The peaks count from what the process needs for a tiny module, so the
    module itself is one of the copies.
    """
    with connected_ray(workers) if workers > 1 else nullcontext():
        tiny = nn.Linear(WIDTH, 1)
        evolve(
            tiny, lambda module: module(torch.ones(8, WIDTH)).square().mean(), 200, workers=workers, batch=1
        )
        before = {
            pid: resident_bytes(pid, "VmRSS") for pid in ["self", *(each.pid for each in ray_workers())]
        }
        task = large_task(8, 200)
        evolve(task.module, task.loss, task.evaluations, workers=workers, population=POPULATION)
        copy = sum(each.nbytes for each in task.module.parameters())
        own, *theirs = ((resident_bytes(pid, "VmHWM") - size) / copy for pid, size in before.items())
        stored = [resident_bytes(each.pid, "RssShmem") / copy for each in ray_workers()]
    return own, max(theirs, default=0), max(stored, default=0)


def in_fresh_process(workers: int) -> list[float]:
    command = [sys.executable, "-m", "benchmarks.evolve_scaling", str(workers)]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=HERE.parent).stdout
    return [float(word) for word in printed.splitlines()[-1].split()]


def measure(quick: bool) -> Iterator[Row]:
    if quick:
        yield Row("evolve, 2,000 weights: a generation in one process", pace(1, 1, width=31).wall)
        return
    alone = pace(1, 20)
    yield Row("evolve, a million weights: a generation in one process", alone.wall)
    two = pace(2, 30)
    bound = alone.driver / (two.driver + two.workers / 2)
    shares = f"CPU seconds: driver {two.driver:.3f}, workers {two.workers:.3f}, which allow {bound:.2f}"
    yield Row("The same on two workers", two.wall, "s", "one process", alone.wall, 1.7, shares)
    yield Row("Its memory in one process", in_fresh_process(1)[0], "copies", target="under 10")
    driver, worker, stored = in_fresh_process(2)
    parts = f"{stored:.1f} are in Ray's store, which the workers share; driver: {driver:.1f}"
    yield Row("Its memory in a worker", worker, "copies", target="under 10", quality=parts)


if __name__ == "__main__":
    print(*peak_copies(int(sys.argv[1])))
