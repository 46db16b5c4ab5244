"""A study's tasks as they ran in one process, and the same study on simulated workers.

`python -m benchmarks.timeline FOLDER ARGUMENT...` runs `raymeta ARGUMENT...` on one worker, replays it on 16
and 48, and writes timeline.json and timeline.svg to FOLDER. The replay uses the real plan and runner.
Only the clock is simulated: tasks take their recorded times, and the driver's own work its real time.
"""

import copy
import heapq
import json
import sys
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import Mock, patch

import psutil

from raymeta.engine.plan import Task
from raymeta.engine.workers import TASKS_PER_CORE, Outcome, compute

SIMULATED = (16, 48)


class Span(NamedTuple):
    worker: int
    name: str
    start: float
    end: float


@dataclass(frozen=True)
class Overheads:
    """What Ray costs, in seconds, as `benchmarks.scaling` measures it."""

    start: float = 0.0  # from Ray's launch until a worker has the kernels. The driver computes meanwhile
    task: float = 0.0  # of the driver's time
    stop: float = 0.0
    drawing: float = 0.0  # importing what draws, in the driver and in each worker


class SimulatedWorkers:
    """`run` gives a task's outcome and its seconds. The driver's time between calls is real."""

    def __init__(
        self, workers: int, run: Callable[[Any, Task], tuple[Outcome, float]], overheads: Overheads
    ) -> None:
        self.spans: list[Span] = []
        self.now = 0.0  # since the first task
        self._workers, self._run, self._overheads = workers, run, overheads
        self._free = [(overheads.start * bool(worker), worker) for worker in range(workers)]
        self._ending: list[tuple[float, int, Outcome]] = []
        self._order = count()
        self._left: float | None = None
        self._have_drawn: set[int] = set()

    def has_room(self) -> bool:
        return len(self._ending) < self._workers * TASKS_PER_CORE

    def submit(self, ticket: Any, task: Task) -> None:
        self._enter()
        outcome, seconds = self._run(ticket, task)
        self.now += self._overheads.task
        free, worker = heapq.heappop(self._free)
        start = max(free, self.now)
        draws = getattr(task.function, "__module__", "").startswith("raymeta.report")
        if draws and worker not in self._have_drawn:
            if not self._have_drawn:  # a replay finds imported what the driver would import now
                self.now += self._overheads.drawing
                start = max(start, self.now)
            self._have_drawn.add(worker)
            start += self._overheads.drawing
        heapq.heappush(self._free, (start + seconds, worker))
        heapq.heappush(self._ending, (start + seconds, next(self._order), outcome))
        self.spans.append(Span(worker, name_of(task), start, start + seconds))
        self._left = time.perf_counter()

    def collect(self) -> list[Outcome]:
        self._enter()
        self.now = max(self.now, self._ending[0][0])
        ended = []
        while self._ending and self._ending[0][0] <= self.now:
            ended.append(heapq.heappop(self._ending)[2])
        self._left = time.perf_counter()
        return ended

    def close(self) -> None:
        self._enter()
        self.now += self._overheads.stop

    def _enter(self) -> None:
        self.now += 0 if self._left is None else time.perf_counter() - self._left


def name_of(task: Task) -> str:
    return getattr(task.function, "__qualname__", type(task.function).__name__).lstrip("_")


def on_simulated(workers: SimulatedWorkers, study: Callable[[], Any]) -> None:
    with patch("raymeta.studies.session.open_workers", lambda *_, **__: workers):
        study()


def record_and_replay(folder: Path, arguments: list[str], overheads: Overheads) -> dict[int, float]:
    """Seconds from the process's start to the report, by the number of simulated workers."""
    from raymeta.cli import main

    recorded: dict[tuple[str, str], deque[tuple[Outcome, float]]] = {}
    born = psutil.Process().create_time() - psutil.boot_time()  # both are off by the same part of a second
    moments: dict[str, float] = {}  # since the process's start

    def note(moment: str) -> None:
        moments.setdefault(moment, time.clock_gettime(time.CLOCK_BOOTTIME) - born)

    def launch(*_: Any, **__: Any) -> Mock:
        note("launch")
        return Mock()

    def record(ticket: Any, task: Task) -> tuple[Outcome, float]:
        note("first task")
        start = time.perf_counter()
        outcome = compute(ticket, task)
        seconds = time.perf_counter() - start
        kept = outcome._replace(ticket=None, result=copy.deepcopy(outcome.result))
        recorded.setdefault((ticket.key, name_of(task)), deque()).append((kept, seconds))
        return outcome, seconds

    def replay(ticket: Any, task: Task) -> tuple[Outcome, float]:
        same_place = recorded[ticket.key, name_of(task)]
        same_place.rotate(-1)
        outcome, seconds = same_place[-1]
        return outcome._replace(ticket=ticket, result=copy.deepcopy(outcome.result)), seconds

    def run(workers: int, pool: SimulatedWorkers) -> None:
        options = ["--workers", str(SIMULATED[0]), "--out", str(folder / f"simulated-{workers}")]
        try:
            with patch("raymeta.engine.private_ray.PrivateRay", launch):
                on_simulated(pool, lambda: main([*arguments, *options]))
        except SystemExit as end:
            if end.code:
                raise

    run(1, SimulatedWorkers(1, record, Overheads()))
    first_task = moments["first task"]
    start = max(0, moments.get("launch", first_task) + overheads.start - first_task)
    pools = {each: SimulatedWorkers(each, replay, replace(overheads, start=start)) for each in SIMULATED}
    for workers, pool in pools.items():
        run(workers, pool)
    draw(pools[SIMULATED[0]], first_task, folder / "timeline.svg")
    return {workers: first_task + pool.now for workers, pool in pools.items()}


def draw(pool: SimulatedWorkers, first_task: float, path: Path) -> None:
    from raymeta.report.figures import FULL, PALE, colour, new_figure, style

    with style():
        figure, axes = new_figure(FULL, 5)
        axes.barh(-1, first_task, color=PALE, label="imports and reading")
        for index, name in enumerate(dict.fromkeys(span.name for span in pool.spans)):
            rows, _, starts, ends = zip(*(span for span in pool.spans if span.name == name), strict=True)
            lengths = [end - start for start, end in zip(starts, ends, strict=True)]
            lefts = [first_task + start for start in starts]
            label = f"{name}: {sum(lengths):.1f} s in {len(lengths)}"
            axes.barh(rows, lengths, left=lefts, color=colour(index), label=label, ec="white", lw=0.2)
        axes.set(
            xlabel="Seconds from the start", ylabel="Workers", xlim=(0, first_task + pool.now), yticks=[]
        )
        figure.legend(loc="outside lower center", ncols=3)
        figure.savefig(path)


if __name__ == "__main__":
    into = Path(sys.argv[1])
    measured = into / "overheads.json"
    costs = Overheads(**json.loads(measured.read_text())) if measured.exists() else Overheads()
    (into / "timeline.json").write_text(json.dumps(record_and_replay(into, sys.argv[2:], costs)))
