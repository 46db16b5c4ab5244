"""Processor time per evaluation, optimizer and function together.

minionpy runs the same CEC2017 and CEC2022 functions. mealpy runs opfunu's CEC2021, of the same ten types as
ours. Quality is compared in optimizers_agreement.py.
"""

import time
from collections.abc import Iterator
from statistics import geometric_mean

from benchmarks.harness import Row, run_peer
from raymeta import Problem, optimizers, problems

DIM = 20
FUNCTIONS = list(range(1, 11))
IN_MINIONPY = ["de", "pso", "l-shade", "l-srtde"]
SUITES = [("cec2017", 10), ("cec2017", 30), ("cec2022", 10), ("cec2022", 20)]
WARM_UP = 2000  # evaluations, to load the compiled functions
AS_IN_MEALPY = {"hill-climbing": ":neighbors=30"}


def solve(spec: str, problem: Problem, evaluations: int, seed: int) -> optimizers.Optimizer:
    optimizer = optimizers.create(spec, problem.bounds, evaluations=evaluations, seed=seed)
    while not optimizer.done:
        optimizer.tell(*problem.evaluate(optimizer.ask()))
    return optimizer


def microseconds(spec: str, suite: list[Problem], evaluations: int) -> float:
    """Our time per evaluation: the geometric mean over the functions."""
    times = []
    for problem in suite:
        for budget in (WARM_UP, evaluations):
            start = time.process_time()
            solve(spec, problem, budget, 0)
        times.append((time.process_time() - start) / evaluations * 1e6)
    return geometric_mean(times)


def peer_microseconds(runs_by_function: list[list[dict]]) -> float:
    return geometric_mean(
        run["seconds"] / run["evaluations"] * 1e6 for runs in runs_by_function for run in runs
    )


def beside_mealpy() -> Iterator[Row]:
    # mealpy's time per evaluation does not depend on the budget, so it gets a short one.
    runs = run_peer("mealpy", "mealpy_runs", functions=FUNCTIONS, evaluations=600, runs=1)
    theirs = {name: peer_microseconds(each) for name, each in runs.items()}
    suite, budget = problems.expand("cec2021", dim=DIM), 6000
    specs = {name: f"{name}:population=30{AS_IN_MEALPY.get(name, '')}" for name in theirs}
    ours = {name: microseconds(spec, suite, budget) for name, spec in specs.items()}
    ratios = sorted((theirs[name] / ours[name], name) for name in ours)
    yield Row(
        f"CEC2021 evaluation, population 30, geometric mean over {len(ours)} optimizers",
        geometric_mean(ours.values()),
        "µs",
        "mealpy on opfunu",
        geometric_mean(theirs.values()),
        60,
        "ratios: " + ", ".join(f"{name} {ratio:.0f}" for ratio, name in ratios),
    )
    alone = microseconds("hill-climbing", suite, budget)
    yield Row(
        "hill-climbing at its default, one point at a time", alone, "µs", "mealpy", theirs["hill-climbing"]
    )


def beside_minionpy() -> Iterator[Row]:
    for name, dim in SUITES:
        suite, budget = problems.expand(name, dim=dim), 100_000
        study = {"problems": [each.name for each in suite], "dim": dim, "evaluations": budget, "runs": 1}
        ours, theirs = {}, {}
        for spec in IN_MINIONPY:
            theirs[spec] = peer_microseconds(run_peer("minionpy", "minionpy_runs", name=spec, **study))
            ours[spec] = microseconds(spec, suite, budget)
        yield Row(
            f"{name.upper()} evaluation, D = {dim}, geometric mean over {len(ours)} optimizers",
            geometric_mean(ours.values()),
            "µs",
            "minionpy",
            geometric_mean(theirs.values()),
            3,
            "ratios: " + ", ".join(f"{spec} {theirs[spec] / ours[spec]:.1f}" for spec in ours),
        )


def measure(quick: bool) -> Iterator[Row]:
    if quick:  # without the peers
        suite = problems.expand("cec2022", dim=10)
        for spec in IN_MINIONPY:
            yield Row(f"CEC2022 evaluation, D = 10, {spec}", microseconds(spec, suite, WARM_UP), "µs")
        return
    yield from beside_mealpy()
    yield from beside_minionpy()
