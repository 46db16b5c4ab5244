"""How a study's time falls with real and simulated workers, and the driver's limits."""

import json
import multiprocessing
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

import raymeta
from benchmarks.fit_size import write_wide
from benchmarks.harness import DATA, HERE, Row, run_command, timed
from benchmarks.timeline import Overheads, SimulatedWorkers, on_simulated
from raymeta.engine.cluster import available_cores
from raymeta.engine.journal import Journal
from raymeta.engine.plan import Task, call, gather
from raymeta.engine.private_ray import PrivateRay
from raymeta.engine.ray_connection import connected_ray
from raymeta.engine.runner import run_plan
from raymeta.engine.workers import Outcome, compute
from raymeta.models.trees import grow_forest
from raymeta.networks.trainer import compile_kernels
from raymeta.seeds import derive_seed

TARGETS = {"BRCA": {2: 1.4, 16: 3}, "1,000 x 6,000": {2: 1.8, 16: 9}}
FIGURES = HERE / ".timelines"
BRCA = [DATA / "brca/miRNA-Combine-Dataset.xlsx", "--target", "label"]
BOX = [(0, 1)] * 2
ROUNDS = 3  # a single run's time moves by a twentieth


def study(function: Any, optimizer: Any, *, runs: int, evaluations: int, workers: int) -> pd.DataFrame:
    """A comparison with one task a candidate. Random search always takes part."""
    problem = raymeta.Problem(function, BOX, vectorized=False, costly=True)
    with tempfile.TemporaryDirectory() as out:
        options = {"runs": runs, "evaluations": evaluations, "workers": workers}
        return raymeta.compare(optimizer, problem, out=out, **options).read_table("runs.csv")


def warm_up(workers: int) -> None:
    """Start every worker and let it import raymeta, which is start-up and not what is measured."""

    def meet(folder: Path, number: int) -> None:
        import raymeta.studies.compare.functions  # noqa: F401

        (folder / str(number)).touch()
        while len(list(folder.iterdir())) < workers:  # holds this worker, so that Ray starts another
            time.sleep(0.5)

    with tempfile.TemporaryDirectory() as folder:
        run_plan(gather(call(meet, Path(folder), number) for number in range(workers)), workers=workers)


def spin(_: object) -> int:
    return sum(step * step % 7 for step in range(3_000_000))


def machine_limit(cores: int) -> Row:
    def bare(workers: int) -> float:
        with multiprocessing.get_context("fork").Pool(workers) as pool:
            return timed(lambda: pool.map(spin, range(8 * workers), chunksize=1))[0] / workers

    return Row(f"{cores} bare processes, the machine's limit", bare(cores), "s", "one", bare(1))


def overheads() -> tuple[Overheads, Row]:
    """Ray's start with a worker that can fit, the driver's cost of a journalled task, and the stop."""
    tasks = 5_000

    def load_kernels() -> None:
        compile_kernels()
        grow_forest(np.eye(2), np.eye(2), np.ones(2), trees=1, seed=0, most_rows=2).shrunk(1).predict(
            np.eye(2)
        )

    def load_drawing() -> None:
        import raymeta.report.writer  # noqa: F401

    def first_answer() -> None:
        from raymeta.engine.ray_connection import joined_private

        with joined_private(private):
            for task in (load_kernels, load_drawing):
                run_plan(call(task), workers=2)
                times.append(time.perf_counter())

    times = [time.perf_counter()]
    with closing(PrivateRay(1)) as private:
        first_answer()
    times.append(time.perf_counter())

    with tempfile.TemporaryDirectory() as folder, connected_ray():
        warm_up(available_cores())
        with closing(Journal(Path(folder) / "journal")) as journal:
            before = time.thread_time()
            plan = gather(call(abs, number) for number in range(tasks))
            seconds, _ = timed(lambda: run_plan(plan, workers=None, journal=journal))
            own = (time.thread_time() - before) / tasks
    start, drawing, stop = np.diff(times).tolist()
    measured = Overheads(start=start, task=seconds / tasks, stop=stop, drawing=drawing)
    quality = f"{1e3 * own:.2f} ms a task in its own thread. A worker is ready in {start:.1f} s"
    return measured, Row(
        "Empty journalled tasks through one driver", tasks / seconds, "a second", quality=quality
    )


def fits(name: str, arguments: list[Any], costs: Overheads, counts: list[int]) -> Iterator[Row]:
    """From the command's start to its report, as the median of rounds in which each count has one run."""
    seconds, predictions = defaultdict(list), set()
    FIGURES.mkdir(exist_ok=True)
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "overheads.json").write_text(json.dumps(asdict(costs)))
            replay = [sys.executable, "-m", "benchmarks.timeline", folder, "fit", *arguments]
            subprocess.run(replay, check=True, capture_output=True)
            (FIGURES / f"{name.replace(' ', '')}.svg").write_bytes((folder / "timeline.svg").read_bytes())
            for workers in (1, *counts):
                out = folder / str(workers)
                command = ["fit", *arguments, "--workers", workers, "--out", out]
                seconds[workers, "workers"].append(run_command(command, memory=False)[0])
                predictions.add((out / "predictions.csv").read_bytes())
            for workers, each in json.loads((folder / "timeline.json").read_text()).items():
                seconds[int(workers), "simulated workers"].append(each)
    ones = seconds.pop((1, "workers"))
    for (workers, kind), times in seconds.items():
        quality = f"by round: {', '.join(f'{each:.2f}' for each in np.divide(ones, times))}"
        if kind == "workers":
            quality += "; identical predictions" if len(predictions) == 1 else "; OTHER PREDICTIONS"
        work, target = f"`fit` on {name}, {workers} {kind}", TARGETS[name].get(workers, "")
        yield Row(work, np.median(times), "s", "one", np.median(ones), target, quality)


def simulated_busy_share(
    workers: int, costs: Overheads, names: list[str], runs: int, generations: int
) -> Row:
    """Runs of each optimizer, whose trials take 10 s on average, through the real driver and journal."""
    rng = np.random.default_rng(0)

    def run(ticket: Any, task: Task) -> tuple[Outcome, float]:
        return compute(ticket, task), 10 * rng.lognormal(-0.125, 0.5)

    pool = SimulatedWorkers(workers, run, Overheads(task=costs.task))
    optimizers = {name: f"{name}:population=50" for name in names}
    on_simulated(pool, lambda: study(np.sum, optimizers, runs=runs, evaluations=50 * generations, workers=2))
    trials = [span for span in pool.spans if span.name == pool.spans[0].name]
    share = 100 * sum(span.end - span.start for span in trials) / (workers * max(span.end for span in trials))
    work = f"Busy share of {workers:,} simulated workers, trials of 10 s, {len(names)} optimizers"
    return Row(work, share, "%", target="at least 90 %", quality=f"{len(trials):,} trials")


def busy_share(workers: int, runs: int, generations: int) -> Row:
    with tempfile.TemporaryDirectory() as folder, connected_ray(workers=workers):
        log = Path(folder) / "times"

        def sleep(x: np.ndarray) -> float:
            start = time.time()
            time.sleep(np.random.default_rng(derive_seed(0, x.tobytes().hex())).uniform(0.2, 2))
            with log.open("a") as stream:
                print(start, time.time(), file=stream)
            return x.sum()

        warm_up(workers)
        optimizers = {"de": "de:population=30", "random": "random:population=30"}
        study(sleep, optimizers, runs=runs // 2, evaluations=30 * generations, workers=workers)
        starts, ends = np.loadtxt(log).T
    share = 100 * (ends - starts).sum() / (workers * (ends.max() - starts.min()))
    work = f"Busy share of {workers} logical workers: sleeps of 0.2 to 2 s, population 30, {runs} runs"
    return Row(work, share, "%", target="at least 90 %", quality=f"{len(starts):,} candidates")


def memory_growth(evaluations: int) -> Row:
    """One task a candidate, each journalled: the case in which the driver handles most."""
    driver, samples = psutil.Process(), []

    class Watched(raymeta.optimizers.resolve("de").cls):
        def tell(self, *told: Any) -> None:
            samples.append(driver.memory_info().rss / 1e6)
            super().tell(*told)

    study(np.sum, Watched, runs=1, evaluations=evaluations // 2, workers=2)
    early, late = samples[len(samples) // 4], samples[-1]
    work = f"The driver's memory growth from evaluation {evaluations // 4:,} to {evaluations:,}, on Ray"
    return Row(work, late - early, "MB", target="flat", quality=f"{early:.0f} MB, then {late:.0f} MB")


def measure(quick: bool) -> Iterator[Row]:
    if quick:
        yield simulated_busy_share(10, Overheads(task=0.001), ["de", "random"], runs=2, generations=2)
        return
    cores = available_cores()
    counts = sorted({2, cores} - {1})
    yield machine_limit(cores)
    with tempfile.TemporaryDirectory() as folder:  # compiles the kernels, which happens once an install
        run_command(["demo", "--workers", 1, "--out", folder], memory=False)
    costs, row = overheads()
    yield row
    if BRCA[0].exists():
        yield from fits("BRCA", BRCA, costs, counts)
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "wide.csv"
        write_wide(table, 6_000)
        yield from fits("1,000 x 6,000", [table, "--target", "label"], costs, counts)
    for names in (["de", "random"], ["de", "pso", "gwo", "random"]):
        yield simulated_busy_share(1_000, costs, names, runs=30, generations=20)
    yield busy_share(48, 30, 3)
    yield memory_growth(30_000)
