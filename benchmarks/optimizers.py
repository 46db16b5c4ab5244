"""Processor time per evaluation on CEC2021 in 20 dimensions, optimizer and function together.

The peers run functions of the same ten types: mealpy opfunu's CEC2021, and minionpy its own CEC2020.
As their values differ from ours, quality is compared in optimizers_agreement.py.
"""

import time
from collections.abc import Iterator
from statistics import geometric_mean

from benchmarks.harness import Row, run_peer
from raymeta import optimizers, problems
from raymeta.search.driver import search_here

DIM = 20
FUNCTIONS = list(range(1, 11))
IN_MINIONPY = ["de", "pso", "l-shade", "l-srtde"]
WARM_UP = 100  # evaluations, to load the compiled functions


def microseconds(spec: str, evaluations: int) -> float:
    """Our time per evaluation: the geometric mean over the functions."""
    times = []
    for problem in problems.expand("cec2021", dim=DIM):
        for budget in (WARM_UP, evaluations):
            start = time.process_time()
            search_here(optimizers.create(spec, problem.bounds, evaluations=budget, seed=0), problem)
        times.append((time.process_time() - start) / evaluations * 1e6)
    return geometric_mean(times)


def peer_microseconds(runs_by_function: list[list[dict]]) -> float:
    return geometric_mean(
        run["seconds"] / run["evaluations"] * 1e6 for runs in runs_by_function for run in runs
    )


def beside_mealpy(quick: bool) -> Iterator[Row]:
    # mealpy's time per evaluation does not depend on the budget, so it gets a short one.
    runs = run_peer("mealpy", "mealpy_runs", functions=FUNCTIONS, evaluations=600 if quick else 2400, runs=1)
    theirs = {name: peer_microseconds(each) for name, each in runs.items()}
    ours = {name: microseconds(f"{name}:population=30", 6000 if quick else 30_000) for name in theirs}
    ratios = sorted((theirs[name] / ours[name], name) for name in ours)
    yield Row(
        f"CEC2021 evaluation, population 30, geometric mean over {len(ours)} optimizers",
        geometric_mean(ours.values()),
        "µs",
        "mealpy on opfunu",
        geometric_mean(theirs.values()),
        50,
        "ratios: " + ", ".join(f"{name} {ratio:.0f}" for ratio, name in ratios),
    )


def beside_minionpy(quick: bool) -> Iterator[Row]:
    budget = 30_000 if quick else 200_000
    runs = run_peer(
        "minionpy",
        "minionpy_runs",
        names=IN_MINIONPY,
        functions=FUNCTIONS,
        dim=DIM,
        evaluations=budget,
        runs=1,
    )
    for name, each in runs.items():
        ours, theirs = microseconds(name, budget), peer_microseconds(each)
        yield Row(f"CEC2021 evaluation, {name}", ours, "µs", "minionpy", theirs, 0.5)


def measure(quick: bool) -> Iterator[Row]:
    yield from beside_mealpy(quick)
    yield from beside_minionpy(quick)
