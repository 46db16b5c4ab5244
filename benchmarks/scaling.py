"""How well a comparison keeps workers busy, and whether the driver's memory grows with it."""

import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

import raymeta
from benchmarks.harness import Row, timed
from raymeta.engine.plan import call, gather
from raymeta.engine.ray_connection import connected_ray
from raymeta.engine.runner import run_plan
from raymeta.seeds import derive_seed

BOX = [(0, 1)] * 2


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


def compute(x: np.ndarray) -> float:
    return sum(step * step % 7 for step in range(1_000_000)) + x.sum()


def speed_ups(evaluations: int) -> Iterator[Row]:
    """Two workers against one, beside what two bare processes gain on these cores."""
    points = np.zeros((evaluations, 2))

    def bare(workers: int) -> None:
        with multiprocessing.get_context("fork").Pool(workers) as pool:
            pool.map(compute, points)

    def search(workers: int) -> None:
        raymeta.minimize(compute, BOX, "de", evaluations=evaluations, workers=workers)

    def costly(workers: int) -> None:
        study(compute, "de", runs=3, evaluations=evaluations // 6, workers=workers)

    def functions(workers: int, budget: int = 250 * evaluations) -> None:
        options = {"dim": 20, "runs": evaluations // 10, "evaluations": budget, "diagnostics": False}
        with tempfile.TemporaryDirectory() as out:
            raymeta.compare("ahala", "cec2021", out=out, workers=workers, **options)

    def row(work: str, run: Callable[[int], None], target: float | str = 1.8) -> Row:
        two, one = (timed(partial(run, workers))[0] for workers in (2, 1))
        return Row(f"Two workers: {work}", two, "s", "one", one, target)

    yield row(f"{evaluations} calls in bare processes, the machine's limit", bare, "")
    with connected_ray(workers=2):
        warm_up(2)
        for workers in (1, 2):  # imports, here and there
            functions(workers, budget=30)
        yield row("those calls as the candidates of one search", search)
        yield row("those calls as a comparison of six runs, with its report", costly)
        yield row(f"a comparison of {evaluations // 10} runs on CEC2021, with its report", functions)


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
        entrants = {"de": "de:population=30", "random": "random:population=30"}
        study(sleep, entrants, runs=runs // 2, evaluations=30 * generations, workers=workers)
        starts, ends = np.loadtxt(log).T
    share = 100 * (ends - starts).sum() / (workers * (ends.max() - starts.min()))
    work = f"Busy share of {workers} logical workers: sleeps of 0.2 to 2 s, population 30, {runs} runs"
    return Row(work, share, "%", target="at least 90 %", quality=f"{len(starts):,} candidates")


def memory_growth(evaluations: int) -> Row:
    """One task a candidate, each journalled: the case in which the driver handles most."""
    driver, samples = psutil.Process(), []

    class Watched(raymeta.optimizers.resolve("de").cls):
        def tell(self, values: Any) -> None:
            samples.append(driver.memory_info().rss / 1e6)
            super().tell(values)

    study(np.sum, Watched, runs=1, evaluations=evaluations // 2, workers=2)
    early, late = samples[len(samples) // 4], samples[-1]
    work = f"The driver's memory growth from evaluation {evaluations // 4:,} to {evaluations:,}, on Ray"
    return Row(work, late - early, "MB", target="flat", quality=f"{early:.0f} MB, then {late:.0f} MB")


def measure(quick: bool) -> Iterator[Row]:
    yield from speed_ups(60 if quick else 300)
    yield busy_share(12, 4, 1) if quick else busy_share(48, 30, 3)
    yield memory_growth(4_000 if quick else 30_000)
