"""`auto` and `cma-es` beside pycma on BBOB, in 10 dimensions with 10,000 evaluations.

The defaults were chosen on instances from 101 on, and on CEC2017.
"""

import time
from collections.abc import Iterator
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from benchmarks.harness import Row, run_peer
from raymeta import optimizers, problems

DIM = 10
TARGETS = np.logspace(2, -8, 51)
INSTANCES, PEER_INSTANCES = 15, 5  # a run of pycma takes a second


class Run(NamedTuple):
    early: float  # the error after a tenth of the budget
    final: float
    seconds: float


def run(spec: str, number: int, instance: int, seed: int, evaluations: int) -> Run:
    problem = problems.get(f"bbob-f{number}-i{instance}", dim=DIM)
    start = time.process_time()
    optimizer = optimizers.create(spec, problem.bounds, evaluations=evaluations, seed=seed)
    values = []
    while not optimizer.done:
        values.append(problem(optimizer.ask()))
        optimizer.tell(values[-1])
    seconds = time.process_time() - start
    errors = np.concatenate(values) - problem.optimum
    return Run(errors[: evaluations // 10].min(), errors.min(), seconds)


def plan(instances: int) -> list[tuple[int, int, int]]:
    """Each run's function, instance and seed."""
    return [
        (number, each, 100 * each + number) for each in range(1, instances + 1) for number in range(1, 25)
    ]


def quality(runs: list[Run]) -> str:
    early, final, _ = np.transpose(runs)
    reached = [(errors[:, None] <= TARGETS).mean() for errors in (early, final)]
    solved = (final <= TARGETS[-1]).sum()
    return f"{reached[0]:.1%} of the targets early, {reached[1]:.1%} in all, {solved} of {len(runs)} solved"


def microseconds(runs: list[Run], evaluations: int) -> float:
    return np.mean([each.seconds for each in runs]) / evaluations * 1e6


def measure(quick: bool) -> Iterator[Row]:
    if find_spec("ioh") is None:
        return
    evaluations = 1000 if quick else 10_000
    theirs = []
    if not quick:
        results = run_peer("pycma", "pycma_runs", runs=plan(PEER_INSTANCES), dim=DIM, evaluations=evaluations)
        theirs = [Run(**each) for each in results]
    for spec in ("auto", "cma-es"):
        run(spec, 1, 1, 0, 1000)  # loads the compiled code
        ours = [run(spec, *each, evaluations) for each in plan(1 if quick else INSTANCES)]
        yield Row(f"BBOB evaluation, `{spec}`", microseconds(ours, evaluations), "µs", quality=quality(ours))
        if theirs:
            same = ours[: len(theirs)]
            yield Row(
                f"The same on the first {PEER_INSTANCES} instances",
                microseconds(same, evaluations),
                "µs",
                "pycma",
                microseconds(theirs, evaluations),
                5,
                f"{quality(same)}; pycma: {quality(theirs)}",
            )
